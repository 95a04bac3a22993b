"""Finding quoted words in the text that they are said to come from."""

from __future__ import annotations

import re
from collections.abc import Iterable

from memcroft.text.defusing import blunted

GAP = "…"
_MARKS = "'’‘\"“”"


def span_of(quote: str, text: str) -> tuple[int, int] | None:
    """Where the quote stands, whatever its case, spacing and quotation marks. Never inside a word."""
    if not any(map(str.isalnum, quote)):
        return None
    # Compiling a pattern is slow, and most quotes are exact.
    quote = quote.strip()
    start = text.find(quote)
    end = start + len(quote)
    if start >= 0 and not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
        return start, end
    squeezed = "".join(blunted(quote).split())
    letters = [f"[{_MARKS}]" if letter in _MARKS else re.escape(letter) for letter in squeezed]
    # Only Latin letters are sure to have spaces between their words.
    edge = "(?:(?<![a-z0-9])|(?![a-z0-9]))"
    match = re.search(edge + r"\s*".join(letters) + edge, blunted(text), re.IGNORECASE)
    return match.span() if match else None


def without(text: str, quotes: Iterable[str]) -> str:
    """With a gap in the place of each quote that it holds."""
    kept: list[str] = []
    reached = 0
    for start, end in sorted(filter(None, (span_of(quote, text) for quote in quotes))):
        if start > reached or not kept:
            kept.append(text[reached:start])
        reached = max(reached, end)
    return GAP.join([*kept, text[reached:]])
