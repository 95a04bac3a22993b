"""A durable session for the OpenAI Agents SDK, and the filter that briefs its model."""

from __future__ import annotations

import inspect
import secrets
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from agents import RunContextWrapper, SessionSettings, TResponseInputItem
from agents.run_config import CallModelData, CallModelInputFilter, ModelInputData
from typing_extensions import Unpack

from memcroft_agents.actions import Action
from memcroft_agents.entries import Entry, now
from memcroft_agents.recall import Ask
from memcroft_agents.runs import RunAdapter, RunOptions, framed
from memcroft_agents.state import Lru
from memcroft_agents.writes import Append, Remove, moving
from memcroft_openai_agents import items as forms
from memcroft_openai_agents import watching

Context = RunContextWrapper[Any] | None

_sessions: WeakKeyDictionary[RunContextWrapper[Any], MemcroftSession] = WeakKeyDictionary()
# By session, what was said in a window that has just been cleared, and may be added again.
_cleared: Lru[tuple[str, ...], set[int]] = Lru(1000)


@dataclass
class _Turn:
    # The run's, until it has ended.
    context: Context = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    # Until its input has been added.
    began: datetime | None = None
    input: list[Entry] = field(default_factory=list)
    question: str = ""
    is_refused: bool = False


class MemcroftSession(RunAdapter):
    """A session that returns every item exactly. Its `input_filter` briefs the model once a turn.

    The user's words and the final answers are recallable, and each tool call is an action. An outage ends no
    run.

    - An item may take 2.8 MB. What the `limit` of `session_settings` leaves out is recalled instead.
    - An agent that is used as a tool is briefed for its own task, and only its tool calls are saved.
    - If an output guardrail trips, the model fails or a stream is cancelled, the question is saved and no
      answer.
    - What compaction adds again, or you do after `clear_session`, makes no second memory.
    - The SDK tells a session of no tool call and no guardrail, so importing this package wraps some of its
      functions. The extra therefore allows only the releases that were tested.

    Args:
        user_id: Whose memory.
        session_id: The conversation to resume.
        session_settings: The SDK's own, such as how many items a run is given.
        first_filter: Your own `call_model_input_filter`, since a run has only one. It runs first.
        **options: `mode`, `k`, `budget_chars`, `recall_timeout`, `on_error`, `actions` and the connection
            options.

    Raises:
        InvalidRequestError: There is no `user_id`, or an option is malformed.

    Example:
        >>> session = MemcroftSession(user_id="ann", session_id="trip")
        >>> config = RunConfig(call_model_input_filter=session.input_filter)
        >>> await Runner.run(agent, "Which seat do I want?", session=session, run_config=config)
    """

    def __init__(
        self,
        *,
        user_id: str | None = None,
        session_id: str = "default",
        session_settings: SessionSettings | None = None,
        first_filter: CallModelInputFilter | None = None,
        **options: Unpack[RunOptions],
    ) -> None:
        super().__init__(forms.SURFACE, user_id, session_id, False, options)
        self.session_id, self.session_settings = session_id, session_settings
        self._first_filter = first_filter
        self._own, self._turn = self._memory.run(None, session_id), _Turn()

    async def get_items(
        self, limit: int | None = None, *, wrapper: Context = None
    ) -> list[TResponseInputItem]:
        """The last `limit` items, oldest first. A run begins with this."""
        if wrapper:
            _sessions[wrapper] = self
        # A run also looks at the session's end in passing, as after a streamed handoff.
        if limit is None or wrapper is None or wrapper is not self._turn.context:
            self._turn = _Turn(wrapper, began=now(), question=self._turn.question)
            watching.on_refusal.set(partial(self._refuse, self._turn, watching.in_tool.get()))
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        _cleared.put(self._own.conversation.key, set())
        items = [item for _, item in await self._window()]
        return items if limit is None or limit < 0 else items[max(0, len(items) - limit) :]

    async def add_items(self, items: list[TResponseInputItem], *, wrapper: Context = None) -> None:
        """Store them. What an outage holds back is sent with the next."""
        conversation, turn, entries = self._own.conversation, self._turn, list(forms.to_entries(items))
        if not entries:
            return
        is_answered, is_nested = entries[-1].indexed and entries[-1].role != "user", watching.in_tool.get()
        is_input = turn.began is not None and any(entry.role == "user" for entry in entries)
        repeats = _cleared.entries.get(conversation.key, ())
        for entry in entries:
            if is_nested or _words(entry) in repeats or (is_input and turn.is_refused):
                entry.indexed, entry.carries_on = False, True
            # A stream adds its input only after the briefing, and an erase in between must still refuse it.
            entry.made_at = turn.began if wrapper and turn.began else entry.made_at
        turn.began, turn.input = None, entries if is_input else []
        if is_answered:
            turn.context = None
        # A history that the application gives, or adds again, has no call that was made just now.
        hosted = list(forms.hosted_calls(conversation, items)) if wrapper and not is_input else []
        await conversation.write(*hosted, Append(entries), last=is_answered)

    async def pop_item(self, *, wrapper: Context = None) -> TResponseInputItem | None:
        """Remove the last item, and forget what it said. An action stays, since it was done."""
        if not (window := await self._window()):
            return None
        entry, item = window[-1]
        await self._own.conversation.write(Remove([entry], keep_replies=True), last=True)
        return item

    async def clear_session(self, *, wrapper: Context = None) -> None:
        """Empty the history. Long-term memory stays: `forget_session` deletes it."""
        conversation = self._own.conversation
        _cleared.put(conversation.key, {_words(entry) for entry, _ in await self._window()})
        await conversation.write(Append([], new_window=True), last=True)

    async def input_filter(self, data: CallModelData[Any]) -> ModelInputData:
        """For `RunConfig(call_model_input_filter=...)`. What it adds is never stored."""
        given = self._first_filter(data) if self._first_filter else data.model_data
        request = await given if inspect.isawaitable(given) else given
        _cleared.put(self._own.conversation.key, set())
        items, said = list(request.input), forms.spoken(request.input)
        roles = [forms.role_of(item) for item in items]
        # A handoff may have folded the question into a summary.
        place = max((n for n, role in enumerate(roles) if role == "user"), default=None)
        question = self._turn.question if place is None else said[place]
        if not watching.in_tool.get():
            self._turn.question = question
        ask = Ask(
            question,
            earlier=[(role, text) for role, text in zip(roles, said[: place or 0], strict=False) if text],
            lane=(self._turn.id, question),
            outline=[("assistant" if forms.is_signed(one) else "other", one.get("type")) for one in items],
            place=place or 0,
            has_thought=any(map(forms.is_signed, items[place:])),
        )
        found = await self._own.recall(ask)
        if found.text and place is not None:
            items[place] = forms.beside(framed(found.text), items[place])
        items[: found.stale] = [item for item in items[: found.stale] if not forms.is_signed(item)]
        if found.text and place is None:
            items.insert(0, {"role": "user", "content": framed(found.text)})
        return ModelInputData(items, request.instructions)

    async def _window(self) -> list[tuple[Entry, TResponseInputItem]]:
        self._own.conversation.begin_turn()
        return [(one, item) for one in await self._own.conversation.window() if (item := forms.to_item(one))]

    async def _refuse(self, turn: _Turn, is_nested: bool, input: Any) -> None:
        """The history keeps it, as the SDK means it to. Recalled, it would pass the guardrail in another."""
        if is_nested != watching.in_tool.get():
            return
        asked = input if isinstance(input, str) else next(filter(None, reversed(forms.spoken(input))), "")
        turn.is_refused, turn.context = True, None
        said = [entry for entry in turn.input if entry.indexed]
        if said and said[-1].said == Entry.new("user", asked, None).text:
            stored, turn.input = turn.input, []
            copies = [replace(entry.marked(), indexed=False) for entry in stored]
            await self._own.conversation.write(*moving(copies, stored), last=True)


def _words(entry: Entry) -> int:
    return hash((entry.role, entry.text.strip()))


async def _action(config: Any, context: Any, tool: str, arguments: object, call_id: str) -> Action | None:
    """An agent that is used as a tool has only the filter. Another run may have only the session."""
    session = getattr(config.call_model_input_filter, "__self__", None)
    if not isinstance(session, MemcroftSession) and (session := _sessions.get(context)) is None:
        return None
    conversation = session._own.conversation
    asked = [
        entry.at.timestamp() for entry in await conversation.window(refresh=False) if entry.role == "user"
    ]
    return Action(conversation, tool, arguments, (asked[-1:], call_id))


watching.watch(_action)
