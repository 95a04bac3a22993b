"""Durable storage for CAMEL's own `ChatHistoryMemory`."""

from __future__ import annotations

from typing import Any

from camel.storages.key_value_storages import BaseKeyValueStorage
from typing_extensions import Unpack

from memcroft_agents.binding import Binding, Connect
from memcroft_agents.blocking import blocking
from memcroft_agents.entries import Entry
from memcroft_agents.reporting import OnError, Reporter
from memcroft_camel import callers, speech
from memcroft_camel.actions import without_unanswered
from memcroft_camel.records import from_dict, to_dict
from memcroft_camel.session import SURFACE, Session


class MemcroftStorage(BaseKeyValueStorage):
    """A durable storage for CAMEL's `ChatHistoryMemory`. It adds no recall to prompts itself.

    Every dict comes back as it was saved, except a call that a crash left unanswered. But CAMEL drops
    `parsed` and `reasoning_content`, flattens `meta_dict` and encodes a JPEG again before a storage sees a
    record. It orders records by their writers' clocks, and a window may open with a tool's result.

    Args:
        session_id: The conversation.
        resume: With False, building an agent starts a new window, as with CAMEL's own storages.
        extraction: False keeps the history, and makes nothing recallable.
        batch_tool_calls: Write a step's tool traffic together with its answer.
        on_error: Called with `(error)` or `(stage, error)` when the store fails. The turn goes on.
        **connect: `user_id`, and `url`, `api_key` or the other connection options.

    Raises:
        InvalidRequestError: There is no `user_id`, or an option is malformed.

    Example:
        >>> ChatHistoryMemory(context_creator, storage=MemcroftStorage(user_id="ann", session_id="trip"))
    """

    def __init__(
        self,
        *,
        session_id: str = "default",
        resume: bool = True,
        extraction: bool = True,
        batch_tool_calls: bool = True,
        on_error: OnError | None = None,
        **connect: Unpack[Connect],
    ) -> None:
        binding, report = Binding(SURFACE, **connect), Reporter(on_error)
        self._session = Session(binding, session_id, report, index=extraction, batch_tools=batch_tool_calls)
        self._resume = resume
        self._loaded: list[Entry] = []
        self._rewriting = False

    def __repr__(self) -> str:
        conversation = self._session.conversation
        return (
            f"MemcroftStorage(user_id={conversation.binding.user_id!r}, session_id={conversation.session!r})"
        )

    def save(self, records: list[dict[str, Any]]) -> None:
        rewriting, self._rewriting = self._rewriting, False
        entries = [from_dict(record) for record in records]
        if rewriting:
            self._session.keep_only(self._loaded, entries)
        elif entries:
            opens = any(map(_opens_turn, records)) and not callers.is_assigning_memory()
            ends = entries[-1].role == "assistant" and entries[-1].indexed
            self._session.add(entries, opens_turn=opens, ends_turn=ends)

    def load(self) -> list[dict[str, Any]]:
        window = without_unanswered(self._session.window())
        pairs = [(e, record) for e in window if (record := to_dict(e)) is not None]
        self._loaded = [entry for entry, _ in pairs]
        return [record for _, record in pairs]

    def clear(self) -> None:
        """Empty the window. Long-term memory stays."""
        self._rewriting = callers.will_save_the_rest()
        if not self._rewriting:
            self._session.clear(resume=self._resume)

    def flush(self) -> None:
        """Send the writes that are held back. Raises if that fails."""
        blocking(self._session.conversation.flush())

    def close(self) -> None:
        """As `flush`. The connection is shared, and stays open."""
        self.flush()

    def forget_session(self) -> int:
        """Delete this session, and all that was derived from it. Returns how many memories were deleted."""
        self._loaded = []
        return self._session.forget(whole_user=False)

    def forget_user(self) -> int:
        """Delete all that CAMEL stored for this user and project. Returns how many memories went."""
        self._loaded = []
        return self._session.forget(whole_user=True)


def _opens_turn(record: dict[str, Any]) -> bool:
    message = record.get("message")
    if record.get("role_at_backend") != "user" or not isinstance(message, dict):
        return False
    return not speech.is_filler(str(message.get("content")), str(message.get("role_name")))
