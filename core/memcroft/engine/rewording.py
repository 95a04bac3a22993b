"""Changing the words of a turn's message along with the turn's."""

from __future__ import annotations

from memcroft.api import speech
from memcroft.api.operations import validated
from memcroft.engine import actions
from memcroft.engine.facts import cascade, exchanges
from memcroft.inputs import NewMessage
from memcroft.secrets.fields import changes
from memcroft.secrets.walking import Editor, Place, is_opaque
from memcroft.storage import sessions
from memcroft.storage.change import Change
from memcroft.storage.record import Record
from memcroft.storage.sessions import StoredMessage
from memcroft.text import words

# In place of a message's further parts, since model providers refuse an empty one.
_GONE = "…"
_DISTINCTIVE = 20


def reword(change: Change, turn: Record, text: str, marks: list[str]) -> None:
    """Put the text in the turn's message, and take the replies that repeat its old words out of recall."""
    message = StoredMessage.read(change, turn.session_ref, turn.seq or 0)
    if message is None or (body := message.whole_body(change.store, change.head)) is None:
        return
    if turn.role == "user":
        dropped = set(words.terms(turn.text)) - set(words.terms(text))
        for reply in exchanges.rest_of(change, message).messages:
            said_back = (one.text for one in change.records(reply.turns) if one.role == "assistant")
            if dropped.intersection(words.terms(" ".join(said_back))):
                cascade.withdraw(change, reply)
    fields = sessions.fields_of(body)
    content = fields.get("content")
    parts = [[part] for part in content] if isinstance(content, list) else [content]
    said = [speech.spoken(part, fields["role"]) for part in parts] + [
        speech.transcript(fields.get("extra", {}))
    ]
    old = [turn.text] if message.more_turns else [piece for piece in said if piece and piece.strip()]
    if not (turn.text in old or set(words.words(turn.text)).intersection(words.words(" ".join(old)))):
        # The turn was made from an `index_text` that says something else.
        return
    fields |= changes(fields, _Reworder({**dict.fromkeys(old, _GONE), old[0]: text}))
    if fields["payload"] and is_opaque(fields["payload"]):
        fields["payload"] = None
    # Its tool traffic is unchanged, and may hold secrets of its own.
    message.edited, message.secrets = True, [*message.secrets, *marks] if message.actions else marks
    sessions.rewrite(change, message, validated(NewMessage, fields).body())
    actions.reword(change, message, fields)


class _Reworder(Editor):
    def __init__(self, new: dict[str, str]) -> None:
        self._new = new

    def takes_whole(self, text: str) -> bool:
        return text in self._new

    def text(self, text: str, place: Place) -> str:
        if place.structural or place.kind != "text":
            return text
        for old, new in self._new.items():
            # A framework may keep the words inside a text of its own, as after the model's reasoning.
            if text.endswith(old) and (text == old or not text[-len(old) - 1].isalnum()):
                return text.removesuffix(old) + new
            if len(old) >= _DISTINCTIVE and old in text:
                return text.replace(old, new)
        return text
