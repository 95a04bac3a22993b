"""Adding messages to a session, and making turns of what the user and the assistant said."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from memcroft import limits
from memcroft.api.ids import hashed
from memcroft.api.requests import PersistRequest
from memcroft.engine import actions, embedding, screening, turns
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import extraction_queue, trimming
from memcroft.engine.incoming import Incoming, prepared
from memcroft.errors import ConflictError
from memcroft.model import Persisted, Receipt
from memcroft.storage import cutoffs, keys, memories, receipts, sessions
from memcroft.storage.change import Change
from memcroft.storage.commits import apply, apply_in_groups
from memcroft.storage.reads import SpaceStore
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage
from memcroft.table.port import Key


class _Start(NamedTuple):
    """Where a list of messages began. It may take several transactions, requests and tries."""

    generation: int
    seq: int
    # One more than `if_version`, if the caller gave that, and so wants to hear of losing to another writer.
    guarded: int
    # Whether the list is a replacement that has not taken effect yet.
    replaces: int
    # The number of the first message that was stored, once one has been.
    first: int = 0


def persist(context: EngineContext, store: SpaceStore, request: PersistRequest) -> Persisted:
    start = Change(store)
    call = _Call(context, request, start)
    events = [call.event(index) for index in range(len(request.messages))]
    start.prefetch(key for event in events for key in call.reads(start, event))
    incoming = prepared(context.settings, request, start, events)
    fresh = [one for one in incoming if not (one.event and one.event.receipt(start))]
    made = [record for one in fresh for record in (*one.turns, *one.traffic.actions)]
    warnings = embedding.embed_if_possible(context, made)
    warnings += dict.fromkeys(warning for one in request.messages for warning in turns.warnings(one))
    if any(one.traffic.is_too_much for one in incoming):
        warnings.append(
            f"A message was stored, but only its first {limits.MESSAGE_ACTIONS} tool calls or results are in "
            "actions. Split it up."
        )
    for one in fresh:
        if one.message.size > sessions.INLINE_BYTES:
            one.staged = sessions.stage(store, start.head, one.message.body)

    try:
        results = apply_in_groups(
            store, incoming, call.add, lambda change, one: call.reads(change, one.event), start
        )
        if not incoming:
            apply(store, call.open, start)
    except ConflictError:
        if call.draft:
            trimming.trim(store, call.session_ref, draft=call.draft)
        raise
    if call.replaces:
        trimming.trim(store, call.session_ref)
    if learnt := [mark for one in incoming for mark in one.heard.learnt]:
        screening.mark_earlier(store, start.head, request.session, learnt)
    if any(one.turns and got.seq and not got.turn for one, got in zip(incoming, results, strict=True)):
        warnings.append(
            "A reply was stored but cannot be recalled, as the message that it answers was forgotten."
        )
    return Persisted(
        session=call.outcome.public(request.session),
        receipts=results,
        redacted=sorted({kind for one in incoming for kind in one.replaced}),
        warnings=warnings,
        continuation=call.continuation,
    )


class _Call:
    def __init__(self, context: EngineContext, request: PersistRequest, change: Change) -> None:
        self._settings = context.settings
        self._request = request
        if request.continuation:
            place = keys.from_cursor(request.continuation, r"\d{1,12}(-\d{1,13}){4}")
            self._start = _Start(*map(int, place.split("-")))
        else:
            guarded = 0 if request.if_version is None else request.if_version + 1
            self._start = _Start(
                change.head.generation, change.head.seq - 1, guarded, request.mode == "replace"
            )
        self.replaces = bool(self._start.replaces)
        # The number of each message stored, by its index. A transaction that is tried again corrects it.
        self._stored: dict[int, int] = {}
        self.session_ref = hashed(request.session)
        self._last: Change

    @property
    def outcome(self) -> SessionHead:
        """The session as this call left it, whatever others have done since."""
        return SessionHead.read(self._last, self.session_ref)

    @property
    def continuation(self) -> str:
        first = self._first(len(self._request.messages))
        start = self._start._replace(first=first, replaces=int(self.replaces and self._request.more))
        return keys.to_cursor("-".join(map(str, start)))

    @property
    def draft(self) -> int:
        """The first number of the replacement that it has begun to write against a version, if it has."""
        return self._start.first or self._stored.get(0, 0) if self.replaces and self._start.guarded else 0

    def reads(self, change: Change, event: Event | None) -> list[Key]:
        summary = change.partition.summary(self._request.scope, self._request.surface)
        return [
            change.partition.session(self.session_ref),
            summary,
            *(one.key(change) for one in (event, event and event.first) if one),
        ]

    def open(self, change: Change) -> None:
        """Check the version, and clear the way if the mode asks for it."""
        self._last, request = change, self._request
        if request.mode == "append" and request.if_version is None and not self.replaces:
            return
        event = Event(("open", request.session, request.key)) if request.key else None
        session = SessionHead.read(change, self.session_ref)
        if event and event.receipt(change):
            return
        if self._erased(change, request.made_at) or self._forgotten(change, session, request.made_at):
            return
        session.check(request.if_version)
        if request.messages and request.mode != "new_window":
            return
        if self.replaces and not (request.more or self._overtaken(session, 0)):
            self._take_effect(change, session, self._start.first or session.last + 1)
        elif request.mode == "new_window":
            session.archived = session.last
        else:
            return
        if event:
            event.record(change)
        if not request.messages:
            change.stay_unlisted()
        session.save(change)

    def add(self, change: Change, one: Incoming) -> Receipt:
        self._last, request = change, self._request
        self._stored.pop(one.index, None)
        if one.event and (receipt := one.event.receipt(change)):
            if receipt.began is not None and self._opens_list(one):
                self._start = self._start._replace(
                    generation=receipt.generation, seq=receipt.began, first=receipt.number
                )
            return self._replay(change, one, receipt)
        made_at = request.messages[one.index].made_at or request.made_at
        session, erased = SessionHead.read(change, self.session_ref), self._erased(change, made_at)
        if erased or self._overtaken(session, one.index) or self._forgotten(change, session, made_at):
            if one.event:
                one.event.record_refused(change, erased=erased)
            return Receipt(status="forgotten", seq=None, turn=None)
        if one.index == 0:
            self.open(change)
        session = SessionHead.read(change, self.session_ref)
        session.last, session.asked = session.last + 1, one.heard.asked
        screening.keep(change.head, self.session_ref, one.heard.learnt, by_user=one.by_user)
        message = replace(one.message, seq=session.last)
        session.note_time(message.at)
        if one.by_user or self.replaces:
            session.muted_until = 0
        if one.turns and session.muted_until <= change.now:
            message.turn, *message.more_turns = (self._save_turn(change, session, turn) for turn in one.turns)
        else:
            message.scope, message.withdrawn = request.scope, bool(one.turns)
        actions.record(change, session, message, one.traffic)
        if one.staged:
            sessions.adopt(change, message, one.staged)
        message.save(change)
        self._stored[one.index] = message.seq
        self._enter(change, session, one.index)
        if one.event:
            one.event.record(change, message.seq, began=self._start.seq if self._opens_list(one) else None)
        return Receipt(status="stored", seq=message.seq, turn=message.turn)

    def _save_turn(self, change: Change, session: SessionHead, turn: Record) -> str:
        turn = turns.placed(change, session, replace(turn, seq=session.last))
        if self._settings.extractor:
            extraction_queue.gather(change, session, turn)
        memories.save(change, turn)
        return turn.id

    def _enter(self, change: Change, session: SessionHead, index: int) -> None:
        """Put the session's last message in its transcript, or in the draft that is to replace that."""
        request = self._request
        if not self.replaces:
            session.count += 1
        else:
            session.add_to_draft(first := self._first(index + 1), change.now)
            if request.more or index < len(request.messages) - 1:
                trimming.expect_draft(change, session)
                # With no version to meet it is bound to follow, so a call that expects this one is too late.
                (session.write if self._start.guarded or first < session.last else session.save)(change)
                return
            self._take_effect(change, session, first)
        session.name = request.session
        session.surfaces = list(dict.fromkeys([*session.surfaces, request.surface]))[-32:]
        session.save(change)

    def _take_effect(self, change: Change, session: SessionHead, first: int) -> None:
        session.check(self._start.guarded - 1 if self._start.guarded else None)
        if session.count or session.drafts.keys() - {str(first)}:
            trimming.queue_trim(change, session)
        session.replace_with(first)
        session.name, session.surfaces = self._request.session, [self._request.surface]
        trimming.expect_draft(change, session)

    def _opens_list(self, one: Incoming) -> bool:
        """Whether its receipt stands for the whole list, unlike that of a message with its own key."""
        request = self._request
        own_key = request.messages[0].key and request.mode != "replace"
        return one.index == 0 and not (own_key or request.continuation)

    def _first(self, before: int) -> int:
        return self._start.first or min(
            (seq for index, seq in self._stored.items() if index < before), default=0
        )

    def _erased(self, change: Change, made_at: datetime | None) -> bool:
        return cutoffs.erased(change, self._start.generation, made_at)

    def _forgotten(self, change: Change, session: SessionHead, made_at: datetime | None) -> bool:
        request = self._request
        if session.forgotten > self._start.seq or cutoffs.came_after(change, session.forgotten_at, made_at):
            return True
        return cutoffs.forgotten(
            change, made_at, session=request.session, surface=request.surface, scope=request.scope
        )

    def _overtaken(self, session: SessionHead, index: int) -> bool:
        """Whether another call replaced the session after part of this list was stored."""
        first = self._first(index)
        if self.replaces and first > session.replaced and str(first) not in session.drafts:
            raise ConflictError(
                "This replacement was left unfinished for too long, and was given up. Send it with a new key."
            )
        # A replacement's own first number is just above the floor.
        replaced = 0 < first <= session.replaced and first != session.floor + 1
        if replaced and self._start.guarded:
            raise ConflictError(
                "Another call replaced the session while this one was writing. Read it again, then retry.",
                version=session.version,
            )
        return replaced

    def _replay(self, change: Change, one: Incoming, receipt: receipts.StoredReceipt) -> Receipt:
        kept = receipt.generation == change.head.generation
        kept = kept and SessionHead.read(change, self.session_ref).keeps(receipt.number)
        message = StoredMessage.read(change, self.session_ref, receipt.number) if kept else None
        if message is None or message.expired(change.now):
            return Receipt(status="forgotten", seq=None, turn=None)
        # A redaction takes the digest away.
        if message.digest and one.message.digest and message.digest != one.message.digest:
            raise receipts.reused(f"messages[{one.index}]")
        return Receipt(status="replayed", seq=message.seq, turn=message.turn)

    def event(self, index: int) -> Event | None:
        request, new = self._request, self._request.messages[index]
        # A replacement stores every message anew, so one that the old transcript held is no replay.
        if new.key and request.mode != "replace":
            return Event(("message", request.session, new.key), request.lasting_keys)
        if request.key:
            first = self.event(0) if index and not request.messages[0].key else None
            return Event(("message", request.session, request.key, str(index)), request.lasting_keys, first)
        return None
