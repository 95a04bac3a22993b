"""Importing other programs' files, with keys that make a second import of the same events add nothing."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import time, timezone
from typing import Any

from memcroft import InvalidRequestError, Memcroft, NewMessage, NewNote, limits
from memcroft.api import requests
from memcroft.api.ids import hashed
from memcroft.api.operations import validated
from memcroft.transport.ledger import Ledger
from memcroft_cli.transfer import formats
from memcroft_cli.transfer.fields import BLANK, Fields, LeftOutError
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.items import Item
from memcroft_cli.transfer.plan import ImportCounts, Plan
from memcroft_cli.transfer.rows import Row
from memcroft_cli.transfer.sorting import in_time_order
from memcroft_cli.transfer.source import BadLineError
from memcroft_cli.transfer.survey import Survey

# A space with a session, or with None for its notes.
Place = tuple[str, str | None]

_BUFFERED = 1000


def load(
    client: Memcroft | None, rows: Iterable[Row], form: Format, plan: Plan, survey: Survey, *, stem: str
) -> ImportCounts:
    """With no client, only check and count."""
    tally = ImportCounts()
    buffers: dict[Place, list[Any]] = {}
    held = size = 0
    with closing(Ledger()) as ledger:
        for place, content in _placed(rows, form, plan, survey, stem):
            tally.spaces.add(place[0])
            if client is None:
                tally.outcomes["stored"] += 1
                continue
            spelled = _canonical(content)
            timed = content.at is not None and content.at.astimezone(timezone.utc).time() != time.min
            alone = timed or isinstance(content, NewNote)
            content.key = content.key or _key(ledger, place, spelled, stands_alone=alone)
            buffers.setdefault(place, []).append(content)
            held, size = held + 1, size + len(spelled)
            if held == _BUFFERED or size > limits.PAGE_BYTES:
                _send(client, buffers, plan, tally)
                buffers, held, size = {}, 0, 0
    if client:
        _send(client, buffers, plan, tally)
    tally.outcomes["blank"] = survey.left_out.pop(BLANK, 0)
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


def _placed(
    rows: Iterable[Row], form: Format, plan: Plan, survey: Survey, stem: str
) -> Iterator[tuple[Place, Any]]:
    checked: Place | None = None
    items = _items(rows, form, plan, survey)
    for row, item in in_time_order(items) if form.sort else items:
        may_mix = form.may_mix and isinstance(item.content, NewMessage)
        if (space := plan.destination(item.user, may_mix=may_mix)) is not None:
            unnamed = (plan.session or stem) + (f"-{row.conversation}" if row.conversation > 1 else "")
            place = space, None if isinstance(item.content, NewNote) else item.session or unnamed
            if place != checked:
                try:
                    validated(requests.HistoryRequest, {"space": space, "session": place[1] or "-"})
                except InvalidRequestError as error:
                    raise BadLineError(row.line, error) from None
            checked = place
            survey.add(place, item.content, named=bool(item.session or plan.session))
            if item.remark:
                survey.remarks[item.remark] += 1
            yield place, item.content


def _canonical(content: NewMessage | NewNote) -> str:
    """Its one spelling. Its members are sorted in place too: the store compares a rerun by bytes."""
    fields = content.model_dump(exclude_defaults=True)
    if content.at:
        # A moment is the same at any offset.
        fields["at"] = content.at.astimezone(timezone.utc)
    spelled = json.dumps(fields, sort_keys=True, default=str)
    for name, value in json.loads(spelled).items():
        if isinstance(value, list | dict):
            setattr(content, name, value)
    return spelled


def _key(ledger: Ledger, place: Place, spelled: str, *, stands_alone: bool) -> str:
    """A message with a time of day is known by that. Any other is known by all that came before it."""
    where = place[0], place[1] or ""
    if stands_alone:
        key = hashed(spelled, str(ledger.count(*where, spelled)))
    else:
        key = hashed("after", ledger.get(*where) or "", spelled)
    ledger.put(*where, value=key)
    return f"import-{key}"


def _send(client: Memcroft, buffers: dict[Place, list[Any]], plan: Plan, tally: ImportCounts) -> None:
    for (name, session), contents in buffers.items():
        space = client.space(name, surface="cli")
        if session is None:
            statuses = [
                "replaced" if one.status == "stored" and one.memory and one.memory.version > 1 else one.status
                for one in space.remember_many(contents, lasting_keys=True)
            ]
        else:
            persisted = space.persist(contents, session, extract=bool(plan.extract), lasting_keys=True)
            statuses = [receipt.status for receipt in persisted.receipts]
        tally.outcomes.update("present" if status == "replayed" else status for status in statuses)
