"""Forgetting by filter, erasing a space, and the jobs that clear up after both."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from memcroft.api.ids import hashed
from memcroft.api.requests import CountReply, ForgetRequest, Keyed
from memcroft.engine.facts import cascade
from memcroft.engine.search.selection import Selection
from memcroft.runtime import clock, deadline
from memcroft.storage import keys, memories
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.receipts import Event
from memcroft.storage.sessions import StoredMessage
from memcroft.table.port import ContendedError, Key

_CURSOR = rf"{keys.POSITION}|t#[0-9a-f]{{32}}#\d{{13}}"
_SCAN = 1000
# Expiries that follow each other closely are purged together.
_EXPIRY_PAUSE = 2 * clock.SECOND


def forget(store: SpaceStore, request: ForgetRequest) -> CountReply:
    head, selection = store.head(), Selection(request, clock.now())
    after = keys.from_cursor(request.cursor, _CURSOR) if request.cursor else None
    singled_out = request.ids is not None or "turn" not in (request.kinds or ["turn"])
    remove = partial(cascade.remove_all, store, condemns=selection.matches, singled_out=singled_out)
    removed, cursor = 0, None
    group: list[Key] = []
    for scanned, (place, target) in enumerate(_condemned(store, head, request, selection, after), 1):
        group += [target] if target else []
        if len(group) == cascade.GROUP or scanned % _SCAN == 0:
            removed += remove(group)
            group = []
            if deadline.running_out():
                cursor = keys.to_cursor(place)
                break
    removed += remove(group)
    store.table.scrub()
    return CountReply(count=removed, cursor=cursor)


def erase(store: SpaceStore, request: Keyed) -> CountReply:
    event = Event(("erase", request.key)) if request.key else None

    def plan(change: Change) -> int:
        if event and (receipt := event.receipt(change)):
            return receipt.number
        held, old = change.head.total(), change.partition.pk
        change.advance_generation()
        change.owe("purge", f"{change.head.generation:06d}", Key(old, ""))
        if event:
            event.record(change, held)
        return held

    return CountReply(count=apply(store, plan))


def purge(store: SpaceStore, job: StoredJob) -> bool:
    """Delete the items under a prefix that nothing points to any more. False if there are more."""
    items = walk(store.table, Key(*job.targets), page=500)
    while group := [Key.of(item) for item in islice(items, 500)]:
        store.table.discard(group)
        if deadline.running_out():
            return False
    jobs = map(StoredJob.of, walk(store.table, keys.job(store.space, "")))
    # A purge that was parked still has text to delete. Any other job of an erased generation is void.
    for void in [one for one in jobs if one.generation < job.generation and one.kind != "purge"]:
        # The new generation may have owed a job of the same name since.
        with suppress(ContendedError):
            store.table.transact([void.finishing()])
    store.table.scrub()
    return True


def expire(store: SpaceStore, job: StoredJob) -> bool:
    """Remove what is past its time, then owe the job for the next expiry. False if there is more."""
    partition, now = store.head().partition, clock.now()
    due = walk(store.table, partition.expiries(), high=keys.moment(now + 1), page=100)
    while group := [Key(partition.pk, entry["target"]) for entry in islice(due, cascade.GROUP)]:
        cascade.remove_all(store, group, lambda record: record.expired(now))
        if deadline.running_out():
            return False

    def owe_next(change: Change) -> None:
        first = next(walk(store.table, change.partition.expiries(), page=1), None)
        change.head.expiry = None
        change.write(job.finishing())
        if first:
            memories.expect_expiry(change, first["expires"], not_before=change.now + _EXPIRY_PAUSE)

    store.table.scrub()
    apply(store, lambda change: owe_next(change) if job.is_held(change.item(job.key)) else None)
    return True


def _condemned(
    store: SpaceStore, head: Head, request: ForgetRequest, selection: Selection, after: str | None
) -> Iterator[tuple[str, Key | None]]:
    """Each place looked at, with the key to remove if there is one: memories first, then bare messages."""
    messages = head.partition.messages()
    if not (after and after.startswith(messages.sk)):
        for row in selection.rows(store, head, after=after):
            yield row.position, head.partition.memory(row.ref) if selection.admits(row.tokens) else None
        after = None
    if request.given() <= {"session", "surface"}:
        prefix = head.partition.messages(hashed(request.session)) if request.session else messages
        for item in walk(store.table, prefix, after=after and after.removeprefix(prefix.sk)):
            goes = request.surface in (None, StoredMessage.of(item).surface)
            yield item["sk"], Key.of(item) if goes else None
