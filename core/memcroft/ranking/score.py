"""Orders candidates by a weighted sum of their signals, and chooses which are worth reading."""

from __future__ import annotations

from collections.abc import Sequence

from memcroft.ranking.candidates import Candidate, Query, Ranked
from memcroft.ranking.duplicates import distinct
from memcroft.ranking.signals import signals

WEIGHTS = {
    # Fitted by benchmarks.recall_study, then rounded. Meaning is raised, since terse users share few words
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
    # Set by rule. An identifier outweighs all the rest together, and recency only settles near ties.
    "standalone": 0.15,
    "identifier": 10.0,
    "outdated": -0.3,
    "importance": 0.2,
    "recency": 0.02,
}
_SPARE = 20
_NEIGHBOURS_OF = 12


def rank(query: Query, candidates: Sequence[Candidate]) -> list[Ranked]:
    """All of the candidates, best first."""
    return _ranked(query, candidates, reread=True)


def shortlist(
    query: Query, candidates: Sequence[Candidate], limit: int
) -> tuple[list[Candidate], list[tuple[str, str, int]]]:
    """The candidates to read consistently, and the (space, thread, position) of neighbours to read too."""
    ranked = _ranked(query, candidates, reread=False)
    size = limit + max(limit, _SPARE)
    # Copies of one text must not use up the list; those that fill it are spares for hits since forgotten.
    best = distinct(ranked, size - _SPARE // 2) + ranked[:size]
    chosen = list({hit.candidate.key: hit.candidate for hit in best}.values())[:size]
    places = {(c.space, c.thread, c.position) for c in chosen if c.kind == "turn"}
    around = dict.fromkeys(
        (candidate.space, candidate.thread, candidate.position + step)
        for candidate in chosen[:_NEIGHBOURS_OF]
        if candidate.kind == "turn" and candidate.thread is not None and candidate.position is not None
        for step in (1, -1)
        if candidate.position + step >= 0
    )
    return chosen, [place for place in around if place not in places]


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


def _ranked(query: Query, candidates: Sequence[Candidate], *, reread: bool) -> list[Ranked]:
    ranked = []
    for candidate, found in zip(candidates, signals(query, candidates, reread=reread), strict=True):
        parts = {name: WEIGHTS[name] * value for name, value in found.items() if value}
        ranked.append(Ranked(candidate, sum(parts.values()), parts))
    ranked.sort(key=lambda hit: (-hit.score, hit.candidate.id))
    return ranked
