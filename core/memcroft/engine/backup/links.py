"""Restoring the entries of an export that link two memories, unless they are there or were forgotten."""

from __future__ import annotations

from memcroft.backup.format import (
    MOST_LINKS,
    CitationEntry,
    Entry,
    MemoryEntry,
    Outcome,
    SupersessionEntry,
)
from memcroft.engine.facts import inheritance, provenance, supersession
from memcroft.engine.facts.inheritance import Limits
from memcroft.errors import ConflictError, InvalidRequestError, TooLargeError
from memcroft.runtime.clock import to_micros
from memcroft.storage import keys, memories
from memcroft.storage.change import Change
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record
from memcroft.table.port import Key


def reads(change: Change, entry: Entry) -> list[Key]:
    if isinstance(entry, MemoryEntry):
        ids = [*entry.basis, *(source.id for source in entry.sources)]
    elif isinstance(entry, CitationEntry):
        ids = [entry.id, entry.source.id]
    elif isinstance(entry, SupersessionEntry):
        ids = [entry.id, entry.by, *entry.then]
    else:
        return []
    return [change.partition.memory(keys.ref(one)) for one in ids]


def cite(change: Change, entry: CitationEntry, event: Event, *, write: bool) -> Outcome:
    fact, source = change.record(entry.id), change.record(entry.source.id)
    if fact and entry.source.id in fact.sources:
        return "present"
    if fact is None or source is None or event.receipt(change):
        return "forgotten"
    if fact.kind != "fact":
        raise InvalidRequestError(f"{fact.id!r} is no fact, so it cannot cite a source.")
    if len(fact.sources) >= MOST_LINKS:
        raise TooLargeError(f"A fact cites at most {MOST_LINKS} sources.")
    provenance.check_room(source)
    if write:
        provenance.cite(change, fact, source, to_micros(entry.source.at))
        limit(change, fact)
        memories.save(change, fact)
        event.record(change)
    return "stored"


def supersede(change: Change, entry: SupersessionEntry, event: Event, *, write: bool) -> Outcome:
    older, newer = change.record(entry.id), next(iter(change.records([entry.by, *entry.then])), None)
    if older is None or newer is None:
        return "forgotten"
    if older.superseded_by or event.receipt(change):
        return "present"
    if any(later.id == older.id for later in [newer, *supersession.successors(change, newer)]):
        raise ConflictError(
            f"{older.id!r} already supersedes {newer.id!r}, so it cannot also be superseded by it."
        )
    if len(newer.supersedes) >= MOST_LINKS:
        raise TooLargeError(f"A memory supersedes at most {MOST_LINKS} others.")
    if write:
        supersession.link(
            change, older.id, newer.id, to_micros(entry.at) if newer.id == entry.by else newer.at
        )
        event.record(change)
    return "stored"


def limit(change: Change, fact: Record) -> None:
    """A fact lasts as long as any of its bases that it cites by now. The caller then saves it."""
    others = (change.records(ids) for ids in fact.other_bases if fact.sources.keys() >= set(ids))
    inheritance.restrict(fact, Limits.own(fact), change.records(fact.basis), others)
