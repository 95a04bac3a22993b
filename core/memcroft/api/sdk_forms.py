"""A stored message, back in the form that a model's SDK takes. An item with no role is stored as one too."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import Any

from memcroft.api.speech import TEXT_TYPES

# Where Converse has bytes, which are stored as base64: the member that holds them, and their own name.
_BINARY = {("source", "bytes"), ("reasoningContent", "redactedContent")}
# What is under these is a tool's own data, whatever it looks like.
_TOOL_DATA = ("input", "json")
_ITEM = "responses_item"
# The others are LangChain's.
_MESSAGE_TYPES = ("message", "human", "ai", "system", "tool")
_BESIDE_ITEM = ("key", "at", "made_at", "metadata", "index")
# The SDK adds the first two to a reply, and the last marks a failure. The API takes none of them.
_NOT_SENT = ("parsed", "parsed_arguments", "is_error")


def openai(fields: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """A reply has members that a request does not take: its annotations, and all of its audio but the id."""
    message = {name: value for name, value in {**extra, **fields}.items() if value is not None}
    message.pop("annotations", None)
    message.pop("is_error", None)
    if isinstance(audio := message.get("audio"), Mapping):
        message["audio"] = {"id": audio.get("id")}
    return {"content": None, **message}


def is_item(data: Mapping[str, Any]) -> bool:
    """A message that only lacks its role is none, and nor is a part of one."""
    kind = data.get("type")
    has_id = any(isinstance(data.get(name), str) for name in ("id", "call_id", "approval_request_id"))
    return (
        isinstance(kind, str)
        and kind not in _MESSAGE_TYPES
        and (has_id or kind in ("reasoning", "compaction"))
    )


def from_item(item: Mapping[str, Any]) -> dict[str, Any]:
    """An item of the Responses API that has no role, as a message whose one part it is."""
    own = {name: item[name] for name in _BESIDE_ITEM if name in item}
    # A computer's call has `actions` of its own.
    if isinstance(item.get("actions"), bool):
        own["actions"] = item["actions"]
    role = "tool" if item["type"].endswith(("_output", "_response")) else "assistant"
    part = {name: value for name, value in item.items() if name not in own}
    return {"role": role, "content": [part], "index": False, "extra": {"type": _ITEM}, **own}


def responses(
    role: str, content: str | list[dict[str, Any]] | None, extra: Mapping[str, Any]
) -> dict[str, Any]:
    if not isinstance(content, list):
        return {**extra, "role": role, "content": content or ""}
    parts = [
        {name: one[name] for name in one if one[name] is not None and name not in _NOT_SENT}
        for one in content
    ]
    return parts[0] if extra.get("type") == _ITEM else {**extra, "role": role, "content": parts}


def converse(role: str, content: str | list[dict[str, Any]] | None, *, reasoning: bool) -> dict[str, Any]:
    parts = [{"text": content}] if isinstance(content, str) else content or []
    blocks = [{"text": part.get("text")} if part.get("type") in TEXT_TYPES else part for part in parts]
    kept = [block for block in blocks if reasoning or "reasoningContent" not in block]
    return {"role": role, "content": _with_bytes(kept, "")}


def _with_bytes(value: Any, holder: str) -> Any:
    if isinstance(value, list):
        return [_with_bytes(inner, holder) for inner in value]
    if not isinstance(value, dict) or holder in _TOOL_DATA:
        return value
    return {
        name: base64.b64decode(inner) if (holder, name) in _BINARY else _with_bytes(inner, name)
        for name, inner in value.items()
    }
