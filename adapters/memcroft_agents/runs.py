"""Memory for a framework that keeps its own history, and whose agent object serves many users."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from typing_extensions import Unpack

from memcroft_agents.binding import Binding, Connect
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry, readable, without_thinking
from memcroft_agents.recall import Ask, Mode, Recaller, Search
from memcroft_agents.reporting import OnError, Reporter
from memcroft_agents.writes import Append


class RunMemory:
    """One for each middleware or plugin. It checks its options at once, and sends nothing."""

    def __init__(
        self,
        surface: str,
        *,
        mode: Mode = "query",
        k: int = 10,
        budget_chars: int = 4000,
        recall_timeout: float = 3.0,
        on_error: OnError | None = None,
        **connect: Unpack[Connect],
    ) -> None:
        given = [connect.get("user_id"), connect.get("space")]
        self._has_user = any(name is not None for name in given)
        self._binding = Binding(surface, **(connect if self._has_user else {**connect, "user_id": "-"}))
        self._recall_options = (mode, k, budget_chars, recall_timeout)
        self._recaller = Recaller(Reporter(on_error))
        Search(self._binding, *self._recall_options)

    def run(self, user_id: str | None, session: str) -> Run:
        """Cheap enough to call in every hook. Raises InvalidRequestError if no user is known."""
        binding = self._binding
        if user_id is not None or not self._has_user:
            options: Connect = {**binding.options(), "user_id": user_id}
            binding = Binding(binding.surface, **options)
        conversation = Conversation(binding, session, self._recaller.report)
        return Run(conversation, Search(binding, *self._recall_options), self._recaller)


@dataclass(frozen=True)
class Run:
    """One user's session. `conversation` has `flush` and `forget_session`, and the binding for tools."""

    conversation: Conversation
    search: Search
    recaller: Recaller

    async def recall(self, question: str, earlier: Sequence[tuple[str, str]], turn: Hashable) -> str:
        """The text to put beside the question, if any. All model calls of one `turn` share one recall.

        `earlier` has the role and the words of each message that the model sees before the question.
        """
        seen = {readable(text) for _, text in earlier} | {readable(question)}
        ask = Ask(question, self.conversation.session, window_texts=seen, earlier=earlier)
        return (await self.recaller.recall(self.search, ask, turn)).text

    async def save(self, *messages: tuple[str, str, str]) -> None:
        """Store each role, words and id. An id is stored once, and an outage holds the write."""
        entries = []
        for role, text, key in messages:
            words = without_thinking(text) if role == "assistant" else text
            entry = Entry.new(role, words, None, words)
            entry.key, entry.sends_time = key, False
            entries.append(entry)
        await self.conversation.write(Append(entries), last=True)
