"""LangGraph's `BaseStore`."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
)
from typing_extensions import Unpack

from memcroft import AccessDeniedError, ConflictError, InvalidRequestError, Limits, NotFoundError
from memcroft_agents.binding import Binding, Connect, checked_count
from memcroft_agents.blocking import blocking
from memcroft_langgraph import filters, items
from memcroft_langgraph.items import SURFACE, Index, Namespace, Stored
from memcroft_langgraph.searching import Scored, Searcher
from memcroft_langgraph.spaces import SpaceLabel, Spaces

# A renewal is a write, so it waits until this share of the item's TTL has passed.
_RENEW_AFTER = 0.05
_MOST = 2**63


class MemcroftStore(BaseStore):
    """A LangGraph store, sync and async, with semantic search and TTLs. A failure is raised.

    Each item is a note, and the store sees only its own. Editing such a note's text elsewhere leaves its
    value as it was, and forgetting the note deletes the item.

    - A query searches the first 15,000 bytes of an item's indexed text, by meaning and by words. `score` is
      the cosine, raised to that of any hit ranked below it.
    - A query with an `offset` ranks all of 1,000 items, so one larger `limit` costs less than paging.
    - `$gt` and the like skip an item that lacks the field, and also compare two texts, such as ISO dates.
    - A TTL is in minutes. A read renews an item once a twentieth of its TTL has passed, unless the key is
      read-only.
    - `before_save` and `secrets="redact"` change a value as it is stored, so keep what they would change out
      of keys and namespaces. A put whose indexed text is dropped deletes the item.
    - Unless you give a `timeout`, the client's own limits apply.

    Args:
        space_label: Takes the space from this label of each namespace, counted from 0, in place of keeping
            everything in one `space`. A function of the namespace also does; for a prefix that is too short
            it returns None or raises IndexError.
        cross_spaces: Let a prefix that stops short of that label read every space, one after another.
        index: The paths in a value that a query searches, or False for none. By default, the whole value.
        ttl: LangGraph's `TTLConfig`, of which `default_ttl` and `refresh_on_read` apply.
        **connect: `space`, `url`, `api_key` and the other connection options, but not `also`.

    Raises:
        InvalidRequestError: An option is malformed, or not exactly one of `space` and `space_label` is set.

    Example:
        >>> store = MemcroftStore(space_label=1)
        >>> store.put(("memories", "ann"), "seat", {"text": "Flies aisle"})
        >>> store.search(("memories", "ann"), query="which seat?")
    """

    supports_ttl = True

    def __init__(
        self,
        *,
        space_label: SpaceLabel | None = None,
        cross_spaces: bool = False,
        index: Index = None,
        ttl: TTLConfig | None = None,
        **connect: Unpack[Connect],
    ) -> None:
        self._spaces = Spaces(space_label, cross_spaces, connect)
        self._index = items.checked_index(index)
        self.ttl_config = ttl
        self._read_only_spaces: set[str] = set()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the operations. Reads see the state before the writes, and the last put of a key wins."""
        return blocking(self.abatch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """`batch`, to be awaited."""
        ops, root = list(ops), self._spaces.root
        # Made first, so that a bad value is refused before anything is written.
        writes: dict[str, tuple[Binding, dict[str, dict[str, Any] | None]]] = {}
        for put in ops:
            if isinstance(put, PutOp):
                note = None if put.value is None else items.note_of(root, put, self._index)
                binding = self._spaces.holding(put.namespace)
                _, notes = writes.setdefault(binding.user_id, (binding, {}))
                notes[items.id_of(root, put.namespace, put.key)] = note
        results = [await self._read(op) for op in ops]
        for binding, notes in writes.values():
            await _write(binding, notes)
        return results

    async def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                return await self._get(op)
            case SearchOp():
                return await self._search(op)
            case ListNamespacesOp():
                return await self._namespaces(op)
            case PutOp():
                return None
        raise InvalidRequestError(f"A store has no operation {type(op).__name__}.")

    async def _get(self, op: GetOp) -> Item | None:
        binding = self._spaces.holding(op.namespace)
        memory = await binding.space().get(items.id_of(binding.scope, op.namespace, op.key))
        if not (memory and (item := Stored.of(binding.user_id, memory, binding.scope))):
            return None
        if op.refresh_ttl:
            await self._renew(item)
        return Item(**item.fields())

    async def _search(self, op: SearchOp) -> list[SearchItem]:
        if not isinstance(op.query, str | None):
            raise InvalidRequestError("query must be text, or None.", field="query")
        end, query = _end(op), (op.query or "").strip()
        if query and op.offset:
            # A ranking's order depends a little on its length. So that no item is on two pages, the first
            # page is ranked as it was, and all later ones are cut from one long ranking.
            found = await self._find(op, query, min(op.offset, op.limit))
            shown = {item.memory.id for item, _ in found}
            longest = await self._find(op, query, max(end, Limits.HITS))
            found += [hit for hit in longest if hit[0].memory.id not in shown]
        else:
            found = await self._find(op, query, end)
        page = found[op.offset : end]
        for item, _ in page if op.refresh_ttl else ():
            await self._renew(item)
        return [SearchItem(**item.fields(), score=score) for item, score in page]

    async def _find(self, op: SearchOp, query: str, count: int) -> list[Scored]:
        scope = items.scope_of(self._spaces.root, op.namespace_prefix)
        test = filters.value_test(op.filter) if op.filter else None
        found: list[Scored] = []
        for binding in await self._spaces.under(op.namespace_prefix):
            searcher = Searcher(binding, scope, test)
            if query:
                found += await searcher.ranked(query, count)
            else:
                found += [(item, None) for item in await searcher.newest(count)]
        # Among all spaces are those of other stores, which place their namespaces in another way.
        found = [hit for hit in found if self._spaces.name(hit[0].namespace) == hit[0].space]
        found.sort(key=lambda hit: hit[0].memory.at.timestamp() if hit[1] is None else hit[1], reverse=True)
        return found[:count]

    async def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        end, root, conditions = _end(op), self._spaces.root, op.match_conditions or ()
        prefix = next((tuple(one.path) for one in conditions if one.match_type == "prefix"), ())
        scope = items.scope_of(root, prefix[: prefix.index("*")] if "*" in prefix else prefix)
        found: set[Namespace] = set()
        for binding in await self._spaces.under(prefix, wildcards=True):
            for summary in await binding.space().scopes(scope, surface=SURFACE):
                namespace = items.namespace_of(root, summary.scope)
                is_own = self._spaces.name(namespace) == binding.user_id
                if is_own and all(filters.namespace_matches(namespace, one) for one in conditions):
                    found.add(namespace[: op.max_depth])
        return sorted(found)[op.offset : end]

    async def _renew(self, item: Stored) -> None:
        ends, later = item.memory.expires_at, items.expiry(item.ttl)
        if not (item.ttl and ends and later) or item.space in self._read_only_spaces:
            return
        if (later - ends) / timedelta(minutes=1) < item.ttl * _RENEW_AFTER:
            return
        space = self._spaces.holding(item.namespace).space()
        try:
            await space.update(item.memory.id, expires_at=later, if_version=item.memory.version)
        except (ConflictError, NotFoundError):
            # Whoever has put, renewed or deleted it since has the last word.
            pass
        except AccessDeniedError:
            self._read_only_spaces.add(item.space)


def _end(op: SearchOp | ListNamespacesOp) -> int:
    return checked_count("offset", op.offset, most=_MOST) + checked_count("limit", op.limit, most=_MOST)


async def _write(binding: Binding, notes: dict[str, dict[str, Any] | None]) -> None:
    """`notes` has the new note for each id, or None to delete it."""
    deleted = [id for id, note in notes.items() if note is None]
    try:
        for private in (False, True):
            if group := [note for note in notes.values() if note and note["private"] == private]:
                replies = await binding.space().remember_many(group, embed="never" if private else "now")
                # If `before_save` dropped the new value, the old one must not stand.
                deleted += [
                    note["id"] for note, saved in zip(group, replies, strict=True) if not saved.memory
                ]
        if deleted:
            await binding.space_for_deleting().forget(ids=deleted)
    finally:
        binding.edited()
