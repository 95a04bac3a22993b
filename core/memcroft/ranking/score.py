"""Orders candidates by a weighted sum of their signals, and chooses which are worth reading."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from memcroft.ranking import updates
from memcroft.ranking.candidates import Candidate, Query, Ranked
from memcroft.ranking.duplicates import Copies
from memcroft.ranking.signals import signals

WEIGHTS = {
    # Fitted to LoCoMo and the assistant chats, then rounded.
    # Meaning is raised, since terse users share few words
    # with their questions.
    "meaning": 0.3,
    "words": 0.35,
    "session": 0.3,
    "neighbours": 0.15,
    "reply": 0.25,
    "speaker": 0.2,
    "date": 0.45,
    "when": 0.2,
    "substance": 0.3,
    "assistant": -0.3,
    "telling": 0.1,
    "echoed": 0.1,
    # Set by rule. An identifier outweighs all the rest together, and recency only settles near ties.
    "standalone": 0.15,
    "identifier": 10.0,
    "outdated": -0.3,
    "importance": 0.2,
    "recency": 0.02,
    "summary": 1.0,
    "requested": 0.5,
}
# Where the embedder cannot read the query's script.
_BY_WORDS = WEIGHTS | {"meaning": 0.05, "substance": 0.05, "words": 0.6, "session": 0.1}
# A question that names only a time has no subject, and its words would match by chance.
_BY_TIME = WEIGHTS | {"date": 2.0, "meaning": 0.05, "words": 0.05}
_BY_TIME |= dict.fromkeys(
    ["session", "neighbours", "reply", "echoed", "standalone", "when", "requested"], 0.0
)
_ANOTHER_OF_ITS_CONVERSATION = -0.6
# The places, from 0, by which the best hits apart from their date are shown.
_KEPT_PLACES = (2, 6)
# A request for advice shares few words with the tastes that bear on it, and many with earlier requests.
_FOR_ADVICE = {
    "meaning": 0.45,
    "words": -0.2,
    "session": -0.2,
    "reply": -0.15,
    "telling": 0.2,
    "substance": 0.2,
}
_SPARE = 20
_NEIGHBOURS_OF = 12
_NEXT_TURN_OF = 3


def rank(query: Query, candidates: Sequence[Candidate]) -> list[Ranked]:
    """All of the candidates, best first."""
    return _ranked(query, candidates, reread=True)


def shortlist(
    query: Query, candidates: Sequence[Candidate], limit: int, distinct: bool = True
) -> tuple[list[Candidate], list[tuple[str, str, int]]]:
    """The candidates to read consistently, and the (space, thread, position) of neighbours to read too."""
    ranked = with_undated(query, _ranked(query, candidates, reread=False))
    size = limit + max(limit, _SPARE)
    # Copies of one text must not use up the list; those that fill it are spares for hits since forgotten.
    copies = Copies(ranked)
    different = copies.unrepeated(size - _SPARE // 2) if distinct else []
    chosen = list({hit.candidate.key: hit.candidate for hit in different + ranked[:size]}.values())[:size]
    # Only a copy's record tells its scope, and that its day may be shown.
    taken = {candidate.key for candidate in chosen}
    repeated = (copy.candidate for hit in different[:limit] for copy in copies.of(hit.candidate))
    chosen += [candidate for candidate in repeated if candidate.key not in taken]
    chosen += updates.worth_reading(ranked[size:], candidates)
    places = {(c.space, c.thread, c.position) for c in chosen if c.kind == "turn"}
    around = dict.fromkeys(
        (candidate.space, candidate.thread, candidate.position + step)
        for place, candidate in enumerate(chosen[:_NEIGHBOURS_OF])
        if candidate.kind == "turn" and candidate.thread is not None and candidate.position is not None
        # The user's next turn may put a slip right.
        for step in ((1, -1, 2) if place < _NEXT_TURN_OF else (1, -1))
        if candidate.position + step >= 0
    )
    return chosen, [place for place in around if place not in places]


def with_undated(query: Query, ranked: list[Ranked]) -> list[Ranked]:
    """With places kept for what matches best at any date, since "March" or "last week" may be no period."""
    if not query.periods:
        return ranked
    words, hits = query.only_time, list(ranked)
    rivals = [h for h in hits if words is None or words <= query.reader.read(h.candidate.text).matches.keys()]
    rivals.sort(key=lambda hit: hit.parts.get("date", 0.0) - hit.score)
    for place, rival in zip(_KEPT_PLACES, rivals, strict=False):
        if (was := hits.index(rival)) > place:
            hits.insert(place, hits.pop(was))
    return hits


def blend(ranked: Sequence[Ranked], relevance: Sequence[float]) -> list[Ranked]:
    """Reorder by a reranker's scores and the plain ones, half and half. Exact identifiers stay first."""
    plain = [hit.score - hit.parts.get("identifier", 0.0) for hit in ranked]
    # Some rerankers put all their scores close to zero, so only their proportions count.
    scale = (max(plain) - min(plain) or 1.0) / (max(relevance) or 1.0)
    blended = (hit.plus("reranker", scale * extra) for hit, extra in zip(ranked, relevance, strict=True))
    return sorted(blended, key=lambda hit: -hit.score)


def descending(hits: Sequence[Ranked]) -> list[Ranked]:
    """The hits in the order given, with any score that is out of that order lowered to fit."""
    ordered: list[Ranked] = []
    for hit in hits:
        excess = hit.score - ordered[-1].score if ordered else 0.0
        ordered.append(hit.plus("placed", -excess - 1e-9) if excess > 0 else hit)
    return ordered


def _weights(query: Query) -> dict[str, float]:
    if query.only_time is not None:
        return _BY_TIME
    if query.unread:
        return _BY_WORDS
    advice = query.seeks_advice
    return {name: weight + advice * _FOR_ADVICE.get(name, 0.0) for name, weight in WEIGHTS.items()}


def _ranked(query: Query, candidates: Sequence[Candidate], *, reread: bool) -> list[Ranked]:
    ranked, weights = [], _weights(query)
    for candidate, found in zip(candidates, signals(query, candidates, reread=reread), strict=True):
        parts = {name: weights[name] * value for name, value in found.items() if value and weights[name]}
        ranked.append(Ranked(candidate, sum(parts.values()), parts))
    ranked.sort(key=lambda hit: (-hit.score, hit.candidate.id))
    return ranked if query.only_time is None else _spread(ranked)


def _spread(ranked: list[Ranked]) -> list[Ranked]:
    """Each of a period's conversations gets a hit before any gets another. One session may last for days."""
    shown: Counter[object] = Counter()
    spread = []
    for hit in ranked:
        said = hit.candidate
        earlier = shown[conversation := (said.space, said.thread or said.id, said.day)]
        shown[conversation] += 1
        spread.append(hit.plus("placed", _ANOTHER_OF_ITS_CONVERSATION) if earlier else hit)
    return sorted(spread, key=lambda hit: -hit.score)
