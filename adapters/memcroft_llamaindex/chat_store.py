"""A durable chat store: one user's sessions, by name."""

from __future__ import annotations

from functools import partial

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.storage.chat_store.base_db import AsyncDBChatStore, MessageStatus
from pydantic import PrivateAttr
from typing_extensions import Unpack

from memcroft_agents import projects
from memcroft_agents.binding import Binding, Connect
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry
from memcroft_agents.reporting import OnError, Reporter
from memcroft_agents.writes import Append, Remove, Rewrite, Write
from memcroft_llamaindex import marks, rewrite, saved
from memcroft_llamaindex.messages import SURFACE, hand_out, to_entry

ACTIVE, ARCHIVED = MessageStatus.ACTIVE, MessageStatus.ARCHIVED


class MemcroftChatStore(AsyncDBChatStore):
    """A durable history with no recall of its own. What the user and the assistant said is recallable.

    Its methods are those of LlamaIndex's `AsyncDBChatStore`, whose `key` is the session's name. It reads on
    every call. `Memory.from_defaults` takes it from llama-index-core 0.14.24.

    Args:
        on_error: With it, a failure is reported and a failed write is held for the next. Without, it raises.
        **connect: `user_id`, and `url`, `api_key` or the other connection options.

    Raises:
        InvalidRequestError: There is no `user_id`, or an option is malformed.

    Example:
        >>> Memory.from_defaults("trip", chat_store=MemcroftChatStore(user_id="ann"))
    """

    _binding: Binding = PrivateAttr()
    _report: Reporter | None = PrivateAttr()
    # The session whose turns a MemcroftMemory follows, and which is therefore read only once a turn.
    _followed: Conversation | None = PrivateAttr(default=None)

    def __init__(self, *, on_error: OnError | None = None, **connect: Unpack[Connect]) -> None:
        super().__init__()
        self._binding = Binding(SURFACE, **connect)
        self._report = None if on_error is None else Reporter(on_error)

    @classmethod
    def class_name(cls) -> str:
        return "MemcroftChatStore"

    async def get_messages(
        self,
        key: str,
        status: MessageStatus | None = ACTIVE,
        limit: int | None = None,
        offset: int | None = None,
    ) -> list[ChatMessage]:
        return self._messages((await self._entries(key, status))[offset:][:limit])

    async def count_messages(self, key: str, status: MessageStatus | None = ACTIVE) -> int:
        return len(await self._entries(key, status))

    async def add_message(self, key: str, message: ChatMessage, status: MessageStatus = ACTIVE) -> None:
        await self.add_messages(key, [message], status)

    async def add_messages(
        self, key: str, messages: list[ChatMessage], status: MessageStatus = ACTIVE
    ) -> None:
        if entries := saved.dated(self._binding, [to_entry(message) for message in messages]):
            await self._write(key, Append(entries if status == ACTIVE else [*map(marks.archived, entries)]))
            saved.note(self._conversation(key), entries)

    async def set_messages(
        self, key: str, messages: list[ChatMessage], status: MessageStatus = ACTIVE
    ) -> None:
        """Replace the chat history. What it edits or rewinds is forgotten, and nothing is stored twice."""
        entries = [to_entry(message) for message in messages]
        if status == ACTIVE:
            plan = partial(rewrite.plan, self._conversation(key))
            await self._write(key, Rewrite([*map(marks.given, entries)], plan))
        else:
            await self._write(key, Append([marks.reset(), *map(marks.archived, entries)], new_window=True))

    async def delete_message(self, key: str, idx: int) -> ChatMessage | None:
        """Delete and forget one message. `idx` is its number in the session, from 1, not its position."""
        found = [entry for entry in await self._entries(key, None) if entry.seq == idx]
        return next(iter(await self._remove(key, found)), None)

    async def delete_messages(self, key: str, status: MessageStatus | None = None) -> None:
        """Empty the chat history, as `Memory.reset` does. Long-term memory stays."""
        if status is None:
            await self._write(key, Append([marks.reset()], new_window=True))
        elif seqs := [entry.seq for entry in await self._entries(key, status) if entry.seq]:
            mark = marks.reset(after=min(seqs)) if status == ACTIVE else marks.reset(through=max(seqs))
            await self._write(key, Append([mark], new_window=status == ACTIVE))

    async def delete_oldest_messages(self, key: str, n: int) -> list[ChatMessage]:
        """Delete and forget the oldest active messages."""
        return await self._remove(key, (await self._entries(key, ACTIVE))[: max(0, n)])

    async def archive_oldest_messages(self, key: str, n: int) -> list[ChatMessage]:
        def oldest(window: list[Entry]) -> list[Entry]:
            return sorted(marks.active(window), key=lambda entry: entry.seq or 0)[: max(0, n)]

        return self._messages(await self._conversation(key).archive(oldest))

    async def get_keys(self) -> list[str]:
        sessions = await self._binding.space().sessions()
        suffix = projects.own_name(self._binding, "")
        names = dict.fromkeys(one.name.removesuffix(suffix) for one in sessions if SURFACE in one.surfaces)
        return [name for name in names if await self._entries(name, None)]

    def _conversation(self, key: str) -> Conversation:
        if self._followed and self._followed.session == key:
            return self._followed
        return Conversation(self._binding, key, self._report)

    async def _entries(self, key: str, status: MessageStatus | None) -> list[Entry]:
        conversation = self._conversation(key)
        if status == ACTIVE:
            return marks.active(await conversation.window())
        entries = marks.shown(await conversation.everything())
        saved.note(conversation, entries)
        return [entry for entry in entries if status is None or marks.is_archived(entry)]

    async def _write(self, key: str, write: Write) -> None:
        await self._conversation(key).write(write, last=True)

    async def _remove(self, key: str, entries: list[Entry]) -> list[ChatMessage]:
        if entries:
            await self._write(key, Remove(entries))
            saved.note_replaced(self._conversation(key), entries)
        return self._messages(entries)

    def _messages(self, entries: list[Entry]) -> list[ChatMessage]:
        return [hand_out(entry, self._binding) for entry in entries]
