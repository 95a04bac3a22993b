"""Doing the jobs. Each is leased, retried with backoff, and at last parked where an operator sees it."""

from __future__ import annotations

import logging
import random
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

from memcroft.engine.dispatch import Engine
from memcroft.engine.facts import extraction_queue
from memcroft.errors import MemcroftError, UnavailableError
from memcroft.providers.base import ModelThrottledError
from memcroft.runtime import clock, deadline, usage
from memcroft.runtime.parallel import together
from memcroft.storage import keys
from memcroft.storage.job import LEASE, PARKED, SHARDS, WORK_SECONDS, StoredJob, jobs_in
from memcroft.storage.reads import SpaceStore
from memcroft.table import schema
from memcroft.table.port import ContendedError, Key, Put, Write
from memcroft.worker.handlers import HANDLERS

log = logging.getLogger("memcroft")

# What a job that waits for a model may take on top of the usual work and lease.
_MODEL_SECONDS = 45
# Waits of 2 s, 8 s, 32 s and so on, up to an hour. A failed extraction is paid for, so it has fewer.
_ATTEMPTS = 8
_EXTRACTION_ATTEMPTS = 5
_LONGEST_BACKOFF = 3600
_SPARE_SECONDS = 15
_PAGE = 200
_REPEAT_WARNING = 600 * clock.SECOND
_LANES = 6
_MOST_SWEPT = 200

# Told what each lease of a job has used.
OnWork = Callable[[StoredJob, dict[str, float]], None]


@dataclass
class JobCounts:
    done: int = 0
    failed: int = 0
    # From a sweep: the jobs that are parked now, and how long the most overdue one had waited.
    parked: int = 0
    oldest_seconds: float = 0.0


@dataclass
class _Run:
    early: bool
    # A sweep with more to do than its minute holds. It leaves extraction to the stream's many workers.
    crowded: bool
    # The kinds of job whose model has throttled. The rest of them wait for a later run.
    resting: set[str] = field(default_factory=set)
    # The sessions whose extraction is left for later.
    passed: set[Key] = field(default_factory=set)


class Worker:
    """Any number of workers may serve one table. The jobs are the truth; a wake-up is only a hint."""

    def __init__(
        self, engine: Engine, on_work: OnWork = lambda job, used: None, *, in_stack: bool = False
    ) -> None:
        self._in_stack = in_stack
        self._on_work = on_work
        self._context = engine.context
        self._table, self._check_format = engine.table, engine.check_format
        self._warned: dict[tuple[str, str], int] = {}

    def run(self, job_keys: Iterable[tuple[str, str]], *, early: bool = True) -> JobCounts:
        """A job mostly waits for a model, so several spaces are served at once. Each keeps its order."""
        by_space: dict[str, list[Key]] = {}
        for key in map(Key._make, job_keys):
            by_space.setdefault(key.pk, []).append(key)
        # The lanes share it, so each space is taken by one of them.
        waiting = iter(list(by_space.values()))
        run = _Run(early, crowded=not early and len(by_space) > _MOST_SWEPT)

        def lane() -> JobCounts:
            tally = JobCounts()
            for space_keys in waiting:
                for key in space_keys:
                    while deadline.remaining() > _SPARE_SECONDS and self._run(key, run, tally):
                        pass
            return tally

        tallies = together([lane] * (min(_LANES, len(by_space)) if self._table.remote else 1))
        return JobCounts(sum(one.done for one in tallies), sum(one.failed for one in tallies))

    def sweep(self) -> JobCounts:
        """Do all that is due, the most overdue first."""
        now = clock.now()
        due = sorted(self._listed(SHARDS, keys.moment(now)))
        tally = self.run((key for _, key in due), early=False)
        # An extraction that waits for a pause is not late.
        grace = {"extract": extraction_queue.LONGEST_WAIT} if self._in_stack else {}
        late = (now - at - grace.get(keys.kind_of_job(key.sk), 0) for at, key in due)
        tally.oldest_seconds = max([0, *late]) / clock.SECOND
        tally.parked = len(self._table.query_index(schema.DUE, PARKED, limit=1000).items)
        return tally

    def upcoming(self) -> list[tuple[int, Key]]:
        """When the next jobs are due."""
        return list(self._listed(SHARDS, "", most=_PAGE))

    def finish(self, space: str) -> JobCounts:
        """Do a space's jobs now, and wait for those that another worker has begun."""
        tally = self.run([job.key for job in jobs_in(self._table, space)])
        running = {job.key for job in jobs_in(self._table, space) if job.running}
        while running and deadline.back_off(0, at_least=1):
            self.run(running)
            running &= {job.key for job in jobs_in(self._table, space) if job.running}
        return tally

    def drain(self) -> JobCounts:
        """Do every job that can run, and those that they cause."""
        tally = self.run([key for _, key in sorted(self.upcoming())])
        while (more := self.sweep()).done:
            tally.done, tally.failed = tally.done + more.done, tally.failed + more.failed
        return replace(tally, parked=more.parked)

    def serve(self, interval: float) -> NoReturn:
        """Sweep for ever, pausing when there was nothing to do."""
        while True:
            try:
                if self.sweep().done:
                    continue
            except UnavailableError as error:
                log.warning("%s", error)
            time.sleep(interval)

    def _listed(self, shards: Iterable[str], high: str, most: int = 10 * _PAGE) -> Iterator[tuple[int, Key]]:
        for shard in shards:
            page = self._table.query_index(schema.DUE, shard, high=high, limit=most)
            for item in page.items:
                yield keys.micros_of(item["due_at"]), Key.of(item)

    def _run(self, key: Key, run: _Run, tally: JobCounts) -> bool:
        """One lease's worth of work. True if there is more to do for this key right now."""
        if keys.kind_of_job(key.sk) in run.resting:
            self._context.on_job(key, clock.now() + _rest())
            return False
        asked = None if extraction_queue.session_of(key) in run.passed else self._read(key)
        if asked is None or asked.parked:
            return False
        self._check_format(asked.tenant)
        store = self._context.space_by_key(asked.tenant, asked.space)
        job, ready = asked, asked.ready(early=run.early)
        if ready and job.kind == "extract":
            # A session's turns are read in order, by one worker at a time.
            queue = extraction_queue.waiting(store, asked) or [asked]
            if self._in_stack and self._puts_off(store, queue, run):
                run.passed.add(extraction_queue.session_of(key))
                return False
            job, ready = queue[0], queue[0].ready(early=True)
        if not ready:
            soon = job.running and job is not asked
            self._context.on_job(key, clock.now() + 2 * clock.SECOND if soon else job.due)
            return False
        longer = _MODEL_SECONDS if job.kind in ("extract", "summarise", "embed", "reembed", "rebuild") else 0
        ends = clock.now() + LEASE + longer * clock.SECOND
        leased = self._amend(job, leased=True, attempts=job.attempts + 1, due=ends)
        if leased is None:
            self._context.on_job(key, clock.now() + 2 * clock.SECOND)
            return False
        try:
            # Some time is kept back, in which to record a failure.
            with deadline.within(min(WORK_SECONDS + longer, deadline.remaining() - _SPARE_SECONDS / 3)):
                finished = self._work(store, leased)
        except ModelThrottledError as error:
            # A quota is no fault of the job's, so the try does not count.
            run.resting.add(job.kind)
            self._log(job, "waits for its model's quota", str(error))
            if held := self._still_held(leased):
                self._amend(
                    held, leased=False, attempts=job.attempts, error=str(error), due=clock.now() + _rest()
                )
            return False
        except Exception as error:
            tally.failed += 1
            self._fail(leased, error)
            return False
        tally.done += finished
        # The work may have noted its progress in the job, or finished it in its own transaction.
        if held := self._still_held(leased):
            if finished:
                self._write(held.finishing())
            else:
                self._amend(held, leased=False, attempts=job.attempts, due=clock.now())
        return not finished or job.key != key

    def _puts_off(self, store: SpaceStore, queue: list[StoredJob], run: _Run) -> bool:
        if extraction_queue.is_urgent(queue):
            return False
        if not extraction_queue.has_paused(store, queue):
            return True
        if run.crowded:
            extraction_queue.hurry(self._table, queue)
        return run.crowded

    def _work(self, store: SpaceStore, job: StoredJob) -> bool:
        """False if the job has made progress but needs another lease."""
        if job.attempts > _attempts(job):
            raise MemcroftError("Every worker that took this job died before finishing it.")
        # Only these have work to do in a generation that was erased.
        if job.kind not in ("purge", "merge") and store.head().generation != job.generation:
            return True
        with usage.metered() as meter:
            try:
                return HANDLERS[job.kind](self._context, store, job)
            finally:
                self._on_work(job, used := meter.totals())
                if refused := used.get("facts_refused"):
                    self._log(job, "refused facts", f"{refused} of {used['facts_proposed']}.")

    def _fail(self, job: StoredJob, error: Exception) -> None:
        # Only Memcroft's own messages are known to hold no memory text.
        reason = str(error) if isinstance(error, MemcroftError) else _unexpected(error)
        parked = job.attempts >= _attempts(job)
        pause = min(_LONGEST_BACKOFF, 2 * 4 ** (job.attempts - 1)) * clock.SECOND
        self._log(job, "failed, and is parked" if parked else "failed, and will be retried", reason)
        if held := self._still_held(job):
            if parked and job.kind == "extract" and len(held.targets) > 1:
                # The last try was of the first turn alone, which is no reason to give up on the others.
                rest = extraction_queue.rest_of(held)
                if self._write(Put(rest.item())):
                    held = replace(held, targets=held.targets[:1])
                    self._context.on_job(rest.key, rest.due)
            self._amend(held, leased=False, parked=parked, error=reason, due=clock.now() + pause)

    def _log(self, job: StoredJob, fate: str, reason: str) -> None:
        # A model that is down fails every job alike, and once is enough to say so.
        now = clock.now()
        self._warned = {cause: at for cause, at in self._warned.items() if now - at < _REPEAT_WARNING}
        level = logging.INFO if (reason, fate) in self._warned else logging.WARNING
        self._warned.setdefault((reason, fate), now)
        log.log(level, "Job %s %s: %s", job.id, fate, reason)

    def _read(self, key: Key) -> StoredJob | None:
        item = self._table.get([key]).get(key)
        return StoredJob.of(item) if item else None

    def _still_held(self, job: StoredJob) -> StoredJob | None:
        stored = self._read(job.key)
        return stored if stored and stored.revision == job.revision else None

    def _amend(self, job: StoredJob, **changes: Any) -> StoredJob | None:
        successor, write = job.becoming(replace(job, **changes))
        # A write that was retried after its reply was lost fails its own condition, yet has happened.
        if not (self._write(write) or self._still_held(successor)):
            return None
        if not successor.parked:
            self._context.on_job(successor.key, successor.due)
        return successor

    def _write(self, write: Write) -> bool:
        """False if someone else has changed the job. A few tries tell that from a passing conflict."""
        for attempt in range(3):
            try:
                self._table.transact([write])
            except ContendedError:
                deadline.back_off(attempt, first=0.005)
            else:
                return True
        return False


def _rest() -> int:
    """Quotas are by the minute, and so is a stack's sweep, by which a throttled job must be due again."""
    return random.randint(25 * clock.SECOND, 45 * clock.SECOND)


def _attempts(job: StoredJob) -> int:
    return _EXTRACTION_ATTEMPTS if job.kind in ("extract", "summarise") else _ATTEMPTS


def _unexpected(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"Unexpected {type(error).__name__} at {places}."
