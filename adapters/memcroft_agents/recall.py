"""Recall for a prompt: within a deadline and a budget, and once a turn."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Literal

from memcroft import DeadlineError, Hit, InvalidRequestError, Limits, MemcroftError, Recalled
from memcroft_agents import projects
from memcroft_agents.binding import Binding, checked_count
from memcroft_agents.clients import clients
from memcroft_agents.entries import now, one_line, readable
from memcroft_agents.reporting import Reporter
from memcroft_agents.state import Lru, lock
from memcroft_agents.thinking import Outline, Replay

Mode = Literal["query", "profile", "full"]

NOTHING_KNOWN = "Nothing relevant is known about this user."
INCOMPLETE = "The memory search was incomplete, so something may be missing."
UNAVAILABLE = "Long-term memory is unavailable right now. Things that the user said before may be missing."

_LINE_START = "- ["
# In the label of a memory that the next line may correct.
_MAY_BE_REPLACED = "may replace"
_OTHER_DAYS = re.compile(r" \| also said on [^|]*?(?= \||$)")
_SESSIONS_CACHED = 256
# Bounds how long a turn that never ends can go on showing what another process has deleted.
_CACHE_SECONDS = 120
_MOST_SPARE_HITS = 30
_OLD_STACK_SECONDS = 600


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


@dataclass(frozen=True)
class Found:
    # For the prompt: the memories, a sentence that says why there are none, or nothing for small talk.
    text: str
    has_memories: bool = False
    # How many of the request's first messages must go without their signed thinking.
    stale: int = 0


FAILED = Found(UNAVAILABLE)


@dataclass(frozen=True)
class Search:
    binding: Binding
    mode: Mode
    limit: int
    budget: int
    timeout: float

    def __post_init__(self) -> None:
        if self.mode not in ("query", "profile", "full"):
            raise InvalidRequestError("mode is 'query', 'profile' or 'full'.", field="mode")
        checked_count("The number of memories to recall", self.limit)
        checked_count("budget_chars", self.budget, least=300, most=200_000)
        self.binding.client.with_options(timeout=self.timeout)

    async def run(self, ask: Ask) -> Found:
        """Raises on failure. With no question, every mode gives the profile."""
        spare = min(len(ask.window_texts), _MOST_SPARE_HITS)
        options: dict[str, Any] = {
            "limit": min(Limits.HITS, self.limit + spare),
            "scope": self.binding.within,
        }
        if ask.session and ask.window_start is not None:
            options.update(
                window=projects.known_name(self.binding, ask.session), window_start=ask.window_start
            )
        await clients.warm_up(self.binding.client)
        ends = time.monotonic() + self.timeout
        replies: list[Recalled] = []
        lines: list[str] = []
        if ask.question.strip() and self.mode != "profile":
            replies.append(await self._recall(ask, ends, options))
            lines = self._new_lines(replies[-1], ask, [])
        if not replies or self.mode == "full":
            room = max(0, self.budget - sum(len(line) + 1 for line in lines))
            replies.append(
                await self.binding.space(_time_left(ends), retries=0).profile(budget=room, **options)
            )
            # The two replies may label one memory differently, or show different copies of a repeated one.
            said = {_words(hit) for reply in replies[:-1] for hit in reply.hits if _lines_of(hit, lines)}
            shown = [hit for hit in replies[-1].hits if _words(hit) in said]
            lines += [line for line in self._new_lines(replies[-1], ask, shown) if line not in lines]
        if _memories(lines):
            return Found("\n".join(lines), has_memories=True)
        if not replies[0].hits and not replies[0].context:
            return Found("")
        return Found(NOTHING_KNOWN if all(reply.complete for reply in replies) else INCOMPLETE)

    async def _recall(self, ask: Ask, ends: float, options: dict[str, Any]) -> Recalled:
        """With the conversation, unless the stack has lately refused one."""
        state, query = clients.states[self.binding.client], readable(ask.question)
        options = {**options, **self.binding.recall_options, "budget": self.budget}
        spoken = [(role, text) for role, text in ask.earlier if text.strip()][-Limits.CONVERSATION_MESSAGES :]
        if spoken and time.monotonic() - state.refused_conversation_at >= _OLD_STACK_SECONDS:
            conversation = [{"role": role, "content": readable(text)} for role, text in spoken]
            try:
                space = self.binding.space(_time_left(ends), retries=0)
                return await space.recall(query, conversation=conversation, **options)
            except InvalidRequestError as error:
                if error.details.get("field") != "conversation":
                    raise
                state.refused_conversation_at = time.monotonic()
        return await self.binding.space(_time_left(ends), retries=0).recall(query, **options)

    def _new_lines(self, reply: Recalled, ask: Ask, shown: list[Hit]) -> list[str]:
        """The reply's context, less what the model sees anyway, and less the spare hits asked for that."""
        lines = reply.context.split("\n")
        for hit in reply.hits:
            if (
                hit.memory.kind == "turn"
                and hit.memory.text in ask.window_texts
                and not _tells_of_other_days(hit, ask)
            ):
                shown = [*shown, hit]
        for hit in shown:
            repeats = _lines_of(hit, lines)
            lines = [line for line in lines if line not in repeats]
        while ask.window_texts and len(_memories(lines)) > self.limit and (fewer := without_weakest(lines)):
            lines = fewer
        return lines if self.limit and _memories(lines) else []


def without_weakest(lines: list[str]) -> list[str] | None:
    """Less the last memory, and any that it corrects, which must not stand alone. None if none is left."""
    *kept, last = _memories(lines) or [0]
    while kept and _MAY_BE_REPLACED in lines[kept[-1]].partition("] ")[0]:
        kept.pop()
    return lines[: kept[-1] + 1] + lines[last + 1 :] if kept else None


def _memories(lines: list[str]) -> list[int]:
    return [number for number, line in enumerate(lines) if line.startswith(_LINE_START)]


def _tells_of_other_days(hit: Hit, ask: Ask) -> bool:
    """The same words on another day are another event, which the window does not show."""
    is_earlier = hit.memory.source.session != ask.session and now() - hit.memory.at > timedelta(hours=12)
    return is_earlier or _OTHER_DAYS.search(hit.line.partition("] ")[0]) is not None


def _label(line: str) -> str:
    """Less its other days, which are cut to fit."""
    return _OTHER_DAYS.sub("", line.partition("] ")[0])


def _words(hit: Hit) -> tuple[str | None, str]:
    return hit.memory.source.name, hit.memory.text


def _lines_of(hit: Hit, lines: list[str]) -> set[str]:
    """The context may quote another stretch of a long text than the hit's own line does."""
    text = " ".join(one_line(hit.memory.shown_text, 10**6).split())
    quoted = (line for line in lines if line.startswith(_LINE_START) and _label(line) == _label(hit.line))
    return {line for line in quoted if line == hit.line or line.partition("] ")[2].strip("…") in text}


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
    return {line for line in old.text.split("\n") if line.startswith(_LINE_START)} <= set(
        new.text.split("\n")
    )


def _time_left(ends: float) -> float:
    if (left := ends - time.monotonic()) <= 0:
        raise DeadlineError("Recall used up its time before its last request.")
    return left
