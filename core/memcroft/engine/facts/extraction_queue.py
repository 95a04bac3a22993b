"""The turns that wait for the fact extractor: one job for each write, side by side in each session."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import SpaceStore, walk
from memcroft.storage.record import Record

# How long a turn waits for others to share its model call. A stack's stream batching takes this role.
GATHER = 3 * clock.SECOND


def add(change: Change, turn: Record) -> None:
    """Queue a turn, and mark it so for the caller to save."""
    if turn.kind == "turn" and not turn.skip_extraction:
        turn.queued = True
        change.owe("extract", f"{turn.thread}#{change.head.seq:012d}", [turn.ref], due=change.now + GATHER)


def rest_of(job: StoredJob) -> StoredJob:
    """A new job, next in the session's order, for all but the first of this one's turns."""
    fresh = replace(job, attempts=0, leased=False, error=None, due=clock.now())
    return job.becoming(replace(fresh, name=f"{job.name}0", targets=job.targets[1:]))[0]


def waiting(store: SpaceStore, job: StoredJob, most: int) -> list[StoredJob]:
    """The session's jobs that are not parked, oldest first."""
    prefix = keys.job(job.space, job.kind, job.name.partition("#")[0], "")
    jobs = map(StoredJob.of, walk(store.table, prefix, page=most))
    return list(islice((one for one in jobs if not one.parked), most))
