"""The export command."""

from __future__ import annotations

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Annotated

import typer

from memcroft import InvalidRequestError, MemcroftError
from memcroft_cli import target, terminal
from memcroft_cli.transfer import export_file

_FRAME = (b'{"type":"header"', b'{"type":"space"', b'{"type":"end"')


def export(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="Where to write. By default, standard output.")] = "-",
    space: Annotated[str | None, typer.Option("--space", "-s", help="By default, every space.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", help="The same as FILE.")] = None,
) -> None:
    """Write everything in a space, or in all spaces, as JSON Lines."""
    if output and file not in ("-", output):
        raise InvalidRequestError("FILE and --output name two files. Give one of them.")
    counts: Counter[str] = Counter()
    file = output or file
    with target.of(context).client() as client, _writing(file) as out:
        spaces = sorted(client.spaces()) if space is None else [client.space(space).name]
        shown = out.isatty()
        for entry in export_file.entries(client, spaces):
            out.write(export_file.as_line(entry, ascii_only=shown))
            counts[entry["type"]] += 1
        if counts.keys() <= {"header", "space", "end"}:
            # A misspelt space or URL must not cost the last backup.
            if file != "-" and os.path.isfile(file) and _holds_entries(file):
                raise InvalidRequestError(
                    f"There is nothing to export, so {file} was left as it is. "
                    "Check --space and --url, or name a new file."
                )
            terminal.tell("There is nothing to export. Check --space and --url.", "yellow")
    kinds = ("space", "session", "message", "note", "fact", "action")
    terminal.tell(
        "Exported " + ", ".join(f"{counts[kind]:,} {kind}{'s' * (counts[kind] != 1)}" for kind in kinds) + "."
    )


def _holds_entries(name: str) -> bool:
    with open(name, "rb") as old:
        return any(not line.startswith(_FRAME) for line in old)


@contextmanager
def _writing(name: str) -> Iterator[IO[bytes]]:
    """A file appears whole or not at all, and only its owner can read it."""
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    partial = None
    try:
        if os.path.exists(name) and not os.path.isfile(name):
            with open(name, "wb") as device:
                yield device
            return
        path = Path(name).resolve()
        if path.exists():
            with path.open("rb") as old:
                if old.read(15) == b"SQLite format 3":
                    raise InvalidRequestError(f"{name} is a database. Export to another file.")
        handle, partial = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name[:100]}.")
        with open(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        os.replace(partial, path)
    except OSError as error:
        if isinstance(error, MemcroftError | BrokenPipeError):
            raise
        raise InvalidRequestError(f"Cannot write {name}: {error.strerror}.") from None
    finally:
        if partial:
            with suppress(FileNotFoundError):
                os.unlink(partial)
