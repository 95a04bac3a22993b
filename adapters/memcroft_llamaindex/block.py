"""Long-term memory as a block of any LlamaIndex `Memory`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemoryBlock, Memory
from llama_index.core.utils import get_tokenizer
from pydantic import ConfigDict, Field, PrivateAttr, field_validator

from memcroft_agents import profile
from memcroft_agents.binding import Binding, checked_count, checked_name, refuse_unknown, take_connect
from memcroft_agents.conversation import Conversation
from memcroft_agents.recall import Ask, Found, Mode, Recaller, Search
from memcroft_agents.reporting import OnError, Reporter
from memcroft_llamaindex import callers, saved, saving
from memcroft_llamaindex.messages import (
    SURFACE,
    as_message,
    drop_signed,
    has_signed,
    is_answer,
    is_stored,
    role_of,
    said,
    seq_of,
    text_of,
    without_signed,
)

_PLACEHOLDER = "{context}"


class _Text(str):
    """A block's text, with the lines that it was rendered from: `Memory` hands only the text back."""

    found: Found


class MemcroftMemoryBlock(BaseMemoryBlock[str]):
    """Long-term memory for a `Memory` of your own. It recalls once in a run.

    It saves what the `Memory` flushes, and what `remember` or `save` is given.

    - Within a session, no mix of those stores a turn twice. The same exchange twice in a row counts as a
      repeat.
    - With `accept_short_term_memory=False` it saves no flushes and records no actions. Otherwise, before an
      action or `update_profile`, it saves the history up to the question in the `Memory`'s session.
    - Your own copy of a history does not undo `redact`, `update` or `before_save`. A forgotten message is
      skipped if this process saved it, among the last 500 messages of its last 1,000 sessions, or if the
      history goes on with a message that is still stored.
    - When it is truncated, the weakest memories go first and the profile last. Give it your `tokenizer_fn`,
      if you have one.

    Args:
        on_error: Called with `(error)` or `(stage, error)` when the store fails. The turn goes on.
        **options: `user_id` and the connection options; `mode` ("briefing", "query", "profile" or "full");
            `k`, the most memories; `budget_chars`; `recall_timeout`; `instructions` and `template`, the text
            above and around the memories; and `priority`.

    Raises:
        InvalidRequestError: There is no `user_id`, or an option is malformed.

    Example:
        >>> Memory.from_defaults("trip", memory_blocks=[MemcroftMemoryBlock(user_id="ann")])
    """

    model_config = ConfigDict(extra="forbid")

    name: str = "memcroft"
    description: str | None = "What this user has said in earlier conversations."
    priority: int = 1
    user_id: str = Field(frozen=True)
    session_id: str = Field(default="default", description="Used when a call names no session.")
    mode: Mode = "briefing"
    k: int = 10
    budget_chars: int = 4000
    recall_timeout: float = 3.0
    instructions: str = Field(default="", description="Shown to the model above the memories.")
    template: str = _PLACEHOLDER
    tokenizer_fn: Callable[[str], list[Any]] | None = Field(
        default=None, exclude=True, repr=False, description="The `Memory`'s own, if it is not the default."
    )

    _binding: Binding = PrivateAttr()
    _recaller: Recaller = PrivateAttr()

    def __init__(self, *, on_error: OnError | None = None, **options: Any) -> None:
        binding = Binding(SURFACE, **take_connect(options))
        refuse_unknown(options.keys() - type(self).model_fields.keys())
        given = {name: value for name, value in options.items() if value is not None or name == "description"}
        super().__init__(**{**given, "user_id": binding.user_id})
        self._binding, self._recaller = binding, Recaller(Reporter(on_error))
        checked_name("session_id", self.session_id)
        checked_count("k", self.k)
        self._search()

    @field_validator("template")
    @classmethod
    def _has_placeholder(cls, template: str) -> str:
        if _PLACEHOLDER not in template:
            raise ValueError(f"must hold {_PLACEHOLDER}, where the memories go")
        return template

    async def remember(self, message: Any, reply: Any, *, session_id: str | None = None) -> None:
        """Save one exchange now. It is safe to repeat.

        Args:
            message: The user's side: text, a `ChatMessage` or an agent's output.
            reply: The assistant's side, in the same forms.
            session_id: The session to save it in.

        Example:
            >>> await block.remember(question, await agent.run(question, memory=memory), session_id="trip")
        """
        question, answer = as_message("user", message), as_message("assistant", reply)
        session = session_id or self._recaller.session_that_asked(said(question))
        await saving.save_latest(self._conversation(session), [question, answer])

    async def save(self, memory: Memory) -> None:
        """Save all that a `Memory` holds and that is not saved yet. It is safe to repeat.

        Args:
            memory: Its `session_id` names the session.

        Example:
            >>> await block.save(memory)
        """
        messages = await memory.aget_all()
        await saving.save_latest(self._conversation(memory.session_id), messages, whole=True)

    async def aput(
        self, messages: list[ChatMessage], from_short_term_memory: bool = False, session_id: str | None = None
    ) -> None:
        if not from_short_term_memory:
            await saving.save_latest(self._conversation(session_id), messages)
        elif self.accept_short_term_memory:
            sessions = dict.fromkeys([session_id or self.session_id, self.session_id])
            await saving.save_flushed([*map(self._conversation, sessions)], messages)

    async def atruncate(self, content: str, tokens_to_truncate: int) -> str | None:
        """Drop whole memories, the weakest first. `Memory` asks only once, so enough must go."""
        if not isinstance(content, _Text):
            return None
        tokens = self.tokenizer_fn or get_tokenizer()
        found: Found | None = content.found
        target = len(tokens(content)) - tokens_to_truncate
        while found and len(tokens(self._framed(found))) > target:
            found = found.without_weakest()
        return self._framed(found) if found else None

    async def _aput(self, messages: list[ChatMessage]) -> None:
        await self.aput(messages)

    async def _aget(self, messages: list[ChatMessage] | None = None, **block_kwargs: Any) -> str:
        messages = messages or []
        question, place, answered = _current_question(messages)
        seqs = [seq for message in messages if (seq := seq_of(message, self._binding))]
        texts = {said(message) for message in messages if not is_stored(message, self._binding)}
        scratchpad = await callers.scratchpad() or []
        is_repeated = 0 <= place < len(messages) - 1 and role_of(messages[-1]) == "user"
        history = messages[:-1] if is_repeated else messages
        prompt, session = [*history, *scratchpad], block_kwargs.get("session_id") or self.session_id
        ask = Ask(
            question,
            session,
            min(seqs, default=None),
            texts - {""},
            [(role_of(message), said(message)) for message in messages[: max(0, place)]],
            outline=[(role_of(message), hash(text_of(message))) for message in prompt],
            has_thought=any(map(has_signed, prompt[place:])),
            speaker=messages[place].additional_kwargs.get("name") if place >= 0 else None,
        )
        if place >= 0 and not is_stored(messages[place], self._binding):
            saved.note_asked(self._binding, question, place, answered=answered)
            if self.accept_short_term_memory and not (answered or is_repeated or callers.is_nested()):
                # Copies, since the `Memory` goes on to put this block's text into its own.
                so_far = [message.model_copy(update={"blocks": [*message.blocks]}) for message in history]
                save = partial(saving.save_latest, self._conversation(session), so_far, whole=True)
                profile.note_unsaved(self._binding, session, question, save)
        if answered:
            profile.end_turn(self._binding, session)
        found = await self._recaller.recall(self._search(), ask, place, answered=answered)
        # Only a `Memory` names the session. It builds the prompt from the very messages that it passes.
        if "session_id" in block_kwargs:
            if (
                not (seqs or answered or scratchpad)
                and len(history) > 1
                and any(line.session == session for line in found.lines)
            ):
                # What is recalled of this session may be what the history has replaced.
                await saving.forget_replaced(self._conversation(session), history)
                found = await self._recaller.recall(self._search(), ask, place)
            for message in history[: found.stale]:
                drop_signed(message)
            stale = max(0, found.stale - len(history))
            scratchpad[:stale] = map(without_signed, scratchpad[:stale])
        return self._framed(found)

    def _framed(self, found: Found) -> str:
        if not found.text:
            return ""
        parts = self.instructions, self.template.replace(_PLACEHOLDER, found.text)
        text = _Text("\n".join(filter(None, parts)))
        text.found = found
        return text

    def _search(self) -> Search:
        return Search(self._binding, self.mode, self.k, self.budget_chars, self.recall_timeout)

    def _conversation(self, session: str | None) -> Conversation:
        return Conversation(self._binding, session or self.session_id, self._recaller.report)


def _current_question(messages: list[ChatMessage]) -> tuple[str, int, bool]:
    """The last question, where it was first put, and whether it has been answered.

    Between tool rounds, `Memory` appends the question a second time.
    """
    question, place, answered = "", -1, False
    for number, message in enumerate(messages):
        if role_of(message) == "user":
            if (text := said(message)) != question or answered:
                question, place, answered = text, number, False
        elif is_answer(message):
            answered = True
    return question, place, answered
