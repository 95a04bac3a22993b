"""What a format's reader gives: a message or a note, and where it belongs."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from memcroft import NewMessage, NewNote
from memcroft.api import speech
from memcroft.api.fields import without_surrogates
from memcroft.api.operations import validated
from memcroft.errors import TooLargeError
from memcroft_cli.transfer.fields import BLANK, LeftOutError

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Item:
    content: NewMessage | NewNote
    session: str | None = None
    # Whose it is, if the file says.
    user: str | None = None
    # Where it stands among messages of the same time, in a format that is sorted.
    position: tuple[int, int] = (0, 0)
    # What had to be changed to store it, in words that follow a number.
    remark: str | None = None
    # The fields that earlier releases read otherwise. Its key is made with these, so that it is still known.
    first_read: dict[str, Any] = field(default_factory=dict)


def message(session: str | None, user: str | None = None, **fields: Any) -> Item:
    """Parts that are all text become one text. A message that is too large keeps only its words."""
    if fields.get("index"):
        # Its role decides, as for any message.
        del fields["index"]
    parts = fields.get("content")
    if isinstance(parts, list) and all(map(_is_text, parts)):
        fields["content"] = "\n".join(part if isinstance(part, str) else part["text"] for part in parts)
    try:
        return Item(validated(NewMessage, fields), session, user)
    except TooLargeError:
        if not isinstance(parts, list):
            raise
    fields["content"] = speech.spoken([part for part in parts if isinstance(part, dict)], fields["role"])
    remark = "messages are too large, and keep only their words"
    return Item(validated(NewMessage, fields), session, user, remark=remark)


def note(text: object, user: str | None = None, **fields: Any) -> Item:
    if isinstance(text, str) and not text.strip():
        raise LeftOutError(BLANK)
    return Item(validated(NewNote, {"text": without_surrogates(text), **fields}), user=user)


def unique_id(theirs: object) -> str | None:
    """Only an id that is unique everywhere is safe to keep, since saving an id again replaces its note."""
    return str(theirs) if _UUID.fullmatch(str(theirs)) else None


def tool_call(call_id: object, name: object, arguments: object) -> dict[str, Any]:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def _is_text(part: object) -> bool:
    if not isinstance(part, dict):
        return isinstance(part, str)
    return part.get("type", "text") == "text" and isinstance(part.get("text"), str) and "thought" not in part
