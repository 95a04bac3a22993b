"""Reading one space."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from memcroft import limits
from memcroft.api.kinds import KINDS
from memcroft.errors import ConflictError
from memcroft.model import Memory
from memcroft.runtime.parallel import together
from memcroft.secrets import masked
from memcroft.storage import keys
from memcroft.storage.codec import from_item, to_json
from memcroft.storage.keys import Partition
from memcroft.storage.record import Record
from memcroft.table.port import Item, Key, Table
from memcroft.table.schema import FORMAT_VERSION

T = TypeVar("T")

_met: ContextVar[set[str] | None] = ContextVar("memcroft_met", default=None)


@dataclass
class Head:
    """Every change to a space is conditional on `seq` and advances it, so its changes have one order."""

    # Format 1 had it among the fields. Without it, a process of that time stops before it writes.
    space: str = field(metadata={"stored_as": None})
    # The format that all of the space has reached, and the place of the migration to the next one.
    format: int = 1
    migration: dict[str, Any] = field(default_factory=dict)
    seq: int = 0
    generation: int = 0
    # None until the generation's first write, so that an erased space leaves no name behind.
    name: str | None = None
    serial: int = 0
    # No note or fact that has been deleted had a higher version. A new one that is given an id starts above.
    retired: int = 0
    # Memories by kind, by embedder (`model:N`), and those `superseded`, `unembedded`, `own`, `labelled`,
    # `outlasting`, the `value` of a profile, or an `unfinished` action.
    counts: dict[str, int] = field(default_factory=dict)
    # Turns by their speaker's name, for the first few names. A count may be too low, but never too high.
    speakers: dict[str, int] = field(default_factory=dict)
    # Likewise the users' turns, by `memories.voice_of`, to tell one person from several.
    voices: dict[str, int] = field(default_factory=dict)
    # The second of the users' latest turn, and its offset from UTC in minutes. Empty for UTC.
    last_offset: list[int] = field(default_factory=list)
    # For the latest extractor: how many facts it has lately proposed, and how many of them were refused.
    proposals: dict[str, list[int]] = field(default_factory=dict)
    own_length: int | None = None
    # Nothing expires before this.
    expiry: int | None = None
    # When a passage was last written. Recall skips the journal of a space that has been quiet since.
    indexed: int = 0
    # The journal's newest refs, with their times; and when older ones were last moved to an entry.
    recent: dict[str, int] = field(default_factory=dict)
    logged: int = 0
    # By sort key, the newest form of a few items that nearly every write changes: see `Change.put`.
    # Their `data` is not kept as text, whose escapes would take the head past one write unit.
    carried: dict[str, Item] = field(default_factory=dict)
    # It holds sessions from an export, whose turn ids its own counters know nothing of.
    restored: bool = False
    # The space that it is being merged into. Until it is erased, nothing in it may change.
    merging_into: str | None = None
    # Only a migration reads it: release 1.1 wrote "complete" where 1.0 had left nothing to mend.
    owner_lists: str | None = None
    # When it was last erased, and when parts of it were forgotten whole: see cutoffs.py.
    erased_at: int | None = None
    cutoffs: dict[str, int] = field(default_factory=dict)
    # The latest secrets of its sessions: see engine/screening.py.
    secrets: list[list[Any]] = field(default_factory=list)

    @classmethod
    def of(cls, space: str, item: Item | None) -> Head:
        return from_item(cls, item, space=space) if item else cls(space, FORMAT_VERSION)

    @property
    def migrated(self) -> bool:
        return self.format == FORMAT_VERSION

    @property
    def awaits_migration(self) -> bool:
        """Whether it needs one that has not begun."""
        return not (self.migrated or self.migration)

    def newest(self, item: Item) -> Item:
        """A stored item, or the later form of it that the head carries."""
        if (carried := self.carried.get(item["sk"])) is None:
            return item
        return {**item, **carried, "data": to_json(carried["data"])}

    @property
    def partition(self) -> Partition:
        return Partition.of(self.space, self.generation)

    @property
    def models(self) -> list[int]:
        return sorted(int(name[6:]) for name in self.counts if name.startswith("model:"))

    def check(self, if_version: int | None) -> None:
        if if_version not in (None, self.seq):
            raise ConflictError("The space has changed. Look at it again, then retry.", version=self.seq)

    def drop_secrets(self, holder: str) -> None:
        """Forget the fingerprints that came from a session or a note, by its ref."""
        self.secrets = [one for one in self.secrets if not holder.startswith(one[1])]

    def total(self) -> int:
        return sum(self.counts.get(kind, 0) for kind in KINDS)


class _FirstUse(BaseException):
    """No handler of errors is meant to see it."""

    def __init__(self, store: SpaceStore) -> None:
        self.store = store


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
    # How long the vector indexes may take to show a write.
    lag_seconds: float = limits.INDEX_LAG_SECONDS
    # The only spaces that the caller may read, if it is bound to some.
    bound_to: Sequence[str] = ()
    # The request's `if_shown`: see shown.py.
    shown: Mapping[str, int] | None = None

    def public(self, record: Record) -> Memory:
        memory = record.public()
        if self.masks and not record.show_secrets:
            if (text := record.masked_text()) != record.text:
                memory.masked_text, memory.action = text, record.action(text)
            memory.quote = record.quote and masked(record.quote, record.secrets)
            if record.metadata and (metadata := masked(record.metadata, record.secrets)) != record.metadata:
                memory.masked_metadata = metadata
        return memory

    def head(self) -> Head:
        return self.head_of(self.item(keys.head(self.space)))

    def head_of(self, item: Item | None) -> Head:
        head = Head.of(self.space, item)
        if head.awaits_migration and (met := _met.get()) is not None and self.space not in met:
            raise _FirstUse(self)
        return head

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


def with_first_use(call: Callable[[], T], migrate: Callable[[SpaceStore], None]) -> T:
    """When the call meets a space whose migration has not begun, do `migrate`, and start the call over."""
    met: set[str] = set()
    token = _met.set(met)
    try:
        while True:
            try:
                return call()
            except _FirstUse as first:
                store = first.store
            met.add(store.space)
            migrate(store)
    finally:
        _met.reset(token)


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
