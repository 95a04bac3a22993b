"""The turns that a message is recalled by."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from memcroft import limits
from memcroft.api import speech
from memcroft.api.fields import storable
from memcroft.api.ids import turn_id
from memcroft.inputs import NewMessage
from memcroft.secrets import masking
from memcroft.storage.change import Change
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead

_ADVICE = "Give it index_text to make it recallable, or index=False if it need not be."


def texts(said: str) -> list[str]:
    """One for each of its turns. Past the most that a message has, the last is its end."""
    pieces = [piece for piece in _pieces(said) if piece.strip()]
    return (
        pieces if len(pieces) <= limits.MESSAGE_TURNS else [*pieces[: limits.MESSAGE_TURNS - 1], pieces[-1]]
    )


def placed(change: Change, session: SessionHead, turn: Record) -> Record:
    """The turn as the session's next one. The caller saves both."""
    session.turns += 1
    while change.head.restored and change.record(turn_id(session.thread, session.turns)):
        session.turns += 1
    place = session.thread, session.turns
    turn = replace(turn, id=turn_id(*place), thread=place[0], position=place[1])
    turn.via_session = session.thread == change.partition.thread(session.ref)
    change.assume_absent(change.partition.memory(turn.ref))
    return turn


def warnings(message: NewMessage) -> Iterator[str]:
    """What recall will not find of it."""
    said = message.spoken_text()
    if len(said) > limits.TEXT_BYTES and sum(1 for _ in _pieces(said)) > limits.MESSAGE_TURNS:
        yield "A very long message was stored, but only its start and its end can be recalled. Split it up."
    if not message.is_indexed or message.index_text is not None:
        return
    if isinstance(message.content, list) and speech.unread(message.content):
        yield f"A message was stored, but has parts that are not text, which recall cannot find. {_ADVICE}"
    elif not (message.tool_calls or said) and speech.said_elsewhere(message.content, message.extra):
        yield f"A message was stored, but has no content, and recall reads no other member. {_ADVICE}"


def digested(message: NewMessage) -> str:
    """The text in a message's digest. It is part of the format: a retry may come from another release."""
    content = message.content if message.index_text is None else message.index_text
    if isinstance(content, list):
        typed = (part.get("text") for part in content if part.get("type") in speech.TEXT_TYPES)
        content = "\n".join(text for text in typed if isinstance(text, str))
    text = content if content and message.is_indexed else ""
    data, half = text.encode(), limits.TEXT_BYTES // 2 - 4
    while not _fits(text):
        text = f"{data[:half].decode(errors='ignore')} … {data[-half:].decode(errors='ignore')}"
        half //= 2
    return text


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while not _fits(rest := text[start : start + limits.TEXT_BYTES + 1]):
        rest = rest.encode()[: limits.TEXT_BYTES].decode(errors="ignore")
        while not _fits(rest):
            rest = rest[: len(rest) // 2]
        end = _break_before(text, start + len(rest))
        yield text[start:end]
        start = end
    yield rest


def _break_before(text: str, place: int) -> int:
    """At the end of a sentence or a word if one is near, and never inside a secret."""
    for pattern in (r"[.!?]\s|[\n。！？]", r"\s"):
        if ends := [found.end() for found in re.compile(pattern).finditer(text, place - 1000, place)]:
            place = ends[-1]
            break
    near = place - limits.SECRET_CHARS
    secrets = masking.find(text[near : place + limits.SECRET_CHARS])
    return next((near + one.start for one in secrets if one.start < limits.SECRET_CHARS < one.end), place)


def _fits(text: str) -> bool:
    return len(text.encode()) <= limits.TEXT_BYTES and storable(text)
