"""Records a tool call before the tool runs, and its result afterwards. The store makes one action of them.

The two records stand beside a framework's own messages, and are never part of its history. So a history that
is edited, pruned or saved again neither loses an action nor repeats one.
"""

from __future__ import annotations

import hashlib
import json
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic_core import to_json

from memcroft import mask_secrets
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry, now, readable, speaker_name
from memcroft_agents.payloads import pack, text_of
from memcroft_agents.sharing import RESUMING
from memcroft_agents.tools import is_own
from memcroft_agents.writes import Append

_FORM = "action/1"
# An action keeps only the start of a result, and the framework has the whole.
_RESULT_CHARS = 8000


@dataclass
class Action:
    conversation: Conversation
    tool: str
    arguments: object
    # Tells this call from every other in the session, and is the same when it is retried or resumed.
    # A model's id alone does not, since some models reuse theirs.
    event: object
    # When its question was asked, if the conversation does not know. An erase since then refuses it.
    made_at: datetime = field(default_factory=now)

    def __post_init__(self) -> None:
        self._arguments = readable(as_text(self.arguments))
        self._id = f"call_{_digest(self.event, self.tool, self._arguments)}"
        # Names a later try of the call, whose failure may read like the first one's.
        self._try = ""
        # The calls of a tool that does not count are not even sent.
        chosen = self.conversation.binding.actions
        is_chosen = chosen if isinstance(chosen, bool) else self.tool in chosen
        self.counts = is_chosen and not is_own(self.tool, _names(self._arguments))

    async def start(self) -> None:
        """If this call has been tried before and has failed, its outcome is unknown again."""
        await self._write(writes := self.started())
        if any(entry.repeated for write in writes for entry in write.entries):
            self._try = secrets.token_hex(8)
            await self._write(self._record("tool", "", tool_call_id=self._id, status="in_progress"))

    async def end(self, result: object, *, failed: bool = False) -> None:
        """An exception is a failure."""
        await self._write(self.ended(result, failed=failed))

    def started(self) -> list[Append]:
        function = {"name": speaker_name(self.tool) or "tool", "arguments": self._arguments}
        call = {"id": self._id, "type": "function", "function": function}
        return self._record("assistant", "", tool_calls=[call])

    def ended(self, result: object, *, failed: bool = False) -> list[Append]:
        if isinstance(result, BaseException):
            result, failed = f"{type(result).__name__}: {text_of(result)}", True
        members = {"is_error": True} if failed else {}
        return self._record("tool", readable(_start_of(as_text(result))), tool_call_id=self._id, **members)

    def _record(self, role: str, text: str, **members: Any) -> list[Append]:
        # A call succeeds once, but may fail, and begin again, any number of times.
        key = _digest(
            self._id, role, text, [(name, self._try) for name in ("is_error", "status") if name in members]
        )
        entry = Entry(role, text, key=key, sends_time=False, made_at=self.made_at, traffic=members)
        if self.conversation.binding.surface in RESUMING:
            # The transcript has the framework's own messages too, and a screen must not show two calls.
            note = f"(The {'result' if role == 'tool' else 'start'} of {self.tool} was recorded.)"
            entry.payload = pack(
                _FORM, {"readable": {"role": "assistant", "content": note, "tool_calls": []}}
            )
        return [Append([entry])] if self.counts else []

    async def _write(self, writes: list[Append]) -> None:
        if writes and self.conversation.is_failing:
            # Each tool would wait for the store twice. The turn's last write tries again.
            self.conversation.hold(*writes)
        elif writes:
            await self.conversation.write(*writes)


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return json.dumps(json.loads(to_json(value, fallback=text_of)), ensure_ascii=False)
    except (ValueError, RecursionError):
        return text_of(value)


def _names(arguments: str) -> list[str]:
    try:
        return list(dict(json.loads(arguments)))
    except (ValueError, TypeError, RecursionError):
        return []


def _start_of(text: str) -> str:
    """The store knows neither half a secret nor half a recalled line for what it is."""
    if len(text) <= _RESULT_CHARS:
        return text
    start = mask_secrets(text[: 2 * _RESULT_CHARS])[:_RESULT_CHARS]
    line_end = max(start.rfind(newline, _RESULT_CHARS // 2) for newline in ("\n", "\\n"))
    return f"{start[:line_end] if line_end > 0 else start}\n…"


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]
