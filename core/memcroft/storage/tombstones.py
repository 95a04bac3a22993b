"""What a deleted message, note or fact leaves behind, so that restoring an export does not bring it back.

A tombstone is a lasting receipt: a hash of where and when, which goes when the space is erased.
"""

from __future__ import annotations

from memcroft.api.kinds import KINDS
from memcroft.storage.change import Change
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record


def of_message(session_ref: str, seq: int, at: int) -> Event:
    return Event(("deleted", session_ref, str(seq), str(at)), lasting=True)


def of_memory(record: Record) -> tuple[Event, Event]:
    """One for this very version, and one for all earlier versions of a memory that has been edited."""
    version = Event(("deleted", record.id, str(record.updated)), lasting=True)
    return version, Event(("deleted", record.id), lasting=True)


def leave(change: Change, record: Record) -> None:
    """A turn goes with its message, which leaves its own."""
    if not KINDS[record.kind].of_message and not record.expired(change.now):
        version, history = of_memory(record)
        (version if record.version == 1 else history).record(change, began=record.updated)


def covers(change: Change, record: Record) -> bool:
    receipts = (event.receipt(change) for event in of_memory(record))
    return any(receipt and record.updated <= (receipt.began or 0) for receipt in receipts)
