"""What is kept for longer than the messages or the memories that it came from.

When a source's retention ends, the memory loses its link and its quote. It keeps an `Origin`, which has
none of the source's words, so that a forget that would have taken the source still takes the memory.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice

from memcroft.backup.format import MOST_LABELS, MOST_LINKS, MOST_ORIGINS, Origin, Outlasted
from memcroft.engine.facts import provenance
from memcroft.runtime import clock
from memcroft.storage import facets, memories
from memcroft.storage.change import Change
from memcroft.storage.record import Record

# The fields that an origin has as its source did.
_ALIKE = ("kind", "role", "session", "surface", "scope", "owner", "private")


def may_outlive(change: Change, fact: Record, source: Record) -> bool:
    """Whether the source is being deleted for its retention, and the fact can stay."""
    if not change.lapses(source) or fact.expired(change.now) or needs_its_quote(fact):
        return False
    fits = len({*fact.basis, *source.basis}) <= MOST_LINKS + 1
    fits &= len(fact.origins) + len(source.origins) < MOST_ORIGINS
    return fits and all(map(provenance.has_room, change.records(source.basis)))


def needs_its_quote(fact: Record) -> bool:
    """A removal from a list that removed nothing is only shown for the sake of the user's words."""
    return fact.ends and not fact.supersedes


def outlive(change: Change, fact_id: str, source_id: str) -> None:
    """From now on, the fact depends on what its source did."""
    fact, source = change.records([fact_id, source_id])
    part(fact, described(fact, source))
    source.facts.pop(fact.id, None)
    source.dependents = [one for one in source.dependents if one != fact.id]
    memories.save(change, source)
    for above in change.records(one for one in source.basis if one not in fact.basis):
        fact.basis.append(above.id)
        above.dependents.append(fact.id)
        memories.save(change, above)
    memories.save(change, fact)


def keep_place(change: Change, fact_id: str, source_id: str) -> None:
    """The source only repeated the fact. Without its time, what the fact superseded might return."""
    for fact in change.records([fact_id]):
        said = fact.sources.get(source_id, 0)
        if any(fact.at < older.last_said <= said for older in change.records(fact.supersedes)):
            fact.at = said
            memories.save(change, fact)


def end_retention(change: Change, memory_id: str) -> None:
    """What replaced this memory is at the end of its retention, which must not make this current again."""
    for record in change.records([memory_id]):
        if record.retained and not record.expired(change.now):
            record.retained = [min(record.retained[0], change.now - 1), change.now]
            memories.save(change, record)


def note_in_summary(change: Change, turn: Record) -> None:
    refs = memories.summaries_over(change, turn.session_ref, *turn.range)
    for summary in filter(None, map(change.record_by_ref, refs)):
        if not summary.expired(change.now):
            add_origins(summary, [origin_of(turn)])
            memories.save(change, summary)


def described(fact: Record, source: Record, above: Sequence[Record] = ()) -> Outlasted:
    """`above` is what the source derives from, where the fact cannot be linked to that."""
    origins = [origin for one in (source, *above) for origin in (origin_of(one), *one.parsed_origins())]
    return Outlasted(
        id=source.id,
        until=clock.to_datetime(source.expires or 0),
        name=source.name if source.kind == "turn" and source.id in fact.sources else None,
        origins=origins[:MOST_ORIGINS],
    )


def part(fact: Record, gone: Outlasted) -> None:
    """Take a source out of a record, which the caller then saves."""
    if is_first := fact.basis[:1] == [gone.id] and not fact.has_lost_message:
        # A stored context that quotes its line is filled in only for the same version.
        fact.quote, fact.quoted_until, fact.seq, fact.version = None, None, None, fact.version + 1
    if gone.name and (is_first or not fact.field_name):
        fact.name = ", ".join(sorted({gone.name, *(fact.name.split(", ") if fact.name else ())}))
    fact.basis = [one for one in fact.basis if one != gone.id]
    fact.sources.pop(gone.id, None)
    fact.spans.pop(gone.id, None)
    fact.other_bases = [ids for ids in fact.other_bases if gone.id not in ids]
    add_origins(fact, gone.origins)


def origin_of(source: Record) -> Origin:
    labels = [*map(facets.category, source.categories), *facets.pairs(source.metadata)]
    at = clock.to_datetime(source.at)
    return Origin(
        **{name: getattr(source, name) for name in _ALIKE},
        ids=[source.id],
        first_at=at,
        last_at=at,
        labels=_few(token.hex() for token in labels),
        expires_at=clock.to_datetime(source.deadline),
    )


def add_origins(record: Record, more: Iterable[Origin]) -> None:
    """Those of one day and place become one, since a summary has hundreds."""
    joined: dict[object, Origin] = {}
    for new in [*record.parsed_origins(), *more]:
        key = new.first_at.date(), *(getattr(new, name) for name in _ALIKE)
        old = joined.setdefault(key, new)
        joined[key] = old.model_copy(
            update={
                "ids": list(dict.fromkeys([*old.ids, *new.ids])),
                "first_at": min(old.first_at, new.first_at),
                "last_at": max(old.last_at, new.last_at),
                "labels": _few([*old.labels, *new.labels]),
                "expires_at": min(filter(None, [old.expires_at, new.expires_at]), default=None),
            }
        )
    record.origins = [one.model_dump(mode="json", exclude_defaults=True) for one in joined.values()]


def stand_in(origin: Origin, since: int) -> Record:
    """One of its sources, as a filter sees it. Of their times, it has the first from `since` on."""
    first, last = clock.to_micros(origin.first_at), clock.to_micros(origin.last_at)
    alike = {name: getattr(origin, name) for name in _ALIKE}
    source = Record(id="", text="", at=min(max(first, since), last), updated=0, **alike)
    source.tokens = facets.of(source) + bytes.fromhex("".join(origin.labels))
    return source


def _few(labels: Iterable[str]) -> list[str]:
    """Past the most, it matches any filter by metadata."""
    kept = list(islice(dict.fromkeys(labels), MOST_LABELS))
    return kept if len(kept) < MOST_LABELS else [*kept[:-1], facets.MORE_PAIRS.hex()]
