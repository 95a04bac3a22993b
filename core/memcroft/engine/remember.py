"""Saving notes and facts on purpose, and changing memories."""

from __future__ import annotations

import re
import secrets
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import partial

from memcroft import limits
from memcroft.api.ids import hashed, is_turn_id
from memcroft.api.kinds import KINDS
from memcroft.api.requests import MemoryReply, RememberReply, RememberRequest, UpdateRequest
from memcroft.engine import embedding, rewording, screening
from memcroft.engine.context import EngineContext
from memcroft.engine.embedding import check_length
from memcroft.engine.facts import cascade, extraction_queue, inheritance, provenance, supersession
from memcroft.engine.facts.inheritance import Limits
from memcroft.engine.search.lineage import for_caller
from memcroft.engine.settings import Settings
from memcroft.errors import ConflictError, InvalidRequestError, NotFoundError, TooLargeError
from memcroft.inputs import NewNote
from memcroft.model import Saved
from memcroft.runtime import clock
from memcroft.storage import cutoffs, keys, memories, receipts
from memcroft.storage.change import Change
from memcroft.storage.codec import to_json
from memcroft.storage.commits import apply, apply_in_groups
from memcroft.storage.reads import SpaceStore
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record
from memcroft.table.port import MAX_ITEM_BYTES, Key

_MADE_UP_ID = re.compile("fact-[0-9a-f]{24}")
# The rest of an item is for its links, its labels and the caller's own vector.
_ITEM_ROOM = MAX_ITEM_BYTES - 20 * limits.KB
_GIVEN = (
    "categories",
    "metadata",
    "payload",
    "importance",
    "deadline",
    "expires",
    "surface",
    "embed",
    "show_secrets",
    "quote",
)


@dataclass
class _IncomingNote:
    index: int
    note: NewNote
    event: Event | None
    record: Record
    # Whether it replaces a memory that facts depend on.
    has_dependents: bool = False
    # The kinds of secret that were taken out of it.
    replaced: list[str] = field(default_factory=list)
    learnt: dict[str, bool] = field(default_factory=dict)


def remember(context: EngineContext, store: SpaceStore, request: RememberRequest) -> RememberReply:
    start, settings = Change(store), context.settings
    incoming = [_prepare(settings, request, index, start.now) for index in range(len(request.notes))]
    start.prefetch(key for one in incoming for key in _reads(start, one))
    for one in incoming:
        _screen(settings, start, one)
    fresh = [one.record for one in incoming if not (one.event and one.event.receipt(start))]
    warnings = embedding.embed_if_possible(context, fresh) if request.embed == "now" else []
    save = partial(_save, settings, start.head.generation, request.made_at)
    saved = apply_in_groups(store, incoming, save, _reads, start)
    inheritance.finish(store, [one.record.ref for one in incoming if one.has_dependents])
    for one, reply in zip(incoming, saved, strict=True):
        if reply.memory:
            reply.memory.redacted = one.replaced
    if any(one.replaced for one in saved):
        store.table.scrub()
    return RememberReply(saved=saved, warnings=warnings)


def update(context: EngineContext, store: SpaceStore, request: UpdateRequest) -> MemoryReply:
    start, settings, warnings = Change(store), context.settings, []
    event = Event(("update", request.id, request.key)) if request.key else None
    start.prefetch([start.partition.memory(keys.ref(request.id)), *([event.key(start)] if event else [])])
    reworded = existing(start, request.id)
    if request.text not in (None, reworded.text) or request.model_fields_set & {
        "at",
        "expires_at",
        "payload",
    }:
        _check_editable(reworded)
    shown = reworded.show_secrets if request.show_secrets is None else request.show_secrets
    known = _known(start, [reworded])
    request, (replaced, marks), learnt = screening.memory(settings.secrets, request, known, shown=shown)
    reworded.secrets = marks
    if request.text is not None and request.text != reworded.text:
        if reworded.field_name:
            raise InvalidRequestError("A value of the profile cannot be reworded. Set its field instead.")
        reworded.text, reworded.meaning, reworded.model = request.text, b"", None
        warnings = embedding.embed_if_possible(context, [reworded])

    def plan(change: Change) -> Record:
        record = existing(change, request.id)
        if record.serial != reworded.serial:
            raise _missing(request.id)
        if event and event.receipt(change):
            return record
        if request.if_version not in (None, record.version):
            raise ConflictError(
                f"The memory is at version {record.version}, not {request.if_version}. "
                "Read it again, then retry.",
                version=record.version,
            )
        if request.text is not None and request.text != record.text:
            record = _reword(change, record, reworded, settings)
        record.secrets = [*record.secrets, *marks]
        screening.keep(change.head, record.session_ref if record.kind == "turn" else record.ref, learnt)
        _edit(change, record, request, settings)
        if event:
            event.record(change)
        return existing(change, record.id, even_expired=True)

    record = apply(store, plan, start)
    inheritance.finish(store, [record.ref] if record.dependents else [])
    store.table.scrub()
    if store.end_user and (record.superseded_by or record.facts):
        record = for_caller(store, store.head(), [record.ref]).get(record.ref, record)
    memory = store.public(record).model_copy(update={"redacted": replaced})
    return MemoryReply(memory=memory, warnings=warnings)


def existing(change: Change, memory_id: str, *, even_expired: bool = False) -> Record:
    record = change.record(memory_id)
    if record is None or (record.expired(change.now) and not even_expired):
        raise _missing(memory_id)
    return record


def _prepare(settings: Settings, request: RememberRequest, index: int, now: int) -> _IncomingNote:
    note = request.notes[index]
    if note.id and is_turn_id(note.id):
        raise InvalidRequestError(
            f"'notes[{index}].id' has the form of a turn's id. Use update, or another id."
        )
    if note.id is not None and note.id in (note.supersedes, *note.sources):
        raise InvalidRequestError(f"'notes[{index}]' cites or supersedes itself. Give it an id of its own.")
    parts = (note.key,) if note.key else (request.key, str(index)) if request.key else ()
    event = Event(("note", *parts), request.lasting_keys) if parts else None
    record = Record(
        id=note.id or f"{'fact' if note.sources else 'note'}-{secrets.token_hex(12)}",
        kind="fact" if note.sources else "note",
        text=note.text,
        at=now if note.at is None else clock.to_micros(note.at),
        surface=request.surface,
        updated=now,
        scope=note.scope,
        categories=note.categories,
        metadata=note.metadata,
        payload=note.payload or b"",
        importance=note.importance,
        owner=note.owner,
        private=note.private,
        deadline=clock.to_micros(note.expires_at),
        read=clock.to_micros(note.read_at),
        embed=request.embed != "never",
        show_secrets=note.show_secrets,
    )
    record.utc_offset = clock.offset_minutes(note.at)
    record.retained = settings.retained(record.retained_as, now)
    if note.at:
        # The digest has the time in UTC, as in every release.
        note = note.model_copy(update={"at": note.at.astimezone(timezone.utc)})
    _check_room(settings, record)
    if event:
        record.receipt = hashed(*event.parts, size=8)
        record.digest = hashed(to_json(note.model_dump(mode="json", exclude_defaults=True)), size=12)
    return _IncomingNote(index, note, event, record)


def _screen(settings: Settings, start: Change, one: _IncomingNote) -> None:
    record, known = one.record, _known(start, start.records(one.note.sources))
    note, (one.replaced, record.secrets), one.learnt = screening.memory(
        settings.secrets, one.note, known, shown=record.show_secrets
    )
    if one.replaced:
        record.text, record.categories, record.metadata = note.text, note.categories, note.metadata
        # The hash of what was sent would let a guess at the secret be confirmed.
        record.payload, record.digest = note.payload or b"", None
        _check_room(settings, record)


def _known(change: Change, sources: list[Record]) -> list[str]:
    """The fingerprints of the secrets that what derives from these memories may repeat."""
    marks = screening.known(change.head)
    for source in sources:
        marks += [*source.secrets, *screening.known(change.head, source.session_ref)]
    return list(dict.fromkeys(marks))


def _reads(change: Change, one: _IncomingNote) -> list[Key]:
    partition = change.partition
    memory_keys = [partition.memory(keys.ref(memory_id)) for memory_id in (one.record.id, *one.note.sources)]
    summary = partition.summary(one.record.scope, one.record.surface)
    return [*memory_keys, summary, *([one.event.key(change)] if one.event else [])]


def _save(
    settings: Settings, generation: int, made_at: datetime | None, change: Change, one: _IncomingNote
) -> Saved:
    if one.event and (receipt := one.event.receipt(change)):
        return _replay(change, one, receipt)
    note, record = one.note, deepcopy(one.record)
    erased = cutoffs.erased(change, generation, made_at)
    if erased or cutoffs.forgotten(change, made_at, session=None, surface=record.surface, scope=record.scope):
        if one.event:
            one.event.record_refused(change, erased=erased)
        return Saved(status="forgotten")
    check_length(
        settings, change.head, note.vector, f"record {record.id!r}" if note.id else f"notes[{one.index}]"
    )
    if note.supersedes and existing(change, note.supersedes).kind not in ("note", "fact"):
        raise InvalidRequestError(
            "A turn, an action or a summary cannot be superseded. Supersede a fact or a note."
        )
    if note.supersedes and existing(change, note.supersedes).field_name:
        raise InvalidRequestError("A value of the profile cannot be superseded. Set its field instead.")
    if replaced := change.record(record.id):
        _check_editable(replaced)
    elif note.id:
        # An `if_version` that was read from an earlier memory with this id must not fit the new one.
        record.version = change.head.retired + 1
    _take_over(change, record, rechain=note.supersedes is not None)
    sources = [existing(change, source_id) for source_id in dict.fromkeys(note.sources)]
    if any(source.kind == "summary" for source in sources):
        raise InvalidRequestError("A summary is rewritten as its session goes on. Cite the turns instead.")
    if note.quote is not None:
        holding = (one for one in sources if provenance.words_quoted(change.store, note.quote, one))
        if (quoted := next(holding, None)) is None:
            raise InvalidRequestError(
                f"'notes[{one.index}].quote' is in none of its sources. Copy it from one, or leave it out."
            )
        sources.sort(key=lambda source: source is not quoted)
        record.quote = provenance.words_quoted(change.store, note.quote, quoted)
    if record.dependents and set(note.sources) & set(provenance.dependents_first(change, record)):
        raise InvalidRequestError(
            f"'notes[{one.index}]' cites a fact that is derived from it. Cite what was said instead."
        )
    if sources and note.at is None:
        record.at = max(source.at for source in sources)
    by_clock = record.at
    if note.at is None:
        olds = [note.supersedes] if note.supersedes else record.supersedes
        record.at = supersession.time_after(change, by_clock, sources, olds)
    if record.at == by_clock and (twin := _merged(change, note, record, sources)):
        record = twin
    else:
        if sources:
            provenance.derive(change, record, sources)
        memories.save(change, record, note.vector)
        screening.keep(change.head, record.ref, one.learnt, by_user=False)
        if replaced:
            inheritance.pass_on(change, record, Limits.of(replaced))
        one.has_dependents = bool(record.dependents)
        supersession.settle(change, record.id)
    if note.supersedes:
        supersession.supersede(change, record.id, note.supersedes)
    if one.event:
        one.event.record(change, record.serial, record.ref)
    memory = change.store.public(existing(change, record.id, even_expired=True))
    return Saved(status="stored", memory=memory, replaced=replaced is not None)


def _merged(change: Change, note: NewNote, fact: Record, sources: list[Record]) -> Record | None:
    """The fact that this one only repeats, once it has the new sources. Any difference makes a new fact."""
    if not sources or note.id or note.vector or note.at or note.read_at:
        return None
    own, new = Limits.of(fact), replace(fact)
    inheritance.restrict(new, own, sources)
    for twin in provenance.twins(change, new):
        alike = all(getattr(twin, name) == getattr(new, name) for name in _GIVEN) and not twin.own
        # A fact with an id of the caller's is that caller's to replace.
        alike = alike and _MADE_UP_ID.fullmatch(twin.id) is not None
        if (
            alike
            and Limits.own(twin) == own
            and twin.id != note.supersedes
            and provenance.add_basis(change, twin, sources)
        ):
            return twin
    return None


def _take_over(change: Change, record: Record, *, rechain: bool) -> None:
    """Give a record that replaces another the old one's place, and its links if they still hold."""
    old = change.record(record.id)
    if old is None:
        return
    if old.text != record.text:
        cascade.remove_derived(change, old)
    if rechain:
        supersession.withdraw(change, old.id)
    provenance.detach(change, old)
    old = existing(change, record.id, even_expired=True)
    record.serial, record.version = old.serial, old.version + 1
    record.facts, record.dependents = old.facts, old.dependents
    record.supersedes, record.superseded_by, record.superseded_at = (
        old.supersedes,
        old.superseded_by,
        old.superseded_at,
    )
    if old.text == record.text and record.embed and record.model is None:
        record.meaning, record.model = old.meaning, old.model


def _replay(change: Change, one: _IncomingNote, receipt: receipts.StoredReceipt) -> Saved:
    kept = receipt.generation == change.head.generation and receipt.ref
    record = change.record_by_ref(kept) if kept else None
    if record is None or record.serial != receipt.number or record.expired(change.now):
        return Saved(status="forgotten")
    one.has_dependents = bool(record.dependents)
    digests = {record.digest, one.record.digest} - {None}
    if record.receipt == one.record.receipt and len(digests) > 1:
        raise receipts.reused(f"notes[{one.index}]")
    return Saved(status="replayed", memory=change.store.public(record))


def _reword(change: Change, record: Record, reworded: Record, settings: Settings) -> Record:
    cascade.remove_derived(change, record)
    if record.kind == "turn":
        rewording.reword(change, record, reworded.text, reworded.secrets)
    record = existing(change, record.id)
    record.edited = record.kind == "turn"
    record.text, record.meaning, record.model = reworded.text, reworded.meaning, reworded.model
    # The hash of the first wording would let a guess at it be confirmed.
    record.receipt = record.digest = record.quote = None
    if settings.extractor:
        extraction_queue.add(change, record)
    return record


def _edit(change: Change, record: Record, request: UpdateRequest, settings: Settings) -> None:
    check_length(settings, change.head, request.vector, f"record {record.id!r}")
    for name in ("scope", "categories", "metadata", "importance", "show_secrets"):
        if (value := getattr(request, name)) is not None:
            setattr(record, name, value)
    if "payload" in request.model_fields_set:
        if record.kind == "turn":
            raise InvalidRequestError("A turn has no payload of its own. Give it to the message, in persist.")
        record.payload = request.payload or b""
    _check_room(settings, record)
    record.secrets = screening.marks_in(record, record.secrets) if record.secrets else []
    basis, before = change.records(record.basis), Limits.of(record)
    own = Limits.own(record)
    if request.private is not None:
        own = own._replace(private=request.private)
    if "owner" in request.model_fields_set:
        own = own._replace(owner=request.owner)
    if "expires_at" in request.model_fields_set:
        if record.kind == "turn":
            raise InvalidRequestError(
                "A turn expires with its message. Give expires_at to persist, or forget it."
            )
        own = own._replace(deadline=clock.to_micros(request.expires_at))
        record.retained = settings.retained(record.retained_as, change.now)
    inheritance.restrict(record, own, basis, map(change.records, record.other_bases))
    record.at = record.at if request.at is None else clock.to_micros(request.at)
    record.read = record.read if request.read_at is None else clock.to_micros(request.read_at)
    record.version, record.updated = record.version + 1, change.now
    memories.save(change, record, request.vector)
    inheritance.pass_on(change, record, before)
    supersession.settle(change, record.id)


def _check_editable(record: Record) -> None:
    if KINDS[record.kind].recorded:
        raise InvalidRequestError(
            f"This {record.kind} takes its text and times from its messages. Forget it, or redact the text."
        )


def _check_room(settings: Settings, record: Record) -> None:
    """A payload must leave room for the text's vectors, which may be added long after the write returned."""
    if not record.payload:
        return
    vector_bytes = 2 * (settings.dimensions or limits.VECTOR_LENGTH) * len(record.pieces())
    rest = len(to_json([record.text, record.metadata, record.scope]).encode()) + vector_bytes
    if (excess := len(record.payload) + rest - _ITEM_ROOM) > 0:
        raise TooLargeError(
            f"The payload, the text and the text's vectors are {excess:,} bytes too large for one memory. "
            "Shorten the text or the payload."
        )


def _missing(memory_id: str) -> NotFoundError:
    return NotFoundError(
        f"This space has no memory {memory_id!r}. It may have been forgotten, or have expired."
    )
