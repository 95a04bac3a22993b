"""A session log of Claude Code. Much of what it files under `user` was written by the program."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from memcroft import NewMessage
from memcroft_cli.transfer.fields import BLANK, Fields, LeftOutError
from memcroft_cli.transfer.formats.base import REPLACED, Format, json_rows, members
from memcroft_cli.transfer.items import Item, message
from memcroft_cli.transfer.plan import Plan
from memcroft_cli.transfer.rows import Row
from memcroft_cli.transfer.source import InputFile
from memcroft_cli.transfer.survey import Survey

_SPEAKERS = ("user", "assistant")
_NOT_SAID = {
    "isMeta": "messages that the program wrote",
    "isApiErrorMessage": "messages that the program wrote",
    "isCompactSummary": "summaries",
    "isSidechain": "messages of subagents",
}
_INSERTED = re.compile(
    r"<(system-reminder|task-notification|(?:local-)?command-\w+|bash-\w+|ide_\w+)>.*?(</\1>|\Z)"
    r"|\[Request interrupted by user[^\]\n]{0,40}\]",
    re.DOTALL,
)


def _claims(fields: dict[str, Any]) -> bool:
    said = "sessionId" in fields and isinstance(fields.get("message"), dict)
    return said or "leafUuid" in fields or "parentUuid" in fields


def _rows(file: InputFile, plan: Plan, survey: Survey) -> Iterator[Row]:
    abandoned = _abandoned(row.fields for row in json_rows(file, plan, survey))
    for row in json_rows(file, plan, survey):
        line = members(row.fields)
        if line.get("type") in _SPEAKERS and str(line.get("uuid")) in abandoned:
            survey.left_out[REPLACED] += 1
        else:
            yield row


def _abandoned(lines: Iterable[object]) -> set[str]:
    """The lines of the tries that were rewound. Calls of several tools at once fork the log too, and stay."""
    parents: dict[str, str] = {}
    # For each line, the latest message at or above it. For each try, what it answers or follows.
    said: dict[str, str] = {}
    tries: dict[str, tuple[tuple[str, str], str]] = {}
    prompts: set[str] = set()
    for line in map(members, lines):
        if line.get("isSidechain") or not line.get("uuid") or (key := str(line["uuid"])) in parents:
            continue
        parents[key] = parent = str(line.get("parentUuid") or line.get("logicalParentUuid") or "")
        above, body = said.get(parent, parent), members(line.get("message"))
        is_message = line.get("type") in _SPEAKERS and not line.get("isMeta")
        said[key] = key if is_message else above
        parts = body["content"] if isinstance(body.get("content"), list) else []
        is_result = any(members(part).get("type") == "tool_result" for part in parts)
        if is_message and line["type"] == "user" and not (is_result or line.get("isCompactSummary")):
            prompts.add(key)
            tries[key] = (above or str(line.get("sessionId")), "prompt"), key
        elif is_message and line["type"] == "assistant" and above in prompts:
            tries[key] = (above, "reply"), str(body.get("id") or key)
    return _losers(parents, tries)


def _losers(parents: dict[str, str], tries: dict[str, tuple[tuple[str, str], str]]) -> set[str]:
    """Of the tries at one place, the one that leads to the latest line stays."""
    winners: dict[tuple[str, str], str] = {}
    lost: set[str] = set()
    unmet, inner = dict(parents), set(parents.values())
    for key in reversed(parents):
        while key in unmet:
            # A line with no link at either end is in no tree.
            if key in tries and (parents[key] or key in inner):
                place, attempt = tries[key]
                if winners.setdefault(place, attempt) != attempt:
                    lost.add(key)
            key = unmet.pop(key)
    for key, parent in parents.items():
        if parent in lost:
            lost.add(key)
    return lost


def _read(record: Fields) -> Iterator[Item]:
    if record.values.get("type") not in _SPEAKERS:
        raise LeftOutError("summaries and other lines that are no message")
    for flag, what in _NOT_SAID.items():
        if record.take(flag):
            raise LeftOutError(what)
    record.take("type")
    if not (content := record.get("text", "message.content")):
        raise LeftOutError(BLANK)
    role = record.role(record.get("role", "message.role", "type"))
    item = message(
        record.session("sessionId"), record.user(), role=role, content=content, at=record.time("timestamp")
    )
    said = item.content
    if isinstance(said, NewMessage) and role == "user" and _INSERTED.search(said.spoken_text()):
        said.index_text = _INSERTED.sub("", said.spoken_text()).strip()
    yield item


FORMAT = Format("claude-code", "a session log of Claude Code", _read, _claims, _rows)
