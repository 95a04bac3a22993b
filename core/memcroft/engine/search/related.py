"""The facts that a new turn may repeat or correct."""

from __future__ import annotations

from memcroft.engine.search.candidates import Search, gather
from memcroft.engine.search.confirming import confirm
from memcroft.engine.search.lineage import Lineage
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.spaces import Opened
from memcroft.ranking.candidates import Query
from memcroft.runtime import clock
from memcroft.storage import vectors
from memcroft.storage.reads import Head, SpaceStore
from memcroft.storage.record import Record


def nearest_facts(
    store: SpaceStore, head: Head, turn: Record, count: int, lag_seconds: float
) -> list[Record]:
    """The current facts of the turn's own scope and speaker that are nearest to it, nearest first."""
    by_meaning = {} if turn.model is None else {turn.model: vectors.expand(turn.piece_vectors()[0])}
    query = None if by_meaning and head.models == [turn.model] else Query.parse(turn.text[:1000], 0)
    selection = Selection.current_facts(turn.scope, clock.now())
    space = Opened(store, head, selection, Lineage(store, head, selection))

    def is_rival(fact: Record) -> bool:
        """One that is filed elsewhere is about something else, and must be neither shown nor superseded."""
        return (fact.scope, fact.name) == (turn.scope, turn.name) and not fact.field_name

    [found] = gather([Search(space, query, by_meaning)], lag_seconds, count)
    found = confirm(found, list(found.candidates)[: 2 * count])
    if not all(map(is_rival, found.records.values())):
        found = confirm(found, found.candidates)
    ranked = sorted(found.records.values(), key=lambda fact: -(found.candidates[fact.id].similarity or 1.0))
    return list(filter(is_rival, ranked))[:count]
