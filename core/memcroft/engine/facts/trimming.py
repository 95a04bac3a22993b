"""Deleting the messages that have left a transcript."""

from __future__ import annotations

from functools import partial
from itertools import islice

from memcroft.engine.facts import cascade, moving
from memcroft.errors import DeadlineError
from memcroft.runtime import clock, deadline
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.reads import SpaceStore, walk
from memcroft.storage.sessions import SessionHead, read_session
from memcroft.table.port import Key

# The request that queues a trim does it itself. The job is for when that request dies.
_TRIM_GRACE = 30 * clock.SECOND
# How long a replacement that failed part-way can be completed by sending it again.
_DRAFT_TIME = 3600 * clock.SECOND


def queue_trim(change: Change, session: SessionHead) -> None:
    change.enqueue("trim", session.ref, [session.ref], due=change.now + _TRIM_GRACE, scheduled=True)


def expect_draft(change: Change, session: SessionHead) -> None:
    """Have a draft given up if its writer never comes back, or cancel that once the session has none."""
    name = f"{session.ref}#draft"
    if session.drafts:
        change.enqueue("trim", name, [session.ref], due=change.now + _DRAFT_TIME, scheduled=True)
    else:
        change.delete(keys.job(change.store.space, "trim", name))


def trim(store: SpaceStore, session_ref: str, *, draft: int | None = None) -> None:
    """Delete the messages that have left a transcript, and their turns. `draft` is one to give up."""

    def give_up(change: Change) -> SessionHead:
        session = SessionHead.read(change, session_ref)
        abandoned = session.drafted_at + _DRAFT_TIME <= change.now
        if going := [first for first in session.drafts if abandoned or first == str(draft)]:
            for first in going:
                session.give_up(first)
            change.stay_unlisted()
            session.write(change)
            queue_trim(change, session)
        return session

    head = store.head()
    session = read_session(store, head, session_ref)
    if session.drafts:
        session = apply(store, give_up)
    prefix = head.partition.messages(session_ref)
    floor = head.partition.message(session_ref, session.floor).sk.removeprefix(prefix.sk)
    below = map(Key.of, walk(store.table, prefix, high=floor, page=100) if session.floor else ())
    dropped, removed = (
        map(partial(head.partition.message, session_ref), seqs) for seqs in (session.dropped, session.removed)
    )
    copies = moving.Copies(store, head, session)
    for targets in (below, dropped, removed):
        while group := list(islice(targets, cascade.GROUP)):
            if deadline.running_out():
                raise DeadlineError("The messages have left the transcript, but are still being deleted.")
            if targets is dropped:
                copies.take_over_from(group)
            cascade.remove_all(store, group, reach="replies" if targets is removed else "none")
    store.table.scrub()
