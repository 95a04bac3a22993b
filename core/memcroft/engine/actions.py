"""Actions: one memory for a tool's call and its result, which may come in different requests."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from memcroft import limits
from memcroft.api import own_tools, readable
from memcroft.api.ids import hashed
from memcroft.api.kinds import Outcome
from memcroft.runtime import clock
from memcroft.secrets import masked
from memcroft.storage import expiring, memories
from memcroft.storage.change import Change
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage, fields_of
from memcroft.text import calls

# A tool's further calls in one turn get no vector, which is most of what an action costs.
_EMBEDDED_IN_TURN = 3
_MOST_NOTED = 60
_MOST_OPEN = 200
_MOST_COMPARED = 200
# Marks a call that stays open until someone speaks, since a framework may try it again under the same id.
_FAILED = "failed"
# Marks a call after which another message has made calls.
_EARLIER = "earlier"
_NO_ID = hashed("", size=4)


class Call(NamedTuple):
    # Hashes of its id and its tool, by which its result finds it.
    id: str
    tool: str
    # None for a tool that does not count. Its result must still go to no other call.
    action: Record | None


class Result(NamedTuple):
    id: str
    tool: str
    text: str
    outcome: Outcome


class Traffic(NamedTuple):
    """What one message calls and answers, and the session's `called` after it."""

    calls: list[Call]
    results: list[Result]
    called: list[str]

    @property
    def actions(self) -> list[Record]:
        return [call.action for call in self.calls if call.action]

    @property
    def is_too_much(self) -> bool:
        return max(len(self.calls), len(self.results)) > limits.MESSAGE_ACTIONS


def read(
    fields: Mapping[str, Any], like: Record, chosen: bool | Sequence[str], called: list[str], *, masks: bool
) -> Traffic:
    """The traffic of a message with these fields. Its actions take their place and time from `like`."""

    def mask(text: str) -> str:
        return masked(text, like.secrets) if masks else text

    traffic = Traffic([], [], list(called))
    for part in readable.parts(fields) if chosen is not False else ():
        names = hashed(part.get("id") or "", size=4), hashed(part.get("name") or "", size=2)
        if part["type"] == "tool_result":
            traffic.results.append(
                Result(*names, calls.shortened(part["text"], mask), _outcome(fields, part))
            )
        elif part["type"] == "tool_call" and fields.get("role") == "assistant":
            tool, arguments, action = part["name"] or "tool", readable.parsed(part["text"]), None
            is_own = own_tools.is_own(tool, arguments if isinstance(arguments, dict) else ())
            counts = (chosen is True or tool in (chosen or ())) and not is_own
            if counts and len(traffic.calls) < limits.MESSAGE_ACTIONS:
                action = replace(like, kind="action", text=calls.spelt(tool, arguments, mask), role=None)
                action.id, action.name = f"action-{secrets.token_hex(12)}", None
                action.outcome, action.places = "unknown", [len(traffic.calls)]
                action.repeated = traffic.called.count(names[1]) >= _EMBEDDED_IN_TURN
                if not action.repeated:
                    traffic.called[:] = [*traffic.called, names[1]][-_MOST_NOTED:]
            traffic.calls.append(Call(*names, action))
    return traffic


class Copies:
    """Tells which messages of a new window only repeat tool traffic that the session has."""

    def __init__(self, change: Change, session: SessionHead) -> None:
        self._change, self._session = change, session
        self._after_copy = True

    def holds(self, fields: Mapping[str, Any]) -> bool:
        """Ask for each message in order. A new call may well get the same result as an old one."""
        if not (parts := _tool_parts(fields)):
            return False
        has_calls = any(part["type"] == "tool_call" for part in parts)
        is_copy = (has_calls or self._after_copy) and parts in self._stored
        if has_calls:
            self._after_copy = is_copy
        return is_copy

    @cached_property
    def _stored(self) -> list[list[readable.Part]]:
        change, session = self._change, self._session
        latest = map(StoredMessage.of, change.under(change.partition.messages(session.ref), _MOST_COMPARED))
        held = (one for one in latest if session.holds(one.seq) and not one.expired(change.now))
        bodies = (one.whole_body(change.store, change.head) if one.actions else one.body for one in held)
        return [_tool_parts(fields_of(body)) for body in bodies if body]


def _tool_parts(fields: Mapping[str, Any]) -> list[readable.Part]:
    return [part for part in readable.parts(fields) if part["type"].startswith("tool_")]


def record(change: Change, session: SessionHead, message: StoredMessage, traffic: Traffic) -> None:
    """Begin and finish the actions of a session's new message. The caller saves both."""
    session.called = traffic.called
    if message.turn:
        session.open_calls = [one for one in session.open_calls if _FAILED not in one]
    _expect(session, traffic.calls)
    for action in traffic.actions:
        change.assume_absent(change.partition.memory(action.ref))
        memories.save(change, replace(action, thread=session.thread, seq=message.seq, position=session.turns))
    finished = {}
    for place, result in enumerate(traffic.results[: limits.MESSAGE_ACTIONS]):
        if call := _answered(session, result):
            session.open_calls.remove(call)
            if result.outcome != "succeeded" and call[2]:
                session.open_calls.append([*call[:3], _FAILED] if result.outcome == "failed" else call[:3])
            finished[call[2]] = place, result
    linked = [action.id for action in traffic.actions]
    for action in change.records(filter(None, finished)):
        place, result = finished[action.id]
        finish(change, action, message, place, result.text, result.outcome)
        linked.append(action.id)
    message.actions = list(dict.fromkeys(linked))


def finish(
    change: Change, action: Record, message: StoredMessage, place: int, result: str, outcome: Outcome | None
) -> None:
    action.text, action.outcome = calls.joined(calls.split(action.text)[0], result), outcome
    action.through, action.places = message.seq, [action.places[0], place]
    action.deadline = clock.earliest(action.deadline, message.deadline)
    action.retained = expiring.within(action.retained, [message])
    _save_changed(change, action)


def _answered(session: SessionHead, result: Result) -> list[str] | None:
    """Where calls share an id, their results come in order. One with no id answers its tool's latest."""
    same = [one for one in session.open_calls if one[0] == result.id] or [
        one
        for one in session.open_calls
        if result.id == _NO_ID and result.tool == one[1] and _EARLIER not in one
    ]
    return next((one for one in same if one[1] == result.tool), same[0]) if same else None


def _outcome(fields: Mapping[str, Any], result: readable.Part) -> Outcome:
    """A tool's message that is still in progress says that a failed call is being tried again."""
    if {**(fields.get("extra") or {}), **fields}.get("status") == "in_progress":
        return "unknown"
    return "failed" if result["failed"] else "succeeded"


def _expect(session: SessionHead, new: Sequence[Call]) -> None:
    """A call that reuses an id takes over the result, since the earlier one was cut off before its own."""
    reused = {call.id for call in new}
    kept = [one for one in session.open_calls if one[0] not in reused]
    kept = [[*one, _EARLIER] if new and _EARLIER not in one else one for one in kept]
    opened = [[call.id, call.tool, call.action.id if call.action else ""] for call in new]
    session.open_calls = [*kept, *opened[: limits.MESSAGE_ACTIONS]][-_MOST_OPEN:]


def reword(change: Change, message: StoredMessage, fields: Mapping[str, Any]) -> None:
    """Word a message's actions from its new fields. A cut may have left them half of a text that has gone."""
    for action in change.records(message.actions):
        # An action whose secrets were masked when it was worded has no mark of them.
        like = replace(action, secrets=[*action.secrets, *message.secrets])
        traffic = read(fields, like, True, [], masks=change.store.masks)
        call, result = calls.split(action.text)
        if action.seq == message.seq and (again := _at(traffic.calls, action.places[0])) and again.action:
            call = again.action.text
        if action.through == message.seq and (given := _at(traffic.results, action.places[-1])):
            result = given.text
        if (text := calls.joined(call, result)) != action.text:
            if calls.as_words(text) != calls.as_words(action.text):
                action.meaning, action.model = b"", None
            _save_changed(change, replace(action, text=text))


def _save_changed(change: Change, action: Record) -> None:
    memories.save(change, replace(action, version=action.version + 1, updated=change.now))


def _at(parts: Sequence[Any], place: int) -> Any:
    return parts[place] if place < len(parts) else None
