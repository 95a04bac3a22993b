"""What each kind of job does. A worker leaves a job of any other kind for a later release to do."""

from __future__ import annotations

from collections.abc import Callable

from memcroft.engine import embedding, forget
from memcroft.engine.context import EngineContext
from memcroft.engine.extraction import extract
from memcroft.engine.facts import inheritance, trimming
from memcroft.engine.upkeep import rebuild
from memcroft.errors import DeadlineError
from memcroft.storage.commits import write_derived
from memcroft.storage.job import JobKind, StoredJob
from memcroft.storage.reads import SpaceStore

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


HANDLERS: dict[JobKind, Handler] = {
    "embed": _embed,
    "extract": extract.extract,
    "expire": lambda context, store, job: forget.expire(store, job),
    "purge": lambda context, store, job: forget.purge(store, job),
    "trim": _trim,
    "mend": _write_derived,
    "inherit": lambda context, store, job: inheritance.work(store, job),
    "rebuild": rebuild.work,
    "reembed": rebuild.work,
}
