"""The briefing, or a recall, for a prompt: within a deadline and a budget, and once a turn."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Literal, get_args

from memcroft import (
    AsyncSpace,
    DeadlineError,
    InvalidRequestError,
    Limits,
    Line,
    MemcroftError,
    Memory,
    Recalled,
    Section,
    render_context,
)
from memcroft_agents import projects
from memcroft_agents.binding import Binding, checked_count
from memcroft_agents.clients import clients
from memcroft_agents.entries import now, readable, speaker_name
from memcroft_agents.reporting import Reporter
from memcroft_agents.state import Lru, lock
from memcroft_agents.thinking import Outline, Replay

Mode = Literal["briefing", "query", "profile", "full"]

NOTHING_KNOWN = "Nothing relevant is known about this user."
INCOMPLETE = "The memory search was incomplete, so something may be missing."
UNAVAILABLE = "Long-term memory is unavailable right now. Things that the user said before may be missing."

_SESSIONS_CACHED = 256
# Bounds how long a turn that never ends can go on showing what another process has deleted.
_CACHE_SECONDS = 120
_MOST_SPARE_HITS = 30


@dataclass(frozen=True)
class Ask:
    question: str
    session: str | None = None
    # What the model sees anyway: the session from this message on, and these texts.
    window_start: int | None = None
    window_texts: Collection[str] = ()
    # The role and the words of each message before the question.
    earlier: Sequence[tuple[str, str]] = ()
    # Tells apart the turns that run in one session at once.
    lane: Hashable = None
    # The request's messages, the one that gets the text, and whether this turn has signed thinking to lose.
    outline: Outline = ()
    place: int = 0
    has_thought: bool = False
    # The name on the question, which says whose profile to show.
    speaker: object = None


@dataclass(frozen=True)
class Found:
    # For the prompt: the memories, a sentence that says why there are none, or nothing for small talk.
    text: str
    # What the text was rendered from, if it has memories.
    sections: Sequence[Section] = ()
    complete: bool = True
    # How many of the request's first messages must go without their signed thinking.
    stale: int = 0

    @classmethod
    def of(cls, sections: Sequence[Section], *, complete: bool) -> Found:
        if not (shown := [section for section in sections if section.lines]):
            return cls(NOTHING_KNOWN if complete else INCOMPLETE)
        # The first heading opens with today's date, which stays when its section goes.
        if shown[0] is not sections[0] and (today := sections[0].heading.rpartition("\n")[0]):
            shown[0] = shown[0].model_copy(update={"heading": f"{today}\n{shown[0].heading}"})
        return cls(render_context(shown, complete=complete), shown, complete)

    @property
    def lines(self) -> list[Line]:
        return [line for section in self.sections for line in section.lines]

    @property
    def recalled(self) -> list[Line]:
        return _recalled(self.sections)

    def without_weakest(self) -> Found | None:
        """Less the last line, and any that it follows, which must not stand alone. None if none is left."""
        kept, gone = self.lines, list[Line]()
        while kept and (not gone or any(_follows(line, one) for line in gone for one in kept)):
            gone.append(kept.pop())
        return Found.of(_without(self.sections, gone), complete=self.complete) if kept else None


FAILED = Found(UNAVAILABLE)


@dataclass(frozen=True)
class Search:
    binding: Binding
    mode: Mode
    limit: int
    budget: int
    timeout: float

    def __post_init__(self) -> None:
        if self.mode not in get_args(Mode):
            raise InvalidRequestError("mode is 'briefing', 'query', 'profile' or 'full'.", field="mode")
        checked_count("The number of memories to recall", self.limit)
        checked_count("budget_chars", self.budget, least=300, most=200_000)
        self.binding.client.with_options(timeout=self.timeout)

    async def run(self, ask: Ask) -> Found:
        """Raises on failure. With no question, every mode gives the profile."""
        spare = min(len(ask.window_texts), _MOST_SPARE_HITS) if self.limit else 0
        session = projects.known_name(self.binding, ask.session or projects.DEFAULT_SESSION)
        options: dict[str, Any] = {
            "limit": min(Limits.HITS, self.limit + spare),
            "budget": self.budget,
            "scope": self.binding.within,
        }
        if ask.session and ask.window_start is not None:
            options.update(window=session, window_start=ask.window_start)
        await clients.warm_up(self.binding.client)
        ends, speaker = time.monotonic() + self.timeout, speaker_name(ask.speaker)

        def space() -> AsyncSpace:
            return self.binding.space(_time_left(ends), retries=0)

        if not ask.question.strip() or self.mode == "profile":
            return self._new(await space().profile(speaker=speaker, **options), ask)
        spoken = [(role, text) for role, text in ask.earlier if text.strip()][-Limits.CONVERSATION_MESSAGES :]
        earlier = [{"role": role, "content": readable(text)} for role, text in spoken]
        question, searching = readable(ask.question), {**options, **self.binding.recall_options}
        if self.mode == "query":
            return self._new(await space().recall(question, conversation=earlier or None, **searching), ask)
        messages: list[dict[str, Any]] = [*earlier, {"role": "user", "content": question, "name": speaker}]
        reply = await space().briefing(messages, session, **searching)
        found = self._new(reply, ask)
        if self.mode == "briefing":
            return found
        # The two replies may show different copies of a repeated memory.
        said = {_words(memory) for line, memory in _shown(reply) if line in found.lines}
        return self._joined(found, self._new(await space().profile(speaker=speaker, **options), ask, said))

    def _new(self, reply: Recalled, ask: Ask, said: Collection[tuple[str | None, str]] = ()) -> Found:
        """The reply, less the lines that the model sees anyway, and the spare hits for those."""
        # The console shows the same text, so a change here needs one in its adapter.js.
        seen = [
            line
            for line, memory in _shown(reply)
            if _words(memory) in said or _is_in_window(line, memory, ask)
        ]
        seen += _held_of_last_conversation(reply, ask)
        found = Found.of(_without(reply.sections, seen), complete=reply.complete)
        if not found.sections and (reply.fields or not (reply.hits or reply.context)):
            return Found("")
        while ask.window_texts and len(found.recalled) > self.limit and (fewer := found.without_weakest()):
            found = fewer
        return found

    def _joined(self, found: Found, more: Found) -> Found:
        """With as many of the lines that `more` recalled as the budget has room for."""
        shown = {(line.space, line.id) for line in found.lines}
        if not (added := [line for line in more.recalled if (line.space, line.id) not in shown]):
            return found
        last = more.sections[-1].model_copy(update={"lines": found.recalled + added})
        joined = Found.of([*_without(found.sections, found.recalled), last], complete=found.complete)
        while len(joined.text) > self.budget and (fewer := joined.without_weakest()):
            joined = fewer
        return joined


def _recalled(sections: Sequence[Section]) -> list[Line]:
    return [line for section in sections if section.name == "recalled" for line in section.lines]


def _shown(reply: Recalled) -> list[tuple[Line, Memory]]:
    memories = {(hit.space, hit.memory.id): hit.memory for hit in reply.hits}
    return [(line, memories[line.space, line.id]) for line in _recalled(reply.sections)]


def _without(sections: Sequence[Section], gone: list[Line]) -> list[Section]:
    return [one.model_copy(update={"lines": [x for x in one.lines if x not in gone]}) for one in sections]


def _follows(later: Line, earlier: Line) -> bool:
    return later.space == earlier.space and earlier.id in later.follows


def _is_in_window(line: Line, memory: Memory, ask: Ask) -> bool:
    """The same words on another day are another event, which the window does not show."""
    is_earlier = line.session != ask.session and now() - memory.at > timedelta(hours=12)
    return memory.kind == "turn" and memory.text in ask.window_texts and not (is_earlier or line.other_days)


def _held_of_last_conversation(reply: Recalled, ask: Ask) -> list[Line]:
    """After a pause, that may be this very history, of which the store is sent only the end."""
    lines = (line for one in reply.sections if one.name == "last_conversation" for line in one.lines)
    held = [" ".join(text.split()) for text in ask.window_texts]
    own = (line for line in lines if line.session == ask.session)
    return [line for line in own if any(text.startswith(line.text.rstrip("…")) for text in held)]


def _words(memory: Memory) -> tuple[str | None, str]:
    return memory.source.name, memory.text


@dataclass
class _Cached:
    turn: Hashable
    question: str
    found: Found
    # Keeps the count that `edits` was taken from alive.
    binding: Binding
    edits: int
    until: float
    replay: Replay = field(default_factory=Replay)


class Recaller:
    """Keeps each session's last recall, a failed one too, until the turn ends or the memories are edited."""

    def __init__(self, report: Reporter) -> None:
        self.report = report
        self._cache: Lru[tuple[str, str | None, Hashable], _Cached] = Lru(_SESSIONS_CACHED)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recaller, (self.report,)

    async def recall(self, search: Search, ask: Ask, turn: Hashable, *, answered: bool = False) -> Found:
        """Once the question is `answered`, what was recalled for it is shown, and no later turn gets it."""
        key, turn = (search.binding.user_id, ask.session, ask.lane), object() if answered else turn
        edits, cached = search.binding.edits, self._cache.entries.get(key)
        if not (cached and cached.question == ask.question and (answered or cached.turn == turn)):
            cached = _Cached(turn, ask.question, Found(""), search.binding, edits, until=-math.inf)
        cached.turn, failure = turn, None
        if time.monotonic() >= cached.until or (cached.edits != edits and cached.found is not FAILED):
            try:
                found = await search.run(ask)
            except MemcroftError as error:
                found, failure = FAILED, error
            # Another text costs the turn its thinking, which only a memory that has gone is worth.
            if not (ask.has_thought and cached.until > -math.inf and _shows_all(found, cached.found)):
                cached.found = found
            cached.edits, cached.until = edits, time.monotonic() + _CACHE_SECONDS
            self._cache.put(key, cached)
        if failure:
            self.report("recall", failure)
        stale = cached.replay.stale((cached.found.text, ask.place), ask.outline)
        return replace(cached.found, stale=stale) if stale else cached.found

    def question_of(self, user_id: str, session: str, lane: Hashable) -> str | None:
        cached = self._cache.entries.get((user_id, session, lane))
        return cached.question if cached else None

    def end_turn(self, user_id: str, session: str, lane: Hashable = None) -> None:
        with lock:
            self._cache.entries.pop((user_id, session, lane), None)

    def session_that_asked(self, question: str) -> str | None:
        with lock:
            newest_first = reversed(self._cache.entries.items())
            return next(
                (session for (_, session, _), cached in newest_first if cached.question == question), None
            )


def _shows_all(new: Found, old: Found) -> bool:
    return set(map(Line.render, old.lines)) <= set(map(Line.render, new.lines))


def _time_left(ends: float) -> float:
    if (left := ends - time.monotonic()) <= 0:
        raise DeadlineError("Recall used up its time before its last request.")
    return left
