"""Reading a table, whatever separates its cells and whatever stands above its header."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from memcroft import InvalidRequestError
from memcroft_cli.transfer.rows import NAMES, Row, plain_name
from memcroft_cli.transfer.source import LONGEST_LINE, BadLineError, InputFile

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_KNOWN = {name for names in NAMES.values() for name in names}
_RULE = re.compile(r"[\s,;|]*([-=_][-=_\s,;|+:]{2,}|```)?")


def read(source: InputFile) -> Iterator[Row]:
    csv.field_size_limit(LONGEST_LINE)
    start, separator, header = _header(source)
    names = [plain_name(cell) for cell in header]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise BadLineError(start, f"Two columns are named {twice!r}. Rename one.")
    labels = [cell.strip() or f"column {number}" for number, cell in enumerate(header, 1)]
    text_column = next(names.index(name) for name in NAMES["text"] if name in names)
    lines = (text for line, text in source.lines() if line > start)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=len(header) > 1, strict=True)
    while True:
        line = start + reader.line_num + 1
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


def _header(source: InputFile) -> tuple[int, str, list[str]]:
    """The first of the lines that name the most known columns, a text column among them."""
    candidates = []
    for line, text in islice(source.pieces(), _HEADER_WITHIN):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
                names = set(map(plain_name, cells))
                if names.intersection(NAMES["text"]):
                    candidates.append(((len(names & _KNOWN), -line, len(cells)), (line, separator, cells)))
    if not candidates:
        raise InvalidRequestError(
            "The file is not JSON, nor a table with a text column. "
            "Give a table a header row, with a column named text, content or message."
        )
    return max(candidates, key=lambda candidate: candidate[0])[1]
