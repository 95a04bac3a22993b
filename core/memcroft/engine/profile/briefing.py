"""The briefing, and the profile with what else matters most. Both open with the profile's section."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

from memcroft import limits
from memcroft.api.requests import BriefingRequest, ProfileRequest, RecallRequest
from memcroft.engine import recall as recalling
from memcroft.engine import screening
from memcroft.engine.context import EngineContext
from memcroft.engine.profile import reading, statements, today
from memcroft.engine.search import calibrator, choosing, reply
from memcroft.engine.search.candidates import candidates_of, newest
from memcroft.engine.search.confirming import confirm
from memcroft.engine.search.question import openers, utc_offset
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.spaces import Opened
from memcroft.model import Recalled
from memcroft.ranking import profile as importance
from memcroft.runtime import clock
from memcroft.storage.reads import SpaceStore

_LISTED = {"fact": 200, "note": 100, "turn": 100}


def briefing(context: EngineContext, store: SpaceStore, request: BriefingRequest) -> Recalled:
    """The profile's list is read with the indexes, and its values with the hits, so it adds no round."""
    asked = request.as_recall()
    if context.settings.masks:
        context = context.knowing(screening.in_query(asked))
    if context.settings.secrets == "redact":
        asked, _ = screening.request(asked)
    if request.budget >= today.LEAST_BUDGET:
        asked = asked.model_copy(update={"budget": request.budget - today.CHARS})

    @cache
    def own() -> Opened:
        space = Opened.of(store, asked, context.settings.model, partial(reading.refs, store, asked))
        if request.window:
            # It says what the prompt holds, which may be less than `messages`.
            return space
        return space.holding(request.session, (message.spoken_text() for message in request.messages))

    if _asks_for_all(asked):
        told = profile(context, store, asked, own)
    else:
        answer = recalling.searched(context, store, asked, [own, *openers(context, store, asked)[1:]])
        told = answer(reading.profile(own(), asked, context.settings.profile_fields))
    return today.stated(told, utc_offset(asked, own().head), request.budget)


def recall(context: EngineContext, store: SpaceStore, request: RecallRequest) -> Recalled:
    return (profile if _asks_for_all(request) else recalling.recall)(context, store, request)


def profile(
    context: EngineContext,
    store: SpaceStore,
    request: ProfileRequest,
    opener: Callable[[], Opened] | None = None,
) -> Recalled:
    now, asked = clock.now(), min(request.limit, limits.EXACT_MEMORIES // 2)
    model = context.settings.model
    calls: list[Callable[[], Any]] = [
        opener or partial(Opened.of, store, request, model, partial(reading.refs, store, request)),
        partial(calibrator.load, context, model),
    ]
    space, calibration = store.overlap(calls)
    if calibration is None and model in space.head.models:
        calibration = calibrator.calibrate(context, model)
    calibration = calibration if calibration and calibration.understands else None
    kinds = {
        kind: (Selection(request.model_copy(update={"kinds": [kind]}), now), max(most, asked))
        for kind, most in _LISTED.items()
        if request.kinds is None or kind in request.kinds
    }
    turns = replace(space, selection=kinds["turn"][0]) if "turn" in kinds and request.limit else None
    calls = [
        partial(newest, space, kinds),
        space.beside,
        partial(statements.like_fields, context, turns, calibration),
    ]
    listed, values, likeness = store.overlap(calls)
    space.lineage.expect(values)
    found = confirm(listed, likeness)
    others = [one for one in candidates_of([found]) if not found.records[one.id].field_name]
    ranked = importance.profile(others, likeness, now / clock.SECOND)
    final = choosing.final(ranked, ranked, request.limit, choosing.likeness_by(calibration))
    who = reading.profile(space, request, context.settings.profile_fields)
    return reply.recalled(final, [found], budget=request.budget, who=who)


def _asks_for_all(request: RecallRequest) -> bool:
    """No word of "What do you know about me?" says what to look for."""
    return request.min_similarity is None and importance.asks_for_all(request.query or "")
