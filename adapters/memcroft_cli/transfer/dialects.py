"""Other programs' records as messages and notes: OpenAI's, LlamaIndex's, CAMEL's, Mem0's and a table's."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from memcroft import InvalidRequestError, NewMessage, NewNote
from memcroft.api.operations import validated
from memcroft_cli.transfer.rows import NAMES, About, Row, plain_name
from memcroft_cli.transfer.times import DateOrder, read_time

_ROLES = {role: role for role in ("user", "assistant", "system", "developer", "tool", "function")}
_ROLES |= dict.fromkeys(("human", "customer"), "user")
_ROLES |= dict.fromkeys(("ai", "bot", "chatbot", "model", "agent"), "assistant")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CLOCK = re.compile(r"\d{1,2}:\d\d")


@dataclass
class Item:
    content: NewMessage | NewNote
    session: str | None = None
    # Whose it is, if the file says.
    user: str | None = None


def interpret(row: Row, order: DateOrder | None, *, table: bool) -> Item | None:
    """None for a table's row that has no text."""
    fields = row.fields
    if not isinstance(fields, dict):
        raise InvalidRequestError("A message must be a JSON object, with 'role' and 'content'.")
    if "role_at_backend" in fields and isinstance(fields.get("message"), dict):
        fields = _from_camel(fields)
    elif isinstance(fields.get("additional_kwargs"), dict) or isinstance(fields.get("blocks"), list):
        fields = _from_llamaindex(fields)
    elif not table and "memory" in fields and "content" not in fields:
        return _from_mem0(fields, order)
    return _message(fields, row.about, order, table=table)


def _message(fields: dict[str, Any], about: About, order: DateOrder | None, *, table: bool) -> Item | None:
    rest, keys = dict(fields), {plain_name(key): key for key in fields}

    def take(*names: str) -> Any:
        return next((rest.pop(keys[name]) for name in names if keys.get(name) in rest), None)

    has_text = any(name in keys for name in NAMES["text"])
    content, role, name = take(*NAMES["text"]), take("role"), take(*NAMES["name"])
    if table and not content:
        return None
    if role is None and str(name).lower() in _ROLES and "name" not in keys:
        role, name = name, None
    if role is None and not table:
        raise InvalidRequestError("It has no 'role'. A message needs 'role' and 'content'.")
    known = _ROLES.get(str("user" if role is None else role).strip().lower())
    if known is None:
        raise InvalidRequestError(f"{str(role)[:40]!r} is no role. Use user, assistant, system or tool.")
    if not has_text and not any(name in keys for name in ("tool_calls", "function_call", "refusal")):
        raise InvalidRequestError("It has no 'content'. A message needs 'role' and 'content'.")
    if isinstance(content, list):
        content = [_part(part) for part in content]
    when = take(*NAMES["time"])
    if "date" in keys and keys["date"] in rest and _CLOCK.match(str(when)):
        when = f"{take('date')} {when}"
    message = {
        "role": known,
        "content": content,
        "name": name or None,
        "at": read_time(when or about.began, order),
    }
    named = take(*NAMES["session"])
    metadata: dict[str, Any] = {}
    if not table:
        message |= {"tool_calls": take("tool_calls") or None, "tool_call_id": take("tool_call_id") or None}
        metadata = take("metadata") if isinstance(rest.get(keys.get("metadata", "")), dict) else {}
    message["metadata"] = {**_given(rest), **metadata}
    user = rest.get(keys.get("user_id", ""))
    return Item(validated(NewMessage, message), _or(named, about.session), _or(user, about.user))


def _or(value: object, default: str | None) -> str | None:
    return default if value in (None, "") else str(value)


def _part(part: Any) -> Any:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    # OpenAI's threads hold the words one level further down.
    if isinstance(part, dict) and isinstance(text := part.get("text"), dict) and "value" in text:
        return {**part, **_given({k: v for k, v in text.items() if k != "value"}), "text": text["value"]}
    return part


def _from_llamaindex(fields: dict[str, Any]) -> dict[str, Any]:
    extra, blocks = fields.get("additional_kwargs"), fields.get("blocks") or []
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        raise InvalidRequestError("'blocks' must be a list of objects.")
    message = {"role": fields.get("role"), "content": fields.get("content")}
    calls = [block for block in blocks if block.get("block_type") == "tool_call"]
    parts = [{"type": block.get("block_type"), **_given(block)} for block in blocks if block not in calls]
    if parts and all(part["type"] == "text" for part in parts):
        message["content"] = "\n".join(str(part.get("text", "")) for part in parts)
    elif parts:
        message["content"] = [{k: v for k, v in part.items() if k != "block_type"} for part in parts]
    extra = dict(extra) if isinstance(extra, dict) else {}
    message["tool_calls"] = extra.pop("tool_calls", None) or [
        _call(one.get("tool_call_id"), one.get("tool_name"), one.get("tool_kwargs")) for one in calls
    ]
    return {**message, "tool_call_id": extra.pop("tool_call_id", None), "metadata": _given(extra)}


def _from_camel(fields: dict[str, Any]) -> dict[str, Any]:
    said, role = fields["message"], fields["role_at_backend"]
    if isinstance(role, dict):
        role = str(role.get("__enum__")).rpartition(".")[2]
    role, name = str(role).lower(), said.get("role_name")
    message = {
        "role": role,
        "content": said.get("content"),
        "name": None if str(name).lower() in _ROLES else name,
        "timestamp": fields.get("timestamp"),
        "session": fields.get("agent_id"),
        "tool_calls": said.get("tool_calls"),
        "metadata": _given({key: fields.get(key) for key in ("uuid", "extra_info")}),
    }
    if role in ("function", "tool") and (result := said.get("result")) is not None:
        content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        message |= {"role": "tool", "content": content, "tool_call_id": said.get("tool_call_id")}
    elif said.get("func_name") and role == "assistant":
        message["tool_calls"] = [_call(said.get("tool_call_id"), said["func_name"], said.get("args"))]
    elif isinstance(images := said.get("image_list"), list) and images:
        pictures = [{"type": "image", "image": image} for image in images]
        message["content"] = [{"type": "text", "text": said.get("content")}, *pictures]
    return message


def _from_mem0(fields: dict[str, Any], order: DateOrder | None) -> Item:
    given, theirs = fields.get("metadata") or {}, str(fields.get("id"))
    if not isinstance(given, dict):
        raise InvalidRequestError("'metadata' must be an object or null.")
    about = _given({key: fields.get(key) for key in ("user_id", "agent_id", "run_id", "app_id", "actor_id")})
    note = {
        "text": fields["memory"],
        # Only an id that is unique everywhere is safe to keep, since saving an id again replaces its note.
        "id": theirs if _UUID.fullmatch(theirs) else None,
        "categories": fields.get("categories") or [],
        "metadata": {**about, **given},
        "at": read_time(fields.get("created_at") or fields.get("updated_at"), order),
        "expires_at": read_time(fields.get("expiration_date"), order),
    }
    return Item(validated(NewNote, note), user=str(about["user_id"]) if "user_id" in about else None)


def _call(call_id: object, name: object, arguments: object) -> dict[str, Any]:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
