"""Which values a profile has for one caller, and its section of a context."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import islice

from memcroft import limits
from memcroft.api.fields import is_within
from memcroft.api.profile_fields import ProfileField
from memcroft.api.requests import ProfileRequest
from memcroft.engine.facts import values
from memcroft.engine.search.reply import Opening
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.spaces import Opened
from memcroft.model import Memory, ProfileValue
from memcroft.prompt.lines import PART_OF_PROFILE, PROFILE, Line, Section, cut
from memcroft.ranking.dates import day_of
from memcroft.runtime import clock
from memcroft.storage import facets, memories
from memcroft.storage.reads import Head, SpaceStore
from memcroft.storage.record import Record
from memcroft.text.defusing import flattened

# Of a budget. It is the same whatever is recalled, so that the section is too.
_SHARE = 0.6
_TOO_LONG = "The profile is too long for the budget, so some values were left out."
_KEPT_FIRST = ("name", "allergies")
_Shown = Sequence[tuple[Record, Memory]]
_LABELS = {
    "application": "set by the application",
    "user": "set by the user",
    "agent": "noted by the assistant",
    "extractor": "said by the user",
}


class Values:
    """The profile's list, to be read beside a search."""

    def __init__(self, space: Opened, request: ProfileRequest) -> None:
        self._space, self._selection, self.refs = space, _selection(request), cache(self._refs)

    def queries(self) -> list[Callable[[], object]]:
        return [self.refs] if "value" in self._space.head.counts else []

    def _refs(self) -> list[str]:
        if not self.queries():
            return []
        listed = self._selection.listed(
            self._space.store, self._space.head, facets.PROFILE, None, False, 1000
        )
        return self._selection.worth_reading(list(islice(listed, limits.EXACT_ROWS)))[: limits.EXACT_MEMORIES]


def profile(
    space: Opened, refs: list[str], request: ProfileRequest, declared: Mapping[str, ProfileField]
) -> Opening:
    store, head, selection = space.store, space.head, _selection(request)
    seen = (one.record for one in space.lineage.seen_by(selection).read(refs).values() if one)
    records = [one for one in seen if selection.matches(one) and _applies(one, store, head, request)]
    names = [*declared, *sorted({str(one.field_name) for one in records} - declared.keys())]
    chosen = {
        name: _chosen(declared.get(name), [r for r in records if r.field_name == name]) for name in names
    }
    shown = {name: [(one, store.public(one)) for one in held] for name, held in chosen.items() if held}
    fields = {name: [_value(*pair) for pair in pairs] for name, pairs in shown.items()}
    pairs = [pair for name in shown if name in declared for pair in shown[name]]
    held = {(record.field_name, values.sameness(record)) for record, _ in pairs}
    doubts = [
        (one, store.public(one))
        for one in sorted(records, key=lambda one: one.serial)
        if one.ends and one.quote and not one.supersedes and (one.field_name, values.sameness(one)) in held
    ]
    section = _fitted(pairs, doubts, store, int(request.budget * _SHARE))
    fitted = {line.id for line in section.lines}
    said = [record for record, _ in [*pairs, *doubts] if record.id in fitted]
    texts, settled = {one.text for one in said}, {one.field_name for one in said}
    # A field of one value also stands for those that it overrules.
    settled -= {name for name, field in declared.items() if field.is_list}
    ids = frozenset(one.id for one in records if one.text in texts or one.field_name in settled)
    warnings = [_TOO_LONG] if section.heading != PROFILE and request.budget else []
    return Opening(fields, [section], ids, warnings if pairs else [])


def _selection(request: ProfileRequest) -> Selection:
    """The request's other filters choose what is recalled, and not who the user is."""
    viewing = {name: getattr(request, name) for name in ("space", "viewer", "include_private", "as_of")}
    return Selection(ProfileRequest.model_construct(**viewing), clock.now())


def _applies(record: Record, store: SpaceStore, head: Head, request: ProfileRequest) -> bool:
    if record.set_by in ("application", "user") and record.scope == "/":
        return True
    if not is_within(record.scope, request.scope):
        return False
    # One who speaks under the space's own name, or under none, is the space's user. So is a lone speaker.
    own = {"", memories.voice_of(store.name)}
    asking = memories.voice_of(request.speaker)
    alone = len({voice for voice in (*head.voices, asking or record.voice) if voice not in own}) <= 1
    is_users = {*own, *head.voices} if alone and own.isdisjoint(head.voices) else own
    return record.voice == asking or {record.voice, asking} <= is_users


def _chosen(field: ProfileField | None, held: list[Record]) -> list[Record]:
    """Each value once. Scopes, merges and a changed declaration can leave one field with several."""
    allowed = [one for one in held if one.set_by == "application" or not (field and field.read_only)]
    allowed.sort(key=lambda one: (one.at, one.serial))
    distinct: dict[bytes, Record] = {}
    for one in allowed:
        first = distinct.setdefault(values.sameness(one), one)
        if first.ends or (one.set_by == "application" and first.set_by != "application"):
            distinct[values.sameness(one)] = one
    current = [one for one in distinct.values() if not one.ends]
    if field is None or field.is_list or not current:
        return current
    last = max(
        (one for one in allowed if not one.ends),
        key=lambda one: (one.set_by == "application", one.at, one.serial),
    )
    return [distinct[values.sameness(last)]]


def _value(record: Record, memory: Memory) -> ProfileValue:
    value = values.value_in(record, memory.shown_text)
    assert record.set_by
    return ProfileValue(id=record.id, value=value, at=memory.at, set_by=record.set_by, quote=memory.quote)


def _fitted(pairs: _Shown, doubts: _Shown, store: SpaceStore, room: int) -> Section:
    """With the user's words if all fit so, and else as many of the bare values as do.

    `doubts` are removals whose words do not name their item. They mean nothing without those words.
    """
    quoted = [
        Line(
            id=record.id,
            version=record.version,
            label=[day_of(record.local_at / clock.SECOND), _LABELS[str(record.set_by)]],
            text=flattened(memory.prompt_text),
            space=store.name,
            session=record.session,
        )
        for record, memory in [*pairs, *doubts]
    ]
    bare = []
    for line, (_, memory) in zip(quoted, pairs, strict=False):
        span = (0, min(limits.LINE_CHARS, len(flattened(memory.shown_text))))
        bare.append(line.model_copy(update={"text": cut(line.text, span), "span": span}))
    for lines in (quoted, bare):
        if len(PROFILE) + sum(len(line.render()) + 1 for line in lines) <= room:
            return Section(name="profile", heading=PROFILE, lines=lines)
    # However much a user has said, it does not push out what the application set.
    need = {one.id: (one.field_name not in _KEPT_FIRST, one.set_by != "application") for one, _ in pairs}
    room -= len(PART_OF_PROFILE)
    by_need = sorted(bare, key=lambda line: need[line.id])
    kept = {line.id for line in by_need if (room := room - len(line.render()) - 1) >= 0}
    return Section(name="profile", heading=PART_OF_PROFILE, lines=[one for one in bare if one.id in kept])
