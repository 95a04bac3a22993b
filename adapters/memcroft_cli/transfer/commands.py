"""The commands that move memories in and out."""

from __future__ import annotations

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Annotated

import typer

from memcroft import InvalidRequestError, Memcroft, MemcroftError
from memcroft_cli import target, terminal
from memcroft_cli.target import JsonOption
from memcroft_cli.transfer import csv_file, export_file, foreign, json_file, progress, source
from memcroft_cli.transfer.plan import ImportCounts, Plan
from memcroft_cli.transfer.times import DateOrder

_FRAME = (b'{"type":"header"', b'{"type":"space"', b'{"type":"end"')
_OUTCOMES = {
    "present": "already there",
    "replaced": "replaced by another version",
    "forgotten": "left out because they were forgotten here",
    "expired": "left out because they have expired",
    "blank": "left out because they have no text",
}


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
    kinds = ("space", "session", "message", "note", "fact")
    terminal.tell(
        "Exported " + ", ".join(f"{counts[kind]:,} {kind}{'s' * (counts[kind] != 1)}" for kind in kinds) + "."
    )


def import_file(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="An export, JSON, JSON Lines or CSV; - for standard input.")],
    space: Annotated[
        str | None, typer.Option("--space", "-s", help="Where to put it. By default, where the file says.")
    ] = None,
    only: Annotated[str | None, typer.Option(help="Take one space of an export, or one user_id.")] = None,
    session: Annotated[
        str | None, typer.Option(help="For messages that name none. By default, the file's name.")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date like 01/02/2024.")] = None,
    encoding: Annotated[str | None, typer.Option(help="If not UTF-8, UTF-16 or Windows-1252.")] = None,
    extract: Annotated[
        bool, typer.Option(help="Let the store's extractor read other programs' messages.")
    ] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file, and write nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Restore an export, or bring in chat messages, a chat store, Mem0's memories or a table."""
    plan = Plan(space, only, session, date_order, extract)
    with source.opened(file, encoding) as opened, target.of(context).client() as client:
        if opened.encoding == "cp1252" and encoding is None:
            terminal.tell(
                "The file is not UTF-8, so it is read as Windows-1252. If it is not, pass --encoding."
            )
        try:
            tally = _load(client, opened, plan, write=False)
            plan.check_found()
        except InvalidRequestError as error:
            raise InvalidRequestError(f"{error} Nothing was imported.") from None
        if warning := plan.warning():
            terminal.tell(warning, "yellow")
        try:
            tally = tally if dry_run else _load(client, opened, plan, write=True)
        except (MemcroftError, KeyboardInterrupt):
            terminal.tell("The import stopped part-way. Run it again to go on: nothing is added twice.")
            raise
    _report(tally, dry_run=dry_run, as_json=as_json)


def _load(client: Memcroft, file: source.InputFile, plan: Plan, *, write: bool) -> ImportCounts:
    if not any(piece.strip() for _, piece in file.pieces()):
        raise InvalidRequestError("The file is empty.")
    table = not json_file.is_json(file)
    read = csv_file.read(file) if table else json_file.read(file)
    with progress.shown("Importing" if write else "Checking", file, read) as rows:
        if (first := next(rows, None)) is None:
            return ImportCounts()
        rows = chain([first], rows)
        if not table and export_file.is_header(first):
            return export_file.load(client, rows, plan, dry_run=not write)
        if plan.space is None and plan.only is None:
            plan.space = os.environ.get("MEMCROFT_SPACE") or None
        stem = Path(file.name).stem if file.name else "imported"
        return foreign.load(client if write else None, rows, plan, stem=stem, table=table)


def _report(tally: ImportCounts, *, dry_run: bool, as_json: bool) -> None:
    spaces, counts = sorted(tally.spaces), tally.outcomes
    if as_json:
        outcomes = {name: counts[name] for name in ("stored", *_OUTCOMES)}
        terminal.say_json({"dry_run": dry_run, "spaces": spaces, **outcomes})
        return
    what = f"{counts['stored']:,} {'record' if counts['stored'] == 1 else 'records'}"
    where = repr(spaces[0]) if len(spaces) == 1 else f"{len(spaces):,} spaces"
    rest = "".join(f"; {counts[name]:,} {words}" for name, words in _OUTCOMES.items() if counts[name])
    terminal.say(f"{'Would import up to' if dry_run else 'Imported'} {what} into {where}{rest}.")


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
