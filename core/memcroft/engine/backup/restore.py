"""Writing the entries of an export into a space. Nothing that the space holds is ever replaced."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

from memcroft.api.ids import hashed
from memcroft.backup.format import (
    CitationEntry,
    Entry,
    MemoryEntry,
    MessageEntry,
    Outcome,
    Remembered,
    RestoreReply,
    RestoreRequest,
    SessionEntry,
    SupersessionEntry,
    turn_position,
)
from memcroft.engine import embedding, screening
from memcroft.engine.backup import links, marks
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import provenance
from memcroft.engine.facts.inheritance import Limits
from memcroft.engine.settings import Settings
from memcroft.errors import ConflictError, InvalidRequestError
from memcroft.runtime.clock import to_micros
from memcroft.storage import cutoffs, memories, sessions, tombstones
from memcroft.storage.change import Change
from memcroft.storage.commits import apply_in_groups
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import SpaceStore
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage
from memcroft.table.port import Key

_COMPARED = (
    "kind",
    "text",
    "at",
    "scope",
    "categories",
    "metadata",
    "importance",
    "owner",
    "private",
    "session",
)


@dataclass
class _IncomingEntry:
    index: int
    entry: Entry
    # Its receipt tells what was restored and then forgotten from what was never restored.
    event: Event | None = None
    message: StoredMessage | None = None
    record: Record | None = None
    vector: list[float] | None = None
    # A message's turns, each with the caller's vector. The first is `record`.
    turns: list[tuple[Record, list[float] | None]] = field(default_factory=list)
    staged: StoredJob | None = None


def restore(context: EngineContext, store: SpaceStore, request: RestoreRequest) -> RestoreReply:
    start, settings = Change(store), context.settings
    incoming = [_prepare(settings, index, entry, start.now) for index, entry in enumerate(request.entries)]
    start.prefetch(key for one in incoming for key in _reads(start, one))
    if cutoffs.erased(start, request.made_at):
        return RestoreReply(outcomes=["forgotten"] * len(incoming), marks=[None] * len(request.marks))
    expected = [_step(settings, None, start, one) for one in incoming]
    marked = marks.look_up(start, request.marks)
    if request.dry_run:
        return RestoreReply(outcomes=expected, marks=marked)
    marks.keep(store, [mark for mark, known in zip(request.marks, marked, strict=True) if not known], start)
    fresh = [one for one, outcome in zip(incoming, expected, strict=True) if outcome == "stored"]
    records = [one.record for one in fresh if one.record] + [
        turn for one in fresh for turn, _ in one.turns[1:]
    ]
    warnings = embedding.embed_if_possible(context, records)
    for one in fresh:
        if one.message and one.message.size > sessions.INLINE_BYTES:
            one.staged = sessions.stage(store, start.head, one.message.body)
    # What was there a moment ago is left alone, so that a forget in between is not undone.
    todo = [one for one in incoming if expected[one.index] == "stored" or one.event is None]
    done = apply_in_groups(store, todo, partial(_step, settings, start.head.generation), _reads, start)
    for one, outcome in zip(todo, done, strict=True):
        expected[one.index] = outcome
    return RestoreReply(outcomes=expected, marks=marked, warnings=warnings)


def _prepare(settings: Settings, index: int, entry: Entry, now: int) -> _IncomingEntry:
    one = _IncomingEntry(index, entry)
    if not isinstance(entry, MessageEntry | MemoryEntry):
        return one
    at, expires = to_micros(entry.at), settings.expiry(to_micros(entry.expires_at), now)
    if isinstance(entry, MemoryEntry):
        one.event = Event(("restore", entry.id, str(to_micros(entry.updated_at))), lasting=True)
        record = Record(entry.id, entry.type, entry.text, at, entry.surface, 0, extracted=entry.extracted)
        record.session, record.seq, record.expires = entry.session, entry.seq, expires
        record.payload, record.show_secrets = entry.payload or b"", entry.show_secrets
        one.record, one.vector = _filled(record, entry, entry), entry.vector
        return one
    body = entry.body()
    one.event = Event(("restore", entry.session, str(entry.seq), str(at)), lasting=True)
    one.message = StoredMessage(
        hashed(entry.session), entry.seq, at, entry.surface, None, expires, size=len(body), body=body
    )
    one.message.scope, one.message.secrets = entry.scope or "/", entry.secrets
    one.message.edited, one.message.withdrawn = entry.edited, entry.withdrawn
    for turn in entry.turns:
        text = str(entry.content) if turn.text is None else turn.text
        record = Record(
            turn.id,
            "turn",
            text,
            to_micros(turn.at or entry.at),
            entry.surface,
            0,
            expires=expires,
            edited=entry.edited,
        )
        record.session, record.seq, record.role, record.name = (
            entry.session,
            entry.seq,
            entry.role,
            entry.name,
        )
        one.turns.append((_filled(record, turn, entry), turn.vector))
    if one.turns:
        one.message.turn, *one.message.more_turns = (turn.id for turn in entry.turns)
        one.record, one.vector = one.turns[0]
    return one


def _filled(record: Record, given: Remembered, entry: MessageEntry | MemoryEntry) -> Record:
    record.utc_offset, record.secrets = entry.utc_offset, entry.secrets
    for name in ("version", "scope", "categories", "metadata", "importance", "owner", "private"):
        setattr(record, name, getattr(given, name))
    record.updated, record.read = to_micros(given.updated_at), to_micros(given.read_at)
    record.embed, record.skip_extraction = given.embed, not given.extract
    return record


def _reads(change: Change, one: _IncomingEntry) -> list[Key]:
    partition = change.partition
    wanted = links.reads(change, one.entry) + ([one.event.key(change)] if one.event else [])
    if isinstance(one.entry, SessionEntry):
        wanted.append(partition.session(hashed(one.entry.name)))
    if message := one.message:
        wanted += [partition.session(message.session), partition.message(message.session, message.seq)]
        wanted.append(tombstones.of_message(message.session, message.seq, message.at).key(change))
    elif one.record:
        wanted += [event.key(change) for event in tombstones.of_memory(one.record)]
    if record := one.record:
        wanted += [partition.memory(record.ref), partition.summary(record.scope, record.surface)]
    return wanted


def _step(settings: Settings, generation: int | None, change: Change, one: _IncomingEntry) -> Outcome:
    """With no generation to write to, only say what would happen."""
    entry, write = one.entry, generation is not None
    if write and change.head.generation != generation:
        return "forgotten"
    try:
        if isinstance(entry, SessionEntry):
            return _session(change, entry, write=write)
        if isinstance(entry, SupersessionEntry):
            return links.supersede(change, entry, write=write)
        if isinstance(entry, CitationEntry):
            return links.cite(change, entry, write=write)
        if outcome := _obstacle(change, one):
            return outcome
        embedding.check_length(settings, change.head, one.vector, "this memory")
        if not write:
            return "stored"
        return _memory(change, one, entry) if isinstance(entry, MemoryEntry) else _message(change, one, entry)
    except (ConflictError, InvalidRequestError) as error:
        error.details["entry"] = one.index
        raise


def _session(change: Change, entry: SessionEntry, *, write: bool) -> Outcome:
    old = SessionHead.read(change, hashed(entry.name))
    session = replace(old, last=max(old.last, entry.last_seq), turns=max(old.turns, entry.last_turn))
    if old.count:
        if old.thread != entry.thread:
            raise _taken(f"another session {entry.name!r}")
        session.archived = max(old.archived, entry.archived_through)
    elif old.last and change.under(change.partition.messages(old.ref), limit=1):
        raise ConflictError(f"The session {entry.name!r} is still being deleted here. Try again in a minute.")
    else:
        session.thread, session.archived, session.floor = entry.thread, entry.archived_through, 0
    session.updated = max(to_micros(entry.updated_at), old.updated or 0 if old.count else 0)
    if session == old:
        return "present"
    if write:
        # Sessions are listed by version, so those that share a transaction still need one each.
        change.head.seq += 1
        change.head.restored, session.version = True, change.head.seq
        session.write(change)
    return "stored"


def _obstacle(change: Change, one: _IncomingEntry) -> Outcome | None:
    """Why a message or a memory is not to be stored, if it is not."""
    expires = one.message.expires if one.message else one.record and one.record.expires
    if isinstance(expires, int) and expires <= change.now:
        return "expired"
    restored = bool(one.event and one.event.receipt(change))
    held = change.record(one.record.id) if one.record else None
    if one.message and isinstance(one.entry, MessageEntry):
        new, session = one.message, SessionHead.read(change, one.message.session)
        old = StoredMessage.read(change, new.session, new.seq)
        dropped = session.count > 0 and not session.holds(new.seq)
        deleted = tombstones.of_message(new.session, new.seq, new.at).receipt(change)
        if (restored or deleted) and (old is None or dropped):
            return "forgotten"
        if old and old.withdrawn and old.at == new.at:
            return "present"
        differs = old and ((old.at, old.turn) != (new.at, new.turn) or _body(change, old) != new.body)
        if dropped or differs or (held and not old):
            raise _taken(f"another message {new.seq} in the session {one.entry.session!r}")
        if old and not held:
            return "present"
    if held and one.record:
        as_given = replace(held, **Limits.own(held)._asdict())
        same = any(
            all(getattr(form, name) == getattr(one.record, name) for name in _COMPARED)
            for form in (held, as_given)
        )
        if same or (restored and held.version > one.record.version):
            return "present"
        raise _taken(f"a different memory {held.id!r}")
    return "forgotten" if restored or (one.record and tombstones.covers(change, one.record)) else None


def _body(change: Change, message: StoredMessage) -> bytes | None:
    return message.whole_body(change.store, change.head)


def _message(change: Change, one: _IncomingEntry, entry: MessageEntry) -> Outcome:
    assert one.message and one.event
    message, session = replace(one.message), SessionHead.read(change, one.message.session)
    if message.seq > session.last or not session.holds(message.seq):
        raise InvalidRequestError(
            f"The session {entry.session!r} has no place for message {message.seq}. Its session entry must "
            "come first, with a 'last_seq' that covers it. If the space was just erased, start again."
        )
    for turn, vector in one.turns:
        position = turn_position(turn.id, session.thread, session.turns)
        if position is None:
            raise InvalidRequestError("The turn's id does not fit its session's 'thread' and 'last_turn'.")
        memories.save(change, replace(turn, thread=session.thread, position=position), vector)
    if one.staged:
        sessions.adopt(change, message, one.staged)
    message.save(change)
    screening.keep(
        change.head, session.ref, dict.fromkeys(message.secrets, False), by_user=entry.role == "user"
    )
    session.name, session.count, session.version = entry.session, session.count + 1, change.head.seq
    session.surfaces = list(dict.fromkeys([*session.surfaces, entry.surface]))[-32:]
    session.write(change)
    one.event.record(change)
    return "stored"


def _memory(change: Change, one: _IncomingEntry, entry: MemoryEntry) -> Outcome:
    assert one.record and one.event
    record = deepcopy(one.record)
    basis = [found for found in change.records(entry.basis) if not found.expired(change.now)]
    if len(basis) < len(set(entry.basis)):
        return "forgotten"
    if basis:
        record.basis, record.thread = [found.id for found in basis], basis[0].thread
        cited = {found.id for found in change.records(source.id for source in entry.sources)}
        record.sources = {source.id: to_micros(source.at) for source in entry.sources if source.id in cited}
        record.other_bases = entry.other_bases
        provenance.attach(change, record)
    memories.save(change, record, one.vector)
    one.event.record(change)
    return "stored"


def _taken(what: str) -> ConflictError:
    return ConflictError(
        f"This space already has {what}, and a restore replaces nothing. "
        "Restore into another space, or first forget what is in the way."
    )
