"""LlamaIndex's chat store and chat messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from memcroft import InvalidRequestError, NewMessage
from memcroft.api.operations import validated
from memcroft_cli.transfer.fields import Fields
from memcroft_cli.transfer.formats.base import Format, members, objects
from memcroft_cli.transfer.formats.messages import BEGAN
from memcroft_cli.transfer.items import Item, tool_call
from memcroft_cli.transfer.rows import given


def _claims(fields: dict[str, Any]) -> bool:
    shaped = isinstance(fields.get("additional_kwargs"), dict) or isinstance(fields.get("blocks"), list)
    return shaped and "role" in fields


def _read(record: Fields) -> Iterator[Item]:
    if (role := record.get("role", "role")) is None:
        raise InvalidRequestError("It has no 'role'. Name the field that holds it with --map role=FIELD.")
    content = record.get("text", "content")
    blocks = objects(record.take("blocks", purpose="text") or [], "blocks")
    calls = [block for block in blocks if block.get("block_type") == "tool_call"]
    parts = [{"type": block.get("block_type"), **given(block)} for block in blocks if block not in calls]
    if parts and all(part["type"] == "text" for part in parts):
        content = "\n".join(str(part.get("text", "")) for part in parts)
    elif parts:
        content = [{key: value for key, value in part.items() if key != "block_type"} for part in parts]
    extra = dict(members(record.take("additional_kwargs")))
    asked = [
        tool_call(one.get("tool_call_id"), one.get("tool_name"), one.get("tool_kwargs")) for one in calls
    ]
    message = {
        "role": record.role(role),
        "content": content,
        "tool_calls": extra.pop("tool_calls", None) or asked or None,
        "tool_call_id": extra.pop("tool_call_id", None) or None,
        "metadata": given(extra),
        "at": record.time(around=BEGAN),
    }
    user = record.user() or record.inherited("user", "user_id")
    yield Item(validated(NewMessage, message), record.session(), None if user is None else str(user))


FORMAT = Format("llamaindex", "a LlamaIndex chat store", _read, _claims)
