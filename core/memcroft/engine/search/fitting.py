"""Labelling hits as lines that no stored text can break out of, and fitting them into a budget."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memcroft.model import Memory
from memcroft.prompt.lines import INCOMPLETE, RECALLED, Line, Section, cut, render_context, said_by, size_of
from memcroft.ranking.candidates import Candidate, Query
from memcroft.ranking.excerpts import excerpt
from memcroft.text.defusing import flattened, in_label

_SAID_LATER = "said later"
# For a memory whose update there was no room for.
_MORE_LATER = "more was said later"
_ALSO_SAID = "also said on"
_MORE_DAYS = "and other days"

_SHORTEST_EXCERPT = 24
# With less than this for each, fewer memories say more than many stubs.
_USEFUL_LINE = 200
# The best hit may take this much, and up to a third of the budget: a whole passage, with its label.
_BEST_LINE = 1300
_MOST_DAYS = 60


class Draft(NamedTuple):
    """A hit with all of its text, and a label that lacks only what depends on the room."""

    found: Candidate
    memory: Memory
    line: Line
    # What its label says of the other lines.
    remarks: list[str]

    @property
    def is_related(self) -> bool:
        return bool(self.found.updates or self.line.follows or self.line.other_days)


def drafts(hits: Sequence[Candidate], memories: Sequence[Memory], *, name_spaces: bool) -> list[Draft]:
    shown, made = {hit.key for hit in hits}, []
    earlier: dict[tuple[str, str], list[str]] = {}
    for hit in hits:
        for update in hit.updates:
            earlier.setdefault((hit.space, update), []).append(hit.id)
    for hit, memory in zip(hits, memories, strict=True):
        line = Line(
            id=hit.id,
            version=memory.version,
            label=_label(hit, memory, name_spaces),
            text=flattened(memory.prompt_text),
            space=hit.space,
            session=memory.source.session,
            follows=earlier.get(hit.key, []),
            other_days=sorted(hit.other_days[:_MOST_DAYS]),
        )
        remarks = [_SAID_LATER] if line.follows else []
        if hit.updates and shown.isdisjoint((hit.space, update) for update in hit.updates):
            remarks.append(_MORE_LATER)
        made.append(Draft(hit, memory, line, remarks))
    return made


def context(
    hits: Sequence[Draft], *, budget: int, complete: bool, query: Query | None, before: Sequence[Section] = ()
) -> tuple[list[Section], str]:
    """The best lines that fit in `budget` characters after the sections `before`, as data and as text."""
    sections = [section for section in before if section.lines]
    room = budget - size_of(sections) - len(RECALLED) - (0 if complete else len(INCOMPLETE) + 1)
    if lines := hits and room > 0 and _best(hits, room, query):
        sections.append(Section(name="recalled", heading=RECALLED, lines=lines))
    elif hits and not sections:
        best = hits[0]._replace(remarks=[_MORE_LATER] if hits[0].found.updates else [])
        if not (line := fitted(best, budget, query)):
            return [], ""
        sections, complete = [Section(name="recalled", heading="", lines=[line])], True
    text = render_context(sections, complete=complete)
    if len(text) > budget:
        text = render_context(sections) if sections else ""
    return sections, text


def fitted(hit: Draft, budget: int, query: Query | None) -> Line | None:
    """One memory in at most `budget` characters, unless that is too few to say anything."""
    text = hit.line.text
    line = _labelled(hit, budget + len(text) - min(len(text), _USEFUL_LINE // 2))
    room = budget + len(text) - len(line.render())
    if len(text) <= room:
        return line
    if room < _SHORTEST_EXCERPT:
        return None
    span = excerpt(text, room, query, hit.found.passage)
    return line.model_copy(update={"text": cut(text, span), "span": span})


def _best(hits: Sequence[Draft], room: int, query: Query | None) -> list[Line]:
    sizes = [len(_labelled(hit, room + len(hit.line.text)).render()) + 1 for hit in hits]
    share = _fair_share(sizes, room)
    if share < (best := min(sizes[0], _BEST_LINE, room // 3)) and len(hits) > 1:
        share = _fair_share(sizes[1:], room - best)
    shown: list[Line] = []
    for group in _groups(hits):
        each = min(share if shown else max(share, best), room // len(group)) - 1
        lines = [line for hit in group if (line := fitted(hit, each, query))]
        if len(lines) < len(group):
            break
        shown += lines
        room -= sum(len(line.render()) + 1 for line in lines)
    return shown


def _groups(hits: Sequence[Draft]) -> list[list[Draft]]:
    """In the order of their best lines. A memory and its updates go together, oldest first."""
    first = list(range(len(hits)))
    places = {hit.found.key: place for place, hit in enumerate(hits)}
    for place, hit in enumerate(hits):
        for update in hit.found.updates:
            kept, joined = sorted((first[place], first[places.get((hit.found.space, update), place)]))
            if kept != joined:
                first = [kept if group == joined else group for group in first]
    groups: dict[int, list[Draft]] = {}
    for group, hit in zip(first, hits, strict=True):
        groups.setdefault(group, []).append(hit)
    return [
        sorted(group, key=lambda hit: (hit.found.at, hit.found.position or 0)) for group in groups.values()
    ]


def _fair_share(sizes: list[int], room: int) -> int:
    """The most that one line may take, so that a long memory does not push out the short ones."""
    for done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - done)
        if size > share:
            return max(share, _USEFUL_LINE)
        room -= size
    return max(sizes)


def _label(hit: Candidate, memory: Memory, names_space: bool) -> list[str]:
    (who, *outcome), session = said_by(memory), memory.source.session
    name = None if hit.kind == "fact" and memory.shown_text.startswith(f"{hit.name} ") else hit.name
    fields = [
        hit.day,
        f"{in_label(name)} ({who})" if name else who,
        *outcome,
        names_space and f"space {in_label(hit.space)}",
        session and f"session {in_label(session)}",
        memory.scope != "/" and in_label(memory.scope),
        memory.edited and "edited",
        hit.superseded and "superseded",
        bool(hit.successors) and ("may be outdated" if hit.guessed else "partly outdated"),
    ]
    return [field for field in fields if isinstance(field, str)]


def _labelled(hit: Draft, room: int) -> Line:
    """Its line with the whole label, of which only the list of days is cut to fit."""
    line, days = hit.line, hit.found.other_days
    if hit.remarks:
        line = line.model_copy(update={"label": [*line.label, *hit.remarks]})
    if not days:
        return line
    label = [*hit.line.label, _other_days(days, room - len(line.render())), *hit.remarks]
    return line.model_copy(update={"label": label})


def _other_days(days: Sequence[str], room: int) -> str:
    every = f"{_ALSO_SAID} {', '.join(sorted(days))}"
    if len(days) <= _MOST_DAYS and len(f" | {every}") <= room:
        return every
    count = min(_MOST_DAYS, max(0, room - len(f" | {_ALSO_SAID} {_MORE_DAYS}")) // len("2025-01-31, "))
    some = ", ".join(sorted(days[:count]))
    return f"{_ALSO_SAID} {some} {_MORE_DAYS}" if some else f"{_ALSO_SAID} other days"
