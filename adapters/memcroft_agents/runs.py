"""Memory for a framework that keeps its own history, and whose agent object serves many users."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any

from typing_extensions import Unpack

from memcroft import InvalidRequestError
from memcroft_agents.binding import Binding, Connect, Connection, checked_name
from memcroft_agents.blocking import blocking
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import readable, without_thinking
from memcroft_agents.recall import Ask, Found, Mode, Recaller, Search
from memcroft_agents.reporting import OnError, Reporter
from memcroft_agents.tools import AGENTS, Tool, memory_tools, offered


class RunOptions(Connection, total=False):
    mode: Mode
    k: int
    budget_chars: int
    recall_timeout: float
    on_error: OnError | None


class RunMemory:
    """One for each middleware or plugin. It checks its options at once, and sends nothing."""

    def __init__(
        self,
        surface: str,
        *,
        mode: Mode = "briefing",
        k: int = 10,
        budget_chars: int = 4000,
        recall_timeout: float = 3.0,
        on_error: OnError | None = None,
        **connect: Unpack[Connect],
    ) -> None:
        given = [connect.get("user_id"), connect.get("space")]
        self.has_user = any(name is not None for name in given)
        self.binding = Binding(surface, **(connect if self.has_user else {**connect, "user_id": "-"}))
        self._recall_options = (mode, k, budget_chars, recall_timeout)
        self._recaller = Recaller(Reporter(on_error))
        Search(self.binding, *self._recall_options)

    def run(self, user_id: str | None, session: str) -> Run:
        """Cheap enough to call in every hook. Raises InvalidRequestError if no user is known."""
        binding = self.binding
        if user_id is not None or not self.has_user:
            binding = binding.for_user(user_id)
        conversation = Conversation(binding, session, self._recaller.report)
        return Run(conversation, Search(binding, *self._recall_options), self._recaller)


@dataclass(frozen=True)
class Run:
    """One user's session. `conversation` has `flush` and `forget_session`, and the binding for tools."""

    conversation: Conversation
    search: Search
    recaller: Recaller

    async def recall(self, ask: Ask) -> Found:
        """The text to put beside the question, if any. All model calls in one `ask.lane` share one recall."""
        said = [*ask.earlier, ("user", ask.question)]
        seen = {readable(without_thinking(text) if role == "assistant" else text) for role, text in said}
        ask = replace(ask, session=self.conversation.session, window_texts={*seen, *ask.window_texts})
        return await self.recaller.recall(self.search, ask, ask.lane)

    def question_of(self, lane: Hashable) -> str | None:
        """What this process recalled for, until the turn ends."""
        return self.recaller.question_of(self.search.binding.user_id, self.conversation.session, lane)

    def end_turn(self, lane: Hashable) -> None:
        self.recaller.end_turn(self.search.binding.user_id, self.conversation.session, lane)


class RunAdapter:
    """The base of a middleware or a plugin: who the user is, and what the application can call."""

    # How the framework's call names the user.
    _RUN_OPTION = "context={'user_id': 'ann'}"

    def __init__(
        self,
        surface: str,
        user_id: str | Callable[[Any], str | None] | None,
        session_id: str | None,
        tools: bool | Collection[str],
        options: RunOptions,
    ) -> None:
        self._only = None if tools is True else tools or ()
        AGENTS.limited_to(self._only, "tools")
        self._find_user = user_id if callable(user_id) else None
        self._memory = RunMemory(surface, user_id=None if callable(user_id) else user_id, **options)
        self._session_id = None if session_id is None else checked_name("session_id", session_id)
        self._default_session = surface

    def flush(self, session_id: str | None = None, *, user_id: str | None = None) -> None:
        """Send the writes that an outage left held for a session, or raise. Both default to this object's."""
        blocking(self.aflush(session_id, user_id=user_id))

    async def aflush(self, session_id: str | None = None, *, user_id: str | None = None) -> None:
        """`flush`, to be awaited."""
        await self._conversation(user_id, session_id).flush()

    def forget_session(self, session_id: str | None = None, *, user_id: str | None = None) -> int:
        """Forget a session and its held writes, but not the framework's history. Returns a count."""
        return blocking(self.aforget_session(session_id, user_id=user_id))

    async def aforget_session(self, session_id: str | None = None, *, user_id: str | None = None) -> int:
        """`forget_session`, to be awaited."""
        return await self._conversation(user_id, session_id).forget_session()

    def _memory_tools(self) -> list[Tool]:
        """Each call of one must be given its run's conversation."""
        return blocking(self._offered_tools())

    async def _offered_tools(self) -> list[Tool]:
        binding = self._memory.binding
        return await offered(binding, memory_tools(binding, AGENTS.limited_to(self._only)))

    def _conversation(self, user_id: str | None, session_id: str | None) -> Conversation:
        return self._memory.run(user_id, session_id or self._session_id or self._default_session).conversation

    def _run(self, context: Any, user_id: str | None, session_id: object) -> Run:
        """The object's own user and session come before those that the framework's run names."""
        if self._find_user:
            user_id = checked_name("user_id", self._find_user(context))
        elif self._memory.has_user:
            user_id = None
        elif user_id is None:
            raise InvalidRequestError(
                f"This run has no user. Give user_id to {type(self).__name__}, or to the run, as in "
                f"{self._RUN_OPTION}.",
                field="user_id",
            )
        return self._memory.run(user_id, self._session_id or str(session_id or self._default_session))


def framed(recalled: str) -> str:
    """Recalled text, to go in front of the user's words."""
    return f"<memory>\n{recalled}\n</memory>\n\n"
