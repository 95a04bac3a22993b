"""Seeing and retrying the pending background work."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from memcroft.api.requests import CountReply, JobsReply, JobsRequest, RetryJobsRequest
from memcroft.engine.access import Caller
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import extraction_queue
from memcroft.model import Job
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.job import PARKED, SHARDS, StoredJob, jobs_in
from memcroft.storage.reads import Head
from memcroft.table import schema
from memcroft.table.port import ContendedError, Key, Table

_PAGE = 500
_LISTED = (PARKED, *SHARDS)


def list_jobs(context: EngineContext, caller: Caller, request: JobsRequest) -> JobsReply:
    jobs, cursor = _page(context.table, caller, request)
    if context.settings.stack and (request.space or caller.space):
        # This is how `wait` asks, so nobody waits for a pause in the session as well.
        extraction_queue.hurry(context.table, jobs)
    jobs = [job for job in jobs if not extraction_queue.is_start(job)]
    heads = context.table.get([keys.head(job.space) for job in jobs])
    names = {key.pk: Head.of(key.pk, item).name for key, item in heads.items()}
    return JobsReply(jobs=[_public(job, names.get(job.space)) for job in jobs], cursor=cursor)


def retry_jobs(context: EngineContext, caller: Caller, request: RetryJobsRequest) -> CountReply:
    jobs, cursor = _page(context.table, caller, request)
    retried = 0
    for job in jobs:
        if job.error and not job.running and (request.ids is None or job.id in request.ids):
            again = replace(job, due=clock.now(), parked=False, attempts=0 if job.parked else job.attempts)
            with suppress(ContendedError):
                context.table.transact([job.becoming(again)[1]])
                context.on_job(job.key, again.due)
                retried += 1
    return CountReply(count=retried, cursor=cursor)


def _page(table: Table, caller: Caller, request: JobsRequest) -> tuple[list[StoredJob], str | None]:
    name = request.space or caller.space
    if name is not None:
        after = keys.from_cursor(request.cursor, r"[a-z0-9#]{1,200}") if request.cursor else None
        jobs = list(islice(jobs_in(table, keys.space(caller.tenant, name), after), _PAGE))
        last = jobs[-1].key.sk.removeprefix(schema.JOB_PREFIX) if len(jobs) == _PAGE else None
        return jobs, keys.to_cursor(last) if last else None
    first, _, low = (keys.from_cursor(request.cursor, r"[0-4]#\d{18}") if request.cursor else "0#").partition(
        "#"
    )
    found: list[Key] = []
    cursor = None
    for number in range(int(first), len(_LISTED)):
        page = table.query_index(schema.DUE, _LISTED[number], low=low, limit=_PAGE)
        items, low = page.items, ""
        if page.more:
            # The page may end among jobs that are due at the same time, so the next one starts with those.
            items = [item for item in items if item["due_at"] != page.items[-1]["due_at"]] or items
            cursor = keys.to_cursor(f"{number}#{int(items[-1]['due_at']) + 1:018d}")
        found += map(Key.of, items)
        if cursor:
            break
    jobs = [StoredJob.of(item) for item in table.get(found).values()]
    return sorted((job for job in jobs if job.tenant == caller.tenant), key=lambda job: job.created), cursor


def _public(job: StoredJob, space: str | None) -> Job:
    return Job(
        id=job.id,
        kind=job.kind,
        space=space,
        state=job.state,
        attempts=job.attempts,
        created_at=clock.to_datetime(job.created),
        due_at=clock.to_datetime(job.due),
        error=job.error,
    )
