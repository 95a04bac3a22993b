"""Setting a profile's fields: as the application or the user wants them, or as the agent's model proposes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import islice

from memcroft.api import profile_fields
from memcroft.api.fields import END_USER
from memcroft.api.ids import hashed
from memcroft.api.profile_fields import ProfileField, SetBy, Value
from memcroft.api.requests import Criteria, MemoryReply, ProposeRequest, SetProfileRequest, Writing
from memcroft.engine import embedding, screening
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import cascade, inheritance, provenance, supersession, values
from memcroft.engine.facts.inheritance import Limits
from memcroft.engine.search.selection import Selection
from memcroft.errors import AccessDeniedError, InvalidRequestError
from memcroft.inputs import NewNote
from memcroft.model import Written
from memcroft.storage import cutoffs, memories, shown
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.reads import SpaceStore
from memcroft.storage.receipts import Event
from memcroft.storage.record import Record

# How far back the turn that an agent quotes is looked for.
_RECENT_TURNS = 40


def set_profile(context: EngineContext, store: SpaceStore, request: SetProfileRequest) -> Written:
    start, fields = Change(store), context.settings.profile_fields
    by: SetBy = "user" if store.end_user else "application"
    wanted: dict[str, list[Record]] = {}
    for name, given in request.fields.items():
        # A field that is no longer declared can still be cleared.
        if given is None and name not in fields and values.of_field(start, name):
            wanted[name] = []
            continue
        field = profile_fields.named(fields, name)
        made = [_prepared(context, start, request, field, value, by) for value in field.checked(given)]
        wanted[name] = list({values.sameness(record): record for record in made}.values())
    held = {one.text for name in wanted for one in values.of_field(start, name) if one.set_by == by}
    fresh = [record for records in wanted.values() for record in records if record.text not in held]
    warnings = embedding.embed_if_possible(context, fresh)
    event = Event(("profile", request.key)) if request.key else None

    def plan(change: Change, *, is_first: bool = False) -> bool:
        if _is_void(change, start, request, event, "/"):
            return False
        if is_first:
            shown.check_present(change)
        steps = (
            step
            for name, records in wanted.items()
            for step in _steps(change, fields.get(name), name, records, by, request.keep_earlier)
        )
        change.take(steps, lambda step: step())
        if event and not change.full:
            event.record(change)
        return change.full

    more = apply(store, partial(plan, is_first=True), start)
    while more:
        more = apply(store, plan)
    store.table.scrub()
    return Written(warnings=warnings)


def propose(context: EngineContext, store: SpaceStore, request: ProposeRequest) -> MemoryReply:
    start, field = Change(store), profile_fields.named(context.settings.profile_fields, request.field)
    value = field.parsed(request.value)
    turn = _quoted_turn(start, request) if request.quote else None
    session = turn.session if turn else None
    record = _prepared(context, start, request, field, value, "agent", session, ends=request.remove)
    record.scope = request.scope
    if request.quote and turn:
        record.quote, record.scope = provenance.words_quoted(store, request.quote, turn), turn.scope
    elif request.quote or request.session:
        raise InvalidRequestError("The quote is not in the user's latest messages. Copy their words exactly.")
    warnings = embedding.embed_if_possible(context, [record])
    event = Event(("propose", request.key)) if request.key else None

    def plan(change: Change) -> Record | None:
        sources = change.records([turn.id] if turn else [])
        gone = turn is not None and [source.text for source in sources] != [turn.text]
        if gone or _is_void(change, start, request, event, record.scope):
            receipt = event.receipt(change) if event else None
            return change.record_by_ref(receipt.ref) if receipt and receipt.ref else None
        if isinstance(outcome := values.propose(change, field, deepcopy(record), sources), str):
            raise InvalidRequestError(outcome)
        if event:
            event.record(change, outcome.serial, outcome.ref)
        return change.record(outcome.id)

    stored = apply(store, plan, start)
    return MemoryReply(memory=store.public(stored) if stored else None, warnings=warnings)


def _prepared(
    context: EngineContext,
    start: Change,
    request: Writing,
    field: ProfileField,
    value: Value,
    by: SetBy,
    session: str | None = None,
    *,
    ends: bool = False,
) -> Record:
    record, settings = values.new(field, value, by, start.now, ends=ends), context.settings
    known = screening.known(start.head, hashed(session or ""))
    note, (_, record.secrets), _ = screening.memory(
        settings.secrets, NewNote(text=record.text), known, shown=False
    )
    record.text, record.surface = note.text, request.surface
    record.retained = settings.retained("profile", start.now)
    if by == "user":
        record.surface, record.owner = END_USER, request.space
    return record


def _is_void(change: Change, start: Change, request: Writing, event: Event | None, scope: str) -> bool:
    """Whether it was done before, or was made before an erase or a forget that would have taken it."""
    if cutoffs.erased(change, start.head.generation, request.made_at):
        return True
    late = cutoffs.forgotten(change, request.made_at, session=None, surface=request.surface, scope=scope)
    return late or bool(event and event.receipt(change))


def _steps(
    change: Change,
    field: ProfileField | None,
    name: str,
    wanted: Sequence[Record],
    by: SetBy,
    keep_earlier: bool,
) -> Iterator[Callable[[], None]]:
    """What is left to do for the field to have these values. The new come first, so it is never blank."""
    held, is_single = values.of_field(change, name), field is not None and not field.is_list
    if by == "user":
        if (field and field.read_only) or (is_single and any(one.set_by == "application" for one in held)):
            raise AccessDeniedError(f"Only the application can set '{name}'. Do that from your server.")
        hidden = [one for one in held if one.private and one.owner != change.store.name]
        held = [one for one in held if one.set_by != "application" and one not in hidden]
    current = [one for one in held if values.is_current(one, change.now) and not one.ends]
    kept = {one.text: one for one in current if one.set_by == by}
    for record in wanted:
        if (same := kept.get(record.text)) is None:
            others = [one for one in current if values.sameness(one) != values.sameness(record)]
            yield partial(_add, change, deepcopy(record), others if is_single else [])
        elif same.expires != record.expires:
            yield partial(_renew, change, same.id, record.retained)
    staying = {kept[record.text].id for record in wanted if record.text in kept}
    if is_single and wanted:
        # What the user said earlier returns if this value is forgotten.
        staying |= {one.id for one in held if one.set_by != by or keep_earlier}
    else:
        asked_for = set(map(values.sameness, wanted))
        staying |= {one.id for one in current if values.sameness(one) in asked_for}
    for old in held:
        if old.id not in staying:
            yield partial(cascade.remove_one, change, old)


def _add(change: Change, record: Record, outdated: Sequence[Record]) -> None:
    record.at = supersession.time_after(change, change.now, [], [one.id for one in outdated])
    memories.save(change, record)
    for old in outdated[-supersession.MOST_SUPERSEDED :]:
        supersession.supersede(change, record.id, old.id)


def _renew(change: Change, value_id: str, retained: list[int]) -> None:
    for record in change.records([value_id]):
        before, record.deadline, record.retained = Limits.of(record), None, retained
        memories.save(change, record)
        inheritance.pass_on(change, record, before)


def _quoted_turn(start: Change, request: ProposeRequest) -> Record | None:
    store, head = start.store, start.head
    selection = Selection(Criteria(kinds=["turn"], session=request.session, scope=request.scope), start.now)
    rows = (row for row in selection.rows(store, head, page=_RECENT_TURNS) if selection.admits(row.tokens))
    turns = store.records(head, [row.ref for row in islice(rows, _RECENT_TURNS)]).values()
    said = (turn for turn in turns if turn.role == "user" and not (turn.private or turn.expired(start.now)))
    return next((turn for turn in said if provenance.words_quoted(store, request.quote or "", turn)), None)
