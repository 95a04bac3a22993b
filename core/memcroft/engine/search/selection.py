"""Which memories a filter means, and the shortest lists of rows that hold them all."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import groupby
from typing import Any, NamedTuple

from memcroft.api.ids import hashed, turn_id
from memcroft.api.kinds import KINDS
from memcroft.api.requests import Criteria, ListRequest, ProfileRequest, View
from memcroft.runtime import clock
from memcroft.storage import facets, keys, layout
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.table.port import Conditions


class IndexEntry(NamedTuple):
    position: str
    tokens: bytes

    @property
    def ref(self) -> str:
        return keys.ref_in_position(self.position)


class Selection:
    """A bare Filter, as forget has, also takes in what is superseded or expired. A View does not."""

    def __init__(self, request: Criteria, now: int, *, end_user: bool = False) -> None:
        self._request, self._end_user = request, end_user
        self.refs = None if request.ids is None else {keys.ref(memory_id) for memory_id in request.ids}
        self._scopes = facets.scopes(request.scope or "/")
        self._pairs = facets.pairs(request.metadata or {})
        self._categories = (
            None if request.categories is None else list(map(facets.category, request.categories))
        )
        self._kinds = list(dict.fromkeys(KINDS if request.kinds is None else request.kinds))
        self._only_values = isinstance(request, ListRequest) and request.profile
        self._named = {"session": request.session, "surface": request.surface, "owner": request.owner}

        # A memory must have at least one token of each group.
        self._groups = [
            [token] for token in (*facets.single_valued(**self._named).values(), *self._scopes[-1:])
        ]
        self._groups += [[pair, facets.MORE_PAIRS] for pair in self._pairs]
        if self._categories is not None:
            self._groups.append(self._categories)
        if request.kinds is not None:
            self._groups.append(list(map(facets.kind, self._kinds)))
        # Where there is a viewer, a memory must have one of these too.
        self._visible: list[bytes] = []
        if isinstance(request, ProfileRequest) and not request.include_private:
            self._visible = [facets.PUBLIC, *facets.single_valued(None, None, request.viewer).values()]

        self.since = -facets.NEVER if request.since is None else clock.to_micros(request.since)
        self.until = facets.NEVER if request.until is None else clock.to_micros(request.until)
        self._current_at = self._alive_at = -facets.NEVER
        self.as_of: int | None = None
        self.includes_superseded = isinstance(request, View) and request.include_superseded
        if isinstance(request, View):
            self._alive_at, self.as_of = now, clock.to_micros(request.as_of)
            if self.as_of is not None:
                self.until = min(self.until, self.as_of + 1)
            if not request.include_superseded:
                self._current_at = facets.NEVER - 1 if self.as_of is None else self.as_of

    @classmethod
    def current_facts(cls, scope: str, now: int) -> Selection:
        """The facts under a scope that are not private, superseded or expired."""
        selection = cls(Criteria(kinds=["fact"], scope=scope), now)
        selection._visible = [facets.PUBLIC]
        selection._alive_at, selection._current_at = now, facets.NEVER - 1
        return selection

    def within(self, since: int, until: int) -> Selection:
        narrower = copy(self)
        narrower.since, narrower.until = max(self.since, since), min(self.until, until)
        return narrower

    @property
    def empty(self) -> bool:
        return self.refs == set() or [] in self._groups or self.since >= self.until

    @property
    def hides_some(self) -> bool:
        return bool(self._visible)

    def has_kind(self, kind: str) -> bool:
        return kind in self._kinds and not (self._end_user and kind == "action")

    def hides(self, tokens: bytes) -> bool:
        """Whether a memory is private and not the viewer's, or is an action, which no end user sees."""
        if self._end_user and facets.kind("action") in tokens:
            return True
        return self.hides_some and not any(map(tokens.__contains__, self._visible))

    def admits(self, tokens: bytes) -> bool:
        """Whether a row or a passage can match. It does, unless it is `unsure` or there are ids."""
        return facets.TIMES.unpack_from(tokens)[1] > self._current_at and self.may_admit(tokens)

    def may_admit(self, tokens: bytes) -> bool:
        """Whether it would if it were current, as it is for a viewer who cannot see what superseded it."""
        at, _, expires = facets.TIMES.unpack_from(tokens)
        if not (self.since <= at < self.until and expires > self._alive_at) or self.hides(tokens):
            return False
        return all(any(map(tokens.__contains__, group)) for group in self._groups)

    def worth_reading(self, rows: Sequence[IndexEntry]) -> list[str]:
        """The refs of the rows that can match for this viewer."""
        # What is superseded is so for every viewer, unless there is something that one cannot see.
        admits = self.may_admit if any(self.hides(row.tokens) for row in rows) else self.admits
        return [row.ref for row in rows if admits(row.tokens)]

    def has_ended(self, record: Record) -> bool:
        """Whether it had been superseded by the time that is asked about."""
        return record.superseded_at is not None and (self.as_of is None or record.superseded_at <= self.as_of)

    def unsure(self, tokens: bytes) -> bool:
        return bool(self._pairs) and facets.MORE_PAIRS in tokens

    def matches(self, record: Record) -> bool:
        if not self.admits(record.tokens) or (self.refs is not None and record.ref not in self.refs):
            return False
        if self._only_values and not record.field_name:
            return False
        return not self.unsure(record.tokens) or set(self._pairs) <= set(facets.pairs(record.metadata))

    def inline_filters(self) -> Conditions:
        """The part of the filter that a vector index applies while it searches."""
        kind = self._kinds[0] if len(self._kinds) == 1 else None
        equal = layout.inline_filters(self._request.scope or "/", kind, **self._named)
        shallower = [name for name in equal if name.startswith("scope")][:-1]
        conditions: dict[str, Any] = {name: value for name, value in equal.items() if name not in shallower}
        if 1 < len(self._kinds) < len(KINDS):
            conditions["kind"] = tuple(self._kinds)
        if (self.since, self.until) != (-facets.NEVER, facets.NEVER) and self.since < self.until:
            conditions["at"] = layout.inline_times(self.since, self.until)
        return conditions

    def rows(
        self,
        store: SpaceStore,
        head: Head,
        *,
        after: str | None = None,
        oldest_first: bool = False,
        page: int = 1000,
        unlisted: bool = True,
    ) -> Iterator[IndexEntry]:
        """In time order, a superset of the matches: every row that is read, for callers to count.

        A caller that reads the `unlisted` memories anyway saves a request by leaving them out.
        """
        if self.empty:
            return iter(())
        if self.refs is not None:
            return _in_order(_records(store, head, sorted(self.refs)), after, oldest_first)
        if self._request.session is not None and unlisted:
            return self.in_session(store, head, self._request.session, after, oldest_first, page)
        lists = [self.listed(store, head, token, after, oldest_first, page) for token in self.lists(head)]
        return (row for row, _ in groupby(heapq.merge(*lists, reverse=not oldest_first)))

    def in_session(
        self, store: SpaceStore, head: Head, session: str, after: str | None, oldest_first: bool, page: int
    ) -> Iterator[IndexEntry]:
        records = _records(store, head, self._first_turns(head, session))
        first = _in_order(filter(layout.is_first_turn, records), after, oldest_first)
        rows = self.listed(store, head, facets.token("session", session), after, oldest_first, page)
        return heapq.merge(first, rows, reverse=not oldest_first)

    def unlisted(self, head: Head) -> list[str]:
        """The refs of the memories that may match, and have no row in the list that is read."""
        return [] if self._request.session is None else self._first_turns(head, self._request.session)

    def listed(
        self, store: SpaceStore, head: Head, token: bytes, after: str | None, oldest_first: bool, page: int
    ) -> Iterator[IndexEntry]:
        prefix = head.partition.row(token)
        low = "" if self.since == -facets.NEVER else keys.moment(self.since)
        high = keys.END if self.until == facets.NEVER else keys.moment(self.until)
        items = walk(
            store.table, prefix, low=low, high=high, after=after, descending=not oldest_first, page=page
        )
        return (IndexEntry(item["sk"].removeprefix(prefix.sk), item["tokens"]) for item in items)

    def _first_turns(self, head: Head, session: str) -> list[str]:
        thread, count = head.partition.thread(hashed(session)), layout.FIRST_TURNS * ("turn" in self._kinds)
        return [keys.ref(turn_id(thread, position + 1)) for position in range(count)]

    def lists(self, head: Head) -> list[bytes]:
        more = [layout.MORE_LABELS] if "labelled" in head.counts else []
        if self._only_values:
            return [facets.PROFILE]
        if self._request.session is not None:
            return [facets.token("session", self._request.session)]
        if self._pairs:
            return [self._pairs[0], *more]
        if self._categories:
            return [*self._categories, *more]
        if self._request.owner is not None and head.migrated:
            return [facets.token("owner", self._request.owner)]
        if self._scopes:
            return [self._scopes[: layout.LISTED_DEPTH][-1]]
        return [facets.kind(kind) for kind in self._kinds if kind in head.counts]


def _records(store: SpaceStore, head: Head, refs: list[str]) -> Iterator[Record]:
    for start in range(0, len(refs), 100):
        yield from store.records(head, refs[start : start + 100]).values()


def _in_order(records: Iterable[Record], after: str | None, oldest_first: bool) -> Iterator[IndexEntry]:
    rows = (IndexEntry(keys.position(one.at, one.serial, one.ref), one.tokens) for one in records)
    for row in sorted(rows, reverse=not oldest_first):
        if after is None or (row.position > after if oldest_first else row.position < after):
            yield row
