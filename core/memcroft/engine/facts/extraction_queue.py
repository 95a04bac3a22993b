"""The turns that wait for the fact extractor: one job for each write, side by side in each session.

Most of a model call's tokens are its instructions, so in a stack a session's turns wait for a pause and share
one call. A job with no turns, called a start, ends that wait: the stream wakes the worker for each new job.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice

from memcroft.errors import MemcroftError
from memcroft.runtime import clock
from memcroft.storage.change import Change
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import SpaceStore, walk
from memcroft.storage.record import Record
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
        change.enqueue(
            "extract", f"{turn.thread}#{change.head.seq:012d}", [turn.ref], due=change.now + _GATHER
        )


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


def has_paused(queue: Sequence[StoredJob]) -> bool:
    return clock.now() >= min(queue[-1].created + _PAUSE, queue[0].created + LONGEST_WAIT)


def hurry(table: Table, jobs: Sequence[StoredJob]) -> None:
    """Put a start after the last of each session's jobs, if none is there."""
    untried = (job for job in jobs if job.kind == "extract" and job.untried)
    for _, (*_, last) in groupby(untried, key=lambda job: session_of(job.key)):
        if not is_start(last):
            # A caller who may only read the table waits for the pause.
            with suppress(MemcroftError, ContendedError):
                table.transact([Put(replace(last, name=f"{last.name}z", targets=[], due=clock.now()).item())])


def rest_of(job: StoredJob) -> StoredJob:
    """A new job, next in the session's order, for all but the first of this one's turns."""
    fresh = replace(job, attempts=0, leased=False, error=None, due=clock.now())
    return job.becoming(replace(fresh, name=f"{job.name}0", targets=job.targets[1:]))[0]


def waiting(store: SpaceStore, job: StoredJob) -> list[StoredJob]:
    """The session's first jobs that are not parked, oldest first."""
    jobs = map(StoredJob.of, walk(store.table, session_of(job.key), page=BATCH_TURNS))
    return list(islice((one for one in jobs if not one.parked), BATCH_TURNS))
