"""Measuring a live table's vector indexes against an exact ranking, on made-up items."""

from __future__ import annotations

import math
import random
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from memcroft.api.kinds import KINDS
from memcroft.engine.settings import Settings
from memcroft.errors import UnavailableError
from memcroft.runtime import clock
from memcroft.runtime.parallel import together
from memcroft.table import schema
from memcroft.table.port import Conditions, Item, Key, OtherThan, Put, Table
from memcroft.table.schema import VectorIndex
from memcroft.text import words

ITEMS, TOP = 150, 10
_QUERIES = 3
_VOCABULARY = [f"{first}{second}o" for first in "bdfgklmnprstvz" for second in ("al", "em", "ir", "on", "ut")]
_KINDS = tuple(KINDS)

# Each with its conditions, and the numbers of the items that meet them.
FILTERS: dict[str, tuple[Conditions, Callable[[int], bool]]] = {
    "no filter": ({}, lambda number: True),
    "equality": ({"session": "s0"}, lambda number: number % 10 == 0),
    "ranges": (
        {"at": range(20, 60), "kind": _KINDS[:2], "session": OtherThan("s0")},
        lambda number: 20 <= number < 60 and number % 3 < 2 and number % 10 > 0,
    ),
}


class Probe:
    def __init__(self, table: Table, settings: Settings) -> None:
        self._table, self._pk, self._chance = table, f"doctor#{secrets.token_hex(8)}", random.Random(0)
        self._lengths = {
            schema.MEANING: settings.dimensions or 64,
            schema.OWN: min(64, settings.own_dimensions),
        }
        self._items = [self._item(number) for number in range(ITEMS)]

    @contextmanager
    def written(self) -> Iterator[None]:
        try:
            together([partial(self._table.transact, [Put(item)]) for item in self._items])
            yield
        finally:
            self._table.discard([Key.of(item) for item in self._items])

    def wait_for(self, index: VectorIndex, seconds: float) -> None:
        """Until the index shows the items. The last ones written stand for the rest."""
        ends = time.monotonic() + seconds
        for item in self._items[-_QUERIES:]:
            while item["sk"] not in self._search(index, item[index.attribute], {}):
                if time.monotonic() > ends:
                    raise UnavailableError(
                        f"The index '{index.name}' did not show a new item in {seconds:g} s."
                    )
                time.sleep(0.2)

    def recall(self, index: VectorIndex, filter_name: str) -> float:
        """The share of the index's TOP matches that an exact ranking has too. Ties count."""
        conditions, meets = FILTERS[filter_name]
        items = [item for item in self._items if meets(item["at"])]
        right = 0
        for _ in range(_QUERIES):
            sought = self._vector(index, words.word_query)
            exact = {item["sk"]: _cosine(sought, item[index.attribute]) for item in items}
            least = sorted(exact.values())[-TOP] - 1e-3
            right += sum(exact.get(sk, -2) >= least for sk in self._search(index, sought, conditions))
        return right / (_QUERIES * TOP)

    def _search(self, index: VectorIndex, vector: Sequence[float], conditions: Conditions) -> list[str]:
        return [match.item["sk"] for match in self._table.search(index, self._pk, vector, conditions, TOP)]

    def _item(self, number: int) -> Item:
        vectors = {index.attribute: self._vector(index, words.word_vector) for index in schema.VECTOR_INDEXES}
        filters = {"at": number, "kind": _KINDS[number % 3], "session": f"s{number % 10}"}
        # If this process dies, DynamoDB removes them.
        expiry = {schema.TTL_ATTRIBUTE: clock.now() // clock.SECOND + 3600}
        return {"pk": self._pk, "sk": f"v#{number:03d}", **vectors, **filters, **expiry}

    def _vector(self, index: VectorIndex, of_words: Callable[[str], list[float] | None]) -> list[float]:
        if index is schema.WORDS:
            return of_words(" ".join(self._chance.sample(_VOCABULARY, 6))) or []
        return [round(self._chance.gauss(0, 1), 3) for _ in range(self._lengths[index])]


def _cosine(first: Sequence[float], second: Sequence[float]) -> float:
    return sum(a * b for a, b in zip(first, second, strict=True)) / math.hypot(*first) / math.hypot(*second)
