"""Finding the memories that bear on a question. Recall writes nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from memcroft import limits
from memcroft.api.ids import turn_id
from memcroft.api.requests import ProfileRequest, RecallRequest
from memcroft.api.sizes import bounded
from memcroft.engine.context import EngineContext
from memcroft.engine.embedding import check_length
from memcroft.engine.search.candidates import OWN, Search, Window
from memcroft.engine.search.selection import Selection
from memcroft.errors import ConfigurationError, UnavailableError, VectorLengthError
from memcroft.model import Hit, Recalled
from memcroft.ranking import abstention, rendering, score
from memcroft.ranking import profile as importance
from memcroft.ranking.candidates import Query, Ranked
from memcroft.ranking.duplicates import distinct
from memcroft.runtime import clock, deadline
from memcroft.storage.reads import Head, SpaceStore
from memcroft.text import passages

_EMBED_SECONDS = 8
_RERANK_SECONDS = 5
_RERANKED = 30
_PROFILED = {"fact": 200, "note": 100, "turn": 100}


def recall(context: EngineContext, store: SpaceStore, request: RecallRequest) -> Recalled:
    if request.query is None:
        return _recall_by_vector(context, store, request)
    now, settings = clock.now(), context.settings
    query, selection = Query.parse(request.query, now / clock.SECOND), Selection(request, now)
    head, vectors, warnings = _head_and_vectors(context, store, query.text)
    if selection.empty or not head.total() or not request.limit:
        return _reply(request, None, [], query)
    search = Search(store, head, selection, query, vectors, _window(request))
    search.gather(settings.index_lag_seconds)
    search.warnings += warnings
    if "unembedded" in head.counts:
        search.warnings.append(
            "Some memories are waiting to be embedded, and were matched by their words alone."
        )

    chosen, neighbours = score.shortlist(query, list(search.candidates.values()), request.limit)
    # The indexes lag: only a consistent read shows what has been forgotten since.
    search.confirm([*(candidate.id for candidate in chosen), *(turn_id(*place) for place in neighbours)])
    search.make_sure_of(request.limit)

    ranked = [
        hit
        for hit in score.rank(query, list(search.candidates.values()))
        if hit.candidate.id in search.records
    ]
    if request.min_similarity is None:
        ranked = abstention.relevant(query, ranked, settings.embedders[-1])
    else:
        ranked = _similar_enough(ranked, request.min_similarity)
    notes: list[str] = []
    if settings.reranker and len(ranked) > 1:
        ranked = _reranked(context, settings.reranker, query, ranked, notes)
    return _reply(request, search, distinct(ranked, request.limit), query, notes)


def profile(store: SpaceStore, request: ProfileRequest) -> Recalled:
    now, asked = clock.now(), min(request.limit, limits.EXACT_MEMORIES // 2)
    search = Search(store, store.head(), Selection(request, now), window=_window(request))
    search.gather_newest(
        {
            kind: (Selection(request.model_copy(update={"kinds": [kind]}), now), max(most, asked))
            for kind, most in _PROFILED.items()
            if request.kinds is None or kind in request.kinds
        }
    )
    ranked = importance.profile(list(search.candidates.values()), request.limit, now / clock.SECOND)
    return _reply(request, search, ranked, None)


def _recall_by_vector(context: EngineContext, store: SpaceStore, request: RecallRequest) -> Recalled:
    head, settings, vector = store.head(), context.settings, request.vector or []
    selection = Selection(request, clock.now())
    if request.vector_from == "own":
        check_length(settings, head, vector, "the query")
        model, searchable = OWN, "own" in head.counts
    elif settings.dimensions not in (None, len(vector)):
        raise VectorLengthError(
            f"The store's embedder makes {settings.dimensions}-dimension vectors, but the query has "
            f"{len(vector)}. Get the vector from `embed`.",
            expected=settings.dimensions,
            given=len(vector),
        )
    else:
        model, searchable = settings.model, bool(head.models) or "unembedded" in head.counts
    if selection.empty or not searchable or not request.limit:
        return _reply(request, None, [], None)
    search = Search(store, head, selection, None, {model: vector}, _window(request))
    search.gather(settings.index_lag_seconds)
    if model != OWN and ("unembedded" in head.counts or head.models != [model]):
        search.warnings.append("Some memories are waiting to be embedded, and could not be compared.")

    def by_cosine() -> list[Ranked]:
        cosines = ((candidate, candidate.similarity or 0.0) for candidate in search.candidates.values())
        ranked = (Ranked(candidate, cosine, {"meaning": cosine}) for candidate, cosine in cosines)
        return sorted(ranked, key=lambda hit: (-hit.score, hit.candidate.id))[: request.limit]

    search.confirm(hit.candidate.id for hit in by_cosine())
    search.make_sure_of(request.limit)
    while unread := [hit.candidate.id for hit in by_cosine() if hit.candidate.id not in search.records]:
        search.confirm(unread)
    floor = -1.0 if request.min_similarity is None else request.min_similarity
    return _reply(request, search, _similar_enough(by_cosine(), floor), None)


def _head_and_vectors(
    context: EngineContext, store: SpaceStore, text: str
) -> tuple[Head, dict[int, Sequence[float]], list[str]]:
    """The query's vector from each embedder that the space's memories have, which is nearly always one."""
    vectors: dict[int, Sequence[float]] = {}
    warnings: list[str] = []

    def embed(model: int) -> None:
        try:
            with deadline.within(min(_EMBED_SECONDS, deadline.remaining() / 2)):
                vectors[model] = context.embed([text[: limits.EMBEDDED_QUERY_CHARS]], "query", model)[0]
        except (UnavailableError, ConfigurationError) as error:
            warnings.append(f"The query could not be embedded, so only its words were matched. {error}")

    current = context.settings.model
    calls: list[Callable[[], Any]] = [store.head, partial(embed, current)]
    head: Head = store.overlap(calls)[0]
    for model in head.models:
        if model != current:
            embed(model)
    return head, {model: vector for model, vector in vectors.items() if model in head.models}, warnings


def _window(request: ProfileRequest) -> Window | None:
    return None if request.window is None else Window(request.window, request.window_start)


def _similar_enough(ranked: list[Ranked], floor: float) -> list[Ranked]:
    return [
        hit
        for hit in ranked
        if (-1.0 if hit.candidate.similarity is None else hit.candidate.similarity) >= floor
    ]


def _reranked(
    context: EngineContext, spec: str, query: Query, ranked: list[Ranked], notes: list[str]
) -> list[Ranked]:
    top, rest = ranked[:_RERANKED], ranked[_RERANKED:]
    texts = [passages.as_spoken(hit.candidate.text, hit.candidate.name) for hit in top]
    try:
        with deadline.within(min(_RERANK_SECONDS, deadline.remaining() / 2)):
            scores = context.reranker(spec).scores(query.text, texts)
    except (UnavailableError, ConfigurationError) as error:
        notes.append(f"The reranker failed, so the hits are in their plain order. {error}")
        return ranked
    return [*score.blend(top, scores), *rest]


def _reply(
    request: ProfileRequest,
    search: Search | None,
    ranked: list[Ranked],
    query: Query | None,
    notes: Sequence[str] = (),
) -> Recalled:
    records, warnings = (search.records, search.warnings) if search else ({}, [])
    memories = bounded((records[hit.candidate.id].public() for hit in ranked), extra=1000)
    if len(memories) < len(ranked):
        warnings.append("The hits are too large for one reply, so the weakest were left out.")
    lines = [replace(hit.candidate, text=records[hit.candidate.id].text) for hit in ranked[: len(memories)]]
    hits = [
        Hit(
            memory=memory,
            score=hit.score,
            similarity=hit.candidate.similarity,
            explanation=hit.parts,
            line=rendering.render_line(line, budget=min(request.budget, limits.LINE_CHARS), query=query),
        )
        for memory, hit, line in zip(memories, ranked, lines, strict=False)
    ]
    text = rendering.render(lines, budget=request.budget, complete=not warnings, query=query)
    return Recalled(hits=hits, context=text, complete=not warnings, warnings=[*warnings, *notes])
