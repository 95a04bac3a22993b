"""What the sections on recent events share: the newest rows that a caller may see, and lines for them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from memcroft.engine.search.lineage import Seen
from memcroft.engine.search.selection import IndexEntry, Selection
from memcroft.engine.search.spaces import Opened
from memcroft.prompt.lines import Line, Section, cut
from memcroft.ranking.dates import day_of
from memcroft.runtime import clock
from memcroft.text.defusing import in_label
from memcroft.text.quotations import without

_MOST_SCANNED = 1000
_SHORTEST = 60


class Wanted(NamedTuple):
    seen: Seen
    # What its label says beside its day and speaker.
    remarks: Sequence[str] = ()


def newest(rows: Iterable[IndexEntry], selection: Selection, most: int) -> list[IndexEntry]:
    return list(islice((row for row in islice(rows, _MOST_SCANNED) if selection.admits(row.tokens)), most))


def read(space: Opened, refs: Iterable[str]) -> list[Seen]:
    found = filter(None, space.lineage.read(refs).values())
    return [seen for seen in found if space.selection.matches(seen.record) and not seen.spent]


def section(space: Opened, name: str, heading: str, wanted: Sequence[Wanted], room: int) -> Section:
    """The first lines that fit. Short ones leave their room to the long ones, which are cut."""
    lines = [_line(space, one) for one in wanted]
    while lines:
        spare = room - len(heading) - sum(len(line.render()) - len(line.text) + 1 for line in lines)
        sizes = sorted(len(line.text) for line in lines)
        most = max((spare - sum(sizes[:done])) // (len(sizes) - done) for done in range(len(sizes)))
        if most >= min(_SHORTEST, sizes[-1]):
            return Section(name=name, heading=heading, lines=[_cut(line, most) for line in lines])
        lines.pop()
    return Section(name=name, heading=heading, lines=[])


def _line(space: Opened, wanted: Wanted) -> Line:
    seen, record = wanted.seen, wanted.seen.record
    memory = space.store.public(record)
    memory.masked_text = without(memory.shown_text, seen.withdrawn)
    line = Line.of(memory)
    who, *outcome = line.label[1:]
    line.label = [day_of(record.local_at / clock.SECOND), who, *outcome, *wanted.remarks]
    if record.name:
        line.label[1] = f"{in_label(record.name)} ({who})"
    if record.edited:
        line.label.append("edited")
    if seen.successors:
        line.label.append("may be outdated")
    line.space = space.store.name
    return line


def _cut(line: Line, most: int) -> Line:
    if len(line.text) <= most:
        return line
    # Half of an order number would be another order's.
    end = line.text.rfind(" ", most // 2, most)
    span = 0, end if end > 0 else most - 1
    return line.model_copy(update={"text": cut(line.text, span), "span": span})
