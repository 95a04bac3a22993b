"""Which of a fact's versions is current. They are linked in the order they were said, not received."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile

from memcroft.storage import memories
from memcroft.storage.change import Change
from memcroft.storage.record import Record
from memcroft.table.port import ContendedError

MOST_SUPERSEDED = 4


def supersede(change: Change, new_id: str, old_id: str) -> None:
    """Put a stored record into the history that `old_id` is part of, at the place that its time gives it."""
    new, other = change.record(new_id), change.record(old_id)
    if new is None or other is None or new_id == old_id:
        return
    if not new.field_name and _latest(change, other).field_name:
        # Only another value of its field replaces a value of the profile.
        return
    if not (new.supersedes or new.superseded_by):
        _insert(change, new, other)
        return
    # It has its place already, so two histories meet, and the one that ends sooner is superseded.
    ours, theirs = _latest(change, new), _latest(change, other)
    if ours.id == theirs.id:
        return
    newer = next((one for one in (new, ours) if one.last_said >= theirs.last_said), theirs)
    if len(newer.supersedes) < MOST_SUPERSEDED:
        link(change, (ours if newer is theirs else theirs).id, newer.id)


def time_after(change: Change, at: int, sources: Sequence[Record], old_ids: Iterable[str]) -> int:
    """The time for a record that has none of its own, so that a slow clock does not put it before these.

    Its sources still place it if they were given a time, or if they arrived before the other's did.
    """
    if any(source.at != source.updated for source in sources):
        return at
    arrived = max((source.serial for source in sources), default=change.head.serial)
    latest = (_latest(change, old) for old in change.records(old_ids))
    earlier = (one for one in latest if all(cited.serial <= arrived for cited in change.records(one.sources)))
    return max([at, *(one.last_said for one in earlier)])


def withdraw(change: Change, memory_id: str) -> None:
    """Take a record out of its history. What it superseded is current again, or passes to its successor."""
    if record := change.record(memory_id):
        link(change, record.id, None)
        for earlier in record.supersedes:
            link(change, earlier, record.superseded_by)


def release(change: Change, memory_id: str, earlier_id: str) -> None:
    """The part of `withdraw` that concerns one of the records that it superseded."""
    if (record := change.record(memory_id)) and earlier_id in record.supersedes:
        link(change, earlier_id, record.superseded_by)


def settle(change: Change, memory_id: str) -> None:
    """Move a record whose time has changed to the place in its history that is now its own."""
    record = change.record(memory_id)
    if record is None:
        return
    earlier, later = change.records(record.supersedes), _successor(change, record)
    passed = [one for one in earlier if one.last_said > record.last_said]
    if later and later.last_said < record.last_said:
        earlier, passed = [], [later]
    if passed:
        withdraw(change, record.id)
        _insert(change, *change.records([record.id, passed[0].id]))
    elif later:
        link(change, record.id, later.id)
    for one in earlier:
        if one not in passed:
            link(change, one.id, record.id)


def _insert(change: Change, new: Record, other: Record) -> None:
    """Give a record that has no history its place in that of `other`."""
    said = new.last_said
    if other.last_said <= said:
        other = [other, *takewhile(lambda later: later.last_said <= said, successors(change, other))][-1]
        link(change, new.id, other.superseded_by)
        link(change, other.id, new.id)
        return

    def said_later(record: Record) -> Record | None:
        return next(
            (earlier for earlier in change.records(record.supersedes) if earlier.last_said > said), None
        )

    other = [other, *_walk(other, said_later)][-1]
    for earlier in other.supersedes:
        link(change, earlier, new.id)
    link(change, new.id, other.id)


def successors(change: Change, record: Record) -> Iterator[Record]:
    return _walk(record, partial(_successor, change))


def _latest(change: Change, record: Record) -> Record:
    return [record, *successors(change, record)][-1]


def _walk(record: Record, step: Callable[[Record], Record | None]) -> Iterator[Record]:
    seen = {record.id}
    while following := step(record):
        if following.id in seen:
            # Stored links form no circle, so another writer has reordered them between two reads.
            raise ContendedError
        seen.add(following.id)
        yield (record := following)


def _successor(change: Change, record: Record) -> Record | None:
    return change.record(record.superseded_by) if record.superseded_by else None


def link(change: Change, older_id: str, newer_id: str | None, ends: int | None = None) -> None:
    """Make one record the successor of another, from the time `ends` if that is known already."""
    older = change.record(older_id)
    if older is None:
        return
    newer = change.record(newer_id) if newer_id else None
    if newer and ends is None:
        ends = newer.at if newer.at >= older.last_said else newer.last_said
    if (older.superseded_by, older.superseded_at) == (newer and newer.id, ends):
        return
    if (former := _successor(change, older)) and former.id != newer_id:
        former.supersedes = [one for one in former.supersedes if one != older.id]
        memories.save(change, former)
    if newer and older.id not in newer.supersedes:
        newer.supersedes.append(older.id)
        memories.save(change, newer)
    older.superseded_by, older.superseded_at = newer.id if newer else None, ends
    memories.save(change, older)
    for source in change.records(older.sources):
        source.facts[older.id] = ends
        memories.save(change, source)
