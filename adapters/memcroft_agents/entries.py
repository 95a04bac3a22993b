"""A message of a conversation, stored or still on its way."""

from __future__ import annotations

import re
import secrets
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

from memcroft import Limits, Message, TooLargeError

# A message may have 3 MB. The rest is room for its readable text.
PAYLOAD_BYTES = 2_800_000
_READABLE_BYTES = 100_000
# A model reads the full-width and small forms of these signs as it reads the signs themselves.
_BRACKETS = str.maketrans("<＜﹤〈>＞﹥〉［﹇］﹈｜￨", "‹‹‹‹››››[[]]||")
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(</\1>|\Z)", re.DOTALL)


def now() -> datetime:
    return datetime.now(timezone.utc)


@dataclass(eq=False)
class Entry:
    role: str
    # What other surfaces read. The exact message is the payload.
    text: str
    payload: bytes | None = None
    # The part that recall may find.
    said: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    at: datetime = field(default_factory=now)
    # Names the event, so every try to write it is the same write.
    key: str = field(default_factory=lambda: secrets.token_hex(16))
    seq: int | None = None
    archived: bool = False
    indexed: bool = False
    # The framework's own id for the message, once it has been looked up in the payload.
    uuid: str | None = None
    # A key covers the time too, so a message that may come again under a framework's id sends none.
    sends_time: bool = True
    # Who spoke.
    name: str | None = None
    # An erase that came after this moment refuses the message.
    made_at: datetime = field(default_factory=now)
    forgotten: bool = False
    # The store had it already.
    repeated: bool = False
    # A program wrote it as the user, within a turn that it does not begin.
    carries_on: bool = False
    # Its words were changed in the store, by an update of its turn.
    edited: bool = False
    # Of an action's record: its call, or which call it answers, as members of an OpenAI message.
    traffic: dict[str, Any] | None = None

    @classmethod
    def new(cls, role: str, text: str, payload: bytes | None, said: str = "", name: object = None) -> Entry:
        if payload and len(payload) > PAYLOAD_BYTES:
            raise TooLargeError(
                f"A message takes {len(payload):,} bytes, and the limit is {PAYLOAD_BYTES:,}. Nothing of its "
                "batch was stored. Keep the attachment elsewhere and send a link."
            )
        return cls(
            role, readable(text), payload, readable(said), indexed=bool(said.strip()), name=speaker_name(name)
        )

    @classmethod
    def stored(cls, message: Message) -> Entry:
        content = message.content or ""
        if not isinstance(content, str):
            content = "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
        entry = cls(message.role, content, message.payload, "", message.metadata, message.at, key="")
        entry.seq, entry.archived, entry.indexed = message.seq, message.archived, message.turn is not None
        entry.name, entry.edited = message.name, message.edited
        return entry

    @property
    def is_plain_talk(self) -> bool:
        """Whether a framework that cannot read the payload should show the text."""
        return self.role in ("user", "assistant") and bool(self.text.strip())

    def marked(self, **metadata: Any) -> Entry:
        """The same message as a new event."""
        return replace(self, metadata=metadata, key=secrets.token_hex(16), seq=None, archived=False)

    def fields(self) -> dict[str, Any]:
        return {
            "role": self.role,
            "content": self.text,
            "name": self.name,
            "payload": self.payload,
            "index": self.indexed,
            "index_text": self.said if self.indexed and self.said != self.text else None,
            "metadata": self.metadata,
            "at": self.at if self.sends_time else None,
            "key": self.key,
            "made_at": self.made_at,
            **(self.traffic or {}),
        }


def readable(text: str) -> str:
    """Valid text within a memory's limit: of a longer one, the start and the end."""
    data, half = text.encode(errors="replace"), _READABLE_BYTES // 2 - 4
    if len(data) <= _READABLE_BYTES:
        return data.decode()
    return f"{data[:half].decode(errors='ignore')} … {data[-half:].decode(errors='ignore')}"


def speaker_name(name: object) -> str | None:
    """A framework takes any name, and a message should not be refused for one."""
    if not isinstance(name, str):
        return None
    return name.encode(errors="replace")[: Limits.NAME_BYTES].decode(errors="ignore").strip() or None


def one_line(text: str, most: int) -> str:
    """At most `most` characters and an ellipsis, on one line, with nothing that could open a tag."""
    visible = "".join(character if character.isprintable() else " " for character in text[:most])
    return visible.translate(_BRACKETS) + ("…" if len(text) > most else "")


def without_thinking(text: str) -> str:
    """Some models put their reasoning at the start of the reply itself."""
    return _THINKING.sub("", text).strip()
