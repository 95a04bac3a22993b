"""Deleting the messages that have left a transcript."""

from __future__ import annotations

from itertools import islice

from memcroft.engine.facts import cascade
from memcroft.errors import DeadlineError
from memcroft.runtime import clock, deadline
from memcroft.storage.change import Change
from memcroft.storage.reads import SpaceStore, walk
from memcroft.storage.sessions import SessionHead, read_session
from memcroft.table.port import Key

# The request that queues a trim does it itself. The job is for when that request dies.
_TRIM_GRACE = 30 * clock.SECOND


def queue_trim(change: Change, session: SessionHead) -> None:
    change.enqueue("trim", session.ref, [session.ref], due=change.now + _TRIM_GRACE, scheduled=True)


def trim(store: SpaceStore, session_ref: str) -> None:
    """Delete the messages that have left a transcript, and their turns."""
    head = store.head()
    session = read_session(store, head, session_ref)
    prefix = head.partition.messages(session_ref)
    floor = head.partition.message(session_ref, session.floor).sk.removeprefix(prefix.sk)
    below = map(Key.of, walk(store.table, prefix, high=floor, page=100) if session.floor else ())
    for targets in (below, (head.partition.message(session_ref, seq) for seq in session.removed)):
        while group := list(islice(targets, cascade.GROUP)):
            if deadline.running_out():
                raise DeadlineError("The messages have left the transcript, but are still being deleted.")
            cascade.remove_all(store, group)
    store.table.scrub()
