"""A persist's messages as they will be stored: screened for secrets, each with its turns."""

from __future__ import annotations

from dataclasses import dataclass, replace

from memcroft.api.ids import hashed
from memcroft.api.requests import PersistRequest
from memcroft.engine import actions, quotes, screening, turns
from memcroft.engine.facts import exchanges
from memcroft.engine.screening import Heard
from memcroft.engine.settings import Settings
from memcroft.inputs import NewMessage
from memcroft.prompt.quoting import without_recalled
from memcroft.runtime import clock
from memcroft.storage.change import Change
from memcroft.storage.job import StoredJob
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage


@dataclass
class Incoming:
    index: int
    event: Event | None
    message: StoredMessage
    turns: list[Record]
    # The kinds of secret that were taken out of it, and what it tells of the session's others.
    replaced: list[str]
    heard: Heard
    by_user: bool
    traffic: actions.Traffic
    staged: StoredJob | None = None


def prepared(
    settings: Settings, request: PersistRequest, start: Change, events: list[Event | None]
) -> list[Incoming]:
    session = SessionHead.read(start, hashed(request.session))
    known = screening.known(start.head, session.ref)
    screened = screening.messages(settings.secrets, request.messages, known, session.asked)
    incoming, masks = [], settings.masks
    offset = start.head.last_offset[1] if start.head.last_offset else 0
    copies = actions.Copies(start, session)
    # An agent that works alone has no turns to go by.
    called = session.called if start.now - (session.updated or 0) < exchanges.ANSWER_TIME else []
    for index, (new, (replaced, marks), heard) in enumerate(screened):
        new, message, turn = _stored_forms(settings, request, start, new, marks)
        if new.role == "user" and new.spoken_text():
            offset = turn.utc_offset
        # An application knows the user's clock from their message, and stamps what follows by its own.
        turn.utc_offset = turn.utc_offset or offset
        records = [replace(turn, text=text) for text in turns.texts(without_recalled(new.spoken_text()))]
        if replaced:
            # What is taken out depends on what the store knows, which a retry may find changed.
            message.digest = None
        by_user = exchanges.part_in(dict(new), spoken=bool(records)) in ("user", "user and result")
        chosen = request.actions if new.actions is None else new.actions
        if chosen and request.mode == "new_window" and copies.holds(dict(new)):
            chosen = False
        like = replace(turn, retained=settings.retained("actions", start.now))
        traffic = actions.read(dict(new), like, chosen, [] if by_user else called, masks=masks)
        called = traffic.called
        incoming.append(Incoming(index, events[index], message, records, replaced, heard, by_user, traffic))
    return incoming


def _stored_forms(
    settings: Settings, request: PersistRequest, start: Change, new: NewMessage, marks: list[str]
) -> tuple[NewMessage, StoredMessage, Record]:
    """The message without recalled text, its item, and a turn that lacks only its words."""
    new, quoted = quotes.taken_out(start.store, start.head, new)
    now = start.now
    at = now if new.at is None else clock.to_micros(new.at)
    deadline, retained = clock.to_micros(request.expires_at), settings.retained("messages", now)
    body = new.body()
    message = StoredMessage(
        hashed(request.session),
        0,
        at,
        request.surface,
        None,
        deadline,
        retained,
        size=len(body),
        quoted=quoted,
        body=body,
    )
    message.digest = hashed(
        body, str(new.at and clock.to_datetime(at)), request.scope, turns.digested(new), size=12
    )
    turn = Record("", "turn", "", at, request.surface, now, scope=request.scope, metadata=new.metadata)
    turn.session, turn.role, turn.name = request.session, new.role, new.name
    turn.utc_offset = clock.offset_minutes(new.at)
    turn.deadline, turn.retained, turn.skip_extraction = deadline, retained, not request.extract
    message.secrets = turn.secrets = marks
    message.unindexed = new.index is False
    return new, message, turn
