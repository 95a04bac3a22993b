"""What the other surfaces stored, as a crew sees it: public memories only, and never changed."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice
from typing import Any, Final

from crewai.memory.types import MemoryRecord

from memcroft import Hit, Limits, Memory, NotFoundError, Space
from memcroft_agents.entries import one_line
from memcroft_crewai import scopes
from memcroft_crewai.records import is_crews, to_record

_ORIGIN = "remembered_by"
# CrewAI confines a crew or a flow to a scope under these, where no other surface would think of writing.
_AUTOMATIC_ROOTS = ("/crew", "/flow")
_ONE_SEARCH = 100
# No summary: CrewAI may merge a new fact into what it finds, and nothing can rest on one.
_KINDS: Final = ("turn", "note", "fact", "action")
# CrewAI puts five records in a prompt, each with all of its categories and metadata.
_LINE_CHARS = 800
_LABELS = 5
_LABEL_CHARS = 60


def nearest(
    space: Space, scope: str, limit: int, floor: float, *, shared: bool, **query: Any
) -> list[tuple[MemoryRecord, float]]:
    """The best hits with a cosine of at least `floor`. The crew's own are among those read, so it widens."""
    kept: list[Hit] = []
    for asked in sorted({min(Limits.HITS, 2 * limit), max(limit, _ONE_SEARCH), Limits.HITS}):
        hits = space.recall(limit=asked, min_similarity=floor, budget=_LINE_CHARS, kinds=_KINDS, **query).hits
        kept = [
            hit for hit in hits if (shared or not is_crews(hit.memory)) and _reaches(hit.memory.scope, scope)
        ]
        if len(kept) >= limit or len(hits) < asked:
            break
    return [
        (_shown(hit, scope, space.name if shared else None), hit.similarity or 0.0) for hit in kept[:limit]
    ]


def child_scopes(space: Space, parent: str, known: list[str]) -> list[str]:
    """Children beside the `known`. One that holds only private memories keeps even its name to itself."""
    every = scopes.children(parent, (summary.scope for summary in space.scopes(parent)))
    return [one for one in every if one not in known and space.profile(scope=one, limit=1, budget=0).hits]


def keep_revision(space: Space, original: Memory, revised: MemoryRecord, *, shared: bool) -> None:
    """CrewAI drops a new fact once it has merged it, so the merged text is kept as the crew's own.

    It is forgotten with the original, unless that is in a `shared` space, which no link can reach.
    """
    if original.private or revised.content == original.shown_text:
        return
    with suppress(NotFoundError):
        space.remember(
            revised.content,
            # Deep recall searches a scope's children, and never the scope itself.
            scope=f"{revised.scope}/revised",
            categories=revised.categories,
            importance=revised.importance,
            at=revised.last_accessed,
            sources=None if shared else [original.id],
        )


def _reaches(stored: str, searched: str) -> bool:
    if scopes.holds(searched, stored) or scopes.holds(stored, searched):
        return True
    return _is_automatic(searched) and not _is_automatic(stored)


def _label(value: object) -> object:
    text = one_line(str(value), _LABEL_CHARS)
    return value if isinstance(value, int | float | list | dict) and text == str(value) else text


def _is_automatic(scope: str) -> bool:
    return any(scopes.holds(root, scope) for root in _AUTOMATIC_ROOTS)


def _shown(hit: Hit, searched: str, shared_space: str | None) -> MemoryRecord:
    """CrewAI puts a record in the prompt as it is, so every part of it is escaped and bounded here."""
    record, source = to_record(hit.memory), hit.memory.source
    said_by = source.name or source.role
    about = {
        **dict(islice(record.metadata.items(), _LABELS)),
        "date": hit.memory.at.date(),
        _ORIGIN: f"{source.surface}, said by {said_by}" if said_by else source.surface,
        "space": shared_space,
        "action_outcome": hit.memory.action.outcome if hit.memory.action else None,
        "partly_outdated": hit.memory.outdated or None,
    }
    record.content = hit.excerpt
    record.categories = [one_line(name, _LABEL_CHARS) for name in record.categories[:_LABELS]]
    record.metadata = {
        one_line(name, _LABEL_CHARS): _label(value) for name, value in about.items() if value is not None
    }
    if not scopes.holds(searched, record.scope):
        record.scope = searched
    return record
