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
from memcroft.engine.search import calibrator, choosing, reply
from memcroft.engine.search.candidates import (
    OWN,
    Search,
    candidates_of,
    confirm,
    gather,
    look_past_window,
    records_of,
)
from memcroft.engine.search.question import Question
from memcroft.engine.search.reader import SpaceReader
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.window import Window
from memcroft.errors import ConfigurationError, UnavailableError, VectorLengthError
from memcroft.model import Recalled
from memcroft.prompt.lines import cut
from memcroft.ranking import abstention, courtesies, follow_ups, long_messages, score
from memcroft.ranking import profile as importance
from memcroft.ranking.candidates import Candidate, Query, Ranked
from memcroft.ranking.excerpts import excerpt
from memcroft.ranking.follow_ups import Said
from memcroft.runtime import clock, deadline
from memcroft.storage.reads import SpaceStore
from memcroft.text import passages
from memcroft.text.defusing import flattened

_RERANK_SECONDS = 5
_RERANKED = 30
_PROFILED = {"fact": 200, "note": 100, "turn": 100}


def recall(context: EngineContext, store: SpaceStore, request: RecallRequest) -> Recalled:
    if request.query is None:
        return _recall_by_vector(context, store, request)
    conversation = [Said(message.role, message.spoken_text()) for message in request.conversation or ()]
    message, *beside = long_messages.queries(request.query, clock.now() / clock.SECOND)
    courtesy = courtesies.kind(message.text) if request.min_similarity is None else None
    # With no conversation, "Cheers" may be a name that is looked up. Its words alone can show that.
    looked_up = bool(courtesy and message.terms and not conversation)
    queries = [] if courtesy and not looked_up else [message, *beside]
    if courtesy != "pleasantry":
        queries += follow_ups.in_context(message, conversation)
    if not queries:
        return reply.not_needed()

    question = Question(
        context,
        store.space,
        queries,
        follow_ups.last_exchange(conversation),
        drop_names=request.min_similarity is None,
        by_words=looked_up,
    )
    groups = _search(context, store, request, question)
    likeness = choosing.likeness_by(question.calibration, message.text[:1000])
    pools = [
        choosing.confirmed_hits(q, group, likeness) for q, group in zip(question.queries, groups, strict=True)
    ]
    if request.min_similarity is None:
        lists = [
            abstention.relevant(q, pool, question.calibration)
            for q, pool in zip(question.queries, pools, strict=True)
        ]
    else:
        lists = pools = [_similar_enough(pool, request.min_similarity) for pool in pools]
    first = question.queries[0]
    ranked, pool, leads = follow_ups.merged(
        question.queries, conversation, lists, pools, question.calibration
    )
    if not ranked and request.min_similarity is None and abstention.needs_no_memory(first):
        return reply.not_needed()

    notes: list[str] = []
    searches = [search for group in groups for search in group]
    if context.settings.reranker and len(ranked) > 1:
        # A reranker cannot tell what "the second one" is either.
        asked = question.queries[-1] if question.queries[-1].in_context else first
        ranked = _reranked(context, context.settings.reranker, asked, ranked, searches, notes)
    if request.distinct:
        ranked = choosing.final(ranked, pool, request.limit, likeness, leads)
    return reply.recalled(
        ranked[: request.limit],
        searches,
        budget=request.budget,
        query=first,
        name_spaces=bool(request.also),
        warnings=question.warnings,
        notes=notes,
    )


def profile(context: EngineContext, store: SpaceStore, request: ProfileRequest) -> Recalled:
    now, asked = clock.now(), min(request.limit, limits.EXACT_MEMORIES // 2)
    model = context.settings.model
    calls: list[Callable[[], Any]] = [
        partial(_reader, store, request),
        partial(calibrator.load, context, model),
    ]
    reader, calibration = store.overlap(calls)
    if calibration is None and model in reader.head.models:
        calibration = calibrator.calibrate(context, model)
    reader.calibrated_model = model
    reader.list_newest(
        {
            kind: (Selection(request.model_copy(update={"kinds": [kind]}), now), max(most, asked))
            for kind, most in _PROFILED.items()
            if request.kinds is None or kind in request.kinds
        }
    )
    search = Search(reader)
    search.confirm(())
    ranked = importance.profile(candidates_of([search]), now / clock.SECOND)
    likeness = choosing.likeness_by(calibration if calibration and calibration.understands else None)
    return reply.recalled(
        choosing.final(ranked, ranked, request.limit, likeness), [search], budget=request.budget
    )


def _search(
    context: EngineContext, store: SpaceStore, request: RecallRequest, question: Question
) -> list[list[Search]]:
    """For each query, its confirmed search of each space. The rounds are: heads, indexes, records."""
    calls: list[Callable[[], Any]] = [partial(question.embed, question.model), question.load_calibration]
    readers: list[SpaceReader] = store.overlap([*_openers(context, store, request), *calls])[: -len(calls)]
    readers = [r for r in readers if request.limit and r.head.total() and not r.selection.empty]
    question.prepare_for({model for reader in readers for model in reader.head.models})
    if not readers:
        question.warnings.clear()
        return [[] for _ in question.queries]
    for reader in readers:
        reader.calibrated_model = question.model
        if "unembedded" in reader.head.counts:
            reader.warnings.append(
                "Some memories are waiting to be embedded, and were matched by their words alone."
            )
    groups = [
        [Search(reader, query, question.vectors(number, reader.head.models)) for reader in readers]
        for number, query in enumerate(question.queries)
    ]
    searches = [search for group in groups for search in group]
    gather(searches, context.settings.index_lag_seconds)
    look_past_window(searches, request.limit)

    # Only the candidates can tell who the speakers are, so the query may need embedding again.
    again = question.learn_names(candidates_of(groups[0]))
    # The indexes lag: only a consistent read shows what has been forgotten since.
    wanted: dict[Search, list[str]] = {}
    for query, group in zip(question.queries, groups, strict=True):
        wanted |= _shortlist(query, group, request)
    confirm(wanted, [partial(question.embed_again, groups[0])] if again else [])
    store.overlap([partial(one.make_sure_of, request.limit, distinct=request.distinct) for one in groups[0]])
    for search in searches[len(readers) :]:
        search.make_sure_past_window()
    return groups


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
        return sorted(candidates_of(searches), key=lambda c: (-(c.similarity or 0.0), c.id))[: request.limit]

    def unread() -> dict[Search, list[str]]:
        best = {candidate.key for candidate in nearest()}
        return {
            search: [c.id for c in search.candidates.values() if c.key in best and c.id not in search.records]
            for search in searches
        }

    gather(searches, settings.index_lag_seconds)
    look_past_window(searches, request.limit)
    confirm(unread())
    store.overlap([partial(search.make_sure_of, request.limit) for search in searches])
    while any((wanted := unread()).values()):
        confirm(wanted)
    ranked = [Ranked(c, c.similarity or 0.0, {"meaning": c.similarity or 0.0}) for c in nearest()]
    ranked = _similar_enough(ranked, -1.0 if request.min_similarity is None else request.min_similarity)
    return reply.recalled(ranked, searches, budget=request.budget, name_spaces=bool(request.also))


def _reader(store: SpaceStore, request: ProfileRequest) -> SpaceReader:
    head, own = store.head(), request.window is not None and store.name == request.space
    window = Window(store, head, request.window or "", request.window_start) if own else None
    return SpaceReader(store, head, Selection(request, clock.now()), window)


def _openers(
    context: EngineContext, store: SpaceStore, request: RecallRequest
) -> list[Callable[[], SpaceReader]]:
    names = dict.fromkeys([request.space, *(request.also or ())])
    return [partial(_reader, context.space(store.tenant, name), request) for name in names]


def _shortlist(query: Query, searches: Sequence[Search], request: RecallRequest) -> dict[Search, list[str]]:
    chosen, neighbours = score.shortlist(query, candidates_of(searches), request.limit, request.distinct)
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
    context: EngineContext,
    spec: str,
    query: Query,
    ranked: list[Ranked],
    searches: Sequence[Search],
    notes: list[str],
) -> list[Ranked]:
    top, rest = ranked[:_RERANKED], ranked[_RERANKED:]
    records, texts = records_of(searches), []
    for candidate in (hit.candidate for hit in top):
        record = records[candidate.key]
        text = flattened(record.masked_text() if context.settings.masks else record.text)
        if candidate.passage and len(text) > limits.LINE_CHARS:
            text = cut(text, excerpt(text, limits.LINE_CHARS, query, candidate.passage))
        texts.append(passages.as_spoken(text, candidate.name))
    try:
        with deadline.within(min(_RERANK_SECONDS, deadline.remaining() / 2)):
            scores = context.reranker(spec).scores(query.text, texts)
    except (UnavailableError, ConfigurationError) as error:
        notes.append(f"The reranker failed, so the hits are in their plain order. {error}")
        return ranked
    return [*score.blend(top, scores), *rest]
