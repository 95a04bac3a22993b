"""The periods of time that a text names, in English or as numbers, by the clock that gives `now`."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

DAY = 86_400.0
_EPOCH = date(1970, 1, 1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_NUMBER = rf"(?:\d{{1,3}}|{'|'.join(_COUNTS)})"
_COUNT = rf"(?P<count>an?|{_NUMBER})"
_UNIT = r"(?P<unit>day|weekend|week|month|year)"
_WEEKDAY = rf"(?P<weekday>{'|'.join(WEEKDAYS)})"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
# It shows that a time follows, and is no part of it.
_LEAD = r"\b(?P<lead>(?:in|during|since|before|after|until|through|from|between)[ -])"

_Days = tuple[date, date]
_Fields = dict[str, str]


class Period(NamedTuple):
    """Epoch seconds; the end is not included."""

    start: float
    end: float


class Named(NamedTuple):
    """A period, and where its words stand."""

    start: int
    end: int
    period: Period


def periods(text: str, now: float) -> list[Period]:
    return [one.period for one in named(text.lower(), now)]


def named(text: str, now: float) -> list[Named]:
    """In the order of the text, which is in lower case."""
    today, rest, found = date.fromisoformat(day_of(now)), text, []
    for pattern, read in _FORMS:
        for match in pattern.finditer(rest):
            try:
                first, after = read({k: v for k, v in match.groupdict().items() if v}, today)
            except (ValueError, OverflowError):
                continue  # Such as 31 June.
            period = Period((first - _EPOCH).days * DAY, (after - _EPOCH).days * DAY)
            found.append(Named(match.start() + len(_lead(match)), match.end(), period))
        # "May 2023" must not also be read as all of 2023.
        rest = pattern.sub(lambda match: _lead(match).ljust(len(match[0]), "*"), rest)
    return sorted(found)


def day_of(at: float) -> str:
    """An epoch time as 2023-05-07."""
    # As a float, the last microseconds of the year 9999 round up into a year that has no date.
    return (_EPOCH + min(timedelta(at // DAY), date.max - _EPOCH)).isoformat()


def _lead(match: re.Match[str]) -> str:
    return match.groupdict().get("lead") or ""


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
    if "since" in fields and int(fields["since"]) < day:
        return first.replace(day=int(fields["since"])), first + timedelta(1)
    return _days(first) if "day" in fields else _months(first.year, month)


def _numeric(fields: _Fields, today: date) -> _Days:
    """The day is first, unless it cannot be."""
    day, month = fields["day"], fields["month"]
    return _calendar(fields | ({"day": month, "month": day} if int(month) > 12 else {}), today)


def _day_of_month(fields: _Fields, today: date) -> _Days:
    day = int(fields["day"])
    return _days(_months(today.year, today.month - (day > today.day))[0].replace(day=day))


def _season(fields: _Fields, today: date) -> _Days:
    month = _SEASONS[fields["season"]]
    if "year" in fields:
        return _months(int(fields["year"]), month, 3)
    this_year, last_year, earlier = (_months(today.year - back, month, 3) for back in range(3))
    edge = 1 if fields.get("which") == "last" else 0
    return next(days for days in (this_year, last_year, earlier) if days[edge] <= today)


def _count(fields: _Fields) -> int:
    count = fields.get("count", "one")
    return int(count) if count.isdigit() else _COUNTS.index(count) + 1 if count in _COUNTS else 1


def _ago(fields: _Fields, today: date) -> _Days:
    back = 0 if fields.get("which") == "this" else _count(fields) + ("before" in fields)
    unit = fields.get("unit", "day")
    if unit == "year":
        return _months(today.year - back, 1, 12)
    if unit == "month":
        return _months(today.year, today.month - back)
    if unit == "day":
        return _days(today - timedelta(back))
    monday = today - timedelta(today.weekday() + 7 * back)
    if "weekday" in fields:
        return _days(monday + timedelta(WEEKDAYS.index(fields["weekday"])))
    return _days(monday, 7) if unit == "week" else _days(monday + timedelta(5), 2)


def _past(fields: _Fields, today: date) -> _Days:
    days = {"day": 1, "weekend": 7, "week": 7, "month": 31, "year": 366}[fields["unit"]]
    days *= {"couple of": 3, "few": 6}.get(fields.get("vague", "")) or _count(fields)
    return _days(today - timedelta(days), days + ("ago" not in fields))


def _weekday(fields: _Fields, today: date) -> _Days:
    return _days(today - timedelta((today.weekday() - WEEKDAYS.index(fields["weekday"])) % 7 or 7))


_READERS: tuple[tuple[str, Callable[[_Fields, date], _Days]], ...] = (
    (rf"\b{_YEAR}[-/](?P<month>\d\d?)[-/]{_DAY}\b", _calendar),
    (rf"(?<![\w./])(?P<day>\d\d?)[./](?P<month>\d\d?)[./]{_YEAR}\b", _numeric),
    (rf"\b{_YEAR}-(?P<month>0\d|1[0-2])\b", _calendar),
    (rf"{_YEAR}[年년] ?(?:(?P<month>\d\d?)[月월] ?(?:{_DAY}[日号일])?)?", _calendar),
    (
        rf"\b(?:(?P<since>\d\d?)(?:st|nd|rd|th)? ?(?:-|–|to|and) ?)?{_DAY} (?:of )?"
        rf"(?!may (?:not|be|have|also|well|still)\b){MONTH}(?:,? ?{_YEAR}\b)?",
        _calendar,
    ),
    (rf"\b{MONTH} {_DAY}\b(?:,? ?{_YEAR}\b)?", _calendar),
    (rf"\b{MONTH},? (?:of )?{_YEAR}\b", _calendar),
    (rf"{_LEAD}{MONTH}(?!['’]s)", _calendar),
    (rf"(?<=\*)(?P<lead> (?:and|or|to) ){MONTH}", _calendar),
    (rf"\b{MONTH}(?=(?:['’]s)? (?:chat|conversation|session))", _calendar),
    # "This may sound odd" names no month.
    (rf"\b(?:last |this |(?P<lead>(?:of|early|late|mid)[ -]))(?!may\b(?! *[?.!,]| *$)){MONTH}", _calendar),
    (rf"\b{_SEASON} (?:of )?{_YEAR}\b", _season),
    (rf"\b(?:(?P<which>last|this) |(?:in|during|over) (?:the )?){_SEASON}\b", _season),
    # A number that a word follows may be a quantity.
    (rf"(?:{_LEAD}|(?<![\w#$€£.-])(?!\d+ [a-z])){_YEAR}\b(?!-)", _calendar),
    (rf"\b(?:last |past |an? (?=[\w ]{{8,17}} ago))(?P<vague>few|couple of) {_UNIT}s\b(?P<ago> ago)?", _past),
    (r"\bthe other day\b", lambda _, today: _days(today - timedelta(7), 7)),
    (rf"\b{_UNIT} (?P<before>before) (?:last|yesterday)\b(?! \w+day| week)", _ago),
    (
        rf"\b(?:past|the last|last(?= {_NUMBER} )) (?:{_COUNT} )?{_UNIT}s?\b(?! of)",
        _past,
    ),
    (rf"\b{_COUNT} {_UNIT}s? ago\b", _ago),
    (rf"\b(?:{_WEEKDAY},? (?:of )?)?(?P<which>last|this) {_UNIT}\b(?! of)", _ago),
    (r"\b(?:at|on|over) the (?P<unit>weekend)\b", _ago),
    (r"\b(?:yesterday|last night)\b", _ago),
    (r"\b(?:today|this morning|this afternoon)\b", lambda _, today: _days(today)),
    # Beside a date, a weekday says nothing more.
    (rf"\b(?:last )?{_WEEKDAY}\b(?!,? (?:the )?\*| before| after)", _weekday),
    (r"\b(?P<lead>(?:on|since|before|after) )the (?P<day>\d\d?)(?:st|nd|rd|th)\b(?! [a-z])", _day_of_month),
)
_FORMS = [(re.compile(pattern), read) for pattern, read in _READERS]
