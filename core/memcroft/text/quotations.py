"""Finding quoted words in the text that they are said to come from."""

from __future__ import annotations

import re

from memcroft.text.defusing import blunted

_MARKS = "'’‘\"“”"


def span_of(quote: str, text: str) -> tuple[int, int] | None:
    """Where the quote stands, whatever its case, spacing and quotation marks. Never inside a word."""
    quote, text = blunted(quote), blunted(text)
    letters = [f"[{_MARKS}]" if letter in _MARKS else re.escape(letter) for letter in "".join(quote.split())]
    if not any(map(str.isalnum, quote)):
        return None
    # Only Latin letters are sure to have spaces between their words.
    edge = "(?:(?<![a-z0-9])|(?![a-z0-9]))"
    found = re.search(edge + r"\s*".join(letters) + edge, text, re.IGNORECASE)
    return found.span() if found else None
