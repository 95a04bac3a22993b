"""Which part of the past a message asks about, and whether it asks about nothing else. English only."""

from __future__ import annotations

import re
from typing import NamedTuple

from memcroft.ranking.dates import DAY, MONTH, Named, Period, named
from memcroft.text.words import terms

# Each is a search of its own.
_MOST = 2
_LONG_AGO = -25_567 * DAY
_WEEK = 7 * DAY
_NTH = ("first", "second", "third", "fourth")
_PAST_FORM = re.compile(r"\d{4}|last|past|ago|yester|other day")
_LOOKS_BACK = re.compile(
    r"\b(?:did|was|were|had|been|ha(?:ve|s) (?:i|we|you)|\w+[^\We]ed|said|told|spoke|wrote|sent|gave"
    r"|made|took|got|went|came|ate|saw|met|ran|paid|spent|bought"
    r"|recap|summar\w+|conversations?|chats?|since|earlier)\b"
)
_FUTURE = re.compile(
    r"\b(?:will|ll|shall|should|going to|want to|can (?:i|we)|let['’]?s|book|plan|schedule)\b"
)
_PRESENT = re.compile(r"\b(?:is|are|am|do|does|can|could|would|need|remind|(?:what|how|it|i)['’]?[sm])\b")
# The words before a period that make another of it.
_PART = re.compile(
    r"\b(?:the )?(?:(?:(?P<nth>first|second|third|fourth|last) )?(?P<week>week) of "
    r"|(?:(?P<early>early|start|beginning)|(?P<mid>mid|middle)|(?P<late>late|end))(?: of |[ -]))$"
)
_SIDE = re.compile(r"\b(?:(?P<unit>day|night|week) )?(?P<side>before|prior to|until|after|since) $")
_TO = re.compile(r" ?(?:-|–|to|until|through) ?")
# A question that has no other words than these asks for a period's conversations.
_ABOUT_TALK = """
    talk speak spoke say said tell told ask discuss chat conversation session message mention write wrote
    cover bring brought come came happen help work recap summary summarise summarize sum remind remember
    recall list show give topic subject thing main earlier back far morning afternoon evening night
"""
_RECOLLECTING = frozenset(terms(_ABOUT_TALK))


class Asked(NamedTuple):
    # By the user's own clock.
    periods: tuple[Period, ...] = ()
    # If the message names nothing but a time: the terms that it names it by.
    alone: frozenset[str] | None = None
    # It names a month and no year. The latest is searched, but an earlier year's may be meant.
    yearly: bool = False


def asked(text: str, now: float) -> Asked:
    """`now` is what the user's clock shows."""
    text, found = text.lower(), list[Period]()
    rest, words, last_words, reached = "", "", "", 0
    for one in named(text, now):
        if not _is_past(one, text):
            continue
        before, period = text[reached : one.start], one.period
        if part := _PART.search(before):
            before, period = before[: part.start()], _part(period, part["nth"] or part.lastgroup)
        if found and (_TO.fullmatch(before) or (before == " and " and rest.endswith("between "))):
            # It starts before it ends, whichever year its start would be in by itself.
            opening = named(last_words, period.end - 1)[:1] if found[-1].start >= period.end else []
            before, period = "", Period((opening[0].period if opening else found[-1]).start, period.end)
            found.pop()
        elif side := _SIDE.search(before):
            before, period = before[: side.start()], _beside(period, side["side"], side["unit"], now)
        found.append(period)
        last_words = f"in {text[one.start : one.end]}"
        rest, words, reached = rest + before, f"{words} {last_words}", one.end
    if not found:
        return Asked()
    is_alone = _RECOLLECTING.issuperset(terms(f"{rest} {text[reached:]}"))
    alone = frozenset(terms(words)) if is_alone else None
    yearly = re.search(MONTH, words) and not _PAST_FORM.search(words) and found[0].start > _LONG_AGO
    return Asked(tuple(dict.fromkeys(found))[:_MOST], alone, bool(yearly))


def _is_past(one: Named, text: str) -> bool:
    """ "What should I cook today?" and "I'll be away in July" are not about what was said then."""
    words = text[one.start : one.end]
    if _PAST_FORM.search(words) or _LOOKS_BACK.search(text):
        return True
    return not (_FUTURE.search(text) or (_PRESENT.search(text) and not any(map(str.isdigit, words))))


def _part(whole: Period, which: str | None) -> Period:
    start, end = whole
    if which == "week":
        return Period(start - 6 * DAY, end + 6 * DAY)
    if which in _NTH:
        return Period(start + _NTH.index(which) * _WEEK, start + (_NTH.index(which) + 1) * _WEEK)
    size = _WEEK if which == "last" else -((start - end) // (3 * DAY)) * DAY
    if which == "mid":
        margin = (end - start - size) // (2 * DAY) * DAY
        return Period(start + margin, end - margin)
    return Period(start, start + size) if which == "early" else Period(end - size, end)


def _beside(period: Period, side: str, unit: str | None, now: float) -> Period:
    reach = {"day": DAY, "night": DAY, "week": _WEEK}.get(unit or "")
    if side in ("after", "since"):
        start = period.end if side == "after" else period.start
        return Period(start, start + reach if reach else max(now + DAY, period.end))
    end = period.end if side == "until" else period.start
    return Period(end - reach if reach else _LONG_AGO, end)
