"""Whether the numbers, identifiers and dates of a fact can be what was said, in whatever form."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate

from memcroft.ranking.dates import DAY, day_of, periods
from memcroft.runtime import clock
from memcroft.storage.record import Record
from memcroft.text.words import identifiers, words

RELATIVE_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_OTHER_TIME = re.compile(
    r"\d|\b(?:next|last|before|after|ago|days?|week\w*|months?|years?|\w+(?<!to)(?<!yester)day"
    r"|mon|tues?|weds?|thu|thurs?|fri|sat|sun"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|ember|ober)?\b"
)
# How far from the day of a turn its looser expressions, such as "next spring", can reach.
_REACH = 400 * DAY
_NUMBER = re.compile(r"\d+")
_THOUSANDS = re.compile(r"(?<=\d)[,. \u00a0\u202f](?=\d{3}(?!\d))")
# In how many groups one number may be typed, as a phone number is.
_GROUPS = 6


def invented(fact: str, quote: str, said: str) -> list[str]:
    """The identifiers, and numbers of three digits or more, that are not in `said`. A year is worked out."""
    runs = _numbers(said)
    typed = {one for first in range(len(runs)) for one in accumulate(runs[first : first + _GROUPS])}
    # As in "1.5k", "2 grand" or "5万".
    scaled = {one.strip("0") for one in typed if len(one) <= 3 and not one.endswith("00")}

    def is_said(number: str) -> bool:
        if number in typed or len(number) < 3 or (len(number) == 4 and "1900" < number < "2200"):
            return True
        spelt_out = not _NUMBER.search(quote) and len(number.rstrip("0")) <= 3
        return spelt_out or (number.endswith("0") and number.strip("0") in scaled)

    letters = "".join(words(said))
    codes = [one for one in identifiers(fact) if re.search(r"[@_]|^[a-z](?:\D*\d){3}", one)]
    unsaid = [code for code in codes if "".join(words(code)) not in letters]
    return unsaid + [number for number in _numbers(plain_numbers(fact)) if not is_said(number)]


def plain_numbers(text: str) -> str:
    """5,000 is 5000."""
    return _THOUSANDS.sub("", text)


def dates_fit(fact: str, sources: Sequence[Record], borrowed: Sequence[Record]) -> bool:
    """Whether every day that the fact names could be one that its sources meant."""
    possible: list[tuple[float, float]] = []
    for record in [*sources, *borrowed]:
        possible += periods(record.text, record.local_at / clock.SECOND)
    for source in sources:
        text, today = source.text.casefold(), source.local_at // clock.DAY * DAY
        offsets = [days for word, days in RELATIVE_DAYS.items() if word in text]
        possible += [(today + days * DAY, today + (days + 1) * DAY) for days in offsets]
        if not offsets or _OTHER_TIME.search(text):
            possible.append((today - _REACH, today + _REACH))
    # A far day is written with numbers, in more forms than can be read here.
    numbers = _numbers(" ".join(record.text for record in [*sources, *borrowed]))
    years = {number[-2:] for number in numbers}
    return all(
        any(start < last and first < end for first, last in possible) or day_of(start)[2:4] in years
        for start, end in periods(fact, sources[0].local_at / clock.SECOND)
        if end - start == DAY
    )


def _numbers(text: str) -> list[str]:
    return ["".join(str(unicodedata.decimal(digit)) for digit in run) for run in _NUMBER.findall(text)]
