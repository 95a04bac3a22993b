"""Times as people and programs spell them. One that could be read in two ways is refused."""

from __future__ import annotations

import re
from datetime import date, datetime, time, timedelta, timezone
from enum import Enum

from dateutil import parser

from memcroft import InvalidRequestError

_UTC = timezone.utc
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "CDT": -5}
_ZONES |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_NUMERIC = re.compile(r"(?<![\d:./-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(?:\d{4}|\d{2})(?![\d:])")
_SPREADSHEET_DAYS = range(20_000, 80_000)


class DateOrder(str, Enum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


def read_time(value: object, order: DateOrder | None) -> datetime | None:
    """None for a blank. A time keeps its offset, and is UTC if it has none."""
    text = "" if value is None else " ".join(str(value).split()).lstrip("'")
    if not text:
        return None
    try:
        if len(text) > 100:
            raise ValueError
        counted = re.fullmatch(r"\d+([.,]\d+)?", text) and not re.fullmatch(r"(19|20)\d{6}(\d{6})?", text)
        moment = _counted(float(text.replace(",", "."))) if counted else _spelled(text, order)
        return (
            moment.astimezone(timezone(moment.utcoffset() or timedelta()))
            if moment.tzinfo
            else moment.replace(tzinfo=_UTC)
        )
    except InvalidRequestError:
        raise
    except (ValueError, ArithmeticError):
        raise InvalidRequestError(
            f"{text[:60]!r} is not a whole date in a known form. Write it like 2024-03-15T09:30:00+01:00."
        ) from None


def is_day(value: object, moment: datetime) -> bool:
    """Whether a value that was read as this moment names a whole day, and one that has a next."""
    return (
        moment.time() == time.min and moment.date() < date.max and not re.search(r":|T\d|\d{9}", str(value))
    )


def _counted(number: float) -> datetime:
    if int(number) in _SPREADSHEET_DAYS:
        return datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))
    if number < 1e8:
        raise ValueError
    # Seconds since 1970, or milli-, micro- or nanoseconds.
    unit = next((unit for unit in (1, 1e3, 1e6) if number / unit < 1e11), 1e9)
    return datetime(1970, 1, 1) + timedelta(seconds=number / unit)


def _spelled(text: str, order: DateOrder | None) -> datetime:
    if re.match(r"\d{4}-\d\d-\d\d($|[T ]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?$)", text):
        return parser.isoparse(text)
    day_first = False
    if numeric := _NUMERIC.search(text):
        first, second = int(numeric[1]), int(numeric[3])
        if order is None and first != second and max(first, second) <= 12:
            raise InvalidRequestError(
                f"The date {text!r} is ambiguous: either the day or the month could be first. "
                "Pass --date-order dmy or --date-order mdy."
            )
        day_first = first > 12 if order is None else order is DateOrder.DAY_FIRST
        if order and (second if day_first else first) > 12:
            raise InvalidRequestError(f"The date {text!r} does not fit --date-order {order.value}.")
    # dateutil would read GMT+2 as POSIX does, two hours behind.
    text = re.sub(r"(?:GMT|UTC) ?([+-]\d[\d:]*)( \(.*\))?", r" \1", text)
    one, other = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if one != other:
        raise ValueError
    return one


def _zone(name: str | None, offset: int | None) -> timezone:
    if offset is not None or name is None:
        return timezone(timedelta(seconds=offset or 0))
    if name not in _ZONES:
        raise InvalidRequestError(f"The time zone {name!r} is unknown or ambiguous. Use an offset: +01:00.")
    return timezone(timedelta(hours=_ZONES[name]))
