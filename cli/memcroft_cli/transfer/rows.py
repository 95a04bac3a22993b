"""What a file is cut into, and the names that files use for its fields."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

# For each field its names, the likeliest first. A name added here would change how a file that was imported
# before is read, and so import it twice: `--map` is for other names.
NAMES = {
    "text": ("content", "text", "message", "message_text", "body", "memory", "note", "utterance"),
    "role": ("role",),
    "name": ("name", "speaker", "author", "sender"),
    "session": ("session", "session_id", "conversation", "conversation_id", "thread_id", "chat_id"),
    "time": ("at", "timestamp", "created_at", "datetime", "date_time", "sent_at", "time", "created", "date"),
}


class Row(NamedTuple):
    line: int
    fields: Any
    # The other fields of the objects around it, such as its conversation. The innermost is first.
    around: tuple[dict[str, Any], ...] = ()
    # Which of the file's unnamed conversations it is in.
    conversation: int = 1
    # The list that it was found in, unless that is one of the usual ones, such as `messages`.
    under: str | None = None


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`Created At`, `createdAt` and `created-at` are all `created_at`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", name.strip()).lower()
    return re.sub(r"[\s_/-]+", "_", re.sub(r"\s*\(utc\)$|:$", "", words))


def is_record(fields: dict[str, Any]) -> bool:
    """Whether an object has the usual fields of a message or a memory."""
    names = set(map(plain_name, fields))
    if names & {"role", "role_at_backend", "memory"}:
        return True
    return bool(names.intersection(NAMES["name"][1:]) and names & {*NAMES["text"], "tool_calls"})


def given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
