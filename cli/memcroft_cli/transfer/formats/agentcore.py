"""AgentCore Memory's events and records, as `ListEvents` and `ListMemoryRecords` return them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from memcroft import InvalidRequestError
from memcroft.api.ids import hashed
from memcroft_cli.transfer import json_file, namespaces
from memcroft_cli.transfer.fields import BLANK, Fields, LeftOutError
from memcroft_cli.transfer.formats.base import Format, members, objects
from memcroft_cli.transfer.items import Item, message, note

_STATE = "payloads that hold state or checkpoints"
# What the SDK's converter to OpenAI's form writes.
_OPENAI_MEMBERS = {"role", "content", "tool_calls", "tool_call_id", "status", "_strands_reasoning_content"}
_OPENAI_ROLES = ("user", "assistant", "system", "tool")


def _read(record: Fields) -> Iterator[Item]:
    if record.has("memory_record_id"):
        yield _record(record)
    else:
        yield from _event(record)


def _event(event: Fields) -> Iterator[Item]:
    actor, session, at = event.user("actorId"), event.session("sessionId"), event.time("eventTimestamp")
    if (branch := event.take("branch.name", purpose="session")) not in (None, "main"):
        session = f"{session}/{branch}"
    event_id = event.take("eventId")
    number = re.match(r"0*(\d{1,18})#", str(event_id))
    # Events of the same time and number are newest first, like all others.
    turn = event.survey.count("events")
    metadata = _metadata(event)
    for position, payload in enumerate(objects(event.take("payload"), "payload")):
        key = f"agentcore-{hashed(ascii(event_id), str(position))}" if event_id else None
        inner, shared = event.inner(payload), {"at": at, "key": key, "metadata": metadata}
        try:
            if (data := inner.take("json.content", purpose="text")) is not None:
                item = note(
                    data if isinstance(data, str) else json.dumps(data, ensure_ascii=False), actor, **shared
                )
            else:
                item = message(session, actor, **shared, **_said(inner))
        except LeftOutError as what:
            event.survey.left_out[str(what)] += 1
            continue
        item.position = int(number[1]) if number else 0, -turn
        yield item


def _said(payload: Fields) -> dict[str, Any]:
    if payload.has("conversational"):
        text = payload.get("text", "conversational.content.text")
        role = payload.get("role", "conversational.role")
    else:
        # Strands keeps a long message in a blob, as a list of its JSON and its role.
        match _parsed(payload.take("blob", "json")):
            case [str(text), str(role)] if _wrapped(text):
                payload.take("blob", purpose="text")
            case _:
                raise LeftOutError(_STATE)
    said = _wrapped(text) or {"content": text}
    if not (said.get("content") or said.get("tool_calls")):
        raise LeftOutError(BLANK)
    kept = {name: said.get(name) or None for name in ("content", "tool_calls", "tool_call_id")}
    return {"role": payload.role(said.get("role", role), other="system"), **kept}


def _wrapped(text: object) -> dict[str, Any] | None:
    """The message in the JSON that Strands stores. If a guardrail replaced it, the replacement."""
    stored = members(_parsed(text))
    if "role" in stored and "content" in stored and stored.keys() <= _OPENAI_MEMBERS:
        is_message = stored["role"] in _OPENAI_ROLES and isinstance(stored["content"], str | None)
        return stored if is_message else None
    said = members(stored.get("redact_message") or stored.get("message"))
    return said if "message_id" in stored and isinstance(said.get("content"), list) else None


def _record(record: Fields) -> Item:
    text, theirs = record.get("text", "content.text"), record.take("memoryRecordId")
    paths = record.take("namespaces")
    paths = [str(path) for path in paths] if isinstance(paths, list) else []
    plan, survey = record.plan, record.survey
    actor = record.user("actorId")
    if actor is None and (plan.namespaces or record.has("actor_id")):
        record.take("namespaces", purpose="user")
        if (actor := namespaces.actor(paths, plan.namespaces)) is None:
            survey.warn(f"The record {theirs} in {', '.join(paths)} has no single actor, and is left out.")
            raise LeftOutError("records with no single actor")
    elif actor is None and survey.count("namespaces", ascii(paths)) > 1:
        plan.refuse_mixing(
            "has records in several namespaces, which may be different users'",
            "and pass --namespace '/users/{actorId}/facts'",
        )
    survey.warn("Records cite no events, so they become notes: forgetting a message does not remove them.")
    metadata = {"namespaces": paths, **_metadata(record)}
    # The strategy for preferences writes JSON.
    if isinstance(preference := members(_parsed(text)).get("preference"), str) and preference.strip():
        metadata |= {key: value for key, value in _parsed(text).items() if key != "preference"}
        text = preference
    return note(text, actor, id=theirs, at=record.time("createdAt"), metadata=metadata)


def _metadata(record: Fields) -> dict[str, Any]:
    """Each value is wrapped in an object that names its type."""
    wrapped = members(record.take("metadata"))
    return {key: next(iter(members(value).values()), value) for key, value in wrapped.items()}


def _parsed(value: object) -> Any:
    try:
        return json_file.parsed(0, value) if isinstance(value, str) else value
    except InvalidRequestError:
        return None


FORMAT = Format(
    "agentcore",
    "AgentCore Memory's events or records",
    _read,
    lambda one: "memoryRecordId" in one or ("eventId" in one and "actorId" in one),
    sort=True,
    extract=False,
)
