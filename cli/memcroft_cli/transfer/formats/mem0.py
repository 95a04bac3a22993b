"""What Mem0's `get_all` returns."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta, timezone
from typing import Any

from memcroft import InvalidRequestError
from memcroft_cli.transfer.fields import Fields
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.items import Item, note, unique_id
from memcroft_cli.transfer.rows import given
from memcroft_cli.transfer.times import is_day, read_time


def _read(record: Fields) -> Iterator[Item]:
    def exactly(name: str) -> list[str]:
        """Reading other spellings too would change the notes of a file that was imported before."""
        return [name] if name in record.values else []

    def take(name: str) -> Any:
        return record.take(*exactly(name))

    if not isinstance(metadata := take("metadata") or {}, dict):
        raise InvalidRequestError("'metadata' must be an object or null.")
    user = record.get("user", *exactly("user_id"), keep=True)
    about = given({key: take(key) for key in ("user_id", "agent_id", "run_id", "app_id", "actor_id")})
    given_end = take("expiration_date")
    end = read_time(given_end, record.plan.date_order)
    item = note(
        record.get("text", "memory"),
        None if user in (None, "") else str(user),
        id=unique_id(take("id")),
        categories=take("categories") or [],
        metadata={**about, **metadata},
        at=record.time(*exactly("created_at")) or record.time(*exactly("updated_at")),
        # Mem0 keeps a memory through the day on which it expires.
        expires_at=end + timedelta(days=1) if end and is_day(given_end, end) else end,
    )
    item.first_read = {"expires_at": end.astimezone(timezone.utc)} if end else {}
    yield item


FORMAT = Format("mem0", "Mem0's memories", _read, lambda one: "memory" in one and "content" not in one)
