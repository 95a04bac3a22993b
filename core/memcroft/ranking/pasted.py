"""Recognising recalled context that an application has put into a message."""

from __future__ import annotations

import re

from memcroft.ranking.rendering import HEADING, INCOMPLETE, NOTHING_FOUND, NOTHING_KNOWN

_SENTENCES = "|".join(map(re.escape, (HEADING, NOTHING_KNOWN, NOTHING_FOUND, INCOMPLETE)))
_RECALLED = re.compile(
    rf"^[ \t]*- \[\d{{4}}-\d\d-\d\d \| [^\]\n]{{1,400}}\] .*\n?|(?:{_SENTENCES})\s*", re.MULTILINE
)


def without_recalled(text: str) -> str:
    """If it were indexed, recall would find copies of the last one, and a forget would miss them."""
    rest = _RECALLED.sub("", text)
    return text if len(rest) == len(text) else rest.strip()
