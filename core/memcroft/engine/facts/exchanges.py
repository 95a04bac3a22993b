"""What belongs together in a transcript: a user's message, the tool traffic that it led to, and the reply."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from memcroft.api import speech
from memcroft.runtime import clock
from memcroft.storage.change import Change
from memcroft.storage.sessions import SessionHead, StoredMessage, fields_of

Part = Literal["user", "assistant", "result", "other"]

# A reply answers all that the user has just said, in up to so many messages within so long.
_MOST_IN_A_ROW = 8
ANSWER_TIME = 600 * clock.SECOND


class Rest(NamedTuple):
    """The assistant's messages and the tools' results after a user's message."""

    messages: list[StoredMessage]
    # The session ends there with no reply, which may be on its way.
    awaited: bool


def rest_of(change: Change, asked: StoredMessage) -> Rest:
    found: list[StoredMessage] = []
    reached = asked.seq
    for message, part in _following(change, asked):
        if part == "user":
            in_a_row = not found and message.seq == reached + 1 < asked.seq + _MOST_IN_A_ROW
            if not (in_a_row and message.at - asked.at <= ANSWER_TIME):
                return Rest(found, awaited=False)
        elif part != "other":
            found.append(message)
        reached = message.seq
    session = SessionHead.read(change, asked.session)
    is_last = reached == session.last and asked.seq > session.floor
    return Rest(found, awaited=is_last and not (found and (found[-1].turn or found[-1].withdrawn)))


def results_of(change: Change, call: StoredMessage) -> Iterator[StoredMessage]:
    """The tools' results that come straight after an assistant's message, and mean nothing without it."""
    if part_of(change, call) == "assistant":
        for message, part in _following(change, call):
            if part != "result":
                return
            yield message


def part_of(change: Change, message: StoredMessage) -> Part:
    return part_in(
        fields_of(message.whole_body(change.store, change.head) or b"{}"), spoken=bool(message.turn)
    )


def part_in(fields: dict[str, Any], *, spoken: bool) -> Part:
    role, content = fields.get("role"), fields.get("content")
    # Anthropic and Bedrock send a tool's result as the user's message.
    is_result = not spoken and isinstance(content, list) and any(map(speech.is_workings, content))
    if role in ("tool", "function") or (role == "user" and is_result):
        return "result"
    return "user" if role == "user" else "assistant" if role == "assistant" else "other"


def _following(change: Change, first: StoredMessage) -> Iterator[tuple[StoredMessage, Part]]:
    session, partition = SessionHead.read(change, first.session), change.partition
    # What follows a message of a replaced transcript is another conversation.
    if first.seq < session.last and (session.holds(first.seq) or first.seq in session.removed):
        for item in change.after(partition.message(session.ref, first.seq), partition.messages(session.ref)):
            if session.holds((message := StoredMessage.of(item)).seq):
                yield message, part_of(change, message)
