"""The periods of time that a question names, in English or as numbers. All are reckoned in UTC."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

DAY = 86_400.0
_EPOCH = date(1970, 1, 1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|{'|'.join(_COUNTS)})"
_UNIT = r"(?P<unit>day|weekend|week|month|year)"

_Days = tuple[date, date]
_Fields = dict[str, str]


class Period(NamedTuple):
    """Epoch seconds; the end is not included."""

    start: float
    end: float


def periods(text: str, now: float) -> list[Period]:
    today = _EPOCH + timedelta(seconds=now)
    rest = text.lower()
    found = []
    for pattern, read in _FORMS:
        for match in pattern.finditer(rest):
            try:
                first, after = read({k: v for k, v in match.groupdict().items() if v}, today)
            except (ValueError, OverflowError):
                continue  # Such as 31 June.
            found.append(Period((first - _EPOCH).days * DAY, (after - _EPOCH).days * DAY))
        # "May 2023" must not also be read as all of 2023.
        rest = pattern.sub(" ", rest)
    return found


def day_of(at: float) -> str:
    """An epoch time as 2023-05-07."""
    # As a float, the last microseconds of the year 9999 round up into a year that has no date.
    return (_EPOCH + min(timedelta(at // DAY), date.max - _EPOCH)).isoformat()


def _days(first: date, count: int = 1) -> _Days:
    return first, first + timedelta(count)


def _months(year: int, month: int, count: int = 1) -> _Days:
    first, after = (divmod(year * 12 + month - 1 + step, 12) for step in (0, count))
    return date(first[0], first[1] + 1, 1), date(after[0], after[1] + 1, 1)


def _calendar(fields: _Fields, today: date) -> _Days:
    if "month" not in fields:
        return _months(int(fields["year"]), 1, 12)
    name = fields["month"]
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    day = int(fields.get("day", 1))
    first = date(int(fields.get("year", today.year - ((month, day) > (today.month, today.day)))), month, day)
    return _days(first) if "day" in fields else _months(first.year, month)


def _season(fields: _Fields, today: date) -> _Days:
    month = _SEASONS[fields["season"]]
    if "year" in fields:
        return _months(int(fields["year"]), month, 3)
    this_year, last_year, earlier = (_months(today.year - back, month, 3) for back in range(3))
    edge = 1 if fields["which"] == "last" else 0
    return next(days for days in (this_year, last_year, earlier) if days[edge] <= today)


def _count(fields: _Fields) -> int:
    count = fields.get("count", "one")
    return int(count) if count.isdigit() else _COUNTS.index(count) + 1 if count in _COUNTS else 1


def _ago(fields: _Fields, today: date) -> _Days:
    back = 0 if fields.get("which") == "this" else _count(fields)
    unit = fields.get("unit", "day")
    if unit == "year":
        return _months(today.year - back, 1, 12)
    if unit == "month":
        return _months(today.year, today.month - back)
    if unit == "day":
        return _days(today - timedelta(back))
    monday = today - timedelta(today.weekday() + 7 * back)
    return _days(monday, 7) if unit == "week" else _days(monday + timedelta(5), 2)


def _past(fields: _Fields, today: date) -> _Days:
    days = _count(fields) * {"day": 1, "weekend": 7, "week": 7, "month": 31, "year": 366}[fields["unit"]]
    return _days(today - timedelta(days), days + 1)


def _weekday(fields: _Fields, today: date) -> _Days:
    return _days(today - timedelta((today.weekday() - _WEEKDAYS.index(fields["weekday"])) % 7 or 7))


_READERS: tuple[tuple[str, Callable[[_Fields, date], _Days]], ...] = (
    (rf"\b{_YEAR}[-/](?P<month>\d\d?)[-/]{_DAY}\b", _calendar),
    (rf"\b{_YEAR}-(?P<month>0\d|1[0-2])\b", _calendar),
    (rf"{_YEAR}[年년] ?(?:(?P<month>\d\d?)[月월] ?(?:{_DAY}[日号일])?)?", _calendar),
    (rf"\b{_DAY} (?:of )?(?!may (?:not|be|have|also|well|still)\b){_MONTH}(?:,? ?{_YEAR}\b)?", _calendar),
    (rf"\b{_MONTH} {_DAY}\b(?:,? ?{_YEAR}\b)?", _calendar),
    (rf"\b{_MONTH},? (?:of )?{_YEAR}\b", _calendar),
    (rf"\b(?:in|during)[ -]{_MONTH}", _calendar),
    # "This may sound odd" names no month.
    (rf"\b(?:last|this|of|early|late|mid)[ -](?!may\b(?! *[?.!,]| *$)){_MONTH}", _calendar),
    (rf"\b(?P<season>{'|'.join(_SEASONS)}) (?:of )?{_YEAR}\b", _season),
    (rf"\b(?P<which>last|this) (?P<season>{'|'.join(_SEASONS)})\b", _season),
    (rf"(?<![\w#$€£.-]){_YEAR}\b(?!-)", _calendar),
    (
        rf"\b(?:past|the last|last(?= {_COUNT.replace('P<count>', ':')} )) (?:{_COUNT} )?{_UNIT}s?\b(?! of)",
        _past,
    ),
    (rf"\b{_COUNT} {_UNIT}s? ago\b", _ago),
    (rf"\b(?P<which>last|this) {_UNIT}\b(?! of)", _ago),
    (r"\b(?:yesterday|last night)\b", _ago),
    (r"\b(?:today|this morning|this afternoon)\b", lambda _, today: _days(today)),
    (rf"\b(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})\b", _weekday),
)
_FORMS = [(re.compile(pattern), read) for pattern, read in _READERS]
