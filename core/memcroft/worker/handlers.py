"""What each kind of job does."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from memcroft.engine import embedding, forget
from memcroft.engine.context import EngineContext
from memcroft.engine.extraction import extract, summaries
from memcroft.engine.facts import inheritance, trimming
from memcroft.engine.merging import merge
from memcroft.engine.migrations import store as migrations
from memcroft.engine.upkeep import rebuild
from memcroft.errors import DeadlineError, InvalidRequestError
from memcroft.storage import keys
from memcroft.storage.commits import write_derived
from memcroft.storage.job import JobKind, StoredJob
from memcroft.storage.reads import SpaceStore, walk

# Returns False if the job has made progress, but needs another lease.
Handler = Callable[[EngineContext, SpaceStore, StoredJob], bool]


def _embed(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    records = store.records(store.head(), job.targets).values()
    embedding.embed_stored(context, store, [record for record in records if record.lacks_vector])
    return True


def _write_derived(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    write_derived(store, job)
    store.table.scrub()
    return True


def _trim(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    try:
        trimming.trim(store, job.targets[0])
    except DeadlineError:
        return False
    return True


def _purge(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    """A merge that had begun when its source was erased is finished first, and not left half done."""
    for other in map(StoredJob.of, walk(store.table, keys.job(store.space, "merge"))):
        # One that can never be finished must not keep erased text in the table.
        with suppress(InvalidRequestError):
            if other.generation < job.generation and not merge.work(context, other):
                return False
    return forget.purge(store, job)


HANDLERS: dict[JobKind, Handler] = {
    "embed": _embed,
    "extract": extract.extract,
    "summarise": summaries.work,
    "expire": lambda context, store, job: forget.expire(store, job),
    "purge": _purge,
    "merge": lambda context, store, job: merge.work(context, job),
    "migrate": migrations.work,
    "trim": _trim,
    "mend": _write_derived,
    "inherit": lambda context, store, job: inheritance.work(store, job),
    "rebuild": rebuild.work,
    "reembed": rebuild.work,
}
