"""A CAMEL `AgentMemory` whose history is durable, and which recalls from every session of its user."""

from __future__ import annotations

import copy
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Literal

from camel.memories import AgentMemory, BaseContextCreator, ContextRecord, MemoryRecord
from camel.messages import OpenAIMessage
from camel.types import OpenAIBackendRole
from typing_extensions import Unpack

from memcroft import InvalidRequestError, Limits
from memcroft_agents.binding import Binding, Connect, checked_count
from memcroft_agents.blocking import blocking
from memcroft_agents.entries import Entry
from memcroft_agents.recall import Ask, Mode, Recaller, Search
from memcroft_agents.reporting import OnError, Reporter
from memcroft_agents.state import Lru
from memcroft_camel import callers, context, records, speech
from memcroft_camel.session import SURFACE, Session

Pair = tuple[Entry, MemoryRecord]

_KEEP_RATE = 0.9
_SESSION_STEM_CHARS = 100
# The question, and the exchanges before it that recall is given.
_QUESTIONS_NEEDED = 1 + Limits.CONVERSATION_MESSAGES // 2

# For each session with a `window_size`, the number of the last message that a prompt no longer needs.
_read_after: Lru[tuple[str, ...], int] = Lru(10_000)


class MemcroftMemory(AgentMemory):
    """A CAMEL memory with a durable history, and recall from all of the user's other sessions.

    `clear()` and `agent.reset()` only empty the window. The `forget` methods delete.

    - Records come back as the model saw them, up to 2.8 MB each. `parsed` comes back as a dict, a subclass of
      `BaseMessage` as its base class, and a tool's result of an unknown type as its text.
    - A `role_name` other than "User" is kept as the speaker's name. A role play is not recallable.
    - The tool calls of one reply are all recorded before the first one runs.
    - CAMEL calls `clear()` alike to build an agent, to reset it and to edit its history, and only the call
      stack tells these apart. If a later CAMEL renames those callers, nothing is deleted, but a session does
      not resume.

    Args:
        session_id: The conversation, which building an agent resumes.
        mode: "briefing" gives the profile and what is recalled, and "query" only what is recalled.
        top_k: The most memories to recall. With 0, prompts get no long-term memory, and so no profile.
        recall_timeout: The most seconds for a recall. After that, the turn goes on without.
        min_query_chars: A shorter message is not searched for, and gets only the profile.
        budget_chars: The most characters to recall.
        recall_in: "user" puts the memories beside the user's message, and "system" in the system prompt,
            where a user's stored words have its authority, and where nothing tells of an outage.
        window_size: How many recent records the model sees. By default, all.
        context_creator: By default one that estimates tokens, and downloads nothing.
        extraction: False keeps the history, and makes nothing recallable.
        batch_tool_calls: Write the traffic of tools that make no action together with the step's answer. If
            that model call fails, the traffic waits in the process for the next write or `flush`.
        agent_id: Recorded with each record. It plays no part in finding the session.
        on_error: Called with `(error)` or `(stage, error)` when the store fails. The turn goes on.
        **connect: `user_id`, and `url`, `api_key` or the other connection options.

    Raises:
        InvalidRequestError: There is no `user_id`, or an option is malformed.

    Example:
        >>> ChatAgent("You book travel.", memory=MemcroftMemory(user_id="ann", session_id="trip"))
    """

    # A pickle from release 1.0 goes on as it did.
    _recall_in = "system"

    def __init__(
        self,
        *,
        session_id: str = "default",
        mode: Mode = "briefing",
        top_k: int = 5,
        recall_timeout: float = 3.0,
        min_query_chars: int = 0,
        budget_chars: int = 4000,
        recall_in: Literal["system", "user"] = "user",
        window_size: int | None = None,
        context_creator: BaseContextCreator | None = None,
        extraction: bool = True,
        batch_tool_calls: bool = True,
        agent_id: str | None = None,
        on_error: OnError | None = None,
        **connect: Unpack[Connect],
    ) -> None:
        if recall_in not in ("system", "user"):
            raise InvalidRequestError("recall_in is 'system' or 'user'.", field="recall_in")
        self._recall_in = recall_in
        binding, report = Binding(SURFACE, **connect), Reporter(on_error)
        self._search = Search(binding, mode, checked_count("top_k", top_k), budget_chars, recall_timeout)
        self._session = Session(binding, session_id, report, index=extraction, batch_tools=batch_tool_calls)
        self._recaller = Recaller(report)
        self._min_query_chars = checked_count("min_query_chars", min_query_chars, most=10**6)
        self.window_size = (
            None if window_size is None else checked_count("window_size", window_size, most=10**6)
        )
        self._context_creator = context_creator or context.DefaultContextCreator()
        self._agent_id = agent_id
        self._counted_recall = ""

    def __repr__(self) -> str:
        return f"MemcroftMemory(user_id={self.user_id!r}, session_id={self.session_id!r})"

    @property
    def user_id(self) -> str:
        return self._search.binding.user_id

    @property
    def session_id(self) -> str:
        return self._session.conversation.session

    @property
    def agent_id(self) -> str | None:
        return self._agent_id

    @agent_id.setter
    def agent_id(self, val: str | None) -> None:
        self._agent_id = val

    def get_context_creator(self) -> BaseContextCreator:
        return self._context_creator

    def write_records(self, records: list[MemoryRecord]) -> None:
        self._write(records, index=True)

    def retrieve(self) -> list[ContextRecord]:
        """The prompt and the window. Never what was recalled, since CAMEL copies and stores this."""
        prompts, talk = self._windowed()
        return _ranked([record for _, record in prompts + talk])

    def get_context(self) -> tuple[list[OpenAIMessage], int]:
        prompts, talk = self._windowed()
        # A summary is stored, so recalled text in it would outlive the forgetting of its memory.
        recalled = "" if callers.is_summarising() else self._recall(talk)
        # CAMEL's cached count assumes that only the end of the context changes.
        if recalled != self._counted_recall and hasattr(self._context_creator, "clear_cache"):
            self._context_creator.clear_cache()
        self._counted_recall = recalled
        messages = context.paired([record for _, record in talk])
        if self._recall_in == "user":
            place = max(
                (n for n, record in enumerate(messages) if _question(record) is not None), default=None
            )
            messages, recalled = context.beside_question(messages, place, recalled), ""
        prompt = context.one_prompt([record for _, record in prompts], recalled)
        return self._context_creator.create_context(_ranked(prompt + context.opened_by_user(messages)))

    def clear(self) -> None:
        agent = callers.building_agent()
        if agent and isinstance(self._context_creator, context.DefaultContextCreator):
            self._context_creator.adopt_limit(agent.token_limit)
        if not callers.is_summarising():
            self._recaller.end_turn(self.user_id, self.session_id)
        self._session.clear()

    def pop_records(self, count: int) -> list[MemoryRecord]:
        """Remove the last records, and forget what they said."""
        if not isinstance(count, int):
            raise TypeError("count must be a whole number.")
        pairs = self._pairs()
        first = len(pairs) - checked_count("count", count, most=10**12)
        return self._remove(pairs, range(max(0, first), len(pairs)))

    def remove_records_by_indices(self, indices: list[int]) -> list[MemoryRecord]:
        return self._remove(self._pairs(), indices)

    def clean_tool_calls(self) -> None:
        pairs = self._pairs()
        self._remove(
            pairs, [n for n, (_, r) in enumerate(pairs) if context.is_result(r) or context.call_ids(r)]
        )

    def flush(self) -> None:
        """Send the writes that are held back. Raises if that fails."""
        blocking(self._session.conversation.flush())

    def close(self) -> None:
        """As `flush`. The connection is shared, and stays open."""
        self.flush()

    def forget_session(self) -> int:
        """Delete this session, and all that was derived from it. Returns how many memories were deleted."""
        return self._session.forget(whole_user=False)

    def forget_user(self) -> int:
        """Delete all that CAMEL stored for this user and project. Returns how many memories went."""
        return self._session.forget(whole_user=True)

    def _fork(self, history: list[MemoryRecord]) -> MemcroftMemory:
        """The same user and settings in a session of its own, which begins with `history`."""
        fork, old = copy.copy(self), self._session
        name = f"{self.session_id[:_SESSION_STEM_CHARS]}/{secrets.token_hex(6)}"
        report = self._recaller.report
        fork._session = Session(
            self._search.binding, name, report, index=old.index, batch_tools=old.batch_tools
        )
        fork._recaller, fork._context_creator = Recaller(report), copy.copy(self._context_creator)
        fork._write(history, index=False)
        return fork

    def _write(self, given: list[MemoryRecord], *, index: bool) -> None:
        for record in given:
            record.agent_id = record.agent_id or self._agent_id or ""
        if not (entries := [records.from_record(record) for record in given]):
            return
        for entry in entries:
            entry.indexed = entry.indexed and index
        opens, ends = (
            any(map(_opens_turn, given)) and not callers.is_assigning_memory(),
            _is_answer(given[-1]),
        )
        if opens or ends:
            self._recaller.end_turn(self.user_id, self.session_id)
        self._session.add(entries, opens_turn=opens, ends_turn=ends)

    def _pairs(self, after: int = 0) -> list[Pair]:
        return [
            (entry, record) for entry in self._session.window(after) if (record := records.to_record(entry))
        ]

    def _recent_pairs(self) -> list[Pair]:
        """Enough for a prompt. Only a process's first read of a long session has to take it whole."""
        if self.window_size is None:
            return self._pairs()
        key = (self._search.binding.handle, self.user_id, self.session_id)
        pairs = self._pairs(after := _read_after.entries.get(key, 0))
        first = _first_needed(pairs, self.window_size)
        if after and first is None:
            first = _first_needed(pairs := self._pairs(), self.window_size)
        _read_after.put(key, first - 1 if first else 0)
        return pairs

    def _windowed(self) -> tuple[list[Pair], list[Pair]]:
        pairs = self._recent_pairs()
        talk = [pair for pair in pairs if not context.is_prompt(pair[1])]
        shown = context.window([record for _, record in talk], self.window_size)
        return [pair for pair in pairs if context.is_prompt(pair[1])], [talk[place] for place in shown]

    def _remove(self, pairs: list[Pair], indices: Sequence[int]) -> list[MemoryRecord]:
        first = 1 if pairs and context.is_prompt(pairs[0][1]) else 0
        going = [pairs[index] for index in sorted(set(indices)) if first <= index < len(pairs)]
        self._session.remove([entry for entry, _ in going])
        return [record for _, record in going]

    def _recall(self, talk: list[Pair]) -> str:
        # The question may have slid out of a small window during tool rounds.
        newest_first = filter(None, map(records.to_record, reversed(self._session.conversation.known())))
        asked = next((record for record in newest_first if _question(record) is not None), None)
        if asked is None or not self._search.limit:
            return ""
        question, search = (_question(asked) or "").strip(), self._search
        if len(question) < max(1, self._min_query_chars):
            if search.mode == "query":
                return ""
            search = replace(search, limit=0)
        start = min((entry.seq for entry, _ in talk if entry.seq), default=None)
        unwritten = {entry.said for entry, _ in talk if entry.seq is None}
        earlier = list(islice(_spoken(newest_first), Limits.CONVERSATION_MESSAGES))[::-1]
        ask = Ask(
            question, self.session_id, start, unwritten, earlier, speaker=speech.name(asked.message.role_name)
        )
        found = blocking(self._recaller.recall(search, ask, question))
        # In the system prompt, a sentence that comes and goes would cost its cache and add no memory.
        return found.text if found.sections or self._recall_in == "user" else ""


def _first_needed(pairs: list[Pair], window_size: int) -> int | None:
    """The number of the oldest message that a prompt needs, or None if these are too few to tell."""
    stored = [(entry.seq, record) for entry, record in pairs if entry.seq]
    prompts = [seq for seq, record in stored if context.is_prompt(record)]
    talk = [seq for seq, record in stored if not context.is_prompt(record)]
    questions = [seq for seq, record in stored if _question(record) is not None]
    if len(talk) < window_size or len(questions) < _QUESTIONS_NEEDED:
        return None
    return min(*prompts, talk[-max(1, window_size)], questions[-_QUESTIONS_NEEDED])


def _question(record: MemoryRecord) -> str | None:
    is_user = record.role_at_backend == OpenAIBackendRole.USER
    return speech.question(record.message.content, record.message.role_name) if is_user else None


def _spoken(talk: Iterator[MemoryRecord]) -> Iterator[tuple[str, str]]:
    for record in talk:
        role, message = record.role_at_backend.value, record.message
        if said := speech.words(role, message.content, message.role_name, bool(context.call_ids(record))):
            yield role, said


def _opens_turn(record: MemoryRecord) -> bool:
    is_user = record.role_at_backend == OpenAIBackendRole.USER
    return is_user and not speech.is_filler(record.message.content, record.message.role_name)


def _is_answer(record: MemoryRecord) -> bool:
    is_assistant = record.role_at_backend == OpenAIBackendRole.ASSISTANT
    return is_assistant and not context.call_ids(record) and not callers.is_summarising()


def _ranked(in_order: list[MemoryRecord]) -> list[ContextRecord]:
    """Context creators sort by time, and clocks differ, so time is made to follow the stored order."""
    ranked, time = [], float("-inf")
    for number, record in enumerate(in_order):
        if context.is_prompt(record):
            ranked.append(ContextRecord(memory_record=record, score=1.0, timestamp=0.0))
        else:
            time, score = max(record.timestamp, time + 1e-6), _KEEP_RATE ** (len(in_order) - number)
            ranked.append(ContextRecord(memory_record=record, score=score, timestamp=time))
    return ranked
