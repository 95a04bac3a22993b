"""Receipts make a repeated write harmless. One says where the write went, and nothing of what it held."""

from __future__ import annotations

from dataclasses import dataclass, field

from memcroft import limits
from memcroft.errors import ConflictError
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.codec import from_item, to_item
from memcroft.table.port import Key


@dataclass(frozen=True)
class StoredReceipt:
    generation: int
    # A message's number, a memory's serial, or how many memories an erase took.
    number: int = 0
    ref: str | None = None
    # For the first message of several: the head's number when their call began.
    began: int | None = None
    # By their indexes, the numbers of the list's other messages that were committed with this one.
    others: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Event:
    """An idempotency key, with the kind of write that it names."""

    parts: tuple[str, ...]
    lasting: bool = False
    # For a later message of a list, whose index is its last part: the first one, whose receipt it may share.
    first: Event | None = None

    def key(self, change: Change) -> Key:
        return keys.receipt(change.partition.pk if self.lasting else change.store.space, *self.parts)

    def receipt(self, change: Change) -> StoredReceipt | None:
        if item := change.item(self.key(change)):
            return from_item(StoredReceipt, item)
        if self.first and (shared := self.first.receipt(change)) and self.parts[-1] in shared.others:
            return StoredReceipt(shared.generation, shared.others[self.parts[-1]])
        return None

    def record(
        self, change: Change, number: int = 0, ref: str | None = None, began: int | None = None
    ) -> None:
        key, receipt = self.key(change), StoredReceipt(change.head.generation, number, ref, began)
        if self.first and (written := change.written(self.first.key(change))):
            key, receipt = Key.of(written), from_item(StoredReceipt, written)
            receipt.others[self.parts[-1]] = number
        item = to_item(key, receipt)
        ttl = (change.now + limits.RECEIPT_DAYS * clock.DAY) // clock.SECOND
        change.put(item if self.lasting else {**item, "ttl": ttl})

    def record_refused(self, change: Change, *, erased: bool) -> None:
        """The write came too late, so it counts as stored and then forgotten. An erase ends lasting keys."""
        if not (erased and self.lasting):
            change.stay_unlisted()
            self.record(change)


def reused(what: str) -> ConflictError:
    return ConflictError(
        f"The key of {what} was used before for other content. A key names one event: give this one its own."
    )
