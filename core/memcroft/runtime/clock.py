"""Stored times are whole microseconds since 1970, UTC."""

from __future__ import annotations

import time
from datetime import datetime, timedelta, timezone
from typing import overload

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 86_400 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def sleep(seconds: float) -> None:
    """Every blocking pause between tries goes through here, so that a test can skip them."""
    time.sleep(seconds)


@overload
def to_micros(moment: datetime) -> int: ...
@overload
def to_micros(moment: datetime | None) -> int | None: ...
def to_micros(moment: datetime | None) -> int | None:
    return None if moment is None else (moment - _EPOCH) // _MICROSECOND


@overload
def to_datetime(micros: int) -> datetime: ...
@overload
def to_datetime(micros: int | None) -> datetime | None: ...
def to_datetime(micros: int | None) -> datetime | None:
    return None if micros is None else _EPOCH + timedelta(microseconds=micros)


def offset_minutes(moment: datetime | None) -> int:
    """How far the clock that gave this time was ahead of UTC."""
    offset = moment.utcoffset() if moment else None
    return offset // timedelta(minutes=1) if offset else 0


def latest(*times: int | None) -> int | None:
    """The last of the times that are set."""
    return max((time for time in times if time is not None), default=None)


def earliest(*times: int | None) -> int | None:
    """The first of the times that are set."""
    return min((time for time in times if time is not None), default=None)
