"""The import command: a first pass checks the file and says how it reads, and a second one writes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from memcroft import InvalidRequestError, Memcroft, MemcroftError
from memcroft.transport.ledger import Ledger
from memcroft_cli import target, terminal
from memcroft_cli.target import JsonOption
from memcroft_cli.transfer import export_file, foreign, formats, namespaces, progress, source
from memcroft_cli.transfer.earlier import Earlier
from memcroft_cli.transfer.fields import BLANK
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.plan import ImportCounts, Plan
from memcroft_cli.transfer.source import BadLineError, InputFile
from memcroft_cli.transfer.survey import Survey
from memcroft_cli.transfer.times import DateOrder

_AGENTCORE = "agentcore://"
_OUTCOMES = {
    "present": "already there",
    "replaced": "replaced by another version",
    "forgotten": "left out because they were forgotten here, or their space was erased during the import",
    "expired": "left out because they have expired",
    "blank": "left out because they have no text",
    "redacted": "were stored without a secret that they held",
}


def import_file(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="A file, - for standard input, or agentcore://MEMORY_ID.")],
    space: Annotated[
        str | None, typer.Option("--space", "-s", help="Where to put it. By default, where the file says.")
    ] = None,
    only: Annotated[str | None, typer.Option(help="Take one space of an export, or one user.")] = None,
    mix_users: Annotated[
        bool, typer.Option("--mix-users", help="Let several users share the --space, as in a group chat.")
    ] = False,
    session: Annotated[
        str | None, typer.Option(help="For messages that name none. By default, the file's name.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(help=f"By default, detected. One of: {', '.join(formats.FORMATS)}.")
    ] = None,
    fields: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="WHAT=FIELD",
            help="The column or field for text, role, name, session, user, time or list. Repeatable.",
        ),
    ] = None,
    roles: Annotated[
        list[str] | None,
        typer.Option(
            "--role",
            metavar="VALUE=ROLE",
            help="What a value means: user, assistant, system, tool or skip. Repeatable.",
        ),
    ] = None,
    namespace: Annotated[
        list[str] | None,
        typer.Option(help="Where AgentCore's records name their user, like /users/{actorId}. Repeatable."),
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date like 01/02/2024.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1251. By default, detected.")] = None,
    extract: Annotated[
        bool | None,
        typer.Option(
            "--extract/--no-extract",
            help="Let the store's extractor read the messages. By default on, but off for AgentCore.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the file reads, and write nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Restore an export, or bring in chats and memories from other programs, a table or Markdown."""
    plan = Plan(
        space,
        only,
        session,
        date_order,
        extract,
        format,
        namespaces=tuple(namespace or ()),
        mix_users=mix_users,
    )
    plan.map_fields(fields or ())
    plan.map_roles(roles or ())
    if any(namespaces.ACTOR not in template for template in plan.namespaces):
        raise InvalidRequestError("--namespace needs {actorId} in it, as in /users/{actorId}/facts.")
    if file.startswith(_AGENTCORE):
        plan.format = plan.format or "agentcore"
    form = formats.named(plan.format) if plan.format else None
    with (
        target.of(context).client() as client,
        _opened(file, encoding, plan) as files,
        closing(Ledger()) as ledger,
    ):
        # Whoever names a session wants the messages there, wherever else they are.
        earlier = Earlier(client, ledger, plan.began, asks=not (dry_run or session))
        with _nothing_imported():
            for one in files:
                if encoding is None and not one.encoding.startswith(("utf", "ascii")):
                    notice = f"Read as {one.encoding}. If this looks wrong, pass --encoding: {one.sample()}"
                    terminal.tell(notice, "yellow")
            if not any(piece.strip() for one in files for _, piece in one.pieces()):
                raise InvalidRequestError("The file is empty.")
            form = form or formats.detect(files[0], plan)
            if plan.extract is None:
                plan.extract = form.extract
            tally, survey = _load(client, files, form, plan, earlier, write=False)
            plan.check_found()
            survey.check_mapped(plan)
            survey.check_people(plan)
        survey.show()
        try:
            tally = tally if dry_run else _load(client, files, form, plan, earlier, write=True)[0]
        except (MemcroftError, KeyboardInterrupt):
            terminal.tell("The import stopped part-way. Run it again to go on: nothing is added twice.")
            raise
    _report(tally, survey, dry_run=dry_run, as_json=as_json)


def _opened(file: str, encoding: str | None, plan: Plan) -> AbstractContextManager[list[InputFile]]:
    if not file.startswith(_AGENTCORE):
        return source.unpacked(file, encoding)
    # It imports boto3, which is slow.
    from memcroft_cli.transfer import agentcore_memory

    return agentcore_memory.downloaded(file.removeprefix(_AGENTCORE), plan)


@contextmanager
def _nothing_imported() -> Iterator[None]:
    try:
        yield
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{error} Nothing was imported.") from None


def _load(
    client: Memcroft, files: list[InputFile], form: Format, plan: Plan, earlier: Earlier, *, write: bool
) -> tuple[ImportCounts, Survey]:
    survey = Survey(form.name, form.title)
    for one in files:
        one.rewind()
    read = chain.from_iterable(form.rows(one, plan, survey) for one in files)
    with progress.shown("Importing" if write else "Checking", files, read) as rows:
        if form is formats.EXPORT:
            return export_file.load(client, rows, plan, dry_run=not write), survey
        if plan.space is None and plan.only is None:
            plan.space = os.environ.get("MEMCROFT_SPACE") or None
        stem = Path(files[0].name).stem if files[0].name else "imported"
        placed = foreign.placed(rows, form, plan, survey, stem)
        try:
            tally = foreign.load(client, placed, plan, earlier) if write else foreign.check(placed, earlier)
        except BadLineError as error:
            raise InvalidRequestError(f"{error} The file was read as --format {form.name}.") from None
    tally.outcomes["blank"] = survey.left_out.pop(BLANK, 0)
    return tally, survey


def _report(tally: ImportCounts, survey: Survey, *, dry_run: bool, as_json: bool) -> None:
    spaces, counts = sorted(tally.spaces), tally.outcomes
    if as_json:
        outcomes = {name: counts[name] for name in ("stored", *_OUTCOMES)}
        kinds = {"redacted_kinds": sorted(tally.redacted)}
        terminal.say_json({"dry_run": dry_run, "spaces": spaces, **outcomes, **kinds, **survey.as_json()})
        return
    what = f"{counts['stored']:,} {'record' if counts['stored'] == 1 else 'records'}"
    where = repr(spaces[0]) if len(spaces) == 1 else f"{len(spaces):,} spaces"
    rest = "".join(f"; {counts[name]:,} {words}" for name, words in _OUTCOMES.items() if counts[name])
    if tally.redacted:
        rest += f" ({', '.join(sorted(tally.redacted))})"
    terminal.say(f"{'Would import up to' if dry_run else 'Imported'} {what} into {where}{rest}.")
