"""Exact vector search of a local file, over cached matrices that follow the file's log of changes."""

from __future__ import annotations

import sqlite3
import threading
from collections import Counter, OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from memcroft.table.port import Conditions, Item, Match
from memcroft.table.schema import VectorIndex
from memcroft.table.sqlite import slots
from memcroft.table.sqlite.file import SqliteFile
from memcroft.table.sqlite.matrix import Matrix, unit

_BATCH = 256
_MOST_ENTRIES = 20_000
# Python's own bytes for one entry with its text, and for one partition, roughly.
_ENTRY_BYTES = 1000
_PARTITION_BYTES = 4000


class Searcher:
    """Keeps the partitions searched last, up to `cache_bytes`; the one in use stays whatever its size."""

    def __init__(self, file: SqliteFile, bits: Mapping[str, int], cache_bytes: int) -> None:
        self._file = file
        self._bits = bits
        self._cache_bytes = cache_bytes
        self._partitions: OrderedDict[str, _Partition] = OrderedDict()
        self._sizes: dict[str, int] = {}
        self._total = 0
        self._lock = threading.Lock()

    def search(
        self, index: VectorIndex, pk: str, vector: bytes, conditions: Conditions, top_k: int
    ) -> list[Match]:
        with self._lock:
            if pk not in self._partitions:
                self._partitions[pk] = _Partition(pk, self._bits)
            self._partitions.move_to_end(pk)
            partition = self._partitions[pk]
        with partition.lock:
            matches = self._file.run(partial(partition.search, index, vector, conditions, top_k))
            size = partition.size
        with self._lock:
            if pk in self._partitions:
                self._total += size - self._sizes.get(pk, 0)
                self._sizes[pk] = size
            while self._total > self._cache_bytes and len(self._partitions) > 1:
                self._total -= self._sizes.pop(self._partitions.popitem(last=False)[0], 0)
        return matches


class _Partition:
    """The matrices of all of a partition's indexes, which one pass over its items fills.

    Parsing the items is most of the cost of loading, so that waits until a search has conditions.
    """

    def __init__(self, pk: str, bits: Mapping[str, int]) -> None:
        self.lock = threading.Lock()
        self._pk, self._digest, self._bits = pk, slots.digest(pk), bits
        self._seq: int | None = None
        self._filtered = False
        self._matrices: dict[str, Matrix] = {}
        # What searches have returned, by slot.
        self._entries: dict[int, Item] = {}

    @property
    def size(self) -> int:
        matrices = sum(matrix.size for matrix in self._matrices.values())
        return _PARTITION_BYTES + matrices + _ENTRY_BYTES * len(self._entries)

    def search(
        self, index: VectorIndex, vector: bytes, conditions: Conditions, top_k: int, db: sqlite3.Connection
    ) -> list[Match]:
        if conditions and not self._filtered:
            self._seq, self._filtered = None, True
        db.execute("BEGIN")
        self._catch_up(db)
        sought = unit(np.frombuffer(vector, np.float32)[None])[0]
        cosines = self._matrices[index.attribute].nearest(sought, conditions, top_k)
        if len(self._entries) > _MOST_ENTRIES:
            self._entries.clear()
        if unread := [slot for slot in cosines if slot not in self._entries]:
            sql = f"SELECT slot, body FROM slots WHERE slot IN ({','.join('?' * len(unread))})"
            for slot, body in db.execute(sql, unread).fetchall():
                item = slots.unpack_raw(body)
                self._entries[slot] = {name: item[name] for name in ("sk", *index.projected) if name in item}
        return [Match({"pk": self._pk, **self._entries[slot]}, cosine) for slot, cosine in cosines.items()]

    def _catch_up(self, db: sqlite3.Connection) -> None:
        first, last = db.execute(
            "SELECT ifnull((SELECT min(seq) FROM vector_changes), 0),"
            " ifnull((SELECT max(seq) FROM vector_changes), 0)"
        ).fetchone()
        if last == self._seq:
            return
        # Should this be interrupted, the next search starts afresh.
        seen, self._seq = self._seq, None
        if seen is None or not first - 1 <= seen <= last:
            self._load(db)
        else:
            changed = "SELECT slot FROM vector_changes WHERE pk = ? AND seq > ?"
            sql = f"SELECT slot, body FROM slots WHERE slot IN ({changed})"
            with closing(db.execute(sql, (self._digest, seen))) as rows:
                while batch := rows.fetchmany(_BATCH):
                    for slot, _ in batch:
                        self._entries.pop(slot, None)
                        for matrix in self._matrices.values():
                            matrix.remove(slot)
                    # A slot may since have been wiped, or given to any other item.
                    self._add([row for row in batch if slots.unpack_raw(row[1]).get("pk") == self._pk])
        self._seq = last

    def _load(self, db: sqlite3.Connection) -> None:
        self._matrices, self._entries = {}, {}
        mine, values = "FROM items WHERE pk = ? AND indexes & ?", (self._digest, sum(self._bits.values()))
        counts = Counter(indexes for (indexes,) in db.execute(f"SELECT indexes {mine}", values).fetchall())
        for attribute, bit in self._bits.items():
            count = sum(number for indexes, number in counts.items() if indexes & bit)
            # Room that is never written to takes no memory.
            self._matrices[attribute] = Matrix(count + count // 8, filtered=self._filtered)
        with closing(
            db.execute(f"SELECT slot, body FROM slots WHERE slot IN (SELECT slot {mine})", values)
        ) as rows:
            while batch := rows.fetchmany(_BATCH):
                self._add(batch)

    def _add(self, rows: Sequence[tuple[int, bytes]]) -> None:
        read = slots.unpack_raw if self._filtered else slots.binary_values
        items = [(slot, read(body)) for slot, body in rows]
        for attribute, matrix in self._matrices.items():
            if held := [(slot, item) for slot, item in items if attribute in item]:
                matrix.add(
                    [slot for slot, _ in held],
                    [item[attribute] for _, item in held],
                    [item for _, item in held],
                )
