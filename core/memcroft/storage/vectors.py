"""Vectors as 16-bit integers: half of float32's size, and the same cosine to five places."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

_LARGEST = 32767


def compact(vector: Sequence[float]) -> bytes:
    scale = _LARGEST / (max(map(abs, vector)) or 1.0)
    return struct.pack(f"<{len(vector)}h", *[round(value * scale) for value in vector])


def expand(data: bytes) -> Sequence[float]:
    """The direction of a compacted vector. Its length is lost, which no cosine notices."""
    return struct.unpack(f"<{len(data) // 2}h", data)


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
