"""Finding a store's items in one space: newest first, or by relevance to a query."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

from memcroft import Limits
from memcroft_agents.binding import Binding
from memcroft_agents.entries import readable
from memcroft_langgraph.filters import Test
from memcroft_langgraph.items import SURFACE, Stored

Scored = tuple[Stored, float | None]

_FILTERED_PAGE = 200
_FEWEST_TO_FILTER = 50


class IncompleteSearchWarning(UserWarning):
    """A search with a query may have missed items, as when the embedder is down. The message says why."""


@dataclass(frozen=True)
class Searcher:
    binding: Binding
    scope: str
    # The value filter. Memcroft's own compares only whole values, so this one is applied here.
    test: Test | None

    async def newest(self, count: int | None) -> list[Stored]:
        found: list[Stored] = []
        cursor = None
        while count is None or len(found) < count:
            size = _FILTERED_PAGE if self.test or count is None else min(Limits.IDS, count - len(found))
            page = await self.binding.space().page(limit=size, cursor=cursor, **self._own())
            items = (Stored.of(self.binding.user_id, one, self.binding.scope) for one in page.memories)
            found += [item for item in items if item and self._passes(item)]
            if not (cursor := page.cursor):
                break
        return found[:count]

    async def ranked(self, query: str, count: int) -> list[Scored]:
        """Under a filter that few of the best hits pass, it lists the matches and ranks only those."""
        asked = max(_FEWEST_TO_FILTER, count, min(2 * count, Limits.HITS)) if self.test else count
        hits, gaps = await self._recall(query, asked)
        found = [hit for hit in hits if self._passes(hit[0])]
        if self.test and len(found) < count and (gaps or len(hits) == asked):
            ids, found, gaps = [item.memory.id for item in await self.newest(None)], [], []
            for start in range(0, len(ids), Limits.IDS):
                hits, more_gaps = await self._recall(query, count, ids[start : start + Limits.IDS])
                found += [hit for hit in hits if self._passes(hit[0])]
                gaps += more_gaps
        if gaps:
            warnings.warn(" ".join(dict.fromkeys(gaps)), IncompleteSearchWarning, stacklevel=1)
        return found

    async def _recall(
        self, query: str, count: int, ids: list[str] | None = None
    ) -> tuple[list[Scored], list[str]]:
        """The hits, and why some may be missing."""
        reply = await self.binding.space().recall(
            readable(query),
            limit=min(count, Limits.HITS),
            min_similarity=self.binding.recall_options.get("min_similarity", -1),
            distinct=False,
            ids=ids,
            **self._own(),
        )
        gaps = [] if reply.complete else reply.warnings
        if ids is None and len(reply.hits) == Limits.HITS < count:
            gaps = [*gaps, f"A query ranks at most {Limits.HITS:,} items."]
        # Words count too, so a hit may outrank one with a higher cosine. It then takes that one's score.
        scored: list[Scored] = []
        score = 0.0
        for hit in reversed(reply.hits):
            score = min(1.0, max(score, hit.similarity or 0.0))
            if item := Stored.of(self.binding.user_id, hit.memory, self.binding.scope):
                scored.append((item, score))
        return scored[::-1], gaps

    def _own(self) -> dict[str, Any]:
        return {"scope": None if self.scope == "/" else self.scope, "surface": SURFACE, "kinds": ["note"]}

    def _passes(self, item: Stored) -> bool:
        return self.test is None or self.test(item.value)
