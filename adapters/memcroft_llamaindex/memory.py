"""A LlamaIndex `Memory` whose history is durable, and whose every message is recallable at once."""

from __future__ import annotations

import asyncio
from datetime import datetime
from typing import Any

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import InsertMethod, Memory
from llama_index.core.storage.chat_store.base_db import AsyncDBChatStore, MessageStatus
from llama_index.core.utils import get_tokenizer
from pydantic import BaseModel, Field, PrivateAttr
from typing_extensions import Self

from memcroft import ConfigurationError
from memcroft_agents.binding import Binding, refuse_unknown, take_connect
from memcroft_agents.blocking import blocking
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry
from memcroft_agents.reporting import OnError, Reporter
from memcroft_agents.writes import Append
from memcroft_llamaindex import marks, saved, snapshots
from memcroft_llamaindex.block import MemcroftMemoryBlock
from memcroft_llamaindex.chat_store import MemcroftChatStore
from memcroft_llamaindex.messages import (
    SURFACE,
    drop_signed,
    hand_out,
    is_answer,
    role_of,
    text_of,
    to_entry,
    to_message,
    with_results,
)
from memcroft_llamaindex.template import BLOCKS_TEMPLATE
from memcroft_llamaindex.turn import Turn

_RECALL_OPTIONS = ("mode", "k", "budget_chars", "recall_timeout", "instructions", "template")
_NOT_JSON = {"memory_blocks", "memory_blocks_template", "tokenizer_fn", "sql_store"}


class MemcroftMemory(Memory):
    """A LlamaIndex `Memory` with a durable history, and recall from all of the user's other sessions.

    Unlike the stock class, it counts tool calls and thinking as tokens, and keeps a stored system message
    when the window overflows.

    - The briefing goes into the user's message, which keeps the system prompt cacheable.
      `InsertMethod.SYSTEM` works too, except in a `ReActAgent` without a `system_prompt`, which discards it.
    - With `recall=False`, prompts get no long-term memory. With `persist=False`, nothing is stored.
    - A speaker's name is `additional_kwargs["name"]`. In `additional_kwargs`, a model comes back as a dict,
      and an unknown object as its text.
    - A `Context`, its JSON, `pickle` and `deepcopy` all keep a working memory, and none holds the key.
      Restoring raises `ConfigurationError` if the process lacks the key, if the memory had an API `client`,
      or if JSON would lose your own blocks, tokenizer or template. JSON does not carry `on_error`.
    - `get_all` raises if the store fails.

    Args:
        on_error: Called with `(error)` or `(stage, error)` when the store fails. The turn goes on.
        **options: `user_id`; `session_id`, the conversation to resume; `url`, `api_key` and the other
            connection options; the recall options of `MemcroftMemoryBlock`; and the options of `Memory`.

    Raises:
        InvalidRequestError: There is no `user_id`, or an option is malformed.

    Example:
        >>> await agent.run("Which seat do I like?", memory=MemcroftMemory(user_id="ann", session_id="trip"))
    """

    user_id: str = Field(frozen=True)
    recall: bool = Field(default=True, frozen=True, description="False adds no long-term memory to prompts.")
    persist: bool = Field(default=True, frozen=True, description="False keeps the history in this process.")
    # Before 0.14.24, LlamaIndex accepts only its SQL store here.
    sql_store: AsyncDBChatStore = Field(exclude=True)

    _binding: Binding = PrivateAttr()
    _report: Reporter = PrivateAttr()
    _block: str | None = PrivateAttr(default=None)
    _ticket: str | None = PrivateAttr(default=None)
    _turn: Turn = PrivateAttr(default_factory=Turn)
    _tokens: dict[Any, int] = PrivateAttr(default_factory=dict)

    def __new__(cls, **options: Any) -> Self:
        # Unpickling calls this with no options, before it reads the tokenizer. tiktoken would download
        # its vocabulary then, unless LlamaIndex has loaded its bundled copy.
        if not options:
            get_tokenizer()
        return super().__new__(cls)

    def __init__(self, *, on_error: OnError | None = None, **options: Any) -> None:
        binding = Binding(SURFACE, **take_connect(options))
        options = {name: value for name, value in options.items() if value is not None}
        recalling = {name: options.pop(name) for name in _RECALL_OPTIONS if name in options}
        refuse_unknown(options.keys() - (type(self).model_fields.keys() - {"sql_store"}))
        blocks, own = list(options.pop("memory_blocks", ())), None
        if options.get("recall", True) and not any(_recalls_for(block, binding) for block in blocks):
            own = MemcroftMemoryBlock(
                on_error=on_error,
                accept_short_term_memory=False,
                tokenizer_fn=options.get("tokenizer_fn"),
                **recalling,
                **binding.options(),
            )
        if options.get("persist", True):
            store: AsyncDBChatStore = MemcroftChatStore(**binding.options())
        else:
            store = Memory.from_defaults().sql_store
        # A ReActAgent without a system prompt drops a system message, and the recall with it.
        defaults = {"token_limit": 30_000, "session_id": "default", "insert_method": InsertMethod.USER}
        fixed = {
            "user_id": binding.user_id,
            "sql_store": store,
            "memory_blocks": [*blocks, *filter(None, [own])],
        }
        options.setdefault("memory_blocks_template", BLOCKS_TEMPLATE)
        super().__init__(**{**defaults, **options, **fixed})
        self._binding, self._report, self._block = binding, Reporter(on_error), own.name if own else None
        self._conversation()

    @classmethod
    def class_name(cls) -> str:
        return "MemcroftMemory"

    @classmethod
    def from_defaults(  # type: ignore[override]
        cls, session_id: str | None = None, chat_history: list[ChatMessage] | None = None, **options: Any
    ) -> Self:
        """Resume `session_id` of `user_id`. An empty `chat_history` leaves the stored one as it is."""
        memory = cls(session_id=session_id, **options)
        if chat_history:
            memory.set(chat_history)
        return memory

    async def aget(self, input: str | ChatMessage | None = None, **block_kwargs: Any) -> list[ChatMessage]:
        question = text_of(input) if isinstance(input, ChatMessage) else input
        if not self._turn.covers_read(question):
            self._begin_turn()
        elif self._turn.is_second_look(question):
            self._conversation().begin_turn()
        if self._turn.flush_is_due:
            await self._manage_queue()
        messages = await super().aget(input=question, **block_kwargs)
        # The store may have changed what an earlier turn's thinking was signed over.
        asked = max(
            (place for place, message in enumerate(messages) if role_of(message) == "user"), default=0
        )
        for message in messages[:asked]:
            drop_signed(message)
        return with_results(messages)

    async def aput(self, message: ChatMessage) -> None:
        await self.aput_messages([message])

    async def aput_messages(self, messages: list[ChatMessage]) -> None:
        if not (entries := [to_entry(message) for message in messages]):
            return
        conversation, answered = self._conversation(), is_answer(messages[-1])
        is_lone_question = len(messages) == 1 and self._turn.question is None
        if questions := [text_of(message) for message in messages if role_of(message) == "user"]:
            if not self._turn.follows_set():
                self._begin_turn()
            self._turn = Turn(questions[-1])
        if self.persist:
            await conversation.write(Append(saved.dated(self._binding, entries)), last=answered)
            saved.note(conversation, entries)
        else:
            await self.sql_store.add_messages(self.session_id, messages)
        if self.persist and questions and is_lone_question and not conversation.was_read:
            # The read that comes next can serve the flush too.
            self._turn.flush_is_due = True
        else:
            await self._manage_queue()
        if answered:
            self._turn = Turn.after_answer()

    async def aset(self, messages: list[ChatMessage]) -> None:
        self._begin_turn()
        await super().aset(messages)
        self._turn = Turn.after_set(
            next((text_of(m) for m in reversed(messages) if role_of(m) == "user"), "")
        )

    async def areset(self, status: MessageStatus | None = None) -> None:
        """Empty the window. Long-term memory stays."""
        self._begin_turn()
        self._turn = Turn()
        await super().areset(status)

    def flush(self) -> None:
        """Send the writes that an outage has held back. Raises if they fail again."""
        blocking(self._conversation().flush())

    def forget_session(self) -> int:
        """Delete this session, and all that was derived from it. Returns how many memories were deleted."""
        return blocking(self._conversation().forget_session())

    def forget_user(self) -> int:
        """Delete all that LlamaIndex stored for this user and project. Returns how many memories went."""
        return blocking(self._conversation().forget_surface())

    def to_dict(self, **kwargs: Any) -> dict[str, Any]:
        """Names and settings: no key and no message."""
        self._ticket = snapshots.lodge(self, self._ticket)
        own = next((block for block in self.memory_blocks if block.name == self._block), None)
        settings = {name: getattr(self, name) for name in type(self).model_fields.keys() - _NOT_JSON}
        settings.update({name: getattr(own, name) for name in _RECALL_OPTIONS if own})
        custom = {
            "memory_blocks": any(block is not own for block in self.memory_blocks),
            "tokenizer_fn": _identity(self.tokenizer_fn) != _identity(get_tokenizer()),
            "memory_blocks_template": self.memory_blocks_template.template_str
            != BLOCKS_TEMPLATE.template_str,
        }
        return {
            "class_name": self.class_name(),
            "ticket": self._ticket,
            "asked_at": (asked_at := self._conversation().asked_at) and asked_at.isoformat(),
            "connection": self._binding.dump(),
            "settings": {**settings, "insert_method": self.insert_method.value},
            "needs": [name for name, is_custom in custom.items() if is_custom],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any], **kwargs: Any) -> Self:
        """The same object if it lives in this process, or else a new one on the same session."""
        live = snapshots.claim(data["ticket"])
        if isinstance(live, cls) and not kwargs and live.session_id == data["settings"]["session_id"]:
            return live
        if missing := [name for name in data["needs"] if name not in kwargs]:
            raise ConfigurationError(
                f"This memory had its own {' and '.join(missing)}, which JSON cannot hold. Pass that to "
                "from_dict, or make the memory anew: its history is in the store."
            )
        dumped = data["connection"]
        if kwargs.keys() & {"client", "url", "api_key"}:
            connect = Binding.dumped_options(dumped)
            connect.update({} if "client" in kwargs else {"url": dumped["url"]})
        else:
            connect = dict(Binding.restore(dumped).options())
        memory = cls(**{**data["settings"], **connect, **kwargs})
        if data.get("asked_at"):
            memory._conversation().resume(datetime.fromisoformat(data["asked_at"]))
        return memory

    # LlamaIndex's own pair drops what it cannot pickle, and would bring back a memory that does nothing.
    def __getstate__(self) -> dict[str, Any]:
        if not self.persist:
            raise TypeError(
                "With persist=False the history lives only in this process, and cannot be pickled."
            )
        state = BaseModel.__getstate__(self)
        state["__pydantic_private__"] = {**state["__pydantic_private__"], "_turn": Turn(), "_tokens": {}}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        BaseModel.__setstate__(self, state)

    def _estimate_token_count(self, message_or_blocks: Any) -> int:
        """LlamaIndex counts tool calls and thinking as nothing."""
        count = super()._estimate_token_count(message_or_blocks)
        for message in message_or_blocks if isinstance(message_or_blocks, list) else [message_or_blocks]:
            for block in message.blocks if isinstance(message, ChatMessage) else ():
                if block.block_type == "tool_call":
                    count += len(self.tokenizer_fn(f"{block.tool_name} {block.tool_kwargs}"))
                elif block.block_type == "thinking":
                    count += len(self.tokenizer_fn(block.content or ""))
        return count

    async def _manage_queue(self) -> None:
        self._turn.flush_is_due = False
        if not self.persist:
            await super()._manage_queue()
        elif flushed := await self._archive_overflow():
            messages = [hand_out(entry, self._binding) for entry in flushed]
            await asyncio.gather(
                *(
                    block.aput(messages, from_short_term_memory=True, session_id=self.session_id)
                    for block in self.memory_blocks
                )
            )

    async def _archive_overflow(self) -> list[Entry]:
        conversation = self._conversation()
        if not (going := self._overflow(await conversation.window(refresh=False))):
            return []
        # Copied before they are archived, so that no failure in between can lose them.
        if prompts := [marks.pinned(entry) for entry in going if marks.is_system(entry)]:
            await conversation.write(Append(prompts))
        return [entry for entry in await conversation.archive(self._overflow) if not marks.is_system(entry)]

    def _overflow(self, window: list[Entry]) -> list[Entry]:
        """The oldest whole turns that must go for the rest to fit. The last turn always stays."""
        entries = marks.active(window)
        known, sizes = self._tokens, {}
        for entry in entries:
            key = (entry.at, entry.payload)
            sizes[key] = known.get(key) or self._estimate_token_count(to_message(entry))
        self._tokens = sizes
        total = sum(sizes[entry.at, entry.payload] for entry in entries)
        excess = total - self.token_limit * self.chat_history_token_ratio
        freed, cut = 0, None
        for entry in entries if excess > 0 else ():
            if entry.role == "user" and freed:
                cut = entry.seq
                if freed >= max(excess, self.token_flush_size):
                    break
            freed += 0 if marks.is_system(entry) else sizes[entry.at, entry.payload]
        return [entry for entry in entries if cut and entry.seq and entry.seq < cut]

    def _conversation(self) -> Conversation:
        store = self.sql_store
        if not isinstance(store, MemcroftChatStore):
            return Conversation(self._binding, self.session_id, self._report)
        if store._followed is None or store._followed.session != self.session_id:
            store._followed = Conversation(self._binding, self.session_id, self._report)
        return store._followed

    def _begin_turn(self) -> None:
        self._conversation().begin_turn()
        for block in self.memory_blocks:
            if isinstance(block, MemcroftMemoryBlock):
                block._recaller.end_turn(block.user_id, self.session_id)


def _identity(tokenizer: Any) -> object:
    """Equal for a tiktoken tokenizer and its unpickled copy."""
    encoding = getattr(getattr(tokenizer, "func", None), "__self__", None)
    return (encoding.name, tokenizer.keywords) if encoding and hasattr(encoding, "name") else tokenizer


def _recalls_for(block: object, binding: Binding) -> bool:
    return isinstance(block, MemcroftMemoryBlock) and block.user_id == binding.user_id
