"""Counting what the engine asks of its table, as DynamoDB would bill it."""

import math
import random
import threading
from collections import Counter

from benchmarks.recall_data import assistant_chats
from memcroft.table import schema
from memcroft.table.port import Put
from memcroft.table.rules import key_of
from tests.support.tables import WrappedTable

KB = 1024
# A vector is stored padded to its index's size, which is a default stack's here.
VECTORS = {
    schema.MEANING.attribute: 1024,
    schema.WORDS.attribute: 0,
    schema.OWN.attribute: schema.OWN_DIMENSIONS,
}


def billed_size(item, *, only=None):
    """An indexed vector bills four bytes a dimension, whatever its digits."""
    size = 0
    for name, value in item.items():
        if only is None or name in only:
            data = value.encode() if isinstance(value, str) else value
            length = len(str(data)) // 2 + 2 if isinstance(data, int) else len(data)
            size += len(name) + (4 * max(length, VECTORS[name]) if name in VECTORS else length)
    return size


def index_entry_size(item, index):
    kept = {"pk", "sk", index.attribute, *index.projected, *schema.FILTERS}
    return billed_size(item, only=kept) if item and index.attribute in item else 0


class MeteredTable(WrappedTable):
    """Passes for a remote table, so that the engine does all that it would do on DynamoDB."""

    remote = True

    def __init__(self, inner):
        super().__init__(inner)
        self.counts = Counter()
        self._lock = threading.Lock()

    def take(self):
        counts, self.counts = self.counts, Counter()
        return counts

    def get(self, keys):
        found, distinct = self.inner.get(keys), set(keys)
        units = sum(math.ceil(billed_size(found[key]) / (4 * KB)) if key in found else 1 for key in distinct)
        self._add(requests=math.ceil(len(distinct) / 100), read_units=units)
        return found

    def query(self, *arguments, **options):
        page = self.inner.query(*arguments, **options)
        self._add(requests=1, read_units=max(1, math.ceil(sum(map(billed_size, page.items)) / (4 * KB))))
        return page

    def query_index(self, *arguments, **options):
        page = self.inner.query_index(*arguments, **options)
        self._add(requests=1, read_units=max(1, math.ceil(sum(map(billed_size, page.items)) / (4 * KB))) / 2)
        return page

    def search(self, index, pk, vector, conditions, top_k):
        matches = self.inner.search(index, pk, vector, conditions, top_k)
        # A third party's reading at 15,000 items of 1,024 dimensions: 61 KB examined, and what is returned.
        examined = 61 * KB * len(vector) / 1024
        self._add(requests=1, search_bytes=examined + sum(max(570, billed_size(one.item)) for one in matches))
        return matches

    def transact(self, writes):
        old = self.inner.get(list(map(key_of, writes)))
        try:
            self.inner.transact(writes)
        finally:
            # A cancelled transaction is billed too.
            self._add(requests=1, transactions=len(writes) > 1)
            for write in writes:
                self._bill(
                    old.get(key_of(write)), write.item if isinstance(write, Put) else None, len(writes) > 1
                )

    def discard(self, keys):
        old = self.inner.get(keys)
        self.inner.discard(keys)
        self._add(requests=math.ceil(len(keys) / 25))
        for key in keys:
            self._bill(old.get(key), None, False)

    def _bill(self, old, new, doubled):
        old, new = old or {}, new or {}
        units = max(1, math.ceil(max(billed_size(old), billed_size(new)) / KB)) * (1 + doubled)
        for index in schema.KEY_INDEXES:
            before, after = ([item.get(index.partition), item.get(index.sort)] for item in (old, new))
            units += (bool(before[0]) + bool(after[0])) * (before != after)
        entries = (index_entry_size(new or old, index) for index in schema.VECTOR_INDEXES if old != new)
        self._add(write_units=units, vector_write_bytes=sum(max(KB, size) for size in entries if size))

    def _add(self, **amounts):
        with self._lock:
            self.counts.update(amounts)


def sentences(count, seed=0):
    """Distinct sentences in the words, and of about the length, of the benchmark's user turns."""
    chance = random.Random(seed)
    said = [entry.text for chat in assistant_chats() for entry in chat.entries if entry.role == "user"]
    said = [text.split() for text in dict.fromkeys(said) if text.isascii()]
    for _ in range(count):
        first, second = chance.sample(said, 2)
        yield " ".join([*first[: chance.randint(4, 10)], *second[-chance.randint(4, 10) :]])
