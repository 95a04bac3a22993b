"""ShareGPT's conversations, in which many data sets are kept."""

from __future__ import annotations

from collections.abc import Iterator

from memcroft_cli.transfer.fields import BLANK, Fields, LeftOutError
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.items import Item, message
from memcroft_cli.transfer.rows import NAMES

_ROLES = {"function_call": "assistant", "observation": "tool", "function_response": "tool"}


def _read(record: Fields) -> Iterator[Item]:
    speaker = record.get("role", "from")
    role = record.role(speaker, **_ROLES)
    if not (content := record.get("text", "value")):
        raise LeftOutError(BLANK)
    yield message(
        record.session(around=(*NAMES["session"], "id")),
        record.user("user_id"),
        role=role,
        content=content,
        at=record.time(*NAMES["time"], around=("created_at",)),
        index=speaker != "function_call",
    )


FORMAT = Format("sharegpt", "ShareGPT conversations", _read, lambda one: "from" in one and "value" in one)
