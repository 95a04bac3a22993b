"""Zep's messages, and its graph's episodes, edges and nodes."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

from memcroft_cli.transfer.fields import BLANK, Fields, LeftOutError
from memcroft_cli.transfer.formats.base import Format, members
from memcroft_cli.transfer.items import Item, message, note, unique_id
from memcroft_cli.transfer.times import read_time

_USERS = ("user_id", "user_uuid")


def _claims(fields: dict[str, Any]) -> bool:
    if "uuid" not in fields and "uuid_" not in fields:
        return "summary" in fields and "last_summarized_at" in fields
    is_summary = "summary" in fields and "created_at" in fields
    said = "content" in fields and fields.keys() & {"role", "role_type", "thread_uuid", "processed", "source"}
    return "fact" in fields or is_summary or bool(said)


def _read(record: Fields) -> Iterator[Item]:
    theirs = unique_id(record.take("uuid", "uuid_"))
    if record.has("fact"):
        ends = [read_time(record.take(name), record.plan.date_order) for name in ("invalid_at", "expired_at")]
        if (end := ends[0] or ends[1]) and end <= datetime.now(timezone.utc):
            raise LeftOutError("facts that are no longer true")
        at = record.time("valid_at") or record.time("created_at")
        yield note(record.get("text", "fact"), record.user(*_USERS), id=theirs, at=at, expires_at=end)
    elif record.has("summary"):
        if not (summary := record.get("text", "summary")):
            raise LeftOutError("nodes with no summary")
        # A node has a name, and a thread's summary has none.
        name = record.take("name", purpose="text")
        text = f"{name}: {summary}"
        item = note(text if name else summary, record.user(*_USERS), id=theirs, at=record.time("created_at"))
        item.first_read = {} if name else {"text": text}
        yield item
    elif not (content := record.get("text", "content")):
        raise LeftOutError(BLANK)
    else:
        yield _said(record, content, theirs)


def _said(record: Fields, content: object, theirs: str | None) -> Item:
    at, user = record.time("reference_time") or record.time("created_at"), record.user(*_USERS)
    metadata = members(record.take("metadata"))
    # Before version 3, `role` was the speaker's name.
    old = record.has("role_type")
    role = record.get("role", "role_type" if old else "role")
    if not role and record.has("source"):
        return note(content, user, id=theirs, at=at, metadata=metadata)
    if not role or (role == "norole" and role not in record.plan.roles):
        record.survey.lacking["role"] += 1
        role = "user"
    threads = ("thread_uuid", "thread_id", "session_id")
    return message(
        record.session(*threads, around=threads),
        user,
        role=record.role(role),
        content=content,
        name=record.get("name", "role" if old else "name", "role_name") or None,
        at=at,
        metadata=metadata,
    )


FORMAT = Format("zep", "Zep's messages, episodes, edges or nodes", _read, _claims, sort=True)
