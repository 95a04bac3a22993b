"""Turning the chosen candidates into the reply of a recall or a profile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from memcroft import limits
from memcroft.api.sizes import bounded
from memcroft.engine.search import fitting
from memcroft.engine.search.candidates import Found, records_of
from memcroft.model import Hit, Memory, ProfileValue, Recalled
from memcroft.prompt.lines import Section
from memcroft.ranking import score
from memcroft.ranking.candidates import Candidate, Query, Ranked
from memcroft.storage import keys
from memcroft.text.quotations import without


class Opening(NamedTuple):
    """What a context has before its hits: the profile, and then a briefing's other sections."""

    fields: dict[str, list[ProfileValue]]
    sections: list[Section]
    # Of all the values that the profile stands for, repeats too.
    ids: frozenset[str]
    warnings: list[str]
    # The refs of memories that only say what the caller's prompt does.
    needless: frozenset[str] = frozenset()


def recalled(
    ranked: Sequence[Ranked],
    searches: Sequence[Found],
    *,
    budget: int,
    query: Query | None = None,
    name_spaces: bool = False,
    warnings: Sequence[str] = (),
    notes: Sequence[str] = (),
    who: Opening | None = None,
    needed: bool = True,
) -> Recalled:
    """`warnings` say why the answer is incomplete, and `notes` what to know although it is not.

    For a message that has not `needed` any memory, the context does not say that there is none.
    """
    ranked = _beside(who, ranked, searches) if who else ranked
    records = records_of(searches)
    stores = {search.space.store.name: search.space.store for search in searches}
    gaps = list(dict.fromkeys([*(gap for search in searches for gap in search.warnings), *warnings]))

    def public(found: Candidate) -> Memory:
        memory = stores[found.space].public(records[found.key])
        if found.withdrawn:
            memory.masked_text = without(memory.shown_text, found.withdrawn)
        return memory

    memories = bounded((public(hit.candidate) for hit in ranked), as_hits=True)
    if len(memories) < len(ranked):
        gaps.append("The hits are too large for one reply, so the weakest were left out.")
    ranked = score.descending(ranked[: len(memories)])
    drafts = fitting.drafts([hit.candidate for hit in ranked], memories, name_spaces=name_spaces)
    shown = {hit.candidate.key for hit in ranked}
    hits = []
    for hit, draft in zip(ranked, drafts, strict=True):
        found, line = hit.candidate, fitting.fitted(draft, min(budget, limits.LINE_CHARS), query)
        hits.append(
            Hit(
                memory=draft.memory,
                space=found.space,
                score=hit.score,
                similarity=found.similarity,
                explanation=hit.parts,
                line=line.render() if line else "",
                excerpt=line.text if line else "",
                updated_by=[later for later in found.updates if (found.space, later) in shown],
            )
        )
    before = who.sections if who else []
    whole = {(line.space, line.id) for section in before for line in section.lines if line.span is None}
    # A line that is there already is repeated only for what its label or its place adds.
    drafts = [one for one in drafts if one.found.key not in whole or one.is_related]
    sections, text = fitting.context(drafts, budget=budget, complete=not gaps, query=query, before=before)
    # Where the budget is too small for any of a profile, it is still not true that nothing is known.
    is_silent = not sections and (not needed or bool(who and who.fields))
    return Recalled(
        hits=hits,
        context="" if is_silent else text,
        sections=sections,
        fields=who.fields if who else {},
        complete=not gaps,
        warnings=[*gaps, *notes, *(who.warnings if who else ())],
    )


def _beside(who: Opening, ranked: Sequence[Ranked], searches: Sequence[Found]) -> list[Ranked]:
    """Without the profile's values. One may stand for its turn, which returns if its quote is not shown."""
    quoted = {line.id for line in who.sections[0].lines if line.span is None}
    read = {one.candidates[id_].key: one.candidates[id_] for one in searches for id_ in one.records}
    others = {hit.candidate.key for hit in ranked}
    kept = []
    for hit in ranked:
        value = hit.candidate
        turn = read.get((value.space, value.sources[0])) if value.sources else None
        if value.kind == "summary" and keys.ref(value.id) in who.needless:
            continue
        if value.id not in who.ids:
            kept.append(hit)
        elif turn and value.id not in quoted and turn.key not in others:
            others.add(turn.key)
            kept.append(replace(hit, candidate=turn))
    return kept
