"""CrewAI's records as Memcroft's notes, and back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any

from crewai.memory.types import MemoryRecord

from memcroft import InvalidRequestError, Limits, Memory, Space, VectorLengthError

SURFACE = "crewai"

_CREWAI_NAMES = {
    "text": "content",
    "vector": "embedding",
    "owner": "source",
    "at": "created_at",
    "read_at": "last_accessed",
}
_FIELD = re.compile(r"^'(?:(?:notes|ids)\[(\d+)\]\.?)?([a-z_]*)")


def to_note(record: MemoryRecord) -> dict[str, Any]:
    return {
        "id": record.id,
        "text": record.content,
        "scope": record.scope,
        "categories": record.categories,
        "metadata": record.metadata,
        "importance": record.importance,
        "at": record.created_at,
        "read_at": record.last_accessed,
        "owner": record.source if record.source and record.source.strip() else None,
        "private": record.private,
        "vector": record.embedding if record.embedding is not None and len(record.embedding) else None,
    }


def to_record(memory: Memory) -> MemoryRecord:
    return MemoryRecord(
        id=memory.id,
        content=memory.shown_text,
        scope=memory.scope,
        categories=memory.categories,
        metadata=memory.shown_metadata,
        importance=memory.importance,
        created_at=naive(memory.at),
        last_accessed=naive(memory.read_at or memory.at),
        embedding=memory.vector,
        source=memory.owner,
        private=memory.private,
    )


def naive(moment: datetime) -> datetime:
    """CrewAI subtracts times from `utcnow()`, which fails for one that has a zone."""
    return moment.astimezone(timezone.utc).replace(tzinfo=None)


def is_crews(memory: Memory) -> bool:
    return memory.source.surface == SURFACE


def holders(space: Space, ids: Sequence[str]) -> dict[str, str]:
    """The surface that stored each of these ids, for those that are taken."""
    found: dict[str, str] = {}
    for start in range(0, len(ids), Limits.IDS):
        group = ids[start : start + Limits.IDS]
        with naming(group):
            found |= {
                one.id: one.source.surface for one in space.memories(ids=group, include_superseded=True)
            }
    return found


@contextmanager
def naming(ids: Sequence[str]) -> Iterator[None]:
    """Make a refusal name the record, and its field as CrewAI spells it."""
    try:
        yield
    except InvalidRequestError as error:
        found = _FIELD.match(str(error))
        if found is None or isinstance(error, VectorLengthError) or not (found[1] or len(ids) == 1):
            raise
        record_id, field = ids[int(found[1] or 0)], _CREWAI_NAMES.get(found[2], found[2] or "id")
        message = f"Record {record_id[:80]!r}: '{field}{str(error)[found.end() :]}"
        raise type(error)(message, record=record_id, field=field) from None
