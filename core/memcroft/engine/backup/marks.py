"""Marks, by which an import knows a message that it has stored before under another session's name."""

from __future__ import annotations

from memcroft.api.ids import hashed
from memcroft.backup.format import Mark, Marked
from memcroft.storage.change import Change
from memcroft.storage.commits import apply_in_groups
from memcroft.storage.reads import SpaceStore
from memcroft.storage.receipts import Event
from memcroft.storage.sessions import SessionHead, StoredMessage


def look_up(change: Change, marks: list[Mark]) -> list[Marked | None]:
    change.prefetch(_event(mark).key(change) for mark in marks)
    receipts = [_event(mark).receipt(change) for mark in marks]
    change.prefetch(change.partition.message(one.ref, one.number) for one in receipts if one and one.ref)
    return [_marked(change, one.ref, one.number) if one and one.ref else None for one in receipts]


def keep(store: SpaceStore, marks: list[Mark], earlier: Change) -> None:
    def step(change: Change, mark: Mark) -> None:
        # After an erase there is no such session, and the file may be imported anew.
        if (session := SessionHead.read(change, hashed(mark.session or ""))).last >= max(mark.seq, 1):
            _event(mark).record(change, mark.seq, session.ref)

    apply_in_groups(store, [mark for mark in marks if mark.session], step, earlier=earlier)


def _marked(change: Change, session_ref: str, seq: int) -> Marked:
    session, message = SessionHead.read(change, session_ref), StoredMessage.read(change, session_ref, seq)
    kept = message and session.holds(seq) and not message.expired(change.now)
    return Marked(outcome="present" if kept else "forgotten", session=session.name)


def _event(mark: Mark) -> Event:
    return Event(("mark", mark.key), lasting=True)
