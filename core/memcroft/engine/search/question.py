"""Recall's first round: the spaces' heads, and the queries with their vectors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from memcroft import limits
from memcroft.api.requests import RecallRequest
from memcroft.engine.context import EngineContext
from memcroft.engine.search import calibrator
from memcroft.engine.search.candidates import Search, Vectors
from memcroft.engine.search.spaces import Opened
from memcroft.errors import ConfigurationError, UnavailableError
from memcroft.ranking import speakers
from memcroft.ranking.calibration import Calibration, dot
from memcroft.ranking.candidates import Query
from memcroft.runtime import clock, deadline
from memcroft.storage.reads import Head, SpaceStore

_EMBED_SECONDS = 8


@dataclass(frozen=True)
class Question:
    """The message itself, and the message in its conversation."""

    queries: list[Query]
    # Those that may hold a hit.
    spaces: list[Opened] = field(default_factory=list)
    # By the number of their embedder, a vector for each query.
    vectors: dict[int, list[list[float]]] = field(default_factory=dict)
    # The first query as it was embedded, without the names of speakers.
    embedded: str = ""
    # None unless the current embedder is calibrated, understands text, and made all that is searched.
    calibration: Calibration | None = None
    warnings: Sequence[str] = ()

    def searches(self) -> list[Search]:
        """Each query in each space, the first query's first."""
        return [
            Search(space, query, {m: found[n] for m, found in self.vectors.items() if m in space.head.models})
            for n, query in enumerate(self.queries)
            for space in self.spaces
        ]


def openers(context: EngineContext, store: SpaceStore, request: RecallRequest) -> list[Callable[[], Opened]]:
    names = dict.fromkeys([request.space, *(request.also or ())])
    stores = (replace(context.space(store.tenant, name), end_user=store.end_user) for name in names)
    return [partial(Opened.of, one, request, context.settings.model) for one in stores]


def utc_offset(request: RecallRequest, head: Head) -> int:
    """The user's, in minutes: by the question's own time, the conversation's, or their latest turn's."""
    spoken = [message.at for message in request.conversation or () if message.role == "user"]
    if known := next(filter(None, [request.asked_at, *reversed(spoken)]), None):
        return clock.offset_minutes(known)
    return head.last_offset[1] if head.last_offset else 0


def prepare(
    context: EngineContext,
    store: SpaceStore,
    request: RecallRequest,
    heads: Sequence[Callable[[], Opened]],
    queries: list[Query],
    last_exchange: str,
    *,
    by_words: bool,
) -> Question:
    model, first, drops_names = context.settings.model, queries[0], request.min_similarity is None
    others = [query.text for query in queries[1:]]
    if last_exchange and not first.in_context:
        others.append(last_exchange)

    @cache
    def embed(text: str, model: int) -> list[list[float]] | str:
        return _embedded(context, [text, *others], model)

    calls: list[Callable[[], Any]] = [partial(calibrator.load, context, model)]
    # Only the heads tell whether a word is a speaker's name, so a query that may hold one waits for them.
    if not (by_words or (drops_names and speakers.may_name(first))):
        calls.append(partial(embed, _without((), first), model))
    answers: list[Any] = store.overlap([*heads, *calls])
    spaces = [s for s in answers[: len(heads)] if request.limit and s.head.total() and not s.selection.empty]
    if not spaces:
        return Question(queries)
    if any(query.periods for query in queries):
        offset = 60 * utc_offset(request, answers[0].head)
        first = first.by_clock(offset)
        queries = [query.dated_as(first) if query.in_context else query.by_clock(offset) for query in queries]
    warnings = []
    if any("unembedded" in space.head.counts for space in spaces):
        warnings.append("Some memories are waiting to be embedded, and were matched by their words alone.")
    if by_words:
        return Question(queries, spaces, warnings=warnings)

    models = {model, *(number for space in spaces for number in space.head.models)}
    text = _without([name for space in spaces for name in space.head.speakers] if drops_names else (), first)
    results = {number: embed(text, number) for number in sorted(models)}
    vectors = {number: found for number, found in results.items() if not isinstance(found, str)}
    warnings += [failure for failure in results.values() if isinstance(failure, str)]
    if model in vectors and models == {model}:
        calibration = answers[len(heads)] or calibrator.calibrate(context, model)
        if calibration and calibration.understands:
            queries = _read(queries, vectors[model], calibration)
            return Question(queries, spaces, vectors, text, calibration, warnings)
    return Question(queries, spaces, vectors, text, None, warnings)


def embedded_again(
    context: EngineContext, question: Question, names: Collection[str | None]
) -> Callable[[], Vectors] | None:
    """A call for the first query's vector, if the candidates have other speakers than the heads told of."""
    text, model = _without(names, question.queries[0]), context.settings.model
    if not question.calibration or text == question.embedded:
        return None

    def embed() -> Vectors:
        # If this fails, the first vector still serves.
        found = _embedded(context, [text], model)
        return {model: (question.vectors[model] if isinstance(found, str) else found)[0]}

    return embed


def _without(names: Collection[str | None], query: Query) -> str:
    return speakers.without(speakers.names_in(query, names), query.text[: limits.EMBEDDED_QUERY_CHARS])


def _embedded(context: EngineContext, texts: Sequence[str], model: int) -> list[list[float]] | str:
    """Their vectors, or a warning."""
    try:
        with deadline.within(min(_EMBED_SECONDS, deadline.remaining() / 2)):
            return context.embed([text[: limits.EMBEDDED_QUERY_CHARS] for text in texts], "query", model)
    except (UnavailableError, ConfigurationError) as error:
        return f"The query could not be embedded, so only its words were matched. {error}"


def _read(queries: Sequence[Query], vectors: list[list[float]], calibration: Calibration) -> list[Query]:
    """With what their vectors tell of them. The last vector may be that of the last exchange."""
    first, *rest = (
        replace(query, kinds=calibration.kinds_of(vector))
        if calibration.reads(query.text)
        else replace(query, unread=True)
        for query, vector in zip(queries, vectors, strict=False)
    )
    return [replace(first, continuity=calibration.scaled_between(dot(vectors[0], vectors[-1]))), *rest]
