"""Printing. Stored text reaches a terminal as text: never as markup, and never as control codes."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from memcroft import InvalidRequestError, Memory

# Control codes, and the marks that reorder what a terminal shows.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object, *, most: int | None = None) -> str:
    """With `most`, also one line of at most that many characters."""
    safe = _UNSAFE.sub(lambda found: " " if found[0] == "\t" else ascii(found[0])[1:-1], str(text))
    if most is None:
        return safe
    line = " ".join(safe.split())
    return line if len(line) <= most else line[: most - 1] + "…"


def say(text: object) -> None:
    """A result, on standard output."""
    print(plain(text), flush=True)


def tell(text: object, style: str = "") -> None:
    """A remark, on standard error, where it stays out of a pipe."""
    Console(stderr=True, soft_wrap=True).print(Text(plain(text), style))


def say_json(value: Any, *, show_secrets: bool = False) -> None:
    print(json.dumps(to_jsonable_python(value if show_secrets else masked(value)), indent=2), flush=True)


def masked(value: Any) -> Any:
    """A reply in which each memory has only its masked form. A payload may hold the same secret."""
    if isinstance(value, list):
        return list(map(masked, value))
    if isinstance(value, dict):
        return {name: masked(member) for name, member in value.items()}
    if not isinstance(value, Memory):
        return value.model_copy(update=masked(dict(value))) if isinstance(value, BaseModel) else value
    if value.masked_text is None and value.masked_metadata is None:
        return value
    return value.model_copy(
        update={"text": value.shown_text, "metadata": value.shown_metadata, "payload": None}
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, wraps: str) -> None:
    """Only the column named `wraps` gives way to a narrow terminal, so that ids can be copied whole."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        grid.add_column(
            heading, no_wrap=heading != wraps, overflow="fold", min_width=20 if heading == wraps else None
        )
    for row in rows:
        grid.add_row(*(Text(plain(cell, most=300)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(grid, crop=False)


def when(moment: datetime | None) -> str:
    return "" if moment is None else moment.isoformat(" ", "minutes")[:16]


def origin(memory: Memory) -> str:
    source = memory.source
    who = source.name or source.role or memory.kind
    if memory.action and memory.action.outcome != "succeeded":
        who = f"{who} ({memory.action.outcome})"
    return plain(f"{who} in {source.session}" if source.session else f"{who} in {memory.scope}", most=32)


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    try:
        agreed = typer.confirm(plain(question), err=True)
    except typer.Abort:
        raise InvalidRequestError(
            "Nothing was changed. Pass --yes to go ahead without being asked."
        ) from None
    if not agreed:
        raise InvalidRequestError("Nothing was changed.")
