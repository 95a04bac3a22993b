"""Runs several calls against one table, switching between them at each request, in an order set by a seed."""

import bisect
import json
import math
import random
import threading
import zlib
from contextvars import ContextVar
from hashlib import blake2b

from memcroft.providers.base import Answer, Embedded
from memcroft.table import rules
from memcroft.table.port import ContendedError, Key, Match, Page, Put
from tests.support.tables import WrappedTable

MOST_REQUESTS = 3000
# Short pages put a turn of the scheduler inside every walk.
PAGE = 4


class MemoryTable:
    """The Table port over a dictionary, which can be copied in microseconds. Its indexes never lag."""

    remote = False

    def __init__(self, items=(), page=PAGE):
        self._page = page
        self.items = dict(items)
        self._keys = sorted(self.items)

    def get(self, keys):
        return {key: self.items[key] for key in keys if key in self.items}

    def query(self, pk, low, high, *, limit, descending=False):
        keys = self._keys[
            bisect.bisect_left(self._keys, (pk, low)) : bisect.bisect_right(self._keys, (pk, high))
        ]
        # Only `walk` reads on past a page, and it asks for more than twenty.
        keys, most = keys[::-1] if descending else keys, limit if limit <= 20 else min(limit, self._page)
        return Page([self.items[key] for key in keys[:most]], len(keys) > most)

    def query_index(self, index, partition, *, low="", high="", limit):
        found = [item for item in self.items.values() if item.get(index.partition) == partition]
        found.sort(key=lambda item: (item.get(index.sort, ""), item["sk"]))
        return Page(
            [item for item in found if low <= item.get(index.sort, "") <= (high or "~")][:limit], False
        )

    def search(self, index, pk, vector, conditions, top_k):
        def cosine(other):
            return (
                sum(a * b for a, b in zip(vector, other, strict=False))
                / math.hypot(*vector)
                / math.hypot(*other)
            )

        wanted = {
            "pk": pk,
            **{name: value for name, value in conditions.items() if isinstance(value, str | int)},
        }.items()
        items = (self.items[key] for key in self._keys)
        found = [
            Match(item, cosine(item[index.attribute]))
            for item in items
            if index.attribute in item and wanted <= item.items()
        ]
        return sorted(found, key=lambda match: -match.cosine)[:top_k]

    def transact(self, writes):
        assert len({rules.key_of(write) for write in writes}) == len(writes) <= 100
        for write in writes:
            stored = self.items.get(rules.key_of(write), {})
            if write.expect and stored.get(write.expect.attribute) != write.expect.value:
                raise ContendedError
        for write in writes:
            if isinstance(write, Put):
                self.items[Key.of(write.item)] = write.item
            else:
                self.items.pop(write.key, None)
        self._keys = sorted(self.items)

    def discard(self, keys):
        for key in keys:
            self.items.pop(key, None)
        self._keys = sorted(self.items)

    def stamp(self, key, attribute, value):
        if key in self.items:
            self.items[key] = {**self.items[key], attribute: value}

    def scrub(self):
        pass

    def catch_up(self):
        pass


class WordEmbedder:
    """A model that answers at once, since the scheduler runs a great many calls."""

    def __init__(self, dimensions=8):
        self._dimensions = dimensions

    def embed(self, texts, purpose):
        slots = [[zlib.crc32(word.encode()) % 8 for word in text.split()] for text in texts]
        return Embedded([[0.1 + held.count(slot) for slot in range(self._dimensions)] for held in slots], 0)


class ScriptedChat:
    def __init__(self, chat):
        self._chat = chat

    def ask(self, system, user, schema, *, max_tokens):
        return Answer(json.loads(json.dumps(self._chat(system, user))), 0, 0)


_tokens = ContextVar("tokens")


def seed_tokens(name):
    """From here on, `token_hex` in this thread gives the same ids whenever it is seeded with this name."""
    _tokens.set(random.Random(name))


def token_hex(size):
    return _tokens.get().randbytes(size).hex()


def fingerprint(table):
    """Equal for two tables that hold the same."""
    plain = [
        [value for name, value in table.items[key].items() if name not in rules.VECTOR_ATTRIBUTES]
        for key in sorted(table.items)
    ]
    return blake2b(repr(plain).encode(), digest_size=16).digest()


class EndlessError(BaseException):
    """A call made more requests than any should, or stopped making them without ending."""


class _Scheduled(WrappedTable):
    def __init__(self, inner, pause):
        super().__init__(inner)
        for name in ("get", "query", "query_index", "search", "transact", "discard", "stamp"):
            setattr(self, name, self._after(pause, getattr(inner, name)))

    @staticmethod
    def _after(pause, request):
        def call(*arguments, **options):
            pause()
            return request(*arguments, **options)

        return call


def interleave(table, calls, seed, stay=None):
    """Run each `call(table)` in a thread, one thread at a time. Returns their results and the order taken."""
    chance = random.Random(seed)
    # Some faults need a switch at every request, and others a whole call between two requests of another.
    stay = stay or chance.choice([0.3, 0.7, 0.9, 0.96])
    turns = [threading.Semaphore(0) for _ in calls]
    alive, order, results, ended = list(range(len(calls))), [], {}, threading.Event()

    def pause(me):
        if len(order) > MOST_REQUESTS:
            raise EndlessError(f"more than {MOST_REQUESTS} requests")
        if chance.random() > stay and (other := chance.choice(alive)) != me:
            turns[other].release()
            turns[me].acquire()
        order.append(me)

    def act(me):
        turns[me].acquire()
        try:
            results[me] = calls[me](_Scheduled(table, lambda: pause(me)))
        except BaseException as error:
            results[me] = error
        alive.remove(me)
        turns[chance.choice(alive)].release() if alive else ended.set()

    for number in range(len(calls)):
        threading.Thread(target=act, args=(number,), daemon=True).start()
    turns[chance.choice(alive)].release()
    if not ended.wait(60):
        raise EndlessError("a call went on with no request")
    for result in results.values():
        if isinstance(result, BaseException):
            raise result
    return [results[number] for number in range(len(calls))], tuple(order)
