"""Giving what a space holds the store's present retention. The expiry job then does the deleting."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from memcroft.api.requests import RetentionRequest
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import inheritance
from memcroft.engine.settings import Settings
from memcroft.model import RetentionReport
from memcroft.runtime import deadline
from memcroft.storage import facets, keys, memories, tombstones
from memcroft.storage.change import Change
from memcroft.storage.commits import apply_in_groups
from memcroft.storage.expiring import Expiring
from memcroft.storage.reads import SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import StoredMessage
from memcroft.table.port import Item, Key

_CURSOR = r"m#[0-9a-f]{32}|t#[0-9a-f]{32}#\d{13}"
_GROUP = 25


def preview(context: EngineContext, store: SpaceStore, request: RetentionRequest) -> RetentionReport:
    return _run(context.reload(), store, request, write=False)


def apply(context: EngineContext, store: SpaceStore, request: RetentionRequest) -> RetentionReport:
    return _run(context.reload(), store, request, write=True)


def _run(settings: Settings, store: SpaceStore, request: RetentionRequest, *, write: bool) -> RetentionReport:
    report = RetentionReport()
    items = _items(store, keys.from_cursor(request.cursor, _CURSOR) if request.cursor else "")
    while group := list(islice(items, _GROUP)):
        seen, changing = Change(store), []
        stored = [(Key.of(item), _parsed(item)) for item in group]
        seen.records(source for _, old in stored if isinstance(old, Record) for source in old.basis)
        for key, old in stored:
            if (new := _retimed(settings, seen, old)) != old:
                changing.append(key)
                if _end(new) != _end(old):
                    later = report.later if _end(new) > _end(old) else report.sooner
                    memories.tally(report.going if new.expired(seen.now) else later, [old.retained_as], 1)
        if write:
            apply_in_groups(store, changing, partial(_retime, settings), lambda change, key: [key], seen)
        if deadline.running_out():
            report.cursor = keys.to_cursor(group[-1]["sk"])
            break
    return report


def _items(store: SpaceStore, after: str) -> Iterator[Item]:
    """Messages are last, so that what is to outlast one is ready before it goes."""
    partition = store.head().partition
    for prefix in (partition.memories(), partition.messages()):
        if after < prefix.sk + keys.END:
            resumed = after.removeprefix(prefix.sk) if after.startswith(prefix.sk) else None
            yield from walk(store.table, prefix, after=resumed, page=200)


def _parsed(item: Item) -> Record | StoredMessage:
    return Record.of(item) if item["sk"].startswith("m#") else StoredMessage.of(item)


def _retimed(settings: Settings, change: Change, old: Record | StoredMessage) -> Record | StoredMessage:
    """What has expired stays so. A turn follows its message."""
    if old.expired(change.now) or (isinstance(old, Record) and old.kind == "turn"):
        return old
    new = replace(old, retained=_wanted(settings, old, change.now))
    if isinstance(new, Record) and new.basis:
        basis = change.records(new.basis)
        inheritance.retain(new, [replace(one, retained=_wanted(settings, one, change.now)) for one in basis])
    elif len(new.retained) < 2 > len(old.retained):
        # It is kept for ever already, and takes no retention from a source.
        return old
    return new


def _wanted(settings: Settings, stored: Record | StoredMessage, now: int) -> list[int]:
    """What was stored with no retention does not know when it was written, and counts from its own time."""
    start = stored.retained[0] if stored.retained else min(stored.at, now)
    return settings.retained(stored.retained_as, start)


def _retime(settings: Settings, change: Change, key: Key) -> None:
    item = change.item(key) if key.pk == change.partition.pk else None
    if item is None or (new := _retimed(settings, change, old := _parsed(item))) == old:
        return
    # An earlier export has the later expiry, and must not bring it back.
    is_sooner = _end(new) < _end(old)
    if isinstance(old, Record) and isinstance(new, Record):
        if is_sooner:
            tombstones.leave(change, old)
        memories.save(change, new)
    elif isinstance(new, StoredMessage):
        if is_sooner:
            tombstones.of_message(new.session, new.seq, new.at).record(change)
        if old.expires is not None and new.turn is None:
            change.delete(change.partition.expiry(old.expires, key.sk))
        new.save(change)
        for turn in change.records(new.turns):
            memories.save(change, replace(turn, retained=new.retained))


def _end(stored: Expiring) -> int:
    return facets.NEVER if stored.expires is None else stored.expires
