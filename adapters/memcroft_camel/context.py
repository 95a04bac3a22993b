"""Shapes a window into what a model accepts."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from camel.memories import MemoryRecord, ScoreBasedContextCreator
from camel.messages import BaseMessage, FunctionCallingMessage, OpenAIMessage
from camel.types import OpenAIBackendRole
from camel.utils import BaseTokenCounter

_BYTES_PER_TOKEN = 4
_IMAGE_TOKENS = 1000
_OPENING = "(The conversation so far follows.)"
_RESULT_ROLES = (OpenAIBackendRole.FUNCTION, OpenAIBackendRole.TOOL)


class RoughTokenCounter(BaseTokenCounter):
    """Needs no download. CAMEL corrects it with the model's own count after each reply."""

    def count_tokens_from_messages(self, messages: list[OpenAIMessage]) -> int:
        total = 0
        for message in messages:
            content: Any = message.get("content") or ""
            parts = content if isinstance(content, list) else [{"text": content}]
            text = "".join(str(part.get("text", "")) for part in parts) + str(message.get("tool_calls") or "")
            total += 4 + len(text.encode(errors="replace")) // _BYTES_PER_TOKEN
            total += _IMAGE_TOKENS * sum("text" not in part for part in parts)
        return total

    def encode(self, text: str) -> list[int]:
        data, step = text.encode(errors="replace"), _BYTES_PER_TOKEN
        return [int.from_bytes(b"\1" + data[n : n + step], "big") for n in range(0, len(data), step)]

    def decode(self, token_ids: list[int]) -> str:
        pieces = (token.to_bytes((token.bit_length() + 7) // 8, "big")[1:] for token in token_ids)
        return b"".join(pieces).decode(errors="ignore")


class DefaultContextCreator(ScoreBasedContextCreator):
    """Its token limit, which a clone inherits, is the agent's own. With no agent, the model's applies."""

    def __init__(self) -> None:
        super().__init__(RoughTokenCounter(), None)  # type: ignore[arg-type]

    def adopt_limit(self, token_limit: int) -> None:
        self._token_limit = token_limit


def is_prompt(record: MemoryRecord) -> bool:
    return record.role_at_backend in (OpenAIBackendRole.SYSTEM, OpenAIBackendRole.DEVELOPER)


def is_result(record: MemoryRecord) -> bool:
    return record.role_at_backend in _RESULT_ROLES


def call_ids(record: MemoryRecord) -> list[Any]:
    message = record.message
    if record.role_at_backend != OpenAIBackendRole.ASSISTANT:
        return []
    if isinstance(message, FunctionCallingMessage):
        return [message.tool_call_id]
    return [call.get("id") for call in (message.meta_dict or {}).get("tool_calls") or ()]


def window(talk: list[MemoryRecord], size: int | None) -> list[int]:
    """The places of the last `size` records, from the user's first among them.

    If tool rounds have pushed the question out, it is put before them.
    """
    start = 0 if size is None else max(0, len(talk) - size)
    users = [place for place, record in enumerate(talk) if record.role_at_backend == OpenAIBackendRole.USER]
    if start and users and users[-1] >= start:
        start = next(place for place in users if place >= start)
    places = range(start, len(talk))
    # A model refuses a tool result whose call has been cut away.
    calls = (place for place in (*places, *reversed(range(start))) if not is_result(talk[place]))
    start = next(calls, len(talk)) if places else start
    return [*(place for place in users[-1:] if place < start < len(talk)), *range(start, len(talk))]


def opened_by_user(talk: list[MemoryRecord]) -> list[MemoryRecord]:
    """Bedrock refuses a conversation that opens with the assistant, as one does after a summary."""
    if not talk or talk[0].role_at_backend == OpenAIBackendRole.USER:
        return talk
    return [_from_user(_OPENING, talk[0].timestamp), *talk]


def _from_user(text: str, timestamp: float) -> MemoryRecord:
    message = BaseMessage.make_user_message("user", text)
    return MemoryRecord(message=message, role_at_backend=OpenAIBackendRole.USER, timestamp=timestamp)


def paired(talk: list[MemoryRecord]) -> list[MemoryRecord]:
    """Models refuse a result without its call, and a call that the conversation has left unanswered."""
    answered = {getattr(record.message, "tool_call_id", None) for record in talk if is_result(record)}
    last_said = max((n for n, one in enumerate(talk) if not is_result(one) and not call_ids(one)), default=-1)
    called: set[Any] = set()
    kept = []
    for number, record in enumerate(talk):
        if number < last_said and not answered.issuperset(call_ids(record)):
            meta = record.message.meta_dict or {}
            calls = [call for call in meta.get("tool_calls", ()) if call.get("id") in answered]
            if not calls:
                continue
            record.message = replace(record.message, meta_dict={**meta, "tool_calls": calls})
        called.update(call_ids(record))
        if not is_result(record) or getattr(record.message, "tool_call_id", None) in called:
            kept.append(record)
    return kept


def beside_question(talk: list[MemoryRecord], place: int | None, recalled: str) -> list[MemoryRecord]:
    """`recalled` at the start of the question at `place`, or first if that has left the window."""
    if not recalled:
        return talk
    block = f"<memory>\n{recalled}\n</memory>"
    if place is None:
        return [_from_user(block, talk[0].timestamp if talk else 0.0), *talk]
    talk[place].message = replace(talk[place].message, content=f"{block}\n{talk[place].message.content}")
    return talk


def one_prompt(prompts: list[MemoryRecord], recalled: str) -> list[MemoryRecord]:
    """CAMEL's Anthropic backend keeps only the last system message, so there must be just one."""
    parts = dict.fromkeys([*(record.message.content for record in prompts), recalled])
    if not (text := "\n\n".join(filter(None, parts))):
        return []
    message = BaseMessage.make_system_message(text)
    return [MemoryRecord(message=message, role_at_backend=OpenAIBackendRole.SYSTEM)]
