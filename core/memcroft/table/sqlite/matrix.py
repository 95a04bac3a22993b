"""One vector index's entries for one partition, as arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memcroft.table.port import Condition, Conditions, Item, OtherThan
from memcroft.table.rules import operands
from memcroft.table.schema import FILTERS

_FILTER_ROWS = {name: row for row, name in enumerate(FILTERS)}
_MISSING = -(2**63)
# Python's own bytes for one entry, roughly.
_ENTRY_BYTES = 120


class Matrix:
    """Unit vectors in the first rows, with no gaps, each with the slot of its item."""

    def __init__(self, capacity: int, *, filtered: bool) -> None:
        self._vectors: NDArray[np.float32] = np.zeros((capacity, 0), np.float32)
        self._filters: NDArray[np.int64] = np.zeros((len(FILTERS) * filtered, capacity), np.int64)
        self._slots: list[int] = []
        self._rows: dict[int, int] = {}

    @property
    def size(self) -> int:
        return self._vectors.nbytes + self._filters.nbytes + _ENTRY_BYTES * len(self._slots)

    def add(self, slots: Sequence[int], vectors: Sequence[bytes], items: Sequence[Item]) -> None:
        """`items` is needed only if the matrix is `filtered`."""
        start, end, longest = len(self._slots), len(self._slots) + len(slots), max(map(len, vectors))
        capacity, width = self._vectors.shape
        if end > capacity or longest // 4 > width:
            self._resize(end + end // 4 + 16 if end > capacity else capacity, max(width, longest // 4))
        length = 4 * self._vectors.shape[1]
        joined = b"".join([vector.ljust(length, b"\0") for vector in vectors])
        self._vectors[start:end] = unit(np.frombuffer(joined, np.float32).reshape(len(slots), -1))
        for name, row in _FILTER_ROWS.items() if len(self._filters) else ():
            self._filters[row, start:end] = [
                _code(item[name]) if name in item else _MISSING for item in items
            ]
        self._rows.update(zip(slots, range(start, end), strict=True))
        self._slots += slots

    def remove(self, slot: int) -> None:
        row = self._rows.pop(slot, None)
        if row is None:
            return
        moved, last = self._slots.pop(), len(self._slots)
        if row != last:
            self._slots[row], self._rows[moved] = moved, row
            self._vectors[row] = self._vectors[last]
            self._filters[:, row] = self._filters[:, last]

    def nearest(self, sought: NDArray[np.float32], conditions: Conditions, top_k: int) -> dict[int, float]:
        """Cosines by slot, best first."""
        count = len(self._slots)
        width = min(len(sought), self._vectors.shape[1])
        vectors, sought = self._vectors[:count, :width], sought[:width]
        if conditions:
            tests = [
                _holds(self._filters[_FILTER_ROWS[name], :count], wanted)
                for name, wanted in conditions.items()
            ]
            rows = np.flatnonzero(np.logical_and.reduce(tests))
            # Picking rows copies them, which pays only for a few.
            cosines = vectors[rows] @ sought if len(rows) * 8 < count else (vectors @ sought)[rows]
        else:
            rows, cosines = np.arange(count), vectors @ sought
        # Selecting from the low end stays quick when most scores tie, as those of sparse vectors do.
        best = np.argpartition(-cosines, top_k)[:top_k] if len(rows) > top_k else np.arange(len(rows))
        best = best[np.argsort(-cosines[best], kind="stable")]
        found = zip(rows[best].tolist(), cosines[best].clip(-1, 1).tolist(), strict=True)
        return {self._slots[row]: cosine for row, cosine in found}

    def _resize(self, capacity: int, width: int) -> None:
        count = len(self._slots)
        vectors = np.zeros((capacity, width), np.float32)
        vectors[:count, : self._vectors.shape[1]] = self._vectors[:count]
        filters = np.zeros((len(self._filters), capacity), np.int64)
        filters[:, :count] = self._filters[:, :count]
        self._vectors, self._filters = vectors, filters


def unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    # Squares of float32 numbers can overflow float32. Those of a damaged file may be no numbers at all.
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))[:, None]
        usual = lengths.astype(np.float32)
        safe = ((usual > 1e-30) | (lengths == 0)).all() and np.isfinite(usual).all()
        divided = rows / np.where(lengths > 0, usual if safe else lengths, np.float32(1))
    return np.asarray(divided, np.float32)


def _holds(codes: NDArray[np.int64], wanted: Condition) -> NDArray[np.bool_]:
    if isinstance(wanted, range):
        return (codes >= wanted.start) & (codes < wanted.stop)
    return np.isin(codes, list(map(_code, operands(wanted))), invert=isinstance(wanted, OtherThan))


def _code(value: str | int) -> int:
    """A number stands for itself, and text for its keyed 64-bit hash."""
    return value if isinstance(value, int) and abs(value) < 2**63 else hash(str(value))
