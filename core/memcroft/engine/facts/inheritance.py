"""A fact is as private as what it is derived from, and expires no later, unless its retention is longer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from memcroft.runtime import clock
from memcroft.storage import expiring, keys, memories
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import SpaceStore
from memcroft.storage.record import Record
from memcroft.table.port import ContendedError

# How many facts follow their source in its own transaction. A job has the rest, in case the caller dies.
_AT_ONCE = 6
_GRACE = 10 * clock.SECOND


class Limits(NamedTuple):
    deadline: int | None
    private: bool
    owner: str | None

    @classmethod
    def of(cls, record: Record) -> Limits:
        return cls(record.deadline, record.private, record.owner)

    @classmethod
    def own(cls, record: Record) -> Limits:
        """As its writer gave them."""
        return cls.of(record) if record.own_limits is None else cls(*record.own_limits)


def restrict(
    record: Record, own: Limits, basis: Sequence[Record], others: Iterable[Sequence[Record]] = ()
) -> None:
    """Give the record its own limits, tightened by its basis. When that expires, `others` take over."""
    lost = [
        Limits(clock.to_micros(one.expires_at), one.private, one.owner) for one in record.parsed_origins()
    ]
    limits = [*map(Limits.of, basis), *lost]
    private = [source for source in limits if source.private]
    owners = {source.owner for source in private} | ({own.owner} if own.private else set())
    ends = [expiry_of(limits), *map(expiry_of, others)]
    record.deadline = clock.earliest(own.deadline, None if None in ends else clock.latest(*ends))
    record.private = bool(owners)
    # What comes of two people's private memories is for neither of them alone.
    record.owner = own.owner if not private else owners.pop() if len(owners) == 1 else None
    plain = not limits or (own == Limits.of(record) and own.deadline is None)
    record.own_limits = None if plain else list(own)
    retain(record, basis)


def retain(record: Record, basis: Sequence[Record]) -> None:
    """The part of `restrict` that concerns retention. A quote is kept only as long as its source."""
    record.retained = expiring.within(record.retained, basis)
    quoted = (source for source in basis[:1] if record.quote and record.outlasts(source))
    record.quoted_until = next((source.expires for source in quoted), None)


def expiry_of(basis: Iterable[Record | Limits]) -> int | None:
    return clock.earliest(*(source.deadline for source in basis))


def pass_on(change: Change, source: Record, before: Limits) -> None:
    """The source's limits were `before`. Call `finish` after the commit, for facts that did not fit it."""
    if Limits.of(source) == before:
        return
    waiting, changed = list(source.dependents), 0
    while waiting and changed < _AT_ONCE:
        if fact := follow(change, waiting.pop()):
            waiting, changed = waiting + fact.dependents, changed + 1
    if waiting:
        change.enqueue("inherit", source.ref, due=change.now + _GRACE)


def finish(store: SpaceStore, refs: Iterable[str]) -> None:
    """Do what `pass_on` left for these memories."""
    wanted = [keys.job(store.space, "inherit", ref) for ref in refs]
    for item in store.table.get(wanted).values() if wanted else ():
        job = StoredJob.of(item)
        work(store, job)
        with suppress(ContendedError):
            store.table.transact([job.finishing()])


def work(store: SpaceStore, job: StoredJob) -> bool:
    """Visit all that is derived from the job's memory: an earlier try may have stopped anywhere."""
    source = store.records(store.head(), [job.name]).get(job.name)
    waiting: list[str] = source.dependents if source else []
    visited: set[str] = set()

    def plan(change: Change) -> tuple[list[str], list[str]]:
        queue, reached = list(waiting), set(visited)

        def step(fact_id: str) -> list[str]:
            changed = follow(change, fact_id)
            fact = changed or (None if fact_id in reached else change.record(fact_id))
            reached.add(fact_id)
            queue.extend(fact.dependents if fact else ())
            return fact.dependents if fact else []

        change.records(queue[:50])
        found = change.take(islice(queue, 200), step)
        return queue[: len(found)], [*waiting, *chain(*found)][len(found) :]

    while waiting:
        done, waiting = apply(store, plan)
        visited.update(done)
    return True


def follow(change: Change, fact_id: str) -> Record | None:
    """The fact, if its limits had to change."""
    fact = change.record(fact_id)
    if fact is None:
        return None
    before, own = Limits.of(fact), Limits.own(fact)
    restrict(fact, own, change.records(fact.basis), map(change.records, fact.other_bases))
    if Limits.of(fact) == before:
        return None
    memories.save(change, fact)
    return fact
