"""The port between the engine and a store: the few things that DynamoDB and SQLite both do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from memcroft.errors import MemcroftError
from memcroft.table.schema import KeyIndex, VectorIndex

# Values are str, int or bytes. Only a vector index's attribute holds a sequence of floats.
Item = dict[str, Any]

MAX_ITEM_BYTES = 409_600
MAX_TRANSACTION_ITEMS = 100
MAX_TRANSACTION_BYTES = 4 * 1024 * 1024
MAX_TOP_K = 100


class Key(NamedTuple):
    pk: str
    sk: str

    @classmethod
    def of(cls, item: Item) -> Key:
        return cls(item["pk"], item["sk"])


@dataclass(frozen=True)
class Expect:
    """A condition on the stored item: `attribute` equals `value`, or is absent when `value` is None."""

    attribute: str
    value: str | int | bytes | None


@dataclass(frozen=True)
class Put:
    item: Item
    expect: Expect | None = None


@dataclass(frozen=True)
class Delete:
    key: Key
    expect: Expect | None = None


Write = Put | Delete


@dataclass(frozen=True)
class OtherThan:
    """Any value but this one, or none."""

    value: str


# What a vector index's inline filter must hold: a value, a number in a range, or any of several values.
Condition = str | int | range | tuple[str, ...] | OtherThan
Conditions = Mapping[str, Condition]


class Page(NamedTuple):
    items: list[Item]
    # Whether the range may go on. When true, `items` is not empty.
    more: bool


class Match(NamedTuple):
    # `pk`, `sk` and the index's projected attributes.
    item: Item
    cosine: float


class ContendedError(Exception):
    """A condition failed or another transaction was in the way. Nothing was written."""


class Table(Protocol):
    """A store. Thread-safe. Other failures are MemcroftErrors that say what to do."""

    @property
    def remote(self) -> bool:
        """Whether calls cross a network: then indexes lag, and independent calls are worth overlapping."""

    def get(self, keys: Sequence[Key]) -> dict[Key, Item]:
        """Read consistently. Takes any number of keys, repeats too; missing items are left out."""

    def query(self, pk: str, low: str, high: str, *, limit: int, descending: bool = False) -> Page:
        """Read one page of `low <= sk <= high` consistently, ending early after about 1 MB."""

    def query_index(
        self, index: KeyIndex, partition: str, *, low: str = "", high: str = "", limit: int
    ) -> Page:
        """Read one page of keys (the table's and the index's), ascending. Blank bounds are open. May lag."""

    def search(
        self, index: VectorIndex, pk: str, vector: Sequence[float], conditions: Conditions, top_k: int
    ) -> list[Match]:
        """Find the nearest vectors whose inline filters meet the conditions, best first. May lag.

        A store that knows only equality leaves the other conditions out, so check what comes back.
        Vectors, stored or sought, may be shorter than the index: they count as padded with zeros.
        """

    def transact(self, writes: Sequence[Write]) -> None:
        """Apply all of the writes or none. Raises ContendedError. A lone write is not billed double."""

    def discard(self, keys: Sequence[Key]) -> None:
        """Delete any number of items, with no condition and not atomically."""

    def stamp(self, key: Key, attribute: str, value: int) -> None:
        """Set one attribute if the item exists and no transaction is in the way. Never creates it."""

    def scrub(self) -> None:
        """Make sure that what was deleted or overwritten has left the medium, as far as the store can.

        It does not wait for another program: if one is in the way, the scrubbing follows later.
        """

    def damage(self) -> MemcroftError | None:
        """The error to raise if what is stored is damaged. It may read the whole store."""

    def close(self) -> None: ...


@contextmanager
def diagnosed(table: Table) -> Iterator[None]:
    """After an unexpected error, look for damage that explains it. With none, the error is a bug."""
    try:
        yield
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, AssertionError) as error:
        if not isinstance(error, MemcroftError) and (damage := table.damage()):
            raise damage from error
        raise


def item_size(item: Item) -> int:
    """An upper bound of the bytes that DynamoDB counts against its item and transaction limits."""
    size = 0
    for name, value in item.items():
        size += len(name)
        if isinstance(value, str):
            size += len(value) if value.isascii() else len(value.encode())
        elif isinstance(value, bytes):
            size += len(value)
        elif isinstance(value, int):
            size += 21
        else:
            size += 3 + 9 * len(value)
    return size
