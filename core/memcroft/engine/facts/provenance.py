"""The links between a fact and what it came from, kept both ways so that forgetting can follow them."""

from __future__ import annotations

from collections.abc import Sequence

from memcroft import limits
from memcroft.engine.facts import supersession
from memcroft.errors import TooLargeError
from memcroft.runtime import clock
from memcroft.storage import facets, keys, memories
from memcroft.storage.change import Change
from memcroft.storage.record import Record


def has_room(source: Record) -> bool:
    return len({*source.facts, *source.dependents}) < limits.FACTS_FROM_SOURCE


def derive(change: Change, fact: Record, sources: Sequence[Record], borrowed: Sequence[Record] = ()) -> None:
    """Make `fact`, which the caller then saves, cite `sources` and rest on them and on `borrowed`."""
    basis = change.records(record.id for record in [*sources, *borrowed])
    fact.sources = {source.id: source.at for source in sources}
    fact.basis = [record.id for record in basis]
    fact.expires = clock.earliest(fact.expires, *(record.expires for record in basis))
    fact.session, fact.thread, fact.seq = sources[0].session, sources[0].thread, sources[0].seq
    for record in basis:
        if not has_room(record):
            raise TooLargeError(
                f"At most {limits.FACTS_FROM_SOURCE} facts can rest on one memory. Combine or forget some."
            )
        record.dependents.append(fact.id)
        if record.id in fact.sources:
            record.facts[fact.id] = fact.superseded_at
        memories.save(change, record)


def repeat(change: Change, fact_id: str, sources: Sequence[Record]) -> None:
    """The fact was said again. It cites the new sources, but its words still rest on the first ones."""
    for source_id in [source.id for source in sources]:
        fact, source = change.record(fact_id), change.record(source_id)
        if fact is None or source is None or source.id in (fact.id, *fact.sources) or not has_room(source):
            continue
        fact.sources[source.id] = source.at
        source.facts[fact.id] = fact.superseded_at
        memories.save(change, source)
        repeats = [cited for cited in fact.sources if cited not in fact.basis]
        if len(fact.sources) > limits.SOURCES and len(repeats) > 1:
            oldest = min(repeats, key=fact.sources.__getitem__)
            del fact.sources[oldest]
            _drop_links(change, fact.id, [oldest])
        memories.save(change, fact)
    supersession.settle(change, fact_id)


def twin(change: Change, fact: Record) -> Record | None:
    """The current fact, if any, that has the same words and is filed in the same place."""
    rows = change.under(change.partition.row(facets.wording(fact.text)), limit=20)
    refs = [keys.ref_in_position(row["sk"]) for row in rows]
    change.prefetch(map(change.partition.memory, refs))
    for other in filter(None, map(change.record_by_ref, refs)):
        alike = (other.scope, other.owner, other.private) == (fact.scope, fact.owner, fact.private)
        if alike and other.superseded_by is None and not other.expired(change.now):
            return other
    return None


def detach(change: Change, fact: Record) -> None:
    """Remove every link that leads to the fact from what it came from."""
    _drop_links(change, fact.id, [*fact.sources, *fact.basis])


def _drop_links(change: Change, fact_id: str, ids: Sequence[str]) -> None:
    for record in change.records(ids):
        record.facts.pop(fact_id, None)
        record.dependents = [one for one in record.dependents if one != fact_id]
        memories.save(change, record)


def pass_on_expiry(change: Change, source: Record) -> None:
    """No fact outlives what it rests on."""
    if source.expires is None:
        return
    for fact in change.records(source.dependents):
        if fact.expires is None or fact.expires > source.expires:
            fact.expires = source.expires
            memories.save(change, fact)
            pass_on_expiry(change, fact)
