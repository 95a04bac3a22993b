"""Reading one space."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from memcroft.model import Memory
from memcroft.runtime.parallel import together
from memcroft.secrets import masked
from memcroft.storage import keys
from memcroft.storage.codec import ADDED, from_item
from memcroft.storage.keys import Partition
from memcroft.storage.record import Record
from memcroft.table.port import Item, Key, Table

T = TypeVar("T")


@dataclass
class Head:
    """Every change to a space is conditional on `seq` and advances it, so its changes have one order."""

    space: str
    seq: int = 0
    generation: int = 0
    # None until the generation's first write, so that an erased space leaves no name behind.
    name: str | None = None
    serial: int = 0
    # Memories by kind, by embedder (`model:N`), and those `superseded`, `unembedded`, `own`, `labelled`.
    counts: dict[str, int] = field(default_factory=dict)
    # Turns by their speaker's name, for the first few names. A count may be too low, but never too high.
    speakers: dict[str, int] = field(default_factory=dict, metadata=ADDED)
    own_length: int | None = None
    # Nothing expires before this.
    expiry: int | None = None
    # When a passage was last written. Recall skips the journal of a space that has been quiet since.
    indexed: int = 0
    # It holds sessions from an export, whose turn ids its own counters know nothing of.
    restored: bool = False
    # The space that it is being merged into. Until it is erased, nothing in it may change.
    merging_into: str | None = field(default=None, metadata=ADDED)
    # Whether every memory is in its owner's list. A write by 1.0, which keeps no such lists, drops this.
    owner_lists: Literal["partial", "rebuilding", "complete"] = field(default="partial", metadata=ADDED)
    # When it was last erased, and when parts of it were forgotten whole: see cutoffs.py.
    erased_at: int | None = field(default=None, metadata=ADDED)
    cutoffs: dict[str, int] = field(default_factory=dict, metadata=ADDED)
    # The latest secrets of its sessions: see engine/screening.py.
    secrets: list[list[Any]] = field(default_factory=list, metadata=ADDED)
    unknown: Item | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, space: str, item: Item | None) -> Head:
        return from_item(cls, item) if item else cls(space, owner_lists="complete")

    @property
    def partition(self) -> Partition:
        return Partition.of(self.space, self.generation)

    @property
    def models(self) -> list[int]:
        return sorted(int(name[6:]) for name in self.counts if name.startswith("model:"))

    def drop_secrets(self, holder: str) -> None:
        """Forget the fingerprints that came from a session or a note, by its ref."""
        self.secrets = [one for one in self.secrets if not holder.startswith(one[1])]

    def total(self) -> int:
        return sum(self.counts.get(kind, 0) for kind in ("turn", "note", "fact"))


@dataclass(frozen=True)
class SpaceStore:
    table: Table
    tenant: str
    space: str
    # None for the worker, which only changes spaces that exist.
    name: str | None = None
    # Told when a job that was just written is due.
    on_job: Callable[[Key, int], None] = lambda key, due: None
    # Whether the store's `secrets` setting hides them.
    masks: bool = False
    # Whether the caller is the space's end user, who may delete only their own words.
    end_user: bool = False
    # The only spaces that the caller may read, if it is bound to some.
    bound_to: Sequence[str] = ()

    def public(self, record: Record) -> Memory:
        memory = record.public()
        if self.masks and not record.show_secrets:
            if (text := record.masked_text()) != record.text:
                memory.masked_text = text
            if record.metadata and (metadata := masked(record.metadata, record.secrets)) != record.metadata:
                memory.masked_metadata = metadata
        return memory

    def head(self) -> Head:
        key = keys.head(self.space)
        return Head.of(self.space, self.item(key))

    def item(self, key: Key) -> Item | None:
        return self.table.get([key]).get(key)

    def records(self, head: Head, refs: Iterable[str]) -> dict[str, Record]:
        """Those that exist, by ref, in the order asked for."""
        partition = head.partition
        wanted = {ref: partition.memory(ref) for ref in refs}
        items = self.table.get(list(wanted.values())) if wanted else {}
        return {ref: Record.of(items[key]) for ref, key in wanted.items() if key in items}

    def overlap(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        return together(calls) if self.table.remote else [call() for call in calls]


def walk(
    table: Table,
    prefix: Key,
    *,
    low: str = "",
    high: str = keys.END,
    after: str | None = None,
    descending: bool = False,
    page: int = 1000,
) -> Iterator[Item]:
    """The items under a prefix, read a page at a time. Bounds and `after` are what follows the prefix."""
    first, last = prefix.sk + low, prefix.sk + high
    seen = None if after is None else prefix.sk + after
    while True:
        if seen is not None:
            first, last = (first, min(last, seen)) if descending else (max(first, seen), last)
        if first > last:
            return
        found = table.query(prefix.pk, first or "!", last, limit=page + 1, descending=descending)
        yield from (item for item in found.items if item["sk"] != seen)
        if not found.more:
            return
        # A reader who goes on past the first page is skipping much, and is better served by long ones.
        seen, page = found.items[-1]["sk"], max(page, 1000)
