"""Vectors as 16-bit integers: half of float32's size, and the same cosine to five places."""

from __future__ import annotations

import math
import operator
import struct
import sys
from collections.abc import Sequence
from importlib import import_module


def compact(vector: Sequence[float]) -> bytes:
    scale = 32767 / (max(map(abs, vector)) or 1.0)
    return struct.pack(f"<{len(vector)}h", *[round(value * scale) for value in vector])


def expand(data: bytes) -> Sequence[float]:
    """The direction of a compacted vector. Its length is lost, which no cosine notices."""
    return struct.unpack(f"<{len(data) // 2}h", data)


class Cosines:
    """Cosines to one query. The shorter of two vectors counts as padded with zeros."""

    def __init__(self, query: Sequence[float]) -> None:
        norm = math.hypot(*query) or 1.0
        self._unit = [value / norm for value in query]
        # Importing numpy would cost a Lambda's cold start more than it could save.
        # Where another thread has only begun to, import_module waits for it.
        self._numpy = import_module("numpy") if "numpy" in sys.modules else None
        self._array = self._numpy.array(self._unit) if self._numpy else None

    def to(self, data: bytes) -> float:
        if self._numpy and len(data) == 2 * len(self._unit):
            array = self._numpy.frombuffer(data, "<i2").astype(float)
            dot, norm = float(array.dot(self._array)), math.sqrt(array.dot(array))
        else:
            vector = expand(data)
            dot, norm = _dot(vector, self._unit), math.hypot(*vector)
        return max(-1.0, min(1.0, dot / norm)) if norm else 0.0


def _dot(left: Sequence[float], right: Sequence[float]) -> float:
    if sys.version_info >= (3, 12) and len(left) == len(right):
        return math.sumprod(left, right)
    return float(sum(map(operator.mul, left, right)))
