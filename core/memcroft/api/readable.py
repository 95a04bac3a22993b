"""A message as a person reads it, whichever SDK or adapter wrote it.

Each part has a `type` and a `text`. The types are "text", "reasoning", "attachment", "tool_call" and
"tool_result". The last two also have the call's `id` and the tool's `name`, which may be None.
"""

from __future__ import annotations

import json
from typing import Any

from memcroft.api import speech
from memcroft.model import Message

Part = dict[str, Any]

_RESULT_ROLES = ("tool", "function")


def readable(message: Message) -> Message:
    """The message with such parts as its `content`, in place of its tool calls, payload and media."""
    blocks, members = _stored(message)
    parts = [_part(block) for block in blocks]
    calls = _listed(members.get("tool_calls")) or _listed(members.get("function_call"))
    # LlamaIndex keeps some models' calls in both places.
    if not any(part["type"] == "tool_call" for part in parts):
        parts += map(_call, calls)
    if message.role in _RESULT_ROLES and not any(part["type"].startswith("tool_") for part in parts):
        parts = [_tool("tool_result", members.get("tool_call_id"), members.get("name"), _joined(parts))]
    shown = [part for part in parts if part["text"] or part["type"].startswith("tool_")]
    return message.model_copy(update={"content": shown, "tool_calls": None, "payload": None, "extra": {}})


def _stored(message: Message) -> tuple[list[Any], dict[str, Any]]:
    """The message's blocks, and its other members under OpenAI's names."""
    match _unpacked(message.payload):
        case "llamaindex/1", {"blocks": list(blocks), "additional_kwargs": dict(members)}:
            return blocks, members
        case ("camel-record/1", {"message": dict(fields)} as data) | (
            "camel-dict/1",
            {"record": {"message": dict(fields)}} as data,
        ):
            return _camel(message, fields, data.get("shown"))
    members = {**message.extra, **message.model_dump(include={"tool_calls", "tool_call_id", "name"})}
    return [*_listed(message.content), *_listed(message.extra.get("refusal"))], members


def _unpacked(payload: bytes | None) -> tuple[str, Any] | None:
    """An adapter's payload is the name of its form on one line, and then JSON."""
    form, _, body = (payload or b"").partition(b"\n")
    try:
        return form.decode(), json.loads(body.decode(errors="replace"), object_hook=_untagged)
    except (ValueError, RecursionError):
        return None


def _untagged(members: dict[str, Any]) -> Any:
    match members:
        case {"$memcroft": [str(), value]}:
            return value
    return members


def _camel(message: Message, fields: dict[str, Any], shown: Any) -> tuple[list[Any], dict[str, Any]]:
    name, call_id, meta = fields.get("func_name"), fields.get("tool_call_id"), fields.get("meta_dict")
    blocks = [{"thinking": fields.get("reasoning_content") or ""}, *_listed(message.content)]
    blocks += [{"type": "image"} for _ in _listed(fields.get("image_list"))]
    if name and message.role in _RESULT_ROLES:
        return [_printed(shown or fields.get("result"))], {"tool_call_id": call_id, "name": name}
    if name:
        return blocks, {"tool_calls": [{"id": call_id, "name": name, "args": fields.get("args")}]}
    return blocks, meta if isinstance(meta, dict) else {}


def _part(block: Any) -> Part:
    if not isinstance(block, dict):
        return {"type": "text", "text": _printed(block)}
    kind = str(block.get("type") or block.get("block_type") or next(iter(block), ""))
    match block:
        case {"toolUse": dict(call)} | {"functionCall": dict(call)}:
            return _call(call)
        case {"toolResult": dict(result)} | {"functionResponse": dict(result)}:
            return _result(result)
        case {"reasoningContent": {"reasoningText": {"text": str(text)}}} | {"thinking": str(text)}:
            return {"type": "reasoning", "text": _printed(text)}
        case {"block_type": "thinking", "content": str(text)} | {"thought": True, "text": str(text)}:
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


def _call(call: Any) -> Part:
    fields = call if isinstance(call, dict) else {"arguments": call}
    if isinstance(inner := _first(fields, "function", "custom"), dict):
        fields = {**fields, **inner}
    arguments = _first(fields, "arguments", "args", "input", "tool_kwargs")
    return _tool("tool_call", _id(fields), _first(fields, "name", "tool_name"), _printed(_parsed(arguments)))


def _result(result: dict[str, Any]) -> Part:
    value = _first(result, "content", "output", "response")
    text = _joined([_part(block) for block in value]) if isinstance(value, list) else _printed(value)
    return _tool("tool_result", _id(result), result.get("name"), text)


def _tool(kind: str, call_id: Any, name: Any, text: str) -> Part:
    return {"type": kind, "text": text, "id": _printed(call_id) or None, "name": _printed(name) or None}


def _id(fields: dict[str, Any]) -> Any:
    return _first(fields, "tool_call_id", "call_id", "toolUseId", "tool_use_id", "id")


def _first(fields: dict[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _joined(parts: list[Part]) -> str:
    texts = (f"[{part['text']}]" if part["type"] == "attachment" else part["text"] for part in parts)
    return "\n".join(filter(None, texts))


def _parsed(arguments: Any) -> Any:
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
