"""Chat messages as stored entries and back, and which of their words were really said."""

from __future__ import annotations

import weakref
from collections.abc import Hashable
from contextlib import suppress
from itertools import takewhile
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, TextBlock

from memcroft import InvalidRequestError
from memcroft_agents import payloads
from memcroft_agents.binding import Binding
from memcroft_agents.entries import Entry, readable, without_thinking

SURFACE = "llamaindex"

_FORM = "llamaindex/1"
_ROLES = {"model": "assistant", "chatbot": "assistant"}
_NO_RESULT = "(This result was not kept.)"
_REACT_ANSWER = "\nAnswer: "

# Messages that were read from a store, by identity. A mark on the message itself would reach the model.
_origins: dict[int, tuple[weakref.ref[ChatMessage], str, str, int | None]] = {}


def role_of(message: ChatMessage) -> str:
    return _ROLES.get(message.role.value, message.role.value)


def text_of(message: ChatMessage) -> str:
    return "\n".join(block.text for block in message.blocks if isinstance(block, TextBlock))


def is_answer(message: ChatMessage) -> bool:
    calls = message.additional_kwargs.get("tool_calls") or message.additional_kwargs.get("function_call")
    has_calls = calls or any(block.block_type == "tool_call" for block in message.blocks)
    return role_of(message) == "assistant" and not has_calls


def with_results(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Models refuse a tool call that has no result, so one that the store refused gets a stand-in."""
    complete = []
    for number, message in enumerate(messages):
        complete.append(message)
        if not (calls := _call_ids(message)):
            continue
        later = messages[number + 1 :]
        results = list(takewhile(lambda result: role_of(result) == "tool", later))
        if len(results) < min(len(calls), len(later)):
            answered = [result.additional_kwargs.get("tool_call_id") for result in results]
            complete += [
                ChatMessage(role="tool", content=_NO_RESULT, additional_kwargs={"tool_call_id": call})
                for call in calls
                if call not in answered
            ]
    return complete


def _call_ids(message: ChatMessage) -> list[str]:
    ids = [block.tool_call_id for block in message.blocks if block.block_type == "tool_call"]
    calls = message.additional_kwargs.get("tool_calls") or ()
    return list(filter(None, ids or [call.get("id") for call in calls if isinstance(call, dict)]))


def said(message: ChatMessage) -> str:
    """The user's words or the assistant's answer: no prompt, reasoning or tool output."""
    text = text_of(message)
    if role_of(message) == "user":
        return readable(text)
    # A `return_direct` tool's output is stored a second time as the answer, under its call's id.
    if not is_answer(message) or "tool_call_id" in message.additional_kwargs:
        return ""
    if text.startswith("Thought: "):
        _, found, answer = text.rpartition(_REACT_ANSWER)
        text = answer if found else ""
    return readable(without_thinking(text))


def as_message(role: str, value: Any) -> ChatMessage:
    """Of text, a `ChatMessage` or an agent's output."""
    value = getattr(value, "response", value)
    return value if isinstance(value, ChatMessage) else ChatMessage(role=role, content=str(value or ""))


def to_entry(message: ChatMessage) -> Entry:
    if not isinstance(message, ChatMessage):
        raise InvalidRequestError(f"A message must be a ChatMessage, not a {type(message).__name__}.")
    data = {
        "role": message.role,
        "blocks": [block.model_dump(warnings=False) for block in message.blocks],
        "additional_kwargs": message.additional_kwargs,
    }
    words = said(message)
    shown = words or (text_of(message) if role_of(message) != "assistant" else "")
    return Entry.new(role_of(message), shown, payloads.pack(_FORM, data), words)


def is_readable(entry: Entry) -> bool:
    return entry.is_plain_talk or (entry.payload or b"").startswith(_FORM.encode())


def is_talk(entry: Entry) -> bool:
    """What was said, even if the surface that stored it kept it out of recall."""
    return entry.indexed or (entry.is_plain_talk and not (entry.payload or b"").startswith(_FORM.encode()))


def to_message(entry: Entry) -> ChatMessage:
    """Always a new object, since `Memory` edits what it is given."""
    if data := payloads.unpack(_FORM, entry.payload):
        # A newer LlamaIndex may have written a kind of block that this one lacks.
        with suppress(ValueError):
            return ChatMessage.model_validate(data)
    return ChatMessage(role=entry.role, content=entry.text)


def hand_out(entry: Entry, binding: Binding) -> ChatMessage:
    message = to_message(entry)
    place, forget = id(message), _origins.pop
    gone = weakref.ref(message, lambda _: forget(place, None))
    _origins[place] = (gone, binding.client.url, binding.user_id, entry.seq)
    return message


def is_stored(message: ChatMessage, binding: Binding) -> bool:
    origin = _origins.get(id(message))
    return origin is not None and origin[1:3] == (binding.client.url, binding.user_id)


def seq_of(message: ChatMessage, binding: Binding) -> int | None:
    return _origins[id(message)][3] if is_stored(message, binding) else None


def identity(entry: Entry) -> Hashable:
    """Equal for a stored message and an application's copy, which often has only the answer's text."""
    data: dict[str, Any] = payloads.unpack(_FORM, entry.payload) or {}
    if not is_talk(entry):
        return entry.role, entry.text, repr(data.get("blocks")), repr(_tool_fields(data))
    media = [block for block in data.get("blocks", ()) if block["block_type"] not in ("text", "thinking")]
    return entry.role, entry.text.strip(), repr(media)


def _tool_fields(data: dict[str, Any]) -> list[Any]:
    return [data.get("additional_kwargs", {}).get(name) for name in ("tool_calls", "tool_call_id")]
