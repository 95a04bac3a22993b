"""The turns that wait for the fact extractor: jobs that lie side by side in each session.

Most of a model call's tokens are its instructions, so in a stack a session's turns wait for a pause and share
one call. Until then they share one job too, and the session's head notes those that have joined it.
A job with no turns, called a start, ends that wait: the stream wakes the worker for each new job.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice

from memcroft.api.ids import turn_id
from memcroft.errors import MemcroftError
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.job import StoredJob, jobs_in
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, read_session
from memcroft.table.port import ContendedError, Key, Put, Table

BATCH_TURNS = 20
# The least wait. A worker in the writer's process waits no longer, since the process may soon end.
_GATHER = 3 * clock.SECOND
_PAUSE = 90 * clock.SECOND
LONGEST_WAIT = 600 * clock.SECOND


def add(change: Change, turn: Record) -> None:
    """Queue a turn, and mark it so for the caller to save."""
    if turn.kind == "turn" and not turn.skip_extraction:
        turn.queued = True
        _enqueue(change, turn.thread, [turn.ref])


def gather(change: Change, session: SessionHead, turn: Record) -> None:
    """`add` for a new turn, which joins the session's job if it has one. The caller saves the session."""
    if turn.skip_extraction:
        return
    turn.queued, session.gathered = True, [*session.gathered, session.turns]
    if len(session.gathered) >= BATCH_TURNS:
        # A new job wakes the worker.
        _enqueue(change, session.thread, _gathered(session))
        session.gathering, session.gathered = 0, []
    elif session.gathering in (0, change.head.seq):
        job = _enqueue(change, session.thread, [turn.ref])
        change.put(replace(job, session=session.ref).item())
        session.gathering = change.head.seq


def with_gathered(store: SpaceStore, head: Head, job: StoredJob) -> StoredJob:
    """The job with the turns that have joined it so far."""
    return _joined(job, read_session(store, head, job.session)) if job.session else job


def close(jobs: Sequence[StoredJob], change: Change) -> None:
    """Write into each job the turns that have joined it. Later ones get a job of their own."""
    for job in jobs:
        if job.session and (item := change.item(job.key)) and job.is_held(item):
            stored, session = StoredJob.of(item), SessionHead.read(change, job.session)
            if job.name == _name(session.thread, session.gathering):
                change.write(stored.noting(_joined(stored, session).targets))
                session.gathering, session.gathered = 0, []
                session.write(change)


def pending(store: SpaceStore, head: Head) -> set[str]:
    """The refs of all the turns that wait."""
    jobs = (job for job in jobs_in(store.table, store.space) if job.kind == "extract")
    return {ref for job in jobs for ref in with_gathered(store, head, job).targets}


def session_of(key: Key) -> Key:
    """The prefix that the keys of one session's jobs share."""
    return Key(key.pk, f"{key.sk.rpartition('#')[0]}#")


def is_start(job: StoredJob) -> bool:
    return job.kind == "extract" and not job.targets


def is_urgent(queue: Sequence[StoredJob]) -> bool:
    """Whether a session's jobs have nothing to gain from a pause."""
    full = sum(len(job.targets) for job in queue) >= BATCH_TURNS
    # The clock of the writer was far ahead, and the sweep would not come to its job until then.
    ahead = queue[-1].created > clock.now() + _PAUSE
    return full or ahead or not queue[0].untried or any(map(is_start, queue))


def has_paused(store: SpaceStore, queue: Sequence[StoredJob]) -> bool:
    now, last = clock.now(), queue[-1].created
    if now >= last + _PAUSE and (ref := next((job.session for job in queue if job.session), None)):
        last = read_session(store, store.head(), ref).updated or last
    return now >= min(last + _PAUSE, queue[0].created + LONGEST_WAIT)


def hurry(table: Table, jobs: Sequence[StoredJob]) -> None:
    """Put a start after the last of each session's jobs, if none is there."""
    untried = (job for job in jobs if job.kind == "extract" and job.untried)
    for _, (*_, last) in groupby(untried, key=lambda job: session_of(job.key)):
        if not is_start(last):
            # A caller who may only read the table waits for the pause.
            with suppress(MemcroftError, ContendedError):
                table.transact(
                    [
                        Put(
                            replace(
                                last, name=f"{last.name}z", targets=[], session=None, due=clock.now()
                            ).item()
                        )
                    ]
                )


def rest_of(job: StoredJob) -> StoredJob:
    """A new job, next in the session's order, for all but the first of this one's turns."""
    fresh = replace(job, attempts=0, leased=False, error=None, due=clock.now())
    return job.becoming(replace(fresh, name=f"{job.name}0", targets=job.targets[1:]))[0]


def waiting(store: SpaceStore, job: StoredJob) -> list[StoredJob]:
    """The session's first jobs that are not parked, oldest first."""
    jobs = map(StoredJob.of, walk(store.table, session_of(job.key), page=BATCH_TURNS))
    return list(islice((one for one in jobs if not one.parked), BATCH_TURNS))


def _name(thread: str | None, seq: int) -> str:
    return f"{thread}#{seq:012d}"


def _enqueue(change: Change, thread: str | None, refs: list[str]) -> StoredJob:
    return change.enqueue("extract", _name(thread, change.head.seq), refs, due=change.now + _GATHER)


def _joined(job: StoredJob, session: SessionHead) -> StoredJob:
    more = _gathered(session) if job.name == _name(session.thread, session.gathering) else []
    return replace(job, targets=list(dict.fromkeys([*job.targets, *more])))


def _gathered(session: SessionHead) -> list[str]:
    return [keys.ref(turn_id(session.thread, position)) for position in session.gathered]
