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
from memcroft.engine.profile.last_conversation import LastConversation
from memcroft.engine.profile.recently_done import RecentlyDone
from memcroft.engine.search import calibrator, choosing, reply
from memcroft.engine.search.candidates import candidates_of, newest
from memcroft.engine.search.confirming import confirm
from memcroft.engine.search.question import openers, utc_offset
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.spaces import Opened
from memcroft.model import Recalled
from memcroft.prompt.lines import size_of
from memcroft.ranking import profile as importance
from memcroft.runtime import clock
from memcroft.storage.reads import SpaceStore

_LISTED = {"fact": 200, "note": 100, "turn": 100}
# Of the budget that the profile leaves. An unfinished action gets its line whatever the share.
_DONE_SHARE, _LAST_SHARE, _LEAST_DONE = 0.3, 0.3, 320


class _Opening:
    """A space, with all that a context has before its hits. It is read in the rounds of the search."""

    def __init__(
        self,
        context: EngineContext,
        store: SpaceStore,
        asked: ProfileRequest,
        request: BriefingRequest | None,
    ) -> None:
        self._asked, self._fields = asked, context.settings.profile_fields
        space = Opened.of(store, asked, context.settings.model)
        # A window says what the prompt holds, which may be less than `messages`.
        if request and not request.window:
            space = space.holding(request.session, (message.spoken_text() for message in request.messages))
        self._values = reading.Values(space, asked)
        self._recent = (LastConversation(space, request), RecentlyDone(space)) if request else None
        self.space = replace(space, beside=[self._values, *(self._recent or ())])

    def read(self) -> reply.Opening:
        self.space.store.overlap(self.space.queries_beside())
        self.space.expect_beside()
        who = reading.profile(self.space, self._values.refs(), self._asked, self._fields)
        if not self._recent:
            return who
        last, done = self._recent
        rest = self._asked.budget - size_of(who.sections)
        actions = done.section(max(int(rest * _DONE_SHARE), min(rest, _LEAST_DONE)))
        conversation = last.section(min(int(rest * _LAST_SHARE), rest - size_of([actions])))
        return who._replace(
            sections=[*who.sections, conversation, actions], needless=frozenset(last.present_summaries())
        )


def briefing(context: EngineContext, store: SpaceStore, request: BriefingRequest) -> Recalled:
    asked = request.as_recall()
    if context.settings.masks:
        context = context.knowing(screening.in_query(asked))
    if context.settings.secrets == "redact":
        asked, _ = screening.request(asked)
    if request.budget >= today.LEAST_BUDGET:
        asked = asked.model_copy(update={"budget": request.budget - today.CHARS})
    opening = cache(partial(_Opening, context, store, asked, request))
    if _asks_for_all(asked):
        told = profile(context, store, asked, opening)
    else:
        heads = [lambda: opening().space, *openers(context, store, asked)[1:]]
        told = recalling.searched(context, store, asked, heads)(opening().read())
    return today.stated(told, utc_offset(asked, opening().space.head), request.budget)


def recall(context: EngineContext, store: SpaceStore, request: RecallRequest) -> Recalled:
    return (profile if _asks_for_all(request) else recalling.recall)(context, store, request)


def profile(
    context: EngineContext,
    store: SpaceStore,
    request: ProfileRequest,
    opener: Callable[[], _Opening] | None = None,
) -> Recalled:
    now, asked = clock.now(), min(request.limit, limits.EXACT_MEMORIES // 2)
    model = context.settings.model
    calls: list[Callable[[], Any]] = [
        opener or partial(_Opening, context, store, request, None),
        partial(calibrator.load, context, model),
    ]
    opening, calibration = store.overlap(calls)
    space = opening.space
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
        partial(statements.like_fields, context, turns, calibration),
        *space.queries_beside(),
    ]
    listed, likeness, *_ = store.overlap(calls)
    space.expect_beside()
    found = confirm(listed, likeness)
    others = [one for one in candidates_of([found]) if not found.records[one.id].field_name]
    ranked = importance.profile(others, likeness, now / clock.SECOND)
    final = choosing.final(ranked, ranked, request.limit, choosing.likeness_by(calibration))
    return reply.recalled(final, [found], budget=request.budget, who=opening.read())


def _asks_for_all(request: RecallRequest) -> bool:
    """No word of "What do you know about me?" says what to look for."""
    return request.min_similarity is None and importance.asks_for_all(request.query or "")
