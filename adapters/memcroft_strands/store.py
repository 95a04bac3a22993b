"""Memcroft as one of the stores of Strands' `MemoryManager`."""

from __future__ import annotations

import secrets
from datetime import datetime
from typing import Any

from strands.memory import (
    AddMessagesContext,
    InvocationTrigger,
    MemoryEntry,
    MemoryMessageFilter,
    MemoryStore,
)
from strands.memory.types import SearchOptions
from strands.types.content import Message
from typing_extensions import Unpack

from memcroft_agents.binding import Binding, Connect, checked_count
from memcroft_agents.branches import Branch, Place, Said
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import now, readable
from memcroft_agents.state import Lru
from memcroft_strands import callers
from memcroft_strands.messages import SURFACE, words


class MemcroftMemoryStore(MemoryStore):
    """One user's memory, for a `MemoryManager`. Give each agent a store object of its own.

    The manager shows memory only to a turn's first model call, so it is gone after a tool call. After
    `invoke_async` or `stream_async` it saves in the background: await `manager.flush()` before you return.
    If a search fails, the model is told nothing. The manager does not say who wrote a message, so a nested
    agent's task is saved as the user's, and a rewound message stays. The `MemcroftMemory` plugin has none of
    these limits.

    Args:
        session_id: The session that the conversation is saved in.
        name: What the manager and its tools call this store.
        description: What the model is told that it holds.
        max_search_results: The most entries of a search, unless the manager says.
        writable: False saves nothing.
        **connect: `user_id`, `url`, `api_key` and the other connection options.

    Raises:
        InvalidRequestError: There is no `user_id`, or an option is malformed.

    Example:
        >>> agent = Agent(memory_manager=MemoryManager(stores=[MemcroftMemoryStore(user_id="ann")]))
    """

    def __init__(
        self,
        *,
        session_id: str = SURFACE,
        name: str = "memcroft",
        description: str | None = "What the user said in earlier conversations.",
        max_search_results: int = 10,
        writable: bool = True,
        **connect: Unpack[Connect],
    ) -> None:
        self._binding = Binding(SURFACE, **connect)
        # With no reporter a failed write raises, and the manager sends its batch again.
        self._conversation = Conversation(self._binding, session_id, None)
        # Each agent object numbers its messages from 0.
        self._id = secrets.token_hex(16)
        # When each question was searched for, and each message first offered: the manager saves later.
        self._moments: Lru[object, datetime] = Lru(1000)
        self.name, self.description, self.writable = name, description, writable
        self.max_search_results = checked_count("max_search_results", max_search_results, least=1)
        # The default filter strips tool calls, after which their preamble would look like an answer.
        everything = MemoryMessageFilter(exclude=[])
        self.extraction = {"trigger": InvocationTrigger(), "filter": everything} if writable else None

    async def search(self, query: str, options: SearchOptions | None = None) -> list[MemoryEntry]:
        """The memories that bear on `query`, each as a line with its date and source."""
        if not query.strip():
            return []
        self._moments.put(hash(query.strip()), now())
        found = await self._binding.space().recall(
            readable(query),
            limit=(options or {}).get("max_search_results") or self.max_search_results or 10,
            scope=self._binding.within,
            **self._binding.recall_options,
        )
        return [MemoryEntry(hit.line, metadata={"id": hit.memory.id}) for hit in found.hits]

    async def add(self, content: str, metadata: dict[str, Any] | None = None) -> str:
        """Save a note, and return its id."""
        try:
            return (
                await self._binding.space().remember(content, scope=self._binding.scope, metadata=metadata)
            ).id
        finally:
            self._binding.edited()

    async def add_messages(self, messages: list[Message], context: AddMessagesContext | None = None) -> None:
        """Save what the user and the assistant said. A batch that is sent again is kept once."""
        numbers = context.sequence_numbers if context else None
        ids = [f"{self._id}/{number}" for number in numbers or (secrets.token_hex(8) for _ in messages)]
        said, asked_at, is_users = [], now(), True
        for message, id in zip(messages, ids, strict=True):
            text = words(message)
            if message["role"] == "user" and text:
                asked_at = self._moments.entries.get(hash(text.strip()), now())
                is_users, text = callers.users_part(text) == text, callers.users_part(text)
            made_at = self._moments.put(id, self._moments.entries.get(id, asked_at))
            if is_users or message["role"] == "user":
                said.append((Said(message["role"], text, id), Place(made_at)))
        await Branch(self._conversation).save(said, [])
