"""Restoring the links between memories. An export has them one way only; the way back is made here."""

from __future__ import annotations

from collections.abc import Sequence

from memcroft import limits
from memcroft.backup.format import (
    MOST_LINKS,
    CitationEntry,
    Cited,
    Entry,
    MemoryEntry,
    Outcome,
    SupersessionEntry,
)
from memcroft.engine.facts import provenance
from memcroft.errors import ConflictError, InvalidRequestError, TooLargeError
from memcroft.runtime.clock import to_micros
from memcroft.storage import keys, memories
from memcroft.storage.change import Change
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record
from memcroft.table.port import Key


def reads(change: Change, entry: Entry) -> list[Key]:
    if isinstance(entry, MemoryEntry):
        ids, events = [*entry.basis, *(source.id for source in entry.sources)], []
    elif isinstance(entry, CitationEntry):
        ids, events = [entry.id, entry.source.id], [_event(entry)]
    elif isinstance(entry, SupersessionEntry):
        ids, events = [entry.id, entry.by, *entry.then], [_event(entry)]
    else:
        return []
    return [*(change.partition.memory(keys.ref(one)) for one in ids), *(one.key(change) for one in events)]


def attach(change: Change, fact: Record, cited: Sequence[Cited]) -> None:
    """Link a new fact, which the caller then saves, to its basis and to those of its sources that exist."""
    linked = {one.id: one for one in change.records([*fact.basis, *(source.id for source in cited)])}
    fact.sources = {source.id: to_micros(source.at) for source in cited if source.id in linked}
    for record in linked.values():
        _check_room(record)
        if record.id in fact.basis:
            record.dependents.append(fact.id)
        if record.id in fact.sources:
            record.facts[fact.id] = None
        memories.save(change, record)


def cite(change: Change, entry: CitationEntry, *, write: bool) -> Outcome:
    fact, source = change.record(entry.id), change.record(entry.source.id)
    if fact and entry.source.id in fact.sources:
        return "present"
    if fact is None or source is None or _event(entry).receipt(change):
        return "forgotten"
    if fact.kind != "fact":
        raise InvalidRequestError(f"{fact.id!r} is no fact, so it cannot cite a source.")
    if len(fact.sources) >= MOST_LINKS:
        raise TooLargeError(f"A fact cites at most {MOST_LINKS} sources.")
    _check_room(source)
    if write:
        fact.sources[source.id], source.facts[fact.id] = to_micros(entry.source.at), fact.superseded_at
        memories.save(change, fact)
        memories.save(change, source)
        _event(entry).record(change)
    return "stored"


def supersede(change: Change, entry: SupersessionEntry, *, write: bool) -> Outcome:
    older, newer = change.record(entry.id), next(iter(change.records([entry.by, *entry.then])), None)
    if older is None or newer is None:
        return "forgotten"
    if older.superseded_by or _event(entry).receipt(change):
        return "present"
    later: Record | None = newer
    while later:
        if later.id == older.id:
            raise ConflictError(
                f"{older.id!r} already supersedes {newer.id!r}, so it cannot also be superseded by it."
            )
        later = change.record(later.superseded_by) if later.superseded_by else None
    if len(newer.supersedes) >= MOST_LINKS:
        raise TooLargeError(f"A memory supersedes at most {MOST_LINKS} others.")
    if write:
        newer.supersedes.append(older.id)
        older.superseded_by = newer.id
        older.superseded_at = to_micros(entry.at) if newer.id == entry.by else newer.at
        memories.save(change, newer)
        memories.save(change, older)
        for source in change.records(older.sources):
            source.facts[older.id] = older.superseded_at
            memories.save(change, source)
        _event(entry).record(change)
    return "stored"


def _event(entry: CitationEntry | SupersessionEntry) -> Event:
    other = entry.source.id if isinstance(entry, CitationEntry) else entry.by
    return Event((f"restore-{entry.type}", entry.id, other), lasting=True)


def _check_room(source: Record) -> None:
    if not provenance.has_room(source):
        raise TooLargeError(f"At most {limits.FACTS_FROM_SOURCE} facts can rest on one memory.")
