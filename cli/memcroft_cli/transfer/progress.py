"""Showing how far a file has been read: as a bar on a terminal, and as a line now and then in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from memcroft_cli import terminal
from memcroft_cli.transfer.rows import Row
from memcroft_cli.transfer.source import InputFile

_LOG_SECONDS = 5


@contextmanager
def shown(label: str, files: list[InputFile], rows: Iterator[Row]) -> Iterator[Iterator[Row]]:
    size = sum(file.size for file in files)
    bar = Progress(console=Console(stderr=True), transient=True)
    task, on_terminal = bar.add_task(label, total=size), sys.stderr.isatty()

    def position() -> int:
        return sum(file.position() for file in files)

    def watched() -> Iterator[Row]:
        told = time.monotonic()
        for count, row in enumerate(rows):
            if on_terminal:
                bar.update(task, completed=position())
            elif time.monotonic() - told > _LOG_SECONDS:
                told = time.monotonic()
                terminal.tell(f"{label}: {count:,} records, {position() / size:.0%}")
            yield row

    if on_terminal:
        with bar:
            yield watched()
    else:
        yield watched()
