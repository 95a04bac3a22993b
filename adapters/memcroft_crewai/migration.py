"""Copying a crew's memories in from LanceDB or from crewai-memory-dynamodb."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

from crewai.memory.types import MemoryRecord
from pydantic import ValidationError

from memcroft import InvalidRequestError, Memcroft, Space, VectorLengthError
from memcroft_crewai.records import SURFACE, holders, naming, to_note
from memcroft_crewai.sources import OldRecord, OldStore, open_source

_BATCH = 50


@dataclass
class Migration:
    """What became of a source's records. `refused` gives the reason for each id."""

    total: int
    copied: int = 0
    present: int = 0
    forgotten: int = 0
    refused: dict[str, str] = field(default_factory=dict)

    @property
    def done(self) -> int:
        return self.copied + self.present + self.forgotten + len(self.refused)


def migrate(
    source: str,
    client: Memcroft,
    *,
    space: str,
    share: bool = True,
    on_progress: Callable[[Migration], object] = lambda so_far: None,
    boto_session: Any = None,
    region_name: str | None = None,
    endpoint_url: str | None = None,
) -> Migration:
    """Copy a crew's records from another backend, with their ids, times and vectors.

    A rerun copies only what is new: it neither undoes an edit nor brings back what has been forgotten.

    Args:
        source: A LanceDB folder, or `dynamodb://TABLE` for a table of `crewai-memory-dynamodb`.
        client: The store to copy into.
        space: The space to copy into.
        share: False keeps Memcroft's embedder from the records.
        on_progress: Called with the counts so far.
        boto_session: For the source table.
        region_name: The source table's region.
        endpoint_url: The source's address, for an emulator.

    Raises:
        MemcroftError: The source cannot be read, or the store refuses the call. A refused record is only
            reported.

    Example:
        >>> migrate("dynamodb://crewai-memory", Memcroft(), space="support").refused
    """
    target = client.space(space, surface=SURFACE)
    target.count()
    opened = open_source(
        source, boto_session=boto_session, region_name=region_name, endpoint_url=endpoint_url
    )
    # Both stores can hold one id twice. The row that was used last is the live one.
    latest: dict[str, str] = {}
    for row in opened.index():
        latest[row["id"]] = max(latest.get(row["id"], ""), _used(row))
    outcome = Migration(total=len(latest))
    on_progress(outcome)

    def is_live(row: OldRecord) -> bool:
        live = row["id"] in latest and _used(row) >= latest[row["id"]]
        if live:
            del latest[row["id"]]
        return live

    rows = filter(is_live, opened.rows())
    while batch := list(islice(rows, _BATCH)):
        _copy(target, _notes(opened, batch, outcome), "later" if share else "never", outcome)
        on_progress(outcome)
    return outcome


def _used(row: OldRecord) -> str:
    return str(row.get("last_accessed") or "")


def _notes(source: OldStore, rows: list[OldRecord], outcome: Migration) -> list[dict[str, Any]]:
    notes = []
    for row in rows:
        try:
            record = MemoryRecord.model_validate(source.fields(row))
        except ValidationError as error:
            outcome.refused[row["id"]] = f"Its '{error.errors()[0]['loc'][0]}' is missing or malformed."
        except (KeyError, TypeError, ValueError):
            outcome.refused[row["id"]] = "It is not a CrewAI record."
        else:
            key = "migrated-" + hashlib.sha256(record.id.encode()).hexdigest()[:32]
            notes.append({**to_note(record), "key": key})
    return notes


def _copy(
    space: Space, notes: list[dict[str, Any]], embed: Literal["later", "never"], outcome: Migration
) -> None:
    try:
        taken = holders(space, [note["id"] for note in notes])
        new = [note for note in notes if note["id"] not in taken]
        with naming([note["id"] for note in new]):
            saved = space.remember_many(new, embed=embed, lasting_keys=True) if new else []
    except VectorLengthError:
        # Every other record of the source has the same length.
        raise
    except InvalidRequestError as error:
        if len(notes) == 1:
            outcome.refused[notes[0]["id"]] = str(error)
        for note in notes if len(notes) > 1 else []:
            _copy(space, [note], embed, outcome)
        return
    forgotten = sum(one.status == "forgotten" for one in saved)
    outcome.copied += len(saved) - forgotten
    outcome.forgotten += forgotten
    for id, surface in taken.items():
        if surface == SURFACE:
            outcome.present += 1
        else:
            outcome.refused[id] = f"A memory that {surface!r} stored has its id."
