"""Chat messages as stored entries and back, and which of their words were really said."""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Hashable
from contextlib import suppress
from itertools import takewhile
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, TextBlock

from memcroft import InvalidRequestError, mask_secrets
from memcroft_agents import payloads
from memcroft_agents.binding import Binding
from memcroft_agents.entries import Entry, readable, without_thinking
from memcroft_agents.state import Lru
from memcroft_agents.thinking import has_signature, is_signed, unsigned_members
from memcroft_llamaindex import callers

SURFACE = "llamaindex"

_FORM = "llamaindex/1"
# Of a message of which only the words are kept.
_WORDS_FORM = "llamaindex-words/1"
_ROLES = {"model": "assistant", "chatbot": "assistant"}
_NO_RESULT = "(This result was not kept.)"
_NO_REPLY = "(No reply.)"
_REACT_ANSWER = "\nAnswer: "
# A CodeActAgent's tool traffic, which it writes as the assistant's and the user's words.
_CODE, _CODE_RESULT = "</execute>", "Result of executing the code given:\n\n"
_TAGGED_CHARS = 4000

# Messages that were read from a store, by identity. A mark on the message itself would reach the model.
_origins: dict[int, tuple[weakref.ref[ChatMessage], str, str, int | None]] = {}
# Likewise, each copy that `without_signed` made, and its original.
_with_thinking: Lru[int, tuple[ChatMessage, ChatMessage]] = Lru(256)


def role_of(message: ChatMessage) -> str:
    if message.role.value == "user" and text_of(message).startswith(_CODE_RESULT):
        return "tool"
    return _ROLES.get(message.role.value, message.role.value)


def text_of(message: ChatMessage) -> str:
    return "\n".join(block.text for block in message.blocks if isinstance(block, TextBlock))


def is_answer(message: ChatMessage) -> bool:
    calls = message.additional_kwargs.get("tool_calls") or message.additional_kwargs.get("function_call")
    has_calls = calls or any(block.block_type == "tool_call" for block in message.blocks)
    return role_of(message) == "assistant" and not has_calls and _CODE not in text_of(message)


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
    message = _as_given(message)
    data: dict[str, Any] = {
        "role": message.role,
        "blocks": [block.model_dump(warnings=False) for block in message.blocks],
        "additional_kwargs": message.additional_kwargs,
    }
    words, role, is_nested = said(message), role_of(message), callers.is_nested()
    shown = words or (text_of(message) if role != "assistant" else "")
    name = message.additional_kwargs.get("name") if words else None
    if (members := _readable_members(message, shown)) or not shown:
        data["readable"] = members
    entry = Entry.new(role, shown, payloads.pack(_FORM, data), "" if is_nested else words, name)
    entry.payload, entry.carries_on = payloads.pack(_FORM, {**data, "tag": tag(entry)}), is_nested
    return entry


def _readable_members(message: ChatMessage, shown: str) -> dict[str, Any]:
    """For the store's screens: what the text that is stored beside the payload does not show."""
    members = message.additional_kwargs
    names = (
        ("tool_call_id", "name")
        if role_of(message) in ("tool", "function")
        else ("tool_calls", "function_call")
    )
    found = {name: members[name] for name in names if members.get(name)}
    parts = [_readable_part(block) for block in message.blocks]
    if any(part.get("type") == "tool_call" for part in parts):
        found.pop("tool_calls", None)
    is_plain = all("text" in part for part in parts) and shown in (
        text_of(message),
        readable(text_of(message)),
    )
    return found if is_plain else {**found, "content": parts}


def _readable_part(block: Any) -> dict[str, Any]:
    match block.block_type:
        case "text":
            return {"text": readable(block.text)}
        case "thinking":
            return {"thinking": readable(block.content or "")}
        case "tool_call":
            return {
                "type": "tool_call",
                "id": block.tool_call_id,
                "name": block.tool_name,
                "args": block.tool_kwargs,
            }
    return {"type": block.block_type}


def words_entry(message: ChatMessage) -> Entry:
    """Only what was said, for a history that is kept elsewhere."""
    words = "" if callers.is_nested() else said(message)
    entry = Entry.new(role_of(message), words, None, words, message.additional_kwargs.get("name"))
    entry.payload = payloads.pack(_WORDS_FORM, {"tag": tag(entry)})
    return entry


def _as_given(message: ChatMessage) -> ChatMessage:
    """Without what was done to it for a prompt."""
    if id(message) in _origins and len(message.blocks) > 1 and text_of(message).startswith("<memory>\n"):
        return message.model_copy(update={"blocks": message.blocks[1:]})
    copy, whole = _with_thinking.entries.get(id(message), (None, message))
    return whole if copy is message else message


def has_signed(message: ChatMessage) -> bool:
    members = message.additional_kwargs
    return any(map(_is_signed, message.blocks)) or len(unsigned_members(members)) < len(members)


def drop_signed(message: ChatMessage) -> None:
    """Takes the signed thinking out of a prompt's own copy of a message."""
    if has_signed(message):
        message.blocks = [block for block in message.blocks if not _is_signed(block)]
        message.additional_kwargs = unsigned_members(message.additional_kwargs)
        if is_answer(message) and not message.blocks:
            message.blocks = [TextBlock(text=_NO_REPLY)]


def without_signed(message: ChatMessage) -> ChatMessage:
    """A copy for a prompt. If it is stored, it has its thinking again."""
    if not has_signed(message):
        return message
    drop_signed(copy := message.model_copy())
    return _with_thinking.put(id(copy), (copy, message))[0]


def _is_signed(block: Any) -> bool:
    details = getattr(block, "additional_information", None) if block.block_type == "thinking" else None
    return is_signed(details) or has_signature(details)


def speaker(entry: Entry) -> str:
    """An application's copy of a reply seldom has its name."""
    return (entry.role == "user" and entry.name) or ""


def gist(entry: Entry) -> tuple[str, ...]:
    """Its role, its speaker, and all of it that the store may change."""
    data = {} if is_talk(entry) else payloads.unpack(_FORM, entry.payload) or {}
    blocks = [block for block in data.get("blocks", ()) if block["block_type"] in ("text", "tool_call")]
    return entry.role, speaker(entry), f"{blocks} {_tool_fields(data)}" if data else entry.text.strip()


def tag(entry: Entry) -> int:
    """Stored with a message, to know it by. It has only 16 bits, and no recognised secret goes into it."""
    role, _, text = gist(entry)
    masked = mask_secrets(text[:_TAGGED_CHARS])
    return int.from_bytes(hashlib.sha256(ascii((role, masked)).encode()).digest()[:2], "big") + 1


def stored_tag(entry: Entry) -> int | None:
    data = payloads.unpack(_FORM, entry.payload) or payloads.unpack(_WORDS_FORM, entry.payload) or {}
    return found if isinstance(found := data.get("tag"), int) else None


def is_readable(entry: Entry) -> bool:
    return entry.is_plain_talk or (entry.payload or b"").startswith(f"{_FORM}\n".encode())


def is_own(entry: Entry) -> bool:
    return entry.edited or (entry.payload or b"").startswith((_FORM.encode(), _WORDS_FORM.encode()))


def is_talk(entry: Entry) -> bool:
    """What was said, even if it was kept out of recall."""
    return entry.indexed or entry.is_plain_talk


def to_message(entry: Entry) -> ChatMessage:
    """Always a new object, since `Memory` edits what it is given."""
    if data := payloads.unpack(_FORM, entry.payload):
        data = {name: value for name, value in data.items() if name not in ("tag", "readable")}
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
    return entry.role, speaker(entry), entry.text.strip(), repr(media)


def _tool_fields(data: dict[str, Any]) -> list[Any]:
    return [data.get("additional_kwargs", {}).get(name) for name in ("tool_calls", "tool_call_id")]
