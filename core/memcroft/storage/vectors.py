"""Vectors as small integers. Only their direction is kept, which is all that a cosine sees.

Each number takes 16 bits, or 8 in a long vector, where the errors average out. One spare byte gives the 8-bit
form an odd length, by which it is told from the other.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

_LARGEST = 32767
_LONG = 512
# Of the vector's length. A cosine then moves by about this, over the square root of the dimensions.
_MOST_ERROR = 0.02


def compact(*vectors: Sequence[float]) -> bytes:
    """Vectors of one length, end to end, and all in the same form."""
    if (length := len(vectors[0])) > _LONG and length % 2 == 0:
        exact = [_scaled(vector, 127) for vector in vectors]
        rounded = [list(map(round, vector)) for vector in exact]
        if all(math.dist(a, b) <= _MOST_ERROR * math.hypot(*a) for a, b in zip(exact, rounded, strict=True)):
            return b"".join(struct.pack(f"x{length}b", *vector) for vector in rounded)
    return b"".join(struct.pack(f"<{length}h", *map(round, _scaled(vector, _LARGEST))) for vector in vectors)


def is_coarse(data: bytes) -> bool:
    return len(data) % 2 == 1


def expand(data: bytes) -> Sequence[float]:
    return struct.unpack(f"x{len(data) - 1}b" if is_coarse(data) else f"<{len(data) // 2}h", data)


def _scaled(vector: Sequence[float], largest: int) -> list[float]:
    scale = largest / (max(map(abs, vector)) or 1.0)
    return [value * scale for value in vector]


class Cosines:
    """Cosines to one query. The shorter of two vectors counts as padded with zeros."""

    def __init__(self, query: Sequence[float]) -> None:
        norm = math.hypot(*query) or 1.0
        # About as long as the stored vectors, so that the subtraction in `to` loses no precision.
        self._query = tuple(value / norm * _LARGEST for value in query)
        self._norm = math.hypot(*self._query)

    def to(self, data: bytes) -> float:
        vector, query = expand(data), self._query
        if gap := len(query) - len(vector):
            vector, query = (*vector, *[0] * gap), (*query, *[0] * -gap)
        if not ((norm := math.hypot(*vector)) and self._norm):
            return 0.0
        # The law of cosines: math.dist runs in C, where a dot product would need numpy or Python 3.12.
        cosine = (norm**2 + self._norm**2 - math.dist(vector, query) ** 2) / (2 * norm * self._norm)
        return max(-1.0, min(1.0, round(cosine, 12)))
