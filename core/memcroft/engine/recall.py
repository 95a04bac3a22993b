"""Finding the memories that bear on a message, in three rounds of requests. Recall changes no memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from memcroft import limits
from memcroft.api.ids import turn_id
from memcroft.api.requests import RecallRequest
from memcroft.engine.context import EngineContext
from memcroft.engine.embedding import check_length
from memcroft.engine.search import choosing, reply
from memcroft.engine.search.candidates import (
    OWN,
    Found,
    Search,
    candidates_of,
    gather,
    records_of,
)
from memcroft.engine.search.confirming import confirm_all, made_sure, with_all_matching
from memcroft.engine.search.question import Question, embedded_again, openers, prepare
from memcroft.engine.search.spaces import Opened
from memcroft.errors import ConfigurationError, UnavailableError, VectorLengthError
from memcroft.model import Recalled
from memcroft.prompt.lines import cut
from memcroft.ranking import abstention, courtesies, follow_ups, long_messages, score
from memcroft.ranking.candidates import Candidate, Query, Ranked
from memcroft.ranking.excerpts import excerpt
from memcroft.ranking.follow_ups import Said
from memcroft.runtime import clock, deadline
from memcroft.storage.reads import SpaceStore
from memcroft.text import passages
from memcroft.text.defusing import flattened

_RERANK_SECONDS = 5
_RERANKED = 30


def recall(context: EngineContext, store: SpaceStore, request: RecallRequest) -> Recalled:
    if request.query is None:
        return _recall_by_vector(context, store, request)
    return searched(context, store, request, openers(context, store, request))(None)


def searched(
    context: EngineContext, store: SpaceStore, request: RecallRequest, heads: Sequence[Callable[[], Opened]]
) -> Callable[[reply.Opening | None], Recalled]:
    """Make the three rounds, and give a call that words the reply, with an opening before it or without."""

    def not_needed(who: reply.Opening | None) -> Recalled:
        return reply.recalled([], [], budget=request.budget, who=who, needed=False)

    if request.query is None:
        return not_needed
    conversation = [Said(message.role, message.spoken_text()) for message in request.conversation or ()]
    now = clock.now() if request.asked_at is None else clock.to_micros(request.asked_at)
    message, *beside = long_messages.queries(request.query, now / clock.SECOND)
    courtesy = courtesies.kind(message.text) if request.min_similarity is None else None
    # With no conversation, "Cheers" may be a name that is looked up. Its words alone can show that.
    looked_up = bool(courtesy and message.terms and not conversation)
    queries = [] if courtesy and not looked_up else [message, *beside]
    if courtesy != "pleasantry":
        queries += follow_ups.in_context(message, conversation)
    if not queries:
        return not_needed

    question = prepare(
        context, store, request, heads, queries, follow_ups.last_exchange(conversation), by_words=looked_up
    )
    gathered = gather(question.searches(), context.settings.index_lag_seconds, request.limit)
    found = _confirmed(context, request, question, gathered)
    groups = [[one for one in found if one.search.query is query] for query in question.queries]
    likeness = choosing.likeness_by(question.calibration, message.text[:1000])
    pools = [
        choosing.confirmed_hits(q, group, likeness) for q, group in zip(question.queries, groups, strict=True)
    ]
    if request.min_similarity is None:
        lists = [
            score.with_undated(q, abstention.relevant(q, pool, question.calibration))
            for q, pool in zip(question.queries, pools, strict=True)
        ]
    else:
        pools = [_similar_enough(pool, request.min_similarity) for pool in pools]
        lists = list(map(score.with_undated, question.queries, pools))
    first = question.queries[0]
    ranked, pool, leads = follow_ups.merged(
        question.queries, conversation, lists, pools, question.calibration
    )
    if not ranked and request.min_similarity is None and abstention.needs_no_memory(first):
        return not_needed

    notes: list[str] = []
    if context.settings.reranker and len(ranked) > 1:
        # A reranker cannot tell what "the second one" is either.
        asked = question.queries[-1] if question.queries[-1].in_context else first
        ranked = _reranked(context, context.settings.reranker, asked, ranked, found, notes)
    if request.distinct:
        ranked = choosing.final(ranked, pool, request.limit, likeness, leads)
    return lambda who: reply.recalled(
        ranked[: request.limit],
        found,
        budget=request.budget,
        query=first,
        name_spaces=bool(request.also),
        warnings=question.warnings,
        notes=notes,
        who=who,
    )


def _confirmed(
    context: EngineContext, request: RecallRequest, question: Question, gathered: Sequence[Found]
) -> list[Found]:
    if not gathered:
        return []
    wanted: dict[Found, list[str]] = {}
    for query in question.queries:
        wanted |= _shortlist(query, [one for one in gathered if one.search.query is query], request)
    own = len(question.spaces)
    names = {candidate.name for candidate in candidates_of(gathered[:own])}
    found = confirm_all(
        wanted, embedded_again(context, question, names) if request.min_similarity is None else None
    )
    sure = [partial(made_sure, one, request.limit, distinct=request.distinct) for one in found[:own]]
    # A query that is not the caller's own is worth that only where the window filled its answer.
    others = (with_all_matching(one) if one.filled_by_window else one for one in found[own:])
    return [*found[0].space.store.overlap(sure), *others]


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
    searches, warnings = [], []
    for space in store.overlap(openers(context, store, request)):
        head = space.head
        searchable = "own" in head.counts if model == OWN else head.models or "unembedded" in head.counts
        if model == OWN:
            check_length(settings, head, vector, "the query")
        if searchable and request.limit and not space.selection.empty:
            searches.append(Search(space, None, {model: vector}))
            if model != OWN and ("unembedded" in head.counts or head.models != [model]):
                warnings.append("Some memories are waiting to be embedded, and could not be compared.")
    if not searches:
        return reply.recalled([], [], budget=request.budget)

    def nearest(found: Sequence[Found]) -> list[Candidate]:
        return sorted(candidates_of(found), key=lambda c: (-(c.similarity or 0.0), c.id))[: request.limit]

    def unread(found: Sequence[Found]) -> dict[Found, list[str]]:
        best = [candidate.key for candidate in nearest(found)]
        return {
            one: [id_ for space, id_ in best if space == one.space.store.name and id_ not in one.records]
            for one in found
        }

    found = confirm_all(unread(gather(searches, settings.index_lag_seconds, request.limit)))
    found = store.overlap([partial(made_sure, one, request.limit) for one in found])
    while any((wanted := unread(found)).values()):
        found = confirm_all(wanted)
    ranked = [Ranked(c, c.similarity or 0.0, {"meaning": c.similarity or 0.0}) for c in nearest(found)]
    ranked = _similar_enough(ranked, -1.0 if request.min_similarity is None else request.min_similarity)
    return reply.recalled(
        ranked, found, budget=request.budget, name_spaces=bool(request.also), warnings=warnings
    )


def _shortlist(query: Query, found: Sequence[Found], request: RecallRequest) -> dict[Found, list[str]]:
    chosen, neighbours = score.shortlist(query, candidates_of(found), request.limit, request.distinct)
    beside = [(space, turn_id(thread, place)) for space, thread, place in neighbours]
    wanted = [c.key for c in chosen] + beside
    return {one: [id_ for space, id_ in wanted if space == one.space.store.name] for one in found}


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
    found: Sequence[Found],
    notes: list[str],
) -> list[Ranked]:
    top, rest = ranked[:_RERANKED], ranked[_RERANKED:]
    records, texts = records_of(found), []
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
