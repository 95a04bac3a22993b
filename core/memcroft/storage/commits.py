"""Committing changes: starting over on a conflict, and splitting what is too large."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TypeVar

from memcroft.errors import DeadlineError, UnavailableError
from memcroft.runtime import deadline
from memcroft.storage import keys, layout, memories, shown
from memcroft.storage.change import Change
from memcroft.storage.job import StoredJob
from memcroft.storage.keys import Partition
from memcroft.storage.queue import place_in, too_busy
from memcroft.storage.reads import SpaceStore
from memcroft.table.port import (
    MAX_TRANSACTION_ITEMS,
    ContendedError,
    Delete,
    Expect,
    Item,
    Key,
    Put,
    Table,
    Write,
)

T = TypeVar("T")
Thing = TypeVar("Thing")

_LONGEST_WAIT = 60
_DOUBTED_ERRORS = 3


def apply(store: SpaceStore, plan: Callable[[Change], T], earlier: Change | None = None) -> T:
    """Run the plan and commit it, starting over whenever another writer got there first."""
    change, result = _committed(store, plan, earlier)
    if change.put_off:
        write_derived(store, change.put_off)
    return result


def rehearsed(store: SpaceStore, plan: Callable[[Change], T]) -> T:
    """Run the plan and commit nothing. It writes no ticket either, so a reader's rights are enough."""
    for attempt in range(_DOUBTED_ERRORS + 1):
        with suppress(ContendedError):
            return _planned(plan, Change(store), may_retry=attempt < _DOUBTED_ERRORS)
    raise too_busy()


def write_derived(store: SpaceStore, job: StoredJob) -> None:
    """Write the passages, rows and expiries that a change had no room for, and finish its job."""
    partition = Partition.of(store.space, job.generation)
    reconcile(store, [Key(partition.pk, sk) for sk in job.targets])
    write_alone(store.table, Delete(job.key))


def reconcile(store: SpaceStore, derived: Sequence[Key]) -> None:
    """Make each of these derived items what its memory now calls for, or delete it."""

    def plan(rest: Sequence[Key], change: Change) -> int:
        @cache
        def expected(ref: str) -> dict[Key, Item]:
            record = change.record_by_ref(ref)
            return layout.derived_items(change.partition, record) if record else {}

        def step(key: Key) -> None:
            item = expected(keys.owner_of(key.sk)).get(key)
            if item and key.sk.startswith(rows):
                # A touch writes to a row without advancing the head.
                touched = (change.item(key) or {}).get("read")
                change.require(key, Expect("read", touched))
                item = {**item, "read": touched} if touched else item
            elif item and key.sk.startswith(change.partition.expiries().sk):
                # The job for its time may have run without it.
                memories.expect_expiry(change, item["expires"])
            change.write(Put(item) if item else Delete(key))

        rows = change.partition.rows().sk
        change.prefetch(key for key in rest[:MAX_TRANSACTION_ITEMS] if key.sk.startswith(rows))
        change.stay_unlisted()
        return len(change.take(rest, step))

    while derived:
        derived = derived[apply(store, partial(plan, derived)) :]


def _committed(store: SpaceStore, plan: Callable[[Change], T], earlier: Change | None) -> tuple[Change, T]:
    with deadline.within(_LONGEST_WAIT), place_in(store) as place:
        for attempt in itertools.count():
            change = Change(store, earlier)
            if place.should_wait(change.busy):
                place.wait(change.busy, lost=False)
                change = Change(store, change)
            try:
                result = _planned(plan, change, may_retry=attempt < _DOUBTED_ERRORS)
                if change.commit(place.ticket):
                    place.ticket = None
            except ContendedError:
                # In a local file, losing costs nothing.
                if store.table.remote and not place.ticket:
                    place.wait(change.busy, lost=True)
                elif not deadline.back_off(attempt, first=0.01, longest=0.05 if place.ticket else 0.4):
                    break
                earlier = None
            else:
                return change, result
    raise too_busy()


def _planned(plan: Callable[[Change], T], change: Change, *, may_retry: bool) -> T:
    """A plan's reads are no snapshot, so its error may come of reading on both sides of another write."""
    try:
        result = plan(change)
        shown.check_losses(change)
        return result
    except (ContendedError, UnavailableError):
        raise
    except Exception:
        if may_retry and change.is_stale():
            raise ContendedError from None
        raise


def apply_in_groups(
    store: SpaceStore,
    things: Sequence[Thing],
    step: Callable[[Change, Thing], T],
    reads: Callable[[Change, Thing], Iterable[Key]] = lambda change, thing: (),
    earlier: Change | None = None,
) -> list[T]:
    """Apply `step` to each thing, in order and each atomically, in as few transactions as hold them."""
    results: list[T] = []

    def group(change: Change) -> list[T]:
        rest = things[len(results) :]
        change.prefetch(key for thing in (rest[:25] if results else rest) for key in reads(change, thing))
        return change.take(rest, lambda thing: step(change, thing), check_all=not results)

    while len(results) < len(things):
        if results and deadline.running_out():
            raise DeadlineError("Time ran out part-way. Send the same call again to complete it.")
        results += apply(store, group, earlier)
    return results


def write_alone(table: Table, write: Write) -> None:
    """One write with no condition, outside any space's order. A transaction may still be in its way."""
    for attempt in range(8):
        try:
            return table.transact([write])
        except ContendedError:
            if not deadline.back_off(attempt):
                break
    raise too_busy()
