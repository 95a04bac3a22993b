"""A session log of Claude Code. Much of what it files under `user` was written by the program."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from memcroft import NewMessage
from memcroft_cli.transfer.fields import BLANK, Fields, LeftOutError
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.items import Item, message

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


def _read(record: Fields) -> Iterator[Item]:
    if record.values.get("type") not in ("user", "assistant"):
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


FORMAT = Format("claude-code", "a session log of Claude Code", _read, _claims)
