"""Turning the chosen candidates into the reply of a recall or a profile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from memcroft import limits
from memcroft.api.sizes import bounded
from memcroft.engine.search.candidates import Search, records_of
from memcroft.model import Hit, Recalled
from memcroft.ranking import rendering, score
from memcroft.ranking.candidates import Query, Ranked


def not_needed() -> Recalled:
    """For a message that needs no memory, so that the caller adds nothing to its prompt."""
    return Recalled(hits=[], context="", complete=True)


def recalled(
    ranked: Sequence[Ranked],
    searches: Sequence[Search],
    *,
    budget: int,
    query: Query | None = None,
    name_spaces: bool = False,
    warnings: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Recalled:
    """`warnings` say why the answer is incomplete, and `notes` what to know although it is not."""
    records = records_of(searches)
    stores = {search.reader.store.name: search.reader.store for search in searches}
    gaps = list(dict.fromkeys([*(gap for search in searches for gap in search.reader.warnings), *warnings]))
    memories = bounded(
        (stores[hit.candidate.space].public(records[hit.candidate.key]) for hit in ranked), extra=1000
    )
    if len(memories) < len(ranked):
        gaps.append("The hits are too large for one reply, so the weakest were left out.")
    ranked = score.descending(ranked[: len(memories)])
    lines = rendering.marked(
        [
            replace(hit.candidate, text=memory.shown_text, names_space=name_spaces)
            for hit, memory in zip(ranked, memories, strict=True)
        ]
    )
    shown = {line.key for line in lines}
    hits = [
        Hit(
            memory=memory,
            space=line.space,
            score=hit.score,
            similarity=line.similarity,
            explanation=hit.parts,
            line=rendering.render_line(line, budget=min(budget, limits.LINE_CHARS), query=query),
            updated_by=[later for later in line.updates if (line.space, later) in shown],
        )
        for memory, hit, line in zip(memories, ranked, lines, strict=True)
    ]
    text = rendering.render(lines, budget=budget, complete=not gaps, query=query)
    return Recalled(hits=hits, context=text, complete=not gaps, warnings=[*gaps, *notes])
