"""A period that a query names, as a further source of candidates in recall's second round."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, islice, zip_longest

from memcroft.engine.search.selection import IndexEntry, Selection
from memcroft.engine.search.spaces import Opened
from memcroft.ranking.candidates import Query
from memcroft.ranking.signals import TOLD_WITHIN
from memcroft.runtime import clock
from memcroft.storage import facets
from memcroft.table.port import Conditions

_ROWS = 500
_READ = 40
# The user's offset may have been another then, as in summer.
_SLACK = 3600
_SUMMARY = facets.kind("summary")


def searched(space: Opened, query: Query) -> list[Conditions]:
    """What to search an index by, for each period and the days in which it may have been told of."""
    return [one.inline_filters() for one in _within(space, query, TOLD_WITHIN * (query.only_time is None))]


def listings(space: Opened, query: Query) -> list[Callable[[], list[IndexEntry]]]:
    """One request each. They make up for an index that is approximate, or cannot search by time."""

    def newest(selection: Selection, token: bytes) -> list[IndexEntry]:
        rows = islice(selection.listed(space.store, space.head, token, None, False, _ROWS), _ROWS)
        return [row for row in rows if selection.admits(row.tokens)]

    periods = [] if query.in_context else _within(space, query, 0)
    return [partial(newest, one, token) for one in periods for token in one.lists(space.head)]


def sample(listed: Iterable[list[IndexEntry]]) -> list[str]:
    """The refs to read: summaries, then in turn from the start of each session's day, for each kind."""
    groups: dict[tuple[bytes, int], list[IndexEntry]] = {}
    for row in sorted(chain(*listed)):
        day = facets.TIMES.unpack_from(row.tokens)[0] // clock.DAY
        groups.setdefault((facets.origin(row.tokens), day), []).append(row)
    ordered = sorted(groups.values(), key=lambda rows: (_SUMMARY in rows[0].tokens, rows[0]), reverse=True)
    return [row.ref for row in islice(filter(None, chain(*zip_longest(*ordered))), _READ)]


def _within(space: Opened, query: Query, longer: float) -> list[Selection]:
    def micros(local: float) -> int:
        return int(local - query.utc_offset) * clock.SECOND

    spans = ((micros(start - _SLACK), micros(end + longer + _SLACK)) for start, end in query.periods)
    return [one for span in spans if not (one := space.selection.within(*span)).empty]
