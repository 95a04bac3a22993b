"""Reading a table, whatever separates its cells and whatever stands above its header."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from memcroft import InvalidRequestError, limits
from memcroft_cli.transfer.plan import Plan
from memcroft_cli.transfer.rows import NAMES, Row, plain_name
from memcroft_cli.transfer.source import LONGEST_LINE, BadLineError, InputFile
from memcroft_cli.transfer.survey import Survey, listed

HEADER_WITHIN = 30

_SEPARATORS = ",;\t|"
_KNOWN = {name for names in NAMES.values() for name in names}
_RULE = re.compile(r"[\s,;|]*([-=_][-=_\s,;|+:]{2,}|```)?")


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]
    # How many of its names mean something.
    known: int


def read(source: InputFile, plan: Plan, survey: Survey) -> Iterator[Row]:
    csv.field_size_limit(LONGEST_LINE)
    if (found := find_header(source, plan)) is None:
        raise InvalidRequestError(no_header(source, plan))
    start, separator, header, _ = found
    above = [text for line, text in islice(source.pieces(), start - 1) if not _RULE.fullmatch(text.strip())]
    if above:
        survey.left_out[f"lines above the header in line {start}"] += len(above)
    names = [plain_name(cell) for cell in header]
    if twice := next((name for name, times in Counter(names).items() if name and times > 1), None):
        raise BadLineError(start, f"Two columns are named {twice!r}. Rename one.")
    labels = [cell.strip() or f"column {number}" for number, cell in enumerate(header, 1)]
    text_column = next(names.index(name) for name in _text_names(plan) if name in names)
    held: Counter[str] = Counter()

    def lines() -> Iterator[str]:
        """A row may go on over many lines, and is read whole."""
        for number, text in source.lines():
            held.update(characters=len(text), separators=text.count(separator))
            if held["characters"] > LONGEST_LINE or held["separators"] > limits.MESSAGE_BYTES:
                raise BadLineError(
                    number, "Its row is too long for a message. Split it, or close its quotes."
                )
            if number > start:
                yield text

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=len(header) > 1, strict=True)
    while True:
        line = start + reader.line_num + 1
        held.clear()
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise BadLineError(
                line, f'Its quoting is broken ({error}). Double each " inside a cell.'
            ) from None
        if cells is None:
            return
        cells = [cell.strip() for cell in ([separator.join(cells)] if len(header) == 1 else cells)]
        if _RULE.fullmatch("".join(cells)) or (
            len(header) > 1 and cells == [cell.strip() for cell in header]
        ):
            continue
        if any(cells[len(header) :]) or len(cells) <= text_column:
            raise BadLineError(
                line,
                f"It has {len(cells)} cells, but the header has {len(header)}. "
                f"Put text that holds {separator!r} in quotes.",
            )
        row = {label: cell for label, cell in zip(labels, cells, strict=False) if cell}
        yield Row(line, {labels[text_column]: "", **row})


def find_header(source: InputFile, plan: Plan) -> Header | None:
    """The first of the lines that name the most known columns, a text column among them."""
    texts = _text_names(plan)
    known = _KNOWN | {plain_name(name) for names in plan.fields.values() for name in names}
    candidates = [
        Header(line, separator, cells, len(names & known))
        for line, separator, cells in _first_rows(source)
        if (names := set(map(plain_name, cells))).intersection(texts)
    ]
    return max(candidates, key=lambda one: (one.known, -one.line, len(one.cells)), default=None)


def no_header(source: InputFile, plan: Plan) -> str:
    rows = [[cell for cell in cells if cell.strip()] for _, _, cells in _first_rows(source)]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width = max(widths, key=lambda one: (widths[one], one), default=None)
    columns = next((f" Its columns seem to be: {listed(row)}." for row in rows if len(row) == width), "")
    wanted = f"a column {plan.fields['text'][0]!r}" if "text" in plan.fields else "a text column"
    return (
        f"The file is not JSON or Markdown, nor a table with {wanted}.{columns} "
        "Name the column that holds the text with --map text=COLUMN."
    )


def _text_names(plan: Plan) -> list[str]:
    return [plain_name(name) for name in plan.fields.get("text", NAMES["text"])]


def _first_rows(source: InputFile) -> Iterator[tuple[int, str, list[str]]]:
    for line, text in islice(source.pieces(), HEADER_WITHIN):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                yield (
                    line,
                    separator,
                    next(csv.reader([text], delimiter=separator, skipinitialspace=True), []),
                )
