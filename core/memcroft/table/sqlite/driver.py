"""The Table on a local SQLite file."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from memcroft.errors import MemcroftError, MissingExtraError
from memcroft.runtime.process import PerProcess, no_fork
from memcroft.table import rules
from memcroft.table.port import (
    Conditions,
    ContendedError,
    Expect,
    Item,
    Key,
    Match,
    Page,
    Put,
    Write,
    item_size,
)
from memcroft.table.schema import KEY_INDEXES, TTL_ATTRIBUTE, VECTOR_INDEXES, KeyIndex, VectorIndex
from memcroft.table.sqlite import scrubbing, slots
from memcroft.table.sqlite.file import SqliteFile

if TYPE_CHECKING:
    from memcroft.table.sqlite.search import Searcher

CACHE_BYTES = 512 * 1024 * 1024
# A cache that has fallen further behind than this is loaded afresh.
CHANGES_KEPT = 20_000

_PURGE_SECONDS = 60.0
_BATCH = 500
_VECTOR_BITS = {index.attribute: 1 << position for position, index in enumerate(VECTOR_INDEXES)}
_ANY_VECTOR = 0xFF
_ANY_KEY_INDEX = 0x100
# No UTF-8 text sorts after this.
_LAST = b"\xff"
_BODIES = "SELECT body FROM items CROSS JOIN slots USING (slot) WHERE pk = ? AND "


class SqliteTable:
    """Durable once a write returns, and safe to share among threads and processes."""

    remote = False

    def __init__(self, path: Path, *, cache_bytes: int = CACHE_BYTES) -> None:
        self._file = SqliteFile(Path(path))
        self.path = self._file.path
        self._cache_bytes = cache_bytes
        # Made at the first search. A child must not inherit a matrix that a thread was changing.
        self._searcher: PerProcess[Searcher] | None = None
        self._purge_at = 0.0
        self._scrubbed = 0
        scrubbing.finish_earlier(self._file)

    def get(self, keys: Sequence[Key]) -> dict[Key, Item]:
        partitions: dict[str, list[bytes]] = {}
        for pk, sk in rules.distinct_keys(keys):
            partitions.setdefault(pk, []).append(sk.encode())

        def read(db: sqlite3.Connection) -> dict[Key, Item]:
            db.execute("BEGIN")
            found = {}
            for pk, sks in partitions.items():
                for start in range(0, len(sks), _BATCH):
                    batch = sks[start : start + _BATCH]
                    sql = f"{_BODIES} sk IN ({','.join('?' * len(batch))})"
                    for (body,) in db.execute(sql, (slots.digest(pk), *batch)).fetchall():
                        item = slots.unpack(body)
                        found[Key(pk, item["sk"])] = item
            return found

        return self._file.run(read)

    def query(self, pk: str, low: str, high: str, *, limit: int, descending: bool = False) -> Page:
        rules.check_range(pk, low, high, limit)
        sql = f"{_BODIES} sk BETWEEN ? AND ? ORDER BY sk {'DESC' if descending else 'ASC'}"
        page = self._file.run(partial(_page, sql, (slots.digest(pk), low.encode(), high.encode()), limit, ()))
        # Paging goes on from the last item's key, and would never end if that lay outside the range.
        if not all(item["pk"] == pk and low <= item["sk"] <= high for item in page.items):
            raise self._file.damaged()
        return page

    def query_index(
        self, index: KeyIndex, partition: str, *, low: str = "", high: str = "", limit: int
    ) -> Page:
        rules.check_range(partition, low, high, limit)
        sql = (
            "SELECT body FROM index_keys CROSS JOIN slots USING (slot)"
            " WHERE name = ? AND part = ? AND sort BETWEEN ? AND ? ORDER BY sort"
        )
        bounds = (low.encode(), high.encode() or _LAST) if index.sort else (b"", _LAST)
        names = [name for name in ("pk", "sk", index.partition, index.sort) if name]
        return self._file.run(
            partial(_page, sql, (index.name, slots.digest(partition), *bounds), limit, names)
        )

    def search(
        self, index: VectorIndex, pk: str, vector: Sequence[float], conditions: Conditions, top_k: int
    ) -> list[Match]:
        rules.check_search(pk, conditions, top_k)
        sought = rules.float32(vector).tobytes()
        with no_fork:
            if self._searcher is None:
                try:
                    from memcroft.table.sqlite.search import Searcher
                except ImportError as error:
                    raise MissingExtraError.naming("local", "Searching a local file") from error
                self._searcher = PerProcess(partial(Searcher, self._file, _VECTOR_BITS, self._cache_bytes))
            searcher = self._searcher.value
        return searcher.search(index, pk, sought, conditions, top_k)

    def transact(self, writes: Sequence[Write]) -> None:
        rules.check_writes(writes)
        bodies = [slots.pack(write.item) if isinstance(write, Put) else b"" for write in writes]

        def apply(db: sqlite3.Connection) -> None:
            if not all(_holds(db, rules.key_of(write), write.expect) for write in writes if write.expect):
                raise ContendedError
            wiped = False
            for write, body in zip(writes, bodies, strict=True):
                if isinstance(write, Put):
                    wiped |= _put(db, write.item, body)
                else:
                    wiped |= _delete(db, *_stored(write.key))
            if self._purge_expired(db) or wiped:
                _count_wipe(db)

        if writes:
            self._file.write(apply)

    def discard(self, keys: Sequence[Key]) -> None:
        def delete(batch: list[Key], db: sqlite3.Connection) -> None:
            if sum(_delete(db, *_stored(key)) for key in batch):
                _count_wipe(db)

        distinct = rules.distinct_keys(keys)
        for start in range(0, len(distinct), _BATCH):
            self._file.write(partial(delete, distinct[start : start + _BATCH]))

    def stamp(self, key: Key, attribute: str, value: int) -> None:
        rules.distinct_keys([key])
        rules.check_value(attribute, value)

        def update(db: sqlite3.Connection) -> None:
            row = db.execute(f"{_BODIES} sk = ?", _stored(key)).fetchone()
            if row:
                old = slots.unpack(row[0])
                item = {**old, attribute: value}
                rules.check_writes([Put(item)])
                _put(db, item, slots.pack(item))
                if not isinstance(old.get(attribute, 0), int):
                    _count_wipe(db)

        self._file.write(update)

    def scrub(self) -> None:
        """Leave no old value or partition key in the file or its log, whichever process replaced it.

        Sort keys have to be kept in order, so a fragment of a deleted one may stay: keep text out of them.
        """
        wipes = self._file.run(lambda db: db.execute("SELECT wipes FROM state").fetchone()[0])
        if wipes != self._scrubbed and scrubbing.empty_log(self._file):
            self._scrubbed = wipes

    def damage(self) -> MemcroftError | None:
        try:
            self._file.run(_check)
        except (LookupError, ValueError, TypeError, AttributeError):
            return self._file.damaged()
        return None

    def close(self) -> None:
        self._searcher = None
        self._file.close()

    def _purge_expired(self, db: sqlite3.Connection) -> bool:
        if time.monotonic() < self._purge_at:
            return False
        expired = db.execute("SELECT pk, sk FROM items WHERE ttl < ? LIMIT ?", (int(time.time()), _BATCH))
        count = sum(_delete(db, pk, sk) for pk, sk in expired.fetchall())
        if count < _BATCH:
            self._purge_at = time.monotonic() + _PURGE_SECONDS
        return count > 0


def _check(db: sqlite3.Connection) -> None:
    """Raises if it finds damage."""
    db.execute("BEGIN")
    if db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        raise slots.DamagedError
    index_keys = set()
    sql = "SELECT pk, sk, size, typeof(indexes), slot, body FROM items LEFT JOIN slots USING (slot)"
    for *columns, slot, body in db.execute(sql):
        item = slots.unpack_raw(body)
        if columns != [*_stored(Key.of(item)), len(body), "integer"]:
            raise slots.DamagedError
        index_keys.update(_index_keys(item, slot))
    (lost,) = db.execute(
        "SELECT (SELECT count(*) FROM slots) - (SELECT count(*) FROM items)"
        " - (SELECT count(*) FROM free_slots)"
        " OR (SELECT count(*) FROM state WHERE typeof(wipes) = 'integer') != 1"
    ).fetchone()
    if lost or index_keys != set(db.execute("SELECT * FROM index_keys")):
        raise slots.DamagedError


def _stored(key: Key) -> tuple[bytes, bytes]:
    return slots.digest(key.pk), key.sk.encode()


def _page(
    sql: str, values: Sequence[object], limit: int, only: Sequence[str], db: sqlite3.Connection
) -> Page:
    items, size = [], 0
    with closing(db.execute(sql, values)) as rows:
        for (body,) in rows:
            item = slots.unpack(body)
            items.append({name: item[name] for name in only} if only else item)
            size += item_size(items[-1])
            # Like DynamoDB, this does not look ahead to see whether anything follows.
            if len(items) == limit or size >= rules.PAGE_BYTES:
                return Page(items, more=True)
    return Page(items, more=False)


def _holds(db: sqlite3.Connection, key: Key, expect: Expect) -> bool:
    row = db.execute(f"{_BODIES} sk = ?", _stored(key)).fetchone()
    return (slots.unpack_raw(row[0]).get(expect.attribute) if row else None) == expect.value


def _put(db: sqlite3.Connection, item: Item, body: bytes) -> bool:
    """Whether it replaced an item."""
    pk, sk = _stored(Key.of(item))
    old = _unindex(db, pk, sk)
    if old and old[1] == len(body):
        slot = old[0]
        slots.overwrite(db, slot, body)
    else:
        if old:
            slots.wipe(db, *old)
        slot = slots.fill(db, body)
    indexes = sum(bit for attribute, bit in _VECTOR_BITS.items() if attribute in item)
    if indexes:
        _log_vector_change(db, pk, slot)
    for entry in _index_keys(item, slot):
        indexes |= _ANY_KEY_INDEX
        db.execute("INSERT INTO index_keys VALUES (?, ?, ?, ?)", entry)
    ttl = item.get(TTL_ATTRIBUTE)
    ttl = ttl if isinstance(ttl, int) and 0 < ttl < 2**63 else None
    db.execute("REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)", (pk, sk, slot, len(body), indexes, ttl))
    return old is not None


def _delete(db: sqlite3.Connection, pk: bytes, sk: bytes) -> bool:
    old = _unindex(db, pk, sk)
    if old:
        slots.wipe(db, *old)
        db.execute("DELETE FROM items WHERE pk = ? AND sk = ?", (pk, sk))
    return old is not None


def _unindex(db: sqlite3.Connection, pk: bytes, sk: bytes) -> tuple[int, int] | None:
    """Take an item out of its indexes. Returns its slot and the slot's size, if it exists."""
    row = db.execute("SELECT slot, size, indexes FROM items WHERE pk = ? AND sk = ?", (pk, sk)).fetchone()
    if row is None:
        return None
    slot, size, indexes = row
    if indexes & _ANY_VECTOR:
        _log_vector_change(db, pk, slot)
    if indexes & _ANY_KEY_INDEX:
        (body,) = db.execute("SELECT body FROM slots WHERE slot = ?", (slot,)).fetchone()
        db.executemany(
            "DELETE FROM index_keys WHERE name = ? AND part = ? AND sort = ? AND slot = ?",
            _index_keys(slots.unpack_raw(body), slot),
        )
    return slot, size


def _index_keys(item: Item, slot: int) -> list[tuple[str, bytes, bytes, int]]:
    return [
        (
            index.name,
            slots.digest(item[index.partition]),
            item[index.sort].encode() if index.sort else b"",
            slot,
        )
        for index in KEY_INDEXES
        if index.partition in item and (index.sort is None or index.sort in item)
    ]


def _log_vector_change(db: sqlite3.Connection, pk: bytes, slot: int) -> None:
    seq = db.execute("INSERT INTO vector_changes (pk, slot) VALUES (?, ?)", (pk, slot)).lastrowid or 0
    if seq % _BATCH == 0:
        db.execute("DELETE FROM vector_changes WHERE seq <= ?", (seq - CHANGES_KEPT,))


def _count_wipe(db: sqlite3.Connection) -> None:
    db.execute("UPDATE state SET wipes = wipes + 1")
