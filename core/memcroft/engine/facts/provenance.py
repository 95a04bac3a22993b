"""The links between a fact and what it came from, kept both ways so that forgetting can follow them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from memcroft import limits
from memcroft.engine.facts import inheritance, supersession
from memcroft.engine.facts.inheritance import Limits
from memcroft.errors import TooLargeError
from memcroft.secrets import masked
from memcroft.storage import facets, keys, memories
from memcroft.storage.change import Change
from memcroft.storage.reads import SpaceStore
from memcroft.storage.record import Record
from memcroft.text.quotations import span_of


def has_room(source: Record) -> bool:
    return len({*source.facts, *source.dependents}) < limits.FACTS_FROM_SOURCE


def check_room(source: Record) -> None:
    if not has_room(source):
        raise TooLargeError(
            f"At most {limits.FACTS_FROM_SOURCE} facts can come from one memory. Combine or forget some."
        )


def words_quoted(store: SpaceStore, quote: str, source: Record) -> str | None:
    """The source's own spelling of the quote, if it holds it. A quote that cuts into a secret is not held."""
    shown = source.masked_text() if store.masks else source.text
    for wanted in dict.fromkeys([quote, masked(quote, source.secrets) if store.masks else quote]):
        if span := span_of(wanted, shown):
            return shown[slice(*span)]
    return None


def derive(change: Change, fact: Record, sources: Sequence[Record], borrowed: Sequence[Record] = ()) -> None:
    """Make `fact`, which the caller then saves, cite `sources` and depend on them and on `borrowed`."""
    fact.sources = {source.id: source.at for source in sources}
    fact.basis = list(dict.fromkeys(record.id for record in [*sources, *borrowed]))
    fact.session, fact.thread, fact.seq = sources[0].session, sources[0].thread, sources[0].seq
    fact.utc_offset = max(sources, key=lambda source: source.at).utc_offset
    attach(change, fact)


def attach(change: Change, fact: Record) -> None:
    """Write the links back to a new fact, which the caller then saves, from its basis and its sources."""
    basis = change.records(fact.basis)
    inheritance.restrict(fact, Limits.of(fact), basis)
    if fact.field_name:
        fact.voice = memories.voice_of(fact.name if fact.has_lost_message or not basis else basis[0].name)
    for record in change.records([*fact.basis, *fact.sources]):
        check_room(record)
        if record.id in fact.basis:
            record.dependents.append(fact.id)
        if record.id in fact.sources:
            record.facts[fact.id] = fact.superseded_at
        memories.save(change, record)


def cite(change: Change, fact: Record, source: Record, at: int) -> None:
    """Add a source to a stored fact."""
    fact.sources[source.id], source.facts[fact.id] = at, fact.superseded_at
    memories.save(change, source)
    memories.save(change, fact)


def repeat(change: Change, fact_id: str, sources: Sequence[Record]) -> None:
    """The fact was said again. It cites the new sources, but its words still depend on the first ones."""
    for source_id in [source.id for source in sources]:
        fact, source = change.record(fact_id), change.record(source_id)
        if fact is None or source is None or source.id in (fact.id, *fact.sources) or not has_room(source):
            continue
        needed = set(fact.basis).union(*fact.other_bases)
        repeats = [cited for cited in fact.sources if cited not in needed]
        if len(fact.sources) >= limits.SOURCES and repeats:
            oldest = min(repeats, key=fact.sources.__getitem__)
            if fact.sources[oldest] > source.at:
                continue
            del fact.sources[oldest]
            _drop_links(change, fact.id, [oldest])
        cite(change, fact, source, source.at)
    supersession.settle(change, fact_id)


def add_basis(change: Change, fact: Record, sources: Sequence[Record]) -> bool:
    """A caller saved the fact again, so it must last as long as these sources. False if it has no room."""
    ids = [source.id for source in sources]
    if set(ids) in map(set, [fact.basis, *fact.other_bases]):
        return True
    crowded = len({*fact.sources, *ids}) > limits.SOURCES or len(fact.other_bases) + 1 >= limits.SOURCES
    if crowded or fact.id in ids or not all(map(has_room, sources)):
        return False
    fact.other_bases.append(ids)
    memories.save(change, fact)
    repeat(change, fact.id, sources)
    return True


def spare_basis(change: Change, fact: Record, going: Callable[[Record], bool]) -> list[str] | None:
    """One of the fact's other bases that can take over, since nothing in it is going."""
    below = dependents_first(change, fact) if fact.other_bases else []
    for ids in fact.other_bases:
        basis = change.records(ids)
        whole = len(basis) == len(ids) and fact.sources.keys() >= set(ids)
        if ids and whole and not any(going(source) or source.id in below for source in basis):
            return ids
    return None


def change_basis(change: Change, fact_id: str, ids: list[str]) -> None:
    """Make a fact depend on one of its other bases, as if only that call had saved it."""
    (fact,) = change.records([fact_id])
    before, own = Limits.of(fact), Limits.own(fact)
    for record in change.records([*fact.basis, *ids]):
        record.dependents = [other for other in record.dependents if other != fact.id]
        if record.id in ids:
            record.dependents.append(fact.id)
        memories.save(change, record)
    fact.other_bases.remove(ids)
    if not (fact.extracted or fact.origins):
        fact.other_bases.append(fact.basis)
    fact.origins, fact.name = [], None
    basis = change.records(ids)
    fact.basis, fact.extracted, fact.at = ids, False, max(source.at for source in basis)
    fact.sources = {ids[0]: fact.sources[ids[0]]} | fact.sources
    fact.quote = fact.quote and words_quoted(change.store, fact.quote, basis[0])
    fact.version, fact.updated = fact.version + 1, change.now
    fact.session, fact.thread, fact.seq = basis[0].session, basis[0].thread, basis[0].seq
    inheritance.restrict(fact, own, basis, map(change.records, fact.other_bases))
    memories.save(change, fact)
    inheritance.pass_on(change, fact, before)
    supersession.settle(change, fact.id)


def uncite(change: Change, source_id: str, only: Sequence[str] | None = None) -> None:
    """Take a memory out of the sources of the facts that cite it, or `only` of some."""
    source = change.record(source_id)
    if source is None or not source.facts:
        return
    cited_by = list(source.facts if only is None else only)
    source.facts = {fact_id: ends for fact_id, ends in source.facts.items() if fact_id not in cited_by}
    memories.save(change, source)
    for fact in change.records(cited_by):
        fact.sources.pop(source_id, None)
        fact.spans.pop(source_id, None)
        if fact.other_bases:
            fact.other_bases = [basis for basis in fact.other_bases if source_id not in basis]
            others = map(change.records, fact.other_bases)
            inheritance.restrict(fact, Limits.own(fact), change.records(fact.basis), others)
        memories.save(change, fact)
    for fact_id in cited_by:
        supersession.settle(change, fact_id)


def dependents_first(change: Change, record: Record) -> list[str]:
    """Ids in an order in which each comes after all that depend on it. The record's own is last."""
    order, path = [], [(record.id, change.records(record.dependents))]
    seen = {record.id}
    while path:
        if not path[-1][1]:
            order.append(path.pop()[0])
        elif (dependent := path[-1][1].pop()).id not in seen:
            seen.add(dependent.id)
            path.append((dependent.id, change.records(dependent.dependents)))
    return order


def twins(change: Change, fact: Record) -> list[Record]:
    """The current facts that have the same words, are filed in the same place and are as private."""
    rows = change.under(change.partition.row(facets.wording(fact.text)), limit=20)
    refs = [keys.ref_in_position(row["sk"]) for row in rows]
    change.prefetch(map(change.partition.memory, refs))
    return [
        other
        for other in filter(None, map(change.record_by_ref, refs))
        if (other.scope, other.owner, other.private) == (fact.scope, fact.owner, fact.private)
        and other.superseded_by is None
        and other.field_name is None
        and not other.expired(change.now)
    ]


def detach(change: Change, fact: Record) -> None:
    """Remove every link that leads to the fact from what it came from."""
    _drop_links(change, fact.id, [*fact.sources, *fact.basis])


def _drop_links(change: Change, fact_id: str, ids: Sequence[str]) -> None:
    for record in change.records(ids):
        record.facts.pop(fact_id, None)
        record.dependents = [one for one in record.dependents if one != fact_id]
        memories.save(change, record)
