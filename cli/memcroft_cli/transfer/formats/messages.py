"""Messages with a role and a text, as OpenAI, Anthropic, Bedrock and Gemini write them, or a table's rows.

A message is known by all that is read from it. So what is read from a record that imports today, with its
metadata, must not change: the next import of the same file would store it again.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from memcroft import InvalidRequestError, NewMessage
from memcroft.api.operations import validated
from memcroft_cli.transfer import csv_file
from memcroft_cli.transfer.fields import BLANK, ROLE_WORDS, Fields, LeftOutError
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.items import Item
from memcroft_cli.transfer.rows import NAMES, given, is_record, plain_name
from memcroft_cli.transfer.times import read_time

# A bare "timestamp" or "date" beside the messages may be that of the export, and so new at every rerun.
BEGAN = ("created_at", "created")

_CLOCK = re.compile(r"\d{1,2}:\d\d")
_WORDLESS = ("tool_calls", "function_call", "refusal")


def _read_json(record: Fields) -> Iterator[Item]:
    names = NAMES["text"] if record.has(*NAMES["text"], *_WORDLESS) else ("parts",)
    content = record.get("text", *names)
    if content == "" and "text" not in record.plan.fields:
        # Vercel's AI SDK leaves `content` empty, and has the words in `parts`.
        content = record.take("parts", purpose="text") or content
    role, name = _speaker(record)
    if role is None and "text" not in record.plan.fields:
        raise InvalidRequestError("It has no 'role'. Name the field that holds it with --map role=FIELD.")
    if content is None and not record.has(*names, *_WORDLESS):
        if "text" in record.plan.fields:
            raise LeftOutError(BLANK)
        raise InvalidRequestError("It has no 'content'. Name the field that holds it with --map text=FIELD.")
    calls = {key: record.take(key) or None for key in ("tool_calls", "tool_call_id")}
    nested = any(plain_name(key) == "metadata" and isinstance(one, dict) for key, one in record.rest.items())
    metadata = record.take("metadata") if nested else {}
    parts = [_part(part) for part in content] if isinstance(content, list) else content
    yield _item(record, role, {"content": parts, "name": name, **calls}, metadata)


def _read_table(record: Fields) -> Iterator[Item]:
    if not (content := record.get("text", *NAMES["text"])):
        raise LeftOutError(BLANK)
    role, name = _speaker(record)
    yield _item(record, role, {"content": content, "name": name}, {})


def _speaker(record: Fields) -> tuple[Any, Any]:
    role, name = record.get("role", "role"), record.get("name", *NAMES["name"])
    if role is None and str(name).lower() in ROLE_WORDS and not record.has("name"):
        role, name = name, None
        record.get("role", *NAMES["name"])
    elif role is None and name and record.plan.roles.keys() & {str(name).strip().lower(), "*"}:
        role = record.get("role", *NAMES["name"])
    elif role is not None and record.has("role_type") and not record.knows_role(role):
        # Zep once kept the speaker's name in `role`.
        role, name = record.get("role", "role_type"), name or role
    return role, name or None


def _item(record: Fields, role: object, message: dict[str, Any], metadata: dict[str, Any]) -> Item:
    record.survey.lacking["role"] += role is None
    message |= {"role": "user" if role is None else record.role(role), "at": _time(record)}
    session, user = record.session(*NAMES["session"]), record.user("user_id")
    message["metadata"] = {**given(record.rest), **metadata}
    return Item(validated(NewMessage, message), session, user)


def _time(record: Fields) -> datetime | None:
    when = record.get("time", *NAMES["time"])
    if _CLOCK.match(str(when)):
        days = [name for name in (*record.plan.fields.get("time", ()), "date") if name]
        for day in (record.take(name, purpose="time") for name in days):
            if day and day != when:
                when = f"{day} {when}"
                break
    elif when and len(mapped := record.plan.fields.get("time", ())) > 1:
        clocks = [record.take(name, purpose="time") for name in mapped]
        when = " ".join([str(when), *(str(clock) for clock in clocks if _CLOCK.match(str(clock)))])
    return read_time(when or record.inherited("time", *BEGAN), record.plan.date_order)


def _part(part: Any) -> Any:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    # OpenAI's threads hold the words one level further down.
    if isinstance(part, dict) and isinstance(text := part.get("text"), dict) and "value" in text:
        return {**part, **given({k: v for k, v in text.items() if k != "value"}), "text": text["value"]}
    return part


FORMAT = Format(
    "messages",
    "chat messages in JSON, as of OpenAI, Anthropic, Bedrock or Gemini",
    _read_json,
    is_record,
)
TABLE = Format("csv", "a table with a header row", _read_table, rows=csv_file.read)
