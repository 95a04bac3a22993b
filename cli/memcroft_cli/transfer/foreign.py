"""Importing other programs' files, with keys that make a second import of the same events add nothing."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import time, timezone
from typing import Any, NamedTuple

from memcroft import ConflictError, InvalidRequestError, Memcroft, NewMessage, NewNote, Space, limits
from memcroft.api import requests
from memcroft.api.ids import hashed
from memcroft.api.operations import validated
from memcroft.transport.connection import batches
from memcroft.transport.ledger import Ledger
from memcroft_cli.transfer import formats
from memcroft_cli.transfer.earlier import Earlier
from memcroft_cli.transfer.fields import Fields, LeftOutError
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.items import Item
from memcroft_cli.transfer.plan import ImportCounts, Plan
from memcroft_cli.transfer.rows import Row
from memcroft_cli.transfer.sorting import in_time_order
from memcroft_cli.transfer.source import BadLineError
from memcroft_cli.transfer.survey import Survey

_BUFFERED = 1000
_OUTCOMES = {"stored": "stored", "replayed": "present", "forgotten": "forgotten"}
_SAID = ("content", "tool_calls", "metadata", "name")


class Place(NamedTuple):
    space: str
    # None for the space's notes.
    session: str | None
    # Whether the file leaves the session unnamed.
    unnamed: bool = False


def check(placed: Iterable[tuple[Place, Item]], earlier: Earlier) -> ImportCounts:
    tally = ImportCounts()
    with closing(Ledger()) as ledger:
        for place, item in placed:
            tally.spaces.add(place.space)
            tally.outcomes["stored"] += 1
            if place.unnamed and place.session:
                earlier.meet(
                    (place.space, place.session), _key(ledger, place, item.content, _canonical(item))
                )
    earlier.ask()
    return tally


def load(
    client: Memcroft, placed: Iterable[tuple[Place, Item]], plan: Plan, earlier: Earlier
) -> ImportCounts:
    tally = ImportCounts()
    buffers: dict[Place, list[Any]] = {}
    held = size = 0
    with closing(Ledger()) as ledger:
        for place, item in placed:
            tally.spaces.add(place.space)
            content, spelled = item.content, _canonical(item)
            content.key = _key(ledger, place, content, spelled)
            if place.unnamed and (known := earlier.outcome((place.space, str(place.session)), content.key)):
                tally.outcomes[known] += 1
                continue
            buffers.setdefault(place, []).append(content)
            held, size = held + 1, size + len(spelled)
            if held == _BUFFERED or size > limits.PAGE_BYTES:
                _send(client, buffers, plan, tally, earlier)
                buffers, held, size = {}, 0, 0
    _send(client, buffers, plan, tally, earlier)
    return tally


def _items(rows: Iterable[Row], form: Format, plan: Plan, survey: Survey) -> Iterator[tuple[Row, Item]]:
    line = 0
    for number, row in enumerate(rows, 1):
        # A whole export may be one line.
        crowded, line = row.line == line, row.line
        try:
            for item in formats.of_row(form, row, plan).read(Fields(row, plan, survey)):
                yield row, item
        except LeftOutError as what:
            survey.left_out[str(what)] += 1
        except InvalidRequestError as error:
            raise BadLineError(line, f"Record {number:,}: {error}" if crowded else error) from None


def placed(
    rows: Iterable[Row], form: Format, plan: Plan, survey: Survey, stem: str
) -> Iterator[tuple[Place, Item]]:
    checked: Place | None = None
    items = _items(rows, form, plan, survey)
    for row, item in in_time_order(items) if form.sort else items:
        if (space := plan.destination(item.user)) is not None:
            unnamed = (plan.session or stem) + (f"-{row.conversation}" if row.conversation > 1 else "")
            is_note = isinstance(item.content, NewNote)
            place = Place(space, None) if is_note else Place(space, item.session or unnamed, not item.session)
            if place != checked:
                try:
                    validated(requests.HistoryRequest, {"space": space, "session": place.session or "-"})
                except InvalidRequestError as error:
                    raise BadLineError(row.line, error) from None
            checked = place
            survey.add((space, place.session), item.content, named=bool(item.session or plan.session))
            if item.remark:
                survey.remarks[item.remark] += 1
            yield place, item


def _canonical(item: Item) -> str:
    """Its one spelling. Its members are sorted in place too: the store compares a rerun by bytes."""
    content = item.content
    fields = content.model_dump(exclude_defaults=True) | item.first_read
    if content.at:
        # A moment is the same at any offset.
        fields["at"] = content.at.astimezone(timezone.utc)
    spelled = json.dumps(fields, sort_keys=True, default=str)
    for name, value in json.loads(spelled).items():
        if isinstance(value, list | dict):
            setattr(content, name, value)
    return spelled


def _key(ledger: Ledger, place: Place, content: NewMessage | NewNote, spelled: str) -> str:
    """A message with a time of day is known by that. Any other is known by all that came before it."""
    if content.key:
        return content.key
    where = place.space, place.session or ""
    timed = content.at is not None and content.at.astimezone(timezone.utc).time() != time.min
    if timed or isinstance(content, NewNote):
        key = hashed(spelled, str(ledger.count(*where, spelled)))
    else:
        key = hashed("after", ledger.get(*where) or "", spelled)
    ledger.put(*where, value=key)
    return f"import-{key}"


def _send(
    client: Memcroft, buffers: dict[Place, list[Any]], plan: Plan, tally: ImportCounts, earlier: Earlier
) -> None:
    for (name, session, unnamed), contents in buffers.items():
        space = client.space(name, surface="cli")
        into = earlier.session((name, session)) if session and unnamed else session
        seqs: dict[str, int] = {}
        for group in batches(contents):
            seqs |= _store(space, into, group, plan, tally)
        if session and unnamed:
            earlier.mark((name, session), seqs)


def _store(
    space: Space, session: str | None, group: list[Any], plan: Plan, tally: ImportCounts
) -> dict[str, int]:
    """Gives each message's number by its key, or 0 if it was forgotten."""
    try:
        if session:
            return _persist(space, session, group, plan, tally)
        _remember(space, group, plan, tally)
    except ConflictError:
        # The store has one of these keys for other content: an earlier release read that record otherwise.
        if len(group) > 1:
            parts = [_store(space, session, [content], plan, tally) for content in group]
            return {key: seq for part in parts for key, seq in part.items()}
        tally.outcomes["present"] += 1
    return {}


def _remember(space: Space, notes: list[NewNote], plan: Plan, tally: ImportCounts) -> None:
    for saved in space.remember_many(notes, lasting_keys=True, made_at=plan.began):
        if saved.status != "stored" or saved.memory is None:
            tally.outcomes[_OUTCOMES[saved.status]] += 1
            continue
        tally.outcomes["replaced" if saved.replaced else "stored"] += 1
        tally.outcomes["redacted"] += bool(saved.memory.redacted)
        tally.redacted.update(saved.memory.redacted)


def _persist(
    space: Space, session: str, messages: list[NewMessage], plan: Plan, tally: ImportCounts
) -> dict[str, int]:
    done = space.persist(messages, session, extract=bool(plan.extract), lasting_keys=True, made_at=plan.began)
    tally.outcomes.update(_OUTCOMES[receipt.status] for receipt in done.receipts)
    pairs = list(zip(messages, done.receipts, strict=True))
    new = {receipt.seq: message for message, receipt in pairs if receipt.seq and receipt.status == "stored"}
    if new and done.redacted:
        # The reply names the kinds, but not the messages that held them.
        kept = (one for one in space.history(session, after=min(new) - 1) if one.seq in new)
        changed = sum(
            any(getattr(one, name) != getattr(new[one.seq], name) for name in _SAID) for one in kept
        )
        tally.outcomes["redacted"] += changed
        tally.redacted.update(done.redacted if changed else ())
    return {str(message.key): receipt.seq or 0 for message, receipt in pairs}
