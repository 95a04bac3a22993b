"""A stored message, back in the form that a model's SDK takes."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import Any

from memcroft.api.speech import TEXT_TYPES

# Where Converse has bytes, which are stored as base64: the member that holds them, and their own name.
_BINARY = {("source", "bytes"), ("reasoningContent", "redactedContent")}
# What is under these is a tool's own data, whatever it looks like.
_TOOL_DATA = ("input", "json")


def openai(fields: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """A reply has members that a request does not take: its annotations, and all of its audio but the id."""
    message = {name: value for name, value in {**extra, **fields}.items() if value is not None}
    message.pop("annotations", None)
    if isinstance(audio := message.get("audio"), Mapping):
        message["audio"] = {"id": audio.get("id")}
    return {"content": None, **message}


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
