"""What belongs together in a transcript: a user's message, the tool traffic that it led to, and the reply."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from memcroft.inputs import NewMessage
from memcroft.runtime import clock
from memcroft.storage.change import Change
from memcroft.storage.reads import walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage, fields_of, rewrite

# Anthropic and Bedrock send a tool's result as the user's message, which may also have words of theirs.
Part = Literal["user", "assistant", "result", "user and result", "other"]

# A reply answers all that the user has just said, in up to so many messages within so long.
_MOST_IN_A_ROW = 8
ANSWER_TIME = 600 * clock.SECOND


class Rest(NamedTuple):
    """The assistant's messages and the tools' results after a user's message."""

    messages: list[StoredMessage]
    # The session ends there, so a reply, or more of it, may be on its way.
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
    return Rest(found, awaited=reached == session.last and asked.seq > session.floor)


def question_of(change: Change, action: Record) -> str | None:
    """The turn of the user's message that led to an action."""
    session = SessionHead.read(change, action.session_ref)
    prefix = change.partition.messages(session.ref)
    call = change.partition.message(session.ref, action.range[0]).sk.removeprefix(prefix.sk)
    for item in walk(change.store.table, prefix, high=call, descending=True, page=8):
        if session.holds((one := StoredMessage.of(item)).seq) and part_of(change, one).startswith("user"):
            return one.turn
    return None


def results_of(change: Change, call: StoredMessage) -> Iterator[StoredMessage]:
    """The tools' results that come straight after an assistant's message, and mean nothing without it."""
    if part_of(change, call) == "assistant":
        for message, part in _following(change, call):
            if part not in ("result", "user and result"):
                return
            yield message


def delete_traffic(change: Change, message: StoredMessage) -> None:
    """Delete a message that has no turn. One with a user's words loses only its results."""
    if not message.turn:
        return message.delete(change)
    fields = fields_of(message.whole_body(change.store, change.head) or b"{}")
    fields |= {"content": [part for part in fields["content"] if not _is_traffic(part)], "payload": None}
    return rewrite(change, message, NewMessage.model_construct(**fields).body())


def part_of(change: Change, message: StoredMessage) -> Part:
    return part_in(
        fields_of(message.whole_body(change.store, change.head) or b"{}"), spoken=bool(message.turn)
    )


def part_in(fields: dict[str, Any], *, spoken: bool) -> Part:
    role, content = fields.get("role"), fields.get("content")
    has_traffic = isinstance(content, list) and any(map(_is_traffic, content))
    if role == "assistant":
        return "assistant"
    if role == "user":
        return "user" if not has_traffic else "user and result" if spoken else "result"
    return "result" if role in ("tool", "function") else "other"


def _is_traffic(part: dict[str, Any]) -> bool:
    return any(word in str(part.get("type") or list(part)) for word in ("tool", "function"))


def _following(change: Change, first: StoredMessage) -> Iterator[tuple[StoredMessage, Part]]:
    session, partition = SessionHead.read(change, first.session), change.partition
    # What follows a message of a replaced transcript is another conversation.
    if first.seq < session.last and (session.holds(first.seq) or first.seq in session.removed):
        for item in change.after(partition.message(session.ref, first.seq), partition.messages(session.ref)):
            if session.holds((message := StoredMessage.of(item)).seq):
                yield message, part_of(change, message)
