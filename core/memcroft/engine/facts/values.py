"""The values of a profile's fields. Each is a note, or a fact of the turn that it quotes.

Its text is `FIELD: VALUE`, so all that reaches a memory's text reaches the value.
"""

from __future__ import annotations

import json
import secrets
from collections.abc import Sequence
from dataclasses import replace

from memcroft import limits
from memcroft.api.profile_fields import ProfileField, SetBy, Value
from memcroft.engine.facts import provenance, supersession
from memcroft.storage import facets, keys, memories
from memcroft.storage.change import Change
from memcroft.storage.record import Record
from memcroft.text.words import terms

# A value that is said again is kept again, so that it stays when one of its messages is forgotten or expires.
# Past this many, the new one takes another's place.
_MOST_REPEATS = 3
_MODELS = ("agent", "extractor")
_ENDED = "no longer "


def new(field: ProfileField, value: Value, by: SetBy, now: int, *, ends: bool = False) -> Record:
    """With `ends`, it says that an item has left a list. The caller files it, and may embed it."""
    is_text = isinstance(value, str)
    text = f"{field.name}: {_ENDED * ends}{value if is_text else json.dumps(value)}"
    record = Record(f"value-{secrets.token_hex(12)}", "note", text, now, "", now)
    record.field_name, record.set_by, record.typed, record.ends = field.name, by, not is_text, ends
    return record


def value_in(record: Record, text: str) -> Value:
    """`text` is the record's, or its masked form. A redaction may have made it anything."""
    spelt = text.split(": ", 1)[-1].removeprefix(_ENDED * record.ends)
    try:
        value = json.loads(spelt) if record.typed else spelt
    except ValueError:
        return spelt
    return value if isinstance(value, Value) else spelt


def sameness(record: Record) -> bytes:
    return facets.wording(str(value_in(record, record.text)))


def of_field(change: Change, name: str | None) -> list[Record]:
    """Superseded ones too, oldest first. With no name, those of every field."""
    if "value" not in change.head.counts:
        return []
    rows = change.under(change.partition.row(facets.PROFILE), limits.EXACT_ROWS)
    token = facets.field(name) if name else b""
    refs = [keys.ref_in_position(row["sk"]) for row in rows if token in row["tokens"]]
    change.prefetch(map(change.partition.memory, refs))
    return sorted(filter(None, map(change.record_by_ref, refs)), key=lambda one: (one.at, one.serial))


def repeats_of(change: Change, record: Record) -> list[Record]:
    """The other times that the same speaker gave a model the same current value."""

    def marks(one: Record) -> object:
        return sameness(one), one.ends, one.scope, one.voice, one.private, one.owner

    said = record.set_by in _MODELS and record.superseded_by is None
    held = of_field(change, record.field_name) if said else []
    return [
        one
        for one in held
        if one.id != record.id
        and one.set_by in _MODELS
        and not one.superseded_by
        and marks(one) == marks(record)
    ]


def is_current(record: Record, now: int) -> bool:
    return record.superseded_by is None and not record.expired(now)


def propose(
    change: Change,
    field: ProfileField,
    record: Record,
    sources: Sequence[Record] = (),
    borrowed: Sequence[Record] = (),
) -> Record | str:
    """Store a model's value, whose `quote` is from the first source. Gives it, or why it is refused."""
    if field.read_only:
        return f"Only the application can set {field.name}."
    record = replace(record, supersedes=[], voice=memories.voice_of(sources[0].name) if sources else "")
    peers = [
        one
        for one in of_field(change, field.name)
        if is_current(one, change.now)
        and (one.set_by == "application" or (one.scope, one.voice) == (record.scope, record.voice))
    ]
    same = [one for one in peers if sameness(one) == sameness(record)]
    repeats = [one for one in same if one.ends == record.ends]
    said = {source.id for source in sources}
    spare = [one for one in repeats[1:] if _is_spare(one, sources) and one not in borrowed]
    crowded = len(repeats) >= _MOST_REPEATS
    if (crowded and not spare) or any(said <= set(one.basis) for one in repeats):
        return repeats[0]
    outdated = [one for one in (same if field.is_list or record.ends else peers) if one not in repeats]
    if reason := _refusal(field, record, peers, outdated, [*sources, *borrowed]):
        return reason
    unnamed = record.ends and not _names(record, [*sources, *borrowed])
    if unnamed and {one.id for one in outdated}.isdisjoint(one.id for one in borrowed):
        # It has its words from the value, so it must go when that does.
        borrowed = [*borrowed, *filter(provenance.has_room, outdated[:1])]
    if field.is_list and record.ends and (unnamed or any(said & one.sources.keys() for one in outdated)):
        if record.set_by != "extractor":
            return "An item is removed only by the user's own words. They must name it, in a later message."
        # Nobody can be asked for a better quote. The item stays, and the profile shows this beside it.
        outdated = []
    for old in spare[:1] if crowded else ():
        provenance.detach(change, old)
        memories.delete(change, old)
    if sources:
        record.kind, record.at = "fact", max(source.at for source in sources)
        record.extracted = record.set_by == "extractor"
    record.at = supersession.time_after(change, record.at, sources, [one.id for one in outdated])
    if sources:
        provenance.derive(change, record, sources, borrowed)
    memories.save(change, record)
    for old in outdated:
        supersession.supersede(change, record.id, old.id)
    return record


def _is_spare(repeat: Record, sources: Sequence[Record]) -> bool:
    is_linked = repeat.supersedes or repeat.facts or repeat.dependents
    return (
        bool(repeat.basis or repeat.origins)
        and not is_linked
        and any(repeat.at <= source.at for source in sources)
    )


def _refusal(
    field: ProfileField, record: Record, peers: list[Record], outdated: list[Record], basis: list[Record]
) -> str | None:
    if any(one.set_by == "application" for one in outdated):
        return f"The application has set this value of {field.name}, and only it can change that."
    if not all(map(provenance.has_room, basis)):
        return "Its message has too many facts already."
    if not record.ends:
        full = field.is_list and len({sameness(one) for one in peers if not one.ends}) >= limits.FIELD_VALUES
        return f"{field.name} has {limits.FIELD_VALUES} values already." if full else None
    if not outdated:
        return f"{field.name} has no such value to remove."
    return None if record.quote else "A value is removed only by the user's own words. Quote them."


def _names(record: Record, basis: list[Record]) -> bool:
    """Whether its quote, or the question that this answers, has a word of its value, in any inflection."""
    shown = " ".join([record.quote or "", *(one.text for one in basis if one.role == "assistant")])
    value, said = (
        {term[:-1] if len(term) > 5 else term for term in terms(text)}
        for text in (str(value_in(record, record.text)), shown)
    )
    return not value.isdisjoint(said)
