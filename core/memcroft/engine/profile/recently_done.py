"""The briefing's section on the latest actions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import cache, partial

from memcroft.engine.profile import recent
from memcroft.engine.search.selection import IndexEntry
from memcroft.engine.search.spaces import Opened
from memcroft.prompt.lines import DONE, Section
from memcroft.storage import facets

_LOOKED_AT = 100
_UNFINISHED, _FINISHED, _OF_ONE_TOOL = 4, 5, 2


class RecentlyDone:
    def __init__(self, space: Opened) -> None:
        self._space = space
        lists = {"unfinished": facets.UNFINISHED, "action": facets.kind("action")}
        self._rows = {
            name: cache(partial(self._listed, token))
            for name, token in lists.items()
            if name in space.head.counts and space.selection.has_kind("action")
        }

    def queries(self) -> list[Callable[[], object]]:
        return list(self._rows.values())

    def refs(self) -> list[str]:
        unfinished, every = (self._rows.get(name, list)() for name in ("unfinished", "action"))
        finished = [row for row in every if row not in unfinished]
        chosen = [*_varied(unfinished, _UNFINISHED, _UNFINISHED), *_varied(finished, _FINISHED, _OF_ONE_TOOL)]
        return [row.ref for row in chosen]

    def section(self, room: int) -> Section:
        found = recent.read(self._space, self.refs())
        unknown, wanted = any(one.record.outcome == "unknown" for one in found), [*map(recent.Wanted, found)]
        section = recent.section(self._space, "actions", DONE[False, unknown], wanted, room)
        if len(section.lines) < len(self._rows.get("action", list)()):
            # Or the model would take two refunds of five for all that were made.
            section = recent.section(self._space, "actions", DONE[True, unknown], wanted, room)
        order = {
            one.record.id: (one.record.outcome != "unknown", one.record.at, one.record.serial)
            for one in found
        }
        section.lines.sort(key=lambda line: order[line.id])
        return section

    def _listed(self, token: bytes) -> list[IndexEntry]:
        space = self._space
        rows = space.selection.listed(space.store, space.head, token, None, False, _LOOKED_AT)
        return recent.newest(rows, space.selection, _LOOKED_AT)


def _varied(rows: list[IndexEntry], most: int, of_one_tool: int) -> list[IndexEntry]:
    """The newest call of each tool, and only then the one before, so that no tool crowds out another."""
    met: Counter[bytes] = Counter()
    ranked = []
    for row in rows:
        met[tool := facets.tool_in(row.tokens)] += 1
        if met[tool] <= of_one_tool:
            ranked.append((met[tool], row))
    return [row for _, row in sorted(ranked, key=lambda pair: pair[0])[:most]]
