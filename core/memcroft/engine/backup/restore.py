"""Writing the entries of an export into a space. Nothing that the space holds is ever replaced."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

from memcroft.api.ids import hashed
from memcroft.api.kinds import KINDS, Kind
from memcroft.backup.format import (
    AS_STORED,
    OF_NOTES,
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
from memcroft.engine.backup import links, marks, recorded
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import outlasting, provenance
from memcroft.engine.facts.inheritance import Limits
from memcroft.engine.settings import Settings
from memcroft.errors import ConflictError, InvalidRequestError
from memcroft.runtime.clock import to_micros
from memcroft.storage import cutoffs, facets, memories, sessions, tombstones
from memcroft.storage.change import Change
from memcroft.storage.commits import apply_in_groups
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import Head, SpaceStore
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage
from memcroft.table.port import Key

_COMPARED = {"kind", "text", "at", "session", *AS_STORED} - {"version", "embed", "show_secrets"}


@dataclass
class Incoming:
    """An entry as it would be stored."""

    entry: Entry
    message: StoredMessage | None = None
    # A note, a fact or a message's turns, and by id the caller's own vectors.
    records: list[Record] = field(default_factory=list)
    vectors: dict[str, list[float] | None] = field(default_factory=dict)
    staged: StoredJob | None = None
    index: int = 0

    @property
    def has_text(self) -> bool:
        return bool(self.message or self.records)


def restore(context: EngineContext, store: SpaceStore, request: RestoreRequest) -> RestoreReply:
    start, settings = Change(store), context.settings
    incoming = [replace(prepare(entry), index=index) for index, entry in enumerate(request.entries)]
    for one in incoming:
        for stored in filter(None, (one.message, *one.records)):
            both = filter(None, [stored.retained, settings.retained(stored.retained_as, start.now)])
            stored.retained = min(both, key=lambda one: one[1:] or [facets.NEVER], default=[])
    start.prefetch(key for one in incoming for key in _reads(start, one))
    if cutoffs.erased(start, start.head.generation, request.made_at):
        return RestoreReply(outcomes=["forgotten"] * len(incoming), marks=[None] * len(request.marks))
    expected = [_step(settings, None, start, one) for one in incoming]
    marked = marks.look_up(start, request.marks)
    if request.dry_run:
        return RestoreReply(outcomes=expected, marks=marked)
    marks.keep(store, [mark for mark, known in zip(request.marks, marked, strict=True) if not known], start)
    # What was there a moment ago is left alone, so that a forget in between is not undone.
    todo = [one for one in incoming if expected[one.index] == "stored" or not one.has_text]
    warnings = embedding.embed_if_possible(context, [record for one in todo for record in one.records])
    for one in todo:
        one.staged = stage(store, start.head, one.message)
    done = apply_in_groups(store, todo, partial(_step, settings, start.head.generation), _reads, start)
    for one, outcome in zip(todo, done, strict=True):
        expected[one.index] = outcome
    return RestoreReply(outcomes=expected, marks=marked, warnings=warnings)


def prepare(entry: Entry) -> Incoming:
    if isinstance(entry, MemoryEntry):
        record = _record(entry, entry, entry.type, entry.text)
        record = replace(
            record, payload=entry.payload or b"", **{name: getattr(entry, name) for name in OF_NOTES}
        )
        outlasting.add_origins(record, entry.origins)
        return Incoming(entry, None, [record], {record.id: entry.vector})
    if not isinstance(entry, MessageEntry):
        return Incoming(entry)
    body = entry.body()
    message = StoredMessage(
        hashed(entry.session), entry.seq, to_micros(entry.at), entry.surface, None, *_ends(entry), body=body
    )
    message.size, message.scope, message.secrets = len(body), entry.scope or "/", entry.secrets
    message.edited, message.withdrawn = entry.edited, entry.withdrawn
    one = Incoming(entry, message, vectors={turn.id: turn.vector for turn in entry.turns})
    for turn in entry.turns:
        record = _record(turn, entry, "turn", str(entry.content) if turn.text is None else turn.text)
        record.at = to_micros(turn.at or entry.at)
        record.role, record.name, record.edited = entry.role, entry.name, entry.edited
        one.records.append(record)
    if entry.turns:
        message.turn, *message.more_turns = one.vectors
    return one


def stage(store: SpaceStore, head: Head, message: StoredMessage | None) -> StoredJob | None:
    """A large body is written ahead of its message's transaction."""
    if message and message.size > sessions.INLINE_BYTES:
        return sessions.stage(store, head, message.body)
    return None


def store_text(settings: Settings, change: Change, one: Incoming) -> Outcome:
    """Write a message, a note or a fact whose place is known to be free."""
    _check_vectors(settings, change, one)
    if isinstance(one.entry, MemoryEntry):
        return _memory(change, one, one.entry)
    assert isinstance(one.entry, MessageEntry)
    return _message(change, one, one.entry)


def _record(given: Remembered, entry: MessageEntry | MemoryEntry, kind: Kind, text: str) -> Record:
    record = Record(given.id, kind, text, to_micros(entry.at), entry.surface, to_micros(given.updated_at))
    for name in AS_STORED:
        setattr(record, name, getattr(given, name))
    record.session, record.seq = entry.session, entry.seq
    record.deadline, record.retained = _ends(entry)
    record.utc_offset, record.secrets = entry.utc_offset, entry.secrets
    record.read, record.skip_extraction = to_micros(given.read_at), not given.extract
    return record


def _ends(entry: MessageEntry | MemoryEntry) -> tuple[int | None, list[int]]:
    """Its `deadline` and `retained`."""
    if (kept := entry.retained) is None:
        return to_micros(entry.expires_at), []
    asked = kept.expires_at if kept.until and kept.until == entry.expires_at else entry.expires_at
    return to_micros(asked), [to_micros(time) for time in (kept.since, kept.until) if time]


def _event(entry: Entry) -> Event:
    """Its receipt tells what was restored and then forgotten from what was never restored."""
    if isinstance(entry, MessageEntry):
        return Event(("restore", entry.session, str(entry.seq), str(to_micros(entry.at))), lasting=True)
    if isinstance(entry, MemoryEntry):
        return Event(("restore", entry.id, str(to_micros(entry.updated_at))), lasting=True)
    assert not isinstance(entry, SessionEntry)
    other = entry.source.id if isinstance(entry, CitationEntry) else entry.by
    return Event((f"restore-{entry.type}", entry.id, other), lasting=True)


def _reads(change: Change, one: Incoming) -> list[Key]:
    partition = change.partition
    if isinstance(one.entry, SessionEntry):
        return [partition.session(hashed(one.entry.name))]
    wanted = [*links.reads(change, one.entry), _event(one.entry).key(change)]
    if message := one.message:
        wanted += [partition.session(message.session), partition.message(message.session, message.seq)]
        wanted.append(tombstones.of_message(message.session, message.seq, message.at).key(change))
    elif one.records:
        wanted += [event.key(change) for event in tombstones.of_memory(one.records[0])]
    for record in one.records:
        wanted += [partition.memory(record.ref), partition.summary(record.scope, record.surface)]
    return wanted


def _step(settings: Settings, generation: int | None, change: Change, one: Incoming) -> Outcome:
    """With no generation to write to, only say what would happen."""
    entry, write = one.entry, generation is not None
    if write and change.head.generation != generation:
        return "forgotten"
    try:
        if isinstance(entry, SessionEntry):
            return reserve(change, entry, write=write)
        if isinstance(entry, SupersessionEntry):
            return links.supersede(change, entry, _event(entry), write=write)
        if isinstance(entry, CitationEntry):
            return links.cite(change, entry, _event(entry), write=write)
        if obstacle := _obstacle(change, one):
            return obstacle
        if not write:
            _check_vectors(settings, change, one)
            return "stored"
        if (outcome := store_text(settings, change, one)) == "stored":
            _event(entry).record(change)
        return outcome
    except (ConflictError, InvalidRequestError) as error:
        error.details["entry"] = one.index
        raise


def _check_vectors(settings: Settings, change: Change, one: Incoming) -> None:
    for vector in one.vectors.values():
        embedding.check_length(settings, change.head, vector, "this memory")


def reserve(change: Change, entry: SessionEntry, *, write: bool) -> Outcome:
    """Keep a session's numbers free for its messages."""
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
    if session.thread != old.thread:
        # A job is named after its thread, so new turns can no longer join the one that is waiting.
        session.gathering, session.gathered = 0, []
    session.updated = max(to_micros(entry.updated_at), old.updated or 0 if old.count else 0)
    if session == old:
        return "present"
    if write:
        # Sessions are listed by version, so those that share a transaction still need one each.
        change.head.seq += 1
        change.head.restored, session.version = True, change.head.seq
        session.write(change)
    return "stored"


def _obstacle(change: Change, one: Incoming) -> Outcome | None:
    """Why a message or a memory is not to be stored, if it is not."""
    if (one.message or one.records[0]).expired(change.now):
        return "expired"
    restored, record = bool(_event(one.entry).receipt(change)), next(iter(one.records), None)
    held = change.record(record.id) if record else None
    if one.message and isinstance(one.entry, MessageEntry):
        new, session = one.message, SessionHead.read(change, one.message.session)
        old = StoredMessage.read(change, new.session, new.seq)
        dropped = session.count > 0 and not session.holds(new.seq)
        deleted = tombstones.of_message(new.session, new.seq, new.at).receipt(change)
        if (restored or deleted) and (old is None or dropped):
            return "forgotten"
        if old and old.withdrawn and old.at == new.at:
            return "present"
        differs = old and (
            (old.at, old.turn) != (new.at, new.turn) or old.whole_body(change.store, change.head) != new.body
        )
        if dropped or differs or (held and not old):
            raise _taken(f"another message {new.seq} in the session {one.entry.session!r}")
        if old and not held:
            return "present"
    if held and record:
        if held.outcome == "unknown" and record.through:
            return None
        as_given = replace(held, **Limits.own(held)._asdict())
        same = any(
            all(getattr(form, name) == getattr(record, name) for name in _COMPARED)
            for form in (held, as_given)
        )
        # An action or a summary changes by itself as its session goes on.
        if same or KINDS[held.kind].recorded or (restored and held.version > record.version):
            return "present"
        raise _taken(f"a different memory {held.id!r}")
    return "forgotten" if restored or (record and tombstones.covers(change, record)) else None


def _message(change: Change, one: Incoming, entry: MessageEntry) -> Outcome:
    assert one.message
    message, session = replace(one.message), SessionHead.read(change, one.message.session)
    if message.seq > session.last or not session.holds(message.seq):
        raise InvalidRequestError(
            f"The session {entry.session!r} has no place for message {message.seq}. Its session entry must "
            "come first, with a 'last_seq' that covers it. If the space was just erased, start again."
        )
    for turn in one.records:
        position = turn_position(turn.id, session.thread, session.turns)
        if position is None:
            raise InvalidRequestError("The turn's id does not fit its session's 'thread' and 'last_turn'.")
        memories.save(change, replace(turn, thread=session.thread, position=position), one.vectors[turn.id])
    if one.staged:
        sessions.adopt(change, message, one.staged)
    message.save(change)
    screening.keep(
        change.head, session.ref, dict.fromkeys(message.secrets, False), by_user=entry.role == "user"
    )
    session.name, session.count, session.version = entry.session, session.count + 1, change.head.seq
    session.note_time(message.at)
    session.surfaces = list(dict.fromkeys([*session.surfaces, entry.surface]))[-32:]
    session.write(change)
    return "stored"


def _memory(change: Change, one: Incoming, entry: MemoryEntry) -> Outcome:
    record = deepcopy(one.records[0])
    if KINDS[record.kind].recorded:
        return recorded.restore(change, record, entry)
    record.basis, record.other_bases = entry.basis, entry.other_bases
    record.sources = {source.id: to_micros(source.at) for source in entry.sources}
    for gone in entry.outlasts:
        if to_micros(gone.until) <= change.now:
            outlasting.part(record, gone)
    basis = [found for found in change.records(record.basis) if not found.expired(change.now)]
    if len(basis) < len(set(record.basis)):
        return "forgotten"
    if record.kind == "fact":
        record.basis, record.thread = [found.id for found in basis], basis[0].thread if basis else None
        if record.has_lost_message:
            record.thread = SessionHead.read(change, record.session_ref).thread
        cited = {found.id for found in change.records(record.sources)}
        record.sources = {source.id: to_micros(source.at) for source in entry.sources if source.id in cited}
        record.spans = {
            source.id: source.span for source in entry.sources if source.span and source.id in cited
        }
        provenance.attach(change, record)
        links.limit(change, record)
    memories.save(change, record, entry.vector)
    return "stored"


def _taken(what: str) -> ConflictError:
    return ConflictError(
        f"This space already has {what}, and a restore replaces nothing. "
        "Restore into another space, or first forget what is in the way."
    )
