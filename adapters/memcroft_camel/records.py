"""CAMEL's records as stored entries and back: whole for a memory, as dicts for a storage."""

from __future__ import annotations

import dataclasses
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from camel.memories import MemoryRecord
from camel.messages import BaseMessage, FunctionCallingMessage
from camel.types import OpenAIBackendRole, RoleType

from memcroft import InvalidRequestError
from memcroft_agents import payloads
from memcroft_agents.entries import Entry, readable
from memcroft_camel import images, speech

_RECORD, _DICT = "camel-record/1", "camel-dict/1"
_ROLES = [role.value for role in OpenAIBackendRole]


def from_record(record: MemoryRecord) -> Entry:
    message = record.message
    kind = FunctionCallingMessage if isinstance(message, FunctionCallingMessage) else BaseMessage
    fields = {field.name: getattr(message, field.name) for field in dataclasses.fields(kind)}
    if message.image_list is not None:
        fields["image_list"] = [images.to_data(image) for image in message.image_list]
    data = {**dict(record), "message": fields, "shown": _shown(fields.get("result"))}
    calls = kind is FunctionCallingMessage or (message.meta_dict or {}).get("tool_calls")
    payload = payloads.pack(_RECORD, data | _readable(fields, record.role_at_backend.value))
    return _entry(record.role_at_backend.value, message.content, message.role_name, bool(calls), payload)


def from_dict(record: dict[str, Any]) -> Entry:
    if not isinstance(record, dict):
        raise InvalidRequestError(f"A record must be a dict, not a {type(record).__name__}.")
    message, role = record.get("message"), record.get("role_at_backend")
    if not isinstance(message, dict) or (role := getattr(role, "value", role)) not in _ROLES:
        return Entry.new("tool", "", payloads.pack(_DICT, {"record": record, "shown": None}))
    data = {"record": record, "shown": _shown(message.get("result"))}
    payload = payloads.pack(_DICT, data | _readable(message, str(role)))
    calls = message.get("tool_calls") or message.get("func_name")
    return _entry(str(role), message.get("content"), message.get("role_name"), bool(calls), payload)


def to_record(entry: Entry) -> MemoryRecord | None:
    """None for what CAMEL cannot show, such as another framework's tool traffic."""
    try:
        if data := payloads.unpack(_RECORD, entry.payload):
            return _record(data)
        if data := payloads.unpack(_DICT, entry.payload):
            return MemoryRecord.from_dict(_dict(data))
    except (KeyError, TypeError, ValueError, AttributeError, OSError):
        # A record that CAMEL's own form has broken still has its text.
        pass
    if not entry.is_plain_talk:
        return None
    return MemoryRecord(
        message=BaseMessage(entry.role, RoleType(entry.role), None, entry.text),
        role_at_backend=OpenAIBackendRole(entry.role),
        uuid=uuid5(NAMESPACE_OID, f"{entry.seq} {entry.at}"),
        timestamp=entry.at.timestamp(),
    )


def to_dict(entry: Entry) -> dict[str, Any] | None:
    if data := payloads.unpack(_DICT, entry.payload):
        return _dict(data)
    record = to_record(entry)
    return record.to_dict() if record else None


def uuid_of(entry: Entry) -> str | None:
    if data := payloads.unpack(_RECORD, entry.payload):
        return str(data["uuid"])
    uuid = (to_dict(entry) or {}).get("uuid") if entry.role != "tool" or entry.text else None
    return None if uuid is None else str(uuid)


def traffic(entry: Entry) -> dict[str, Any]:
    """Its `tool_calls`, or its `tool_call_id` and the result as `content`."""
    data = payloads.unpack(_RECORD, entry.payload) or payloads.unpack(_DICT, entry.payload) or {}
    members: dict[str, Any] = data.get("readable", {})
    return members


def is_filler(entry: Entry) -> bool:
    record = to_record(entry)
    return record is not None and speech.is_filler(entry.text, record.message.role_name)


def _entry(role: str, content: object, role_name: object, calls: bool, payload: bytes) -> Entry:
    text = content if isinstance(content, str) else ""
    name = speech.name(role_name) if role == "user" else None
    entry = Entry.new(role, text, payload, speech.words(role, text, str(role_name), calls), name)
    entry.carries_on = speech.is_filler(text, str(role_name))
    return entry


def _readable(fields: dict[str, Any], role: str) -> dict[str, Any]:
    """For the store's screens: what the text that is stored beside the payload does not show."""
    name, call_id = fields.get("func_name"), fields.get("tool_call_id")
    # A storage is given the members of `meta_dict` among the message's own.
    meta = fields.get("meta_dict") or fields
    if name and role in ("tool", "function"):
        text = payloads.text_of(result := fields.get("result"))
        content = {"json": result if readable(text) == text and not _shown(result) else readable(text)}
        return {"readable": {"content": [content], "tool_call_id": call_id, "name": name}}
    members: dict[str, Any] = {}
    if name:
        members["tool_calls"] = [{"id": call_id, "name": name, "args": fields.get("args")}]
    elif isinstance(meta, dict) and meta.get("tool_calls"):
        members["tool_calls"] = meta["tool_calls"]
    thought, pictures = fields.get("reasoning_content"), fields.get("image_list")
    if thought or pictures:
        said = [{"thinking": thought or ""}, {"text": fields.get("content") or ""}]
        members["content"] = [*said, *({"type": "image"} for _ in pictures or ())]
    return {"readable": members} if members or not fields.get("content") else {}


def _shown(result: Any) -> str | None:
    """The model sees `str(result)`. It is kept too, unless the result is sure to give the same again."""
    if result is None or type(result) is str:
        return None
    text, packed = payloads.text_of(result), payloads.pack(_DICT, result)
    # A set's order differs between processes.
    return text if b'set"' in packed or str(payloads.unpack(_DICT, packed)) != text else None


def _as_shown(message: dict[str, Any], shown: str | None) -> None:
    if shown is not None and str(message["result"]) != shown:
        message["result"] = shown


def _dict(data: dict[str, Any]) -> dict[str, Any]:
    record: dict[str, Any] = data["record"]
    if data["shown"] is not None:
        _as_shown(record["message"], data["shown"])
    return record


def _record(data: dict[str, Any]) -> MemoryRecord:
    fields = data["message"]
    _as_shown(fields, data.pop("shown"))
    data.pop("readable", None)
    fields["role_type"] = RoleType(fields["role_type"])
    if fields["image_list"] is not None:
        fields["image_list"] = [images.from_data(image) for image in fields["image_list"]]
    kind = FunctionCallingMessage if "func_name" in fields else BaseMessage
    known = {field.name for field in dataclasses.fields(kind)}
    message = kind(**{name: value for name, value in fields.items() if name in known})
    return MemoryRecord(**{**data, "message": message})
