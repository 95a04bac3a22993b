"""A message as a person reads it, whichever SDK or adapter wrote it.

Each part has a `type` and a `text`. The types are "text", "reasoning", "attachment", "tool_call" and
"tool_result". The last two also have the call's `id` and the tool's `name`, which may be None, and a result
says whether it `failed`.

An adapter's payload is in its framework's form, which the core does not know. Under `readable` it may have
members of a message in a model SDK's form, which are read in place of the stored message's own.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from memcroft.api import speech
from memcroft.model import Message
from memcroft.text.defusing import without_data

Part = dict[str, Any]

_RESULT_ROLES = ("tool", "function")
_ATTACHED = re.compile(
    r"(?:input_)?(?:image|audio|video|document|file|inline|media|cache)(?:_?(?:url|data|point))?",
    re.IGNORECASE,
)
# As a result's `status`, or the `type` of its output or content.
_FAILURE = re.compile(r"(?:^|_)(?:error|failed|execution-denied)\b")


def readable(message: Message) -> Message:
    """The message with such parts as its `content`, in place of its tool calls, payload and media."""
    packed = _unpacked(message.payload)
    supplied = packed.get("readable") if isinstance(packed, dict) else None
    fields = message.model_dump(include={"role", "content", "tool_calls", "tool_call_id", "name", "extra"})
    if isinstance(supplied, dict):
        fields |= supplied
    elif packed and not (message.content or message.tool_calls):
        fields["content"] = without_data(_printed(packed))
    shown = [part for part in parts(fields) if part["text"] or part["type"].startswith("tool_")]
    return message.model_copy(update={"content": shown, "tool_calls": None, "payload": None, "extra": {}})


def parts(fields: Mapping[str, Any]) -> list[Part]:
    """Those of a message with these fields, in order."""
    members = {**(fields.get("extra") or {}), **fields}
    read = _given if members.get("role") in _RESULT_ROLES else _part
    blocks = (block for name in ("content", "refusal") for block in _listed(members.get(name)))
    found = [part for block in blocks for part in _hosted(block) or [read(block)]]
    if not any(part["type"] == "tool_call" for part in found):
        found += map(_call, _listed(members.get("tool_calls")) or _listed(members.get("function_call")))
    if members.get("role") in _RESULT_ROLES and not any(part["type"].startswith("tool_") for part in found):
        # The message's own `id` is not its call's.
        return [_result({**members, "id": None, "content": _joined(found)})]
    return found


def _unpacked(payload: bytes | None) -> Any:
    """An adapter's payload is the name of its form on one line, and then JSON."""
    form, _, body = (payload or b"").decode(errors="replace").partition("\n")
    try:
        return json.loads(body, object_hook=_untagged) if re.fullmatch(r"[\w.-]+/\d+", form) else None
    except (ValueError, RecursionError):
        return None


def _untagged(members: dict[str, Any]) -> Any:
    match members:
        case {"$memcroft": [str(), value]}:
            return value
    return members


def _hosted(block: Any) -> list[Part]:
    """OpenAI runs a hosted MCP server's tool itself, and gives the call and its result as one item."""
    match block:
        case {"type": "mcp_call", "error": error} if error:
            return [_call(block), _result({**block, "output": error})]
        case {"type": "mcp_call"}:
            return [_call(block)] if block.get("output") is None else [_call(block), _result(block)]
    return []


def _part(block: Any) -> Part:
    if not isinstance(block, dict):
        return {"type": "text", "text": _printed(block)}
    kind = str(block.get("type") or next(iter(block), "")).replace("-", "_")
    match block:
        case {"toolUse": dict(call)} | {"functionCall": dict(call)}:
            return _call(call)
        case {"toolResult": dict(result)} | {"functionResponse": dict(result)}:
            return _result(result)
        case {"reasoningContent": {"reasoningText": {"text": str(text)}}} | {"thinking": str(text)}:
            return {"type": "reasoning", "text": _printed(text)}
        case {"thought": True, "text": str(text)}:
            return {"type": "reasoning", "text": _printed(text)}
        case {"json": value} | {"refusal": value}:
            return {"type": "text", "text": _printed(value)}
    if kind.endswith(("tool_use", "tool_call", "function_call")):
        return _call(block)
    if kind.endswith(("tool_result", "call_output")):
        return _result(block)
    if (words := speech.spoken([block], "user")) or kind in speech.TEXT_TYPES:
        return {"type": "text", "text": _printed(words)}
    return {"type": "attachment", "text": _printed(kind)}


def _given(block: Any) -> Part:
    """A part of a result. A tool may give its own data where an SDK would have a part."""
    part = _part(block)
    is_data = part["type"] == "attachment" and not _ATTACHED.fullmatch(part["text"])
    return {"type": "text", "text": without_data(_printed(block))} if is_data else part


def _call(call: Any) -> Part:
    fields = call if isinstance(call, dict) else {"arguments": call}
    if isinstance(inner := _first(fields, "function", "custom"), dict):
        fields = {**fields, **inner}
    arguments = _first(fields, "arguments", "args", "input")
    return _tool("tool_call", fields, _printed(parsed(arguments)))


def _result(result: dict[str, Any]) -> Part:
    value = _first(result, "content", "output", "response", "result")
    kind = value.get("type") if isinstance(value, dict) else None
    if isinstance(value, dict) and value.keys() == {"type", "value"}:
        value = value["value"]
    text = _joined([_given(block) for block in value]) if isinstance(value, list) else _printed(value)
    data = parsed(text) if text.startswith("{") else None
    # MCP and Gemini put the mark in the result itself, and so do most JSON APIs.
    marked = [result, data] if isinstance(data, dict) else [result]
    failed = any(one.get(name) for one in marked for name in ("is_error", "isError", "error"))
    failed |= any(
        isinstance(word, str) and bool(_FAILURE.search(word)) for word in (result.get("status"), kind)
    )
    return {**_tool("tool_result", result, text), "failed": failed}


def _tool(kind: str, fields: dict[str, Any], text: str) -> Part:
    call_id = _first(fields, "tool_call_id", "toolCallId", "call_id", "toolUseId", "tool_use_id", "id")
    name = _first(fields, "name", "toolName", "tool_name")
    return {"type": kind, "text": text, "id": _printed(call_id) or None, "name": _printed(name) or None}


def _first(fields: dict[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _joined(parts: list[Part]) -> str:
    texts = (f"[{part['text']}]" if part["type"] == "attachment" else part["text"] for part in parts)
    return "\n".join(filter(None, texts))


def parsed(arguments: Any) -> Any:
    """OpenAI gives a call's arguments as JSON in a string."""
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def _printed(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # JSON can spell half an emoji, which no reply can carry.
    return text.encode(errors="replace").decode()
