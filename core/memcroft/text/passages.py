"""Long text, cut into the pieces that are embedded and searched. The cuts are part of the stored format."""

from __future__ import annotations

import math
import re
from itertools import pairwise

PASSAGE_CHARS = 1000
# A memory and all of its passages have to fit one transaction.
MOST_PASSAGES = 40

_BREAKS = (re.compile(r"[.!?]\s|[\n。！？]"), re.compile(r"\s"))


def split(text: str) -> list[str]:
    """Pieces of about equal length, ending at a sentence or a word where one is near. None for blank text."""
    count = min(MOST_PASSAGES, math.ceil(len(text) / PASSAGE_CHARS))
    cuts = [0, *(_break_before(text, len(text) * n // count) for n in range(1, count)), len(text)]
    pieces = (text[start:end] for start, end in pairwise(cuts))
    return [piece for piece in pieces if piece.strip()]


def as_spoken(piece: str, name: str | None) -> str:
    """What is embedded: questions name the speaker, who seldom names themselves."""
    return f"{name}: {piece}" if name else piece


def _break_before(text: str, place: int) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, place - 200, place)]:
            return ends[-1]
    return place
