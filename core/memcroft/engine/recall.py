"""Finding the memories that bear on a message, in three rounds of requests. Recall changes no memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from memcroft import limits
from memcroft.api.ids import turn_id
from memcroft.api.requests import ProfileRequest, RecallRequest
from memcroft.engine.context import EngineContext
from memcroft.engine.embedding import check_length
from memcroft.engine.search import reply
from memcroft.engine.search.candidates import OWN, Search, confirm, gather
from memcroft.engine.search.reader import SpaceReader, Window
from memcroft.engine.search.selection import Selection
from memcroft.errors import ConfigurationError, UnavailableError, VectorLengthError
from memcroft.model import Recalled
from memcroft.ranking import abstention, courtesies, follow_ups, score
from memcroft.ranking import profile as importance
from memcroft.ranking.candidates import Candidate, Query, Ranked
from memcroft.ranking.duplicates import distinct
from memcroft.ranking.follow_ups import Said
from memcroft.runtime import clock, deadline
from memcroft.storage.reads import SpaceStore
from memcroft.text import passages

_EMBED_SECONDS = 8
_RERANK_SECONDS = 5
_RERANKED = 30
_PROFILED = {"fact": 200, "note": 100, "turn": 100}


def recall(context: EngineContext, store: SpaceStore, request: RecallRequest) -> Recalled:
    if request.query is None:
        return _recall_by_vector(context, store, request)
    settings, judged = context.settings, request.min_similarity is None
    query = Query.parse(request.query, clock.now() / clock.SECOND)
    conversation = [Said(message.role, message.spoken_text()) for message in request.conversation or ()]
    courtesy = courtesies.kind(query.text) if judged else None
    queries = [] if courtesy else [query]
    if courtesy != "pleasantry":
        queries += follow_ups.in_context(query, conversation)
    if not queries:
        return reply.not_needed()

    warnings: list[str] = []
    notes: list[str] = []
    readers, vectors = _readers_and_vectors(context, store, request, queries, warnings)
    if not readers:
        return reply.recalled([], [], budget=request.budget)
    groups = [
        [
            Search(reader, asked, {m: v for m, v in by_model.items() if m in reader.head.models})
            for reader in readers
        ]
        for asked, by_model in zip(queries, vectors, strict=True)
    ]
    searches = [search for group in groups for search in group]
    gather(searches, settings.index_lag_seconds)
    # The indexes lag: only a consistent read shows what has been forgotten since.
    wanted: dict[Search, list[str]] = {}
    for asked, group in zip(queries, groups, strict=True):
        wanted |= _shortlist(asked, group, request.limit)
    confirm(wanted)
    store.overlap([partial(search.make_sure_of, request.limit) for search in groups[0]])

    lists = []
    for asked, group in zip(queries, groups, strict=True):
        confirmed = {search.candidates[id_].key for search in group for id_ in search.records}
        ranked = [hit for hit in score.rank(asked, _candidates(group)) if hit.candidate.key in confirmed]
        if request.min_similarity is None:
            ranked = abstention.relevant(asked, ranked, settings.embedders[-1])
        else:
            ranked = _similar_enough(ranked, request.min_similarity)
        if asked is not query:
            # The conversation matches itself best, and the prompt has it already.
            ranked = [hit for hit in ranked if all(hit.candidate.text != said.text for said in conversation)]
        lists.append(ranked)
    ranked = follow_ups.interleaved(lists)
    if settings.reranker and len(ranked) > 1:
        ranked = _reranked(context, settings.reranker, queries[0], ranked, notes)
    hits = distinct(ranked, request.limit)
    shared = bool(request.also)
    return reply.recalled(
        hits, searches, budget=request.budget, query=query, name_spaces=shared, warnings=warnings, notes=notes
    )


def profile(store: SpaceStore, request: ProfileRequest) -> Recalled:
    now, asked = clock.now(), min(request.limit, limits.EXACT_MEMORIES // 2)
    search = Search(_reader(store, request))
    search.reader.list_newest(
        {
            kind: (Selection(request.model_copy(update={"kinds": [kind]}), now), max(most, asked))
            for kind, most in _PROFILED.items()
            if request.kinds is None or kind in request.kinds
        }
    )
    search.confirm(())
    ranked = importance.profile(list(search.candidates.values()), request.limit, now / clock.SECOND)
    return reply.recalled(ranked, [search], budget=request.budget)


def _recall_by_vector(context: EngineContext, store: SpaceStore, request: RecallRequest) -> Recalled:
    settings, vector = context.settings, request.vector or []
    model = OWN if request.vector_from == "own" else settings.model
    if model != OWN and settings.dimensions not in (None, len(vector)):
        raise VectorLengthError(
            f"The store's embedder makes {settings.dimensions}-dimension vectors, but the query has "
            f"{len(vector)}. Get the vector from `embed`.",
            expected=settings.dimensions,
            given=len(vector),
        )
    searches = []
    for reader in store.overlap(_openers(context, store, request)):
        head = reader.head
        if model == OWN:
            check_length(settings, head, vector, "the query")
        elif "unembedded" in head.counts or head.models != [model]:
            reader.warnings.append("Some memories are waiting to be embedded, and could not be compared.")
        searchable = "own" in head.counts if model == OWN else head.models or "unembedded" in head.counts
        if searchable and request.limit and not reader.selection.empty:
            searches.append(Search(reader, None, {model: vector}))
    if not searches:
        return reply.recalled([], [], budget=request.budget)

    def nearest() -> list[Candidate]:
        return sorted(_candidates(searches), key=lambda c: (-(c.similarity or 0.0), c.id))[: request.limit]

    def unread() -> dict[Search, list[str]]:
        best = {candidate.key for candidate in nearest()}
        return {
            search: [c.id for c in search.candidates.values() if c.key in best and c.id not in search.records]
            for search in searches
        }

    gather(searches, settings.index_lag_seconds)
    confirm(unread())
    store.overlap([partial(search.make_sure_of, request.limit) for search in searches])
    while any((wanted := unread()).values()):
        confirm(wanted)
    ranked = [Ranked(c, c.similarity or 0.0, {"meaning": c.similarity or 0.0}) for c in nearest()]
    ranked = _similar_enough(ranked, -1.0 if request.min_similarity is None else request.min_similarity)
    return reply.recalled(ranked, searches, budget=request.budget, name_spaces=bool(request.also))


def _reader(store: SpaceStore, request: ProfileRequest) -> SpaceReader:
    own = request.window is not None and store.name == request.space
    window = Window(request.window or "", request.window_start) if own else None
    return SpaceReader(store, store.head(), Selection(request, clock.now()), window)


def _openers(
    context: EngineContext, store: SpaceStore, request: RecallRequest
) -> list[Callable[[], SpaceReader]]:
    names = dict.fromkeys([request.space, *(request.also or ())])
    return [partial(_reader, context.space(store.tenant, name), request) for name in names]


def _readers_and_vectors(
    context: EngineContext,
    store: SpaceStore,
    request: RecallRequest,
    queries: Sequence[Query],
    warnings: list[str],
) -> tuple[list[SpaceReader], list[dict[int, Sequence[float]]]]:
    """The spaces worth searching, and each query's vector from each of their embedders: nearly always one."""
    vectors: list[dict[int, Sequence[float]]] = [{} for _ in queries]

    def embed(model: int) -> None:
        texts = [query.text[: limits.EMBEDDED_QUERY_CHARS] for query in queries]
        try:
            with deadline.within(min(_EMBED_SECONDS, deadline.remaining() / 2)):
                for by_model, vector in zip(vectors, context.embed(texts, "query", model), strict=True):
                    by_model[model] = vector
        except (UnavailableError, ConfigurationError) as error:
            warnings.append(f"The query could not be embedded, so only its words were matched. {error}")

    current = context.settings.model
    calls: list[Callable[[], Any]] = [*_openers(context, store, request), partial(embed, current)]
    readers: list[SpaceReader] = store.overlap(calls)[:-1]
    readers = [r for r in readers if request.limit and r.head.total() and not r.selection.empty]
    for model in {model for reader in readers for model in reader.head.models} - {current}:
        embed(model)
    if any("unembedded" in reader.head.counts for reader in readers):
        warnings.append("Some memories are waiting to be embedded, and were matched by their words alone.")
    return readers, vectors


def _candidates(searches: Sequence[Search]) -> list[Candidate]:
    return [candidate for search in searches for candidate in search.candidates.values()]


def _shortlist(query: Query, searches: Sequence[Search], limit: int) -> dict[Search, list[str]]:
    chosen, neighbours = score.shortlist(query, _candidates(searches), limit)
    wanted = [c.key for c in chosen] + [
        (space, turn_id(thread, position)) for space, thread, position in neighbours
    ]
    return {s: [id_ for space, id_ in wanted if space == s.reader.store.name] for s in searches}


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
