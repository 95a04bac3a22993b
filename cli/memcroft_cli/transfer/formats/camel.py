"""The memory records of CAMEL's JsonStorage."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from memcroft import NewMessage
from memcroft.api.operations import validated
from memcroft_cli.transfer.fields import ROLE_WORDS, Fields
from memcroft_cli.transfer.formats.base import Format, members
from memcroft_cli.transfer.formats.messages import BEGAN
from memcroft_cli.transfer.items import Item, tool_call
from memcroft_cli.transfer.rows import given


def _claims(fields: dict[str, Any]) -> bool:
    return "role_at_backend" in fields and isinstance(fields.get("message"), dict)


def _read(record: Fields) -> Iterator[Item]:
    said, role = members(record.take("message")), record.get("role", "role_at_backend")
    role = record.role(str(role.get("__enum__")).rpartition(".")[2] if isinstance(role, dict) else role)
    name = record.get("name", "message.role_name")
    message = {
        "role": role,
        "content": record.get("text", "message.content"),
        "name": None if str(name).lower() in ROLE_WORDS else name or None,
        "at": record.time("timestamp", around=BEGAN),
        "tool_calls": said.get("tool_calls") or None,
        "metadata": given({key: record.take(key) for key in ("uuid", "extra_info")}),
    }
    if role in ("function", "tool") and (result := said.get("result")) is not None:
        content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        message |= {"role": "tool", "content": content, "tool_call_id": said.get("tool_call_id") or None}
    elif said.get("func_name") and role == "assistant":
        message["tool_calls"] = [tool_call(said.get("tool_call_id"), said["func_name"], said.get("args"))]
    elif isinstance(images := said.get("image_list"), list) and images:
        pictures = [{"type": "image", "image": image} for image in images]
        message["content"] = [{"type": "text", "text": message["content"]}, *pictures]
    yield Item(validated(NewMessage, message), record.session("agent_id"), record.user("user_id"))


FORMAT = Format("camel", "a CAMEL JsonStorage file", _read, _claims)
