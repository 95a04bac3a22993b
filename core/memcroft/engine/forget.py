"""Forgetting by filter, erasing a space, and the jobs that clear up after both."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from memcroft.api.fields import is_within
from memcroft.api.ids import hashed, is_turn_id
from memcroft.api.requests import CountReply, Criteria, ForgetRequest, Forgetting, Keyed
from memcroft.engine.facts import cascade, exchanges, outlasting
from memcroft.engine.search.selection import Selection
from memcroft.runtime import clock, deadline
from memcroft.storage import cutoffs, facets, keys, memories
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage, fields_of
from memcroft.table.port import ContendedError, Key

# Where the forget began, then a row, a logged move, a message, or a row of what has outlasted a source.
_CURSOR = rf"\d{{1,12}}-\d{{1,12}}-\d{{1,12}}:(o?{keys.POSITION}|o|\d{{1,12}}|t#[0-9a-f]{{32}}#\d{{13}})"
_OUTLASTING = "o"
_SCAN = 1000
# Expiries that follow each other closely are purged together.
_EXPIRY_PAUSE = 2 * clock.SECOND


class _Start(NamedTuple):
    """The space when a forget began. What is written later is not part of it."""

    seq: int
    serial: int
    # The last message of a session that is forgotten whole, or else past every message.
    message: int = 10**12 - 1


def forget(store: SpaceStore, request: ForgetRequest) -> CountReply:
    began, _, after = (keys.from_cursor(request.cursor, _CURSOR) if request.cursor else "").rpartition(":")
    head, selection = store.head(), Selection(request, clock.now())
    if began:
        start = _Start(*map(int, began.split("-")))
    elif request.given() <= ({"session"} if store.end_user else {"session", "surface", "scope"}):
        head, start = apply(store, partial(_cut_off, request))
    else:
        start = _Start(head.seq, head.serial)
    remove = partial(
        cascade.remove_all,
        store,
        matches=lambda record: record.serial <= start.serial and takes(store, selection, record),
        singled_out=singles_out(request),
        reach=reach(store, request),
    )
    removed, cursor = 0, None
    group: list[Key] = []
    for scanned, (place, targets) in enumerate(_targets(store, head, request, selection, start, after), 1):
        group += targets
        if len(group) >= cascade.GROUP or scanned % _SCAN == 0 or place == _OUTLASTING:
            removed += remove(group)
            group = []
            if deadline.running_out():
                cursor = keys.to_cursor(f"{'-'.join(map(str, start))}:{place}")
                break
    removed += remove(group)
    store.table.scrub()
    return CountReply(count=removed, cursor=cursor)


def singles_out(request: Criteria) -> bool:
    """Whether the facts that match are meant for themselves, and not only as part of a conversation."""
    return request.ids is not None or "turn" not in (request.kinds or ["turn"])


def takes(store: SpaceStore, selection: Selection, record: Record) -> bool:
    """Whether it matches, or would have gone with a source that it has outlasted."""
    if selection.matches(record) and may_delete(store, record):
        return True
    for origin in record.parsed_origins():
        source = outlasting.stand_in(origin, selection.since)
        is_named = selection.refs is None or not selection.refs.isdisjoint(map(keys.ref, origin.ids))
        if is_named and selection.admits(source.tokens) and may_delete(store, source):
            return True
    return False


def outlasting_rows(
    store: SpaceStore, head: Head, request: Criteria, after: str | None = None
) -> Iterator[str]:
    """The positions of the memories that `takes` must look at besides the filter's own rows."""
    prefix = head.partition.row(facets.OUTLASTING)
    if request.ids is None or any(map(is_turn_id, request.ids)):
        for row in walk(store.table, prefix, after=after):
            yield row["sk"].removeprefix(prefix.sk)


def may_delete(store: SpaceStore, record: Record) -> bool:
    """An end user may delete what they can see of their own words, and of what a model made of those."""
    own = record.role == "user" or record.by_end_user or record.extracted or record.set_by == "agent"
    own = own or record.kind == "summary"
    return not store.end_user or (own and (not record.private or record.owner == store.name))


def reach(store: SpaceStore, request: Forgetting) -> cascade.Reach:
    if store.end_user:
        return "replies"
    # Every message of a session goes anyway.
    return "none" if request.given() == {"session"} else "all"


def covered_messages(
    store: SpaceStore, head: Head, request: Forgetting, after: str | None = None
) -> Iterator[tuple[StoredMessage, bool]]:
    """The messages to look at, each with whether the filter covers it."""
    if not request.given() <= {"session", "surface", "scope", "since", "until", "metadata"}:
        return
    # A turn's scope, time and metadata can change, and then its own count.
    whole = request.given() <= {"session", "surface"} and not store.end_user
    prefix = head.partition.messages(hashed(request.session) if request.session else "")
    for item in walk(store.table, prefix, after=after and after.removeprefix(prefix.sk)):
        message = StoredMessage.of(item)
        yield message, (whole or not message.turn) and _covers(store, head, request, message)


def _covers(store: SpaceStore, head: Head, request: Forgetting, message: StoredMessage) -> bool:
    at = clock.to_datetime(message.at)
    in_time = (request.since is None or request.since <= at) and (request.until is None or at < request.until)
    in_place = request.surface in (None, message.surface) and is_within(message.scope, request.scope)
    if not (in_time and in_place):
        return False
    if not (request.metadata or store.end_user):
        return True
    fields = fields_of(message.whole_body(store, head) or b"{}")
    if store.end_user and exchanges.part_in(fields, spoken=False) != "user":
        return False
    return set(facets.pairs(request.metadata or {})) <= set(facets.pairs(fields.get("metadata", {})))


def _cut_off(request: ForgetRequest, change: Change) -> tuple[Head, _Start]:
    """Mark what is about to be forgotten whole, so that a write to it that was made earlier is not stored."""
    change.stay_unlisted()
    if request.session is None or request.given() != {"session"}:
        cutoffs.record(change, session=request.session, surface=request.surface, scope=request.scope)
        return change.head, _Start(change.head.seq, change.head.serial)
    session = SessionHead.read(change, hashed(request.session))
    session.forgotten, session.forgotten_at = change.head.seq, change.now
    # Its messages are about to go, so a write that expects its present version is too late.
    (session.save if session.count else session.write)(change)
    return change.head, _Start(change.head.seq, change.head.serial, session.last)


def erase(store: SpaceStore, request: Keyed) -> CountReply:
    event = Event(("erase", request.key)) if request.key else None

    def plan(change: Change) -> int:
        if event and (receipt := event.receipt(change)):
            return receipt.number
        replace(change.head, seq=change.head.seq - 1).check(request.if_version)
        held = change.head.total()
        hide_all(change)
        if event:
            event.record(change, held)
        return held

    return CountReply(count=apply(store, plan))


def hide_all(change: Change) -> None:
    """Start a new generation, and leave the old one to a job."""
    old = change.partition.pk
    change.advance_generation()
    change.enqueue("purge", f"{change.head.generation:06d}", Key(old, ""))


def purge(store: SpaceStore, job: StoredJob) -> bool:
    """Delete the items under a prefix that nothing points to any more. False if there are more."""
    items = walk(store.table, Key(*job.targets), page=500)
    while group := [Key.of(item) for item in islice(items, 500)]:
        store.table.discard(group)
        if deadline.running_out():
            return False
    jobs = map(StoredJob.of, walk(store.table, keys.job(store.space, "")))
    # A purge that was parked still has text to delete.
    for void in [other for other in jobs if other.generation < job.generation and other.kind != "purge"]:
        # The new generation may have queued a job of the same name since.
        with suppress(ContendedError):
            store.table.transact([void.finishing()])
    store.table.scrub()
    return True


def expire(store: SpaceStore, job: StoredJob) -> bool:
    """Remove what is past its time, then queue the job for the next expiry. False if there is more."""
    partition, now = store.head().partition, clock.now()
    due = walk(store.table, partition.expiries(), high=keys.moment(now + 1), page=100)
    while group := [Key(partition.pk, entry["target"]) for entry in islice(due, cascade.GROUP)]:
        cascade.remove_all(store, group, lambda record: record.expired(now), expiring=True)
        if deadline.running_out():
            return False

    def queue_next(change: Change) -> None:
        first = next(walk(store.table, change.partition.expiries(), page=1), None)
        change.head.expiry = None
        change.write(job.finishing())
        if first:
            memories.expect_expiry(change, first["expires"], not_before=change.now + _EXPIRY_PAUSE)

    store.table.scrub()
    apply(store, lambda change: queue_next(change) if job.is_held(change.item(job.key)) else None)
    return True


def _targets(
    store: SpaceStore, head: Head, request: ForgetRequest, selection: Selection, start: _Start, after: str
) -> Iterator[tuple[str, list[Key]]]:
    """Each place looked at, with its keys. What has outlasted a source is last: expiries add to it."""
    if not after.startswith(_OUTLASTING):
        yield from _held(store, head, request, selection, start, after)
        if "outlasting" not in head.counts and head.expiry is None:
            return
        yield (after := _OUTLASTING), []
    for position in outlasting_rows(store, head, request, after[1:] or None):
        yield _OUTLASTING + position, [head.partition.memory(keys.ref_in_position(position))]


def _held(
    store: SpaceStore, head: Head, request: ForgetRequest, selection: Selection, start: _Start, after: str
) -> Iterator[tuple[str, list[Key]]]:
    """Rows, memories that moved meanwhile, then messages."""
    partition = head.partition
    in_messages = after.startswith(partition.messages().sk)
    if not (in_messages or after.isdigit()):
        for row in selection.rows(store, head, after=after or None):
            yield row.position, [partition.memory(row.ref)] if selection.admits(row.tokens) else []
    if not in_messages:
        for seq, refs in memories.moved_after(store, head, int(after) if after.isdigit() else start.seq):
            yield str(seq), list(map(partition.memory, refs))
    for message, covered in covered_messages(store, head, request, after if in_messages else None):
        key = partition.message(message.session, message.seq)
        yield key.sk, [key] if covered and message.seq <= start.message else []
