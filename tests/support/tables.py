"""Tables that misbehave as DynamoDB may, around any real one."""

import random
import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

from memcroft.table.dynamodb.wire import decode_item, dumps, send
from memcroft.table.port import ContendedError, Key, Put
from memcroft.table.rules import key_of
from memcroft.table.sqlite import slots
from memcroft.table.sqlite.driver import SqliteTable


class WrappedTable:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


class LaggingTable(WrappedTable):
    """Its indexes show neither puts nor deletes until `catch_up()`."""

    remote = True

    def __init__(self, inner):
        super().__init__(inner)
        self._folder = tempfile.TemporaryDirectory(prefix="memcroft-lagging-")
        self._indexes = SqliteTable(Path(self._folder.name) / "indexes.db")
        self._lock = threading.Lock()
        self._changed = {Key.of(item) for item in dump(inner)}
        self.catch_up()

    def catch_up(self):
        with self._lock:
            keys, self._changed = list(self._changed), set()
            items = self.inner.get(keys)
            self._indexes.discard([key for key in keys if key not in items])
            puts = [Put(item) for item in items.values()]
            for start in range(0, len(puts), 10):
                self._indexes.transact(puts[start : start + 10])

    def search(self, *args, **options):
        return self._indexes.search(*args, **options)

    def query_index(self, *args, **options):
        return self._indexes.query_index(*args, **options)

    def transact(self, writes):
        self.inner.transact(writes)
        self._note(map(key_of, writes))

    def discard(self, keys):
        self.inner.discard(keys)
        self._note(keys)

    def stamp(self, key, attribute, value):
        self.inner.stamp(key, attribute, value)
        self._note([key])

    def close(self):
        self.inner.close()
        self._indexes.close()

    def _note(self, keys):
        with self._lock:
            self._changed.update(keys)


class ConflictingTable(WrappedTable):
    """A seeded share of its transactions meet another, and write nothing."""

    def __init__(self, inner, share=0.3, seed=0):
        super().__init__(inner)
        self.share = share
        self.conflicts = 0
        self._random = random.Random(seed)

    def transact(self, writes):
        if self._random.random() < self.share:
            self.conflicts += 1
            raise ContendedError
        self.inner.transact(writes)


def dump(table):
    """Every item, in key order."""
    while hasattr(table, "inner"):
        table = table.inner
    if isinstance(table, SqliteTable):
        with closing(sqlite3.connect(table.path)) as db:
            rows = db.execute("SELECT body FROM items JOIN slots USING (slot)").fetchall()
        return sorted((slots.unpack(body) for (body,) in rows), key=Key.of)
    items, routing, start = [], {"TableName": table.name}, {}
    while True:
        page = send(table.client.scan, routing, dumps({**routing, **start, "ConsistentRead": True}))
        items += map(decode_item, page["Items"])
        if "LastEvaluatedKey" not in page:
            return sorted(items, key=Key.of)
        start = {"ExclusiveStartKey": page["LastEvaluatedKey"]}


class InterruptedTable(WrappedTable):
    """Lets another client act once, just after the first `method` call whose result or writes fit `when`."""

    def __init__(self, inner, method, interruption, when=lambda seen: True):
        super().__init__(inner)
        self.interruption = interruption

        def call(*arguments, **options):
            result = getattr(inner, method)(*arguments, **options)
            if self.interruption and when(repr(arguments if result is None else result)):
                now, self.interruption = self.interruption, None
                now()
            return result

        setattr(self, method, call)


class CountingTable(WrappedTable):
    def __init__(self, inner):
        super().__init__(inner)
        self.requests = 0

    def __getattr__(self, name):
        self.requests += name in ("get", "query", "transact")
        return getattr(self.inner, name)
