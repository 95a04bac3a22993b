"""Exact vector search of a local file, over cached matrices that follow the file's log of changes."""

from __future__ import annotations

import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from memcroft.table.port import Item, Match, item_size
from memcroft.table.schema import FILTERS, VectorIndex
from memcroft.table.sqlite import slots
from memcroft.table.sqlite.file import SqliteFile

_FILTER_ROWS = {name: row for row, name in enumerate(FILTERS)}
# Python's own bytes for one entry and for one matrix, roughly.
_ENTRY_OVERHEAD = 500
_MATRIX_OVERHEAD = 2000


class Searcher:
    """Keeps the partitions searched last, up to `cache_bytes`; the one in use stays whatever its size."""

    def __init__(self, file: SqliteFile, bits: Mapping[str, int], cache_bytes: int) -> None:
        self._file = file
        self._bits = bits
        self._cache_bytes = cache_bytes
        self._matrices: OrderedDict[tuple[str, str], _Matrix] = OrderedDict()
        self._sizes: dict[tuple[str, str], int] = {}
        self._total = 0
        self._lock = threading.Lock()

    def search(
        self, index: VectorIndex, pk: str, vector: bytes, equal: Mapping[str, str | int], top_k: int
    ) -> list[Match]:
        key = (index.name, pk)
        with self._lock:
            if key not in self._matrices:
                self._matrices[key] = _Matrix(index, pk, self._bits[index.attribute])
            self._matrices.move_to_end(key)
            matrix = self._matrices[key]
        with matrix.lock:
            self._file.run(matrix.catch_up)
            matches = matrix.nearest(_unit(vector), equal, top_k)
            size = matrix.size
        with self._lock:
            if key in self._matrices:
                self._total += size - self._sizes.get(key, 0)
                self._sizes[key] = size
            while self._total > self._cache_bytes and len(self._matrices) > 1:
                self._total -= self._sizes.pop(self._matrices.popitem(last=False)[0], 0)
        return matches


class _Matrix:
    """One index's entries for one partition: unit vectors in the first rows, with no gaps."""

    def __init__(self, index: VectorIndex, pk: str, bit: int) -> None:
        self.lock = threading.Lock()
        self._attribute = index.attribute
        self._shown = ("sk", *index.projected)
        self._pk = pk
        self._digest = slots.digest(pk)
        self._bit = bit
        self._seq: int | None = None
        self._clear()

    @property
    def size(self) -> int:
        return _MATRIX_OVERHEAD + self._vectors.nbytes + self._filters.nbytes + self._entry_bytes

    def catch_up(self, db: sqlite3.Connection) -> None:
        db.execute("BEGIN")
        first, last = db.execute(
            "SELECT ifnull((SELECT min(seq) FROM vector_changes), 0),"
            " ifnull((SELECT max(seq) FROM vector_changes), 0)"
        ).fetchone()
        if last == self._seq:
            return
        # Should this be interrupted, the next search starts afresh.
        seen, self._seq = self._seq, None
        if seen is None or not first - 1 <= seen <= last:
            self._clear()
            sql = "SELECT slot, body FROM items CROSS JOIN slots USING (slot) WHERE pk = ? AND indexes & ?"
            rows = db.execute(sql, (self._digest, self._bit))
        else:
            changed = "SELECT slot FROM vector_changes WHERE pk = ? AND seq > ?"
            rows = db.execute(f"SELECT slot, body FROM slots WHERE slot IN ({changed})", (self._digest, seen))
        with closing(rows):
            for slot, body in rows:
                self._remove(slot)
                item = slots.unpack_raw(body)
                # The slot may since have been wiped, or given to any other item.
                if self._attribute in item and item["pk"] == self._pk:
                    self._add(slot, item)
        self._seq = last

    def nearest(self, sought: NDArray[np.float32], equal: Mapping[str, str | int], top_k: int) -> list[Match]:
        count = len(self._entries)
        width = min(len(sought), self._vectors.shape[1])
        vectors, sought = self._vectors[:count, :width], sought[:width]
        if equal:
            tests = [
                self._filters[_FILTER_ROWS[name], :count] == _code(value) for name, value in equal.items()
            ]
            rows = np.flatnonzero(np.logical_and.reduce(tests))
            # Picking rows copies them, which pays only for a few.
            cosines = vectors[rows] @ sought if len(rows) * 8 < count else (vectors @ sought)[rows]
        else:
            rows, cosines = np.arange(count), vectors @ sought
        # Selecting from the low end stays quick when most scores tie, as those of sparse vectors do.
        best = np.argpartition(-cosines, top_k)[:top_k] if len(rows) > top_k else np.arange(len(rows))
        best = best[np.argsort(-cosines[best], kind="stable")]
        return [
            Match({"pk": self._pk, **self._entries[row]}, cosine)
            for row, cosine in zip(rows[best].tolist(), cosines[best].clip(-1, 1).tolist(), strict=True)
        ]

    def _clear(self) -> None:
        self._vectors: NDArray[np.float32] = np.zeros((0, 0), np.float32)
        self._filters: NDArray[np.int64] = np.zeros((len(FILTERS), 0), np.int64)
        self._entries: list[Item] = []
        self._slots: list[int] = []
        self._rows: dict[int, int] = {}
        self._entry_bytes = 0

    def _add(self, slot: int, item: Item) -> None:
        vector = _unit(item[self._attribute])
        row = len(self._entries)
        capacity, width = self._vectors.shape
        if row == capacity or len(vector) > width:
            self._resize(
                capacity + capacity // 4 + 16 if row == capacity else capacity, max(width, len(vector))
            )
        self._vectors[row, : len(vector)] = vector
        self._vectors[row, len(vector) :] = 0
        self._filters[:, row] = [_code(item[name]) if name in item else 0 for name in FILTERS]
        entry = {name: item[name] for name in self._shown if name in item}
        self._entries.append(entry)
        self._slots.append(slot)
        self._rows[slot] = row
        self._entry_bytes += _ENTRY_OVERHEAD + item_size(entry)

    def _remove(self, slot: int) -> None:
        row = self._rows.pop(slot, None)
        if row is None:
            return
        self._entry_bytes -= _ENTRY_OVERHEAD + item_size(self._entries[row])
        entry, moved = self._entries.pop(), self._slots.pop()
        last = len(self._entries)
        if row != last:
            self._entries[row], self._slots[row], self._rows[moved] = entry, moved, row
            self._vectors[row] = self._vectors[last]
            self._filters[:, row] = self._filters[:, last]

    def _resize(self, capacity: int, width: int) -> None:
        count = len(self._entries)
        vectors = np.zeros((capacity, width), np.float32)
        vectors[:count, : self._vectors.shape[1]] = self._vectors[:count]
        filters = np.zeros((len(FILTERS), capacity), np.int64)
        filters[:, :count] = self._filters[:, :count]
        self._vectors, self._filters = vectors, filters


def _unit(vector: bytes) -> NDArray[np.float32]:
    # Squares of float32 numbers can overflow float32.
    numbers = np.frombuffer(vector, np.float32).astype(np.float64)
    unit: NDArray[np.float32] = (numbers / (float(numbers @ numbers) ** 0.5 or 1.0)).astype(np.float32)
    return unit


def _code(value: str | int) -> int:
    """A keyed 64-bit hash, never the 0 that marks a missing attribute. Integers' own hashes collide."""
    return hash(value if isinstance(value, str) else str(value)) or 1
