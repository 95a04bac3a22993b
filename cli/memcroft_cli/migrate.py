"""`memcroft migrate-crewai`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated

import typer

from memcroft_cli import target, terminal
from memcroft_cli.target import JsonOption, SpaceOption

_REFUSALS_SHOWN = 20


def migrate_crewai(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(help="CrewAI's LanceDB folder, or dynamodb://TABLE of crewai-memory-dynamodb.")
    ],
    space: SpaceOption,
    share: Annotated[bool, typer.Option(help="Also embed the records for the other surfaces.")] = True,
    source_region: Annotated[str | None, typer.Option(help="The old table's region.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a crew's memories in, with their ids, times and vectors. Safe to run again."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from memcroft_crewai import migrate

    with (
        target.of(context).client() as client,
        Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar,
    ):
        task = bar.add_task("Copying", total=None)
        outcome = migrate(
            source,
            client,
            space=space,
            share=share,
            region_name=source_region,
            on_progress=lambda so_far: bar.update(task, total=so_far.total, completed=so_far.done),
        )
    if as_json:
        terminal.say_json(asdict(outcome))
    else:
        terminal.say(
            f"Copied {outcome.copied:,} of {outcome.total:,} records. Already there: {outcome.present:,}. "
            f"Forgotten since an earlier copy: {outcome.forgotten:,}. Refused: {len(outcome.refused):,}."
        )
        for id, reason in list(outcome.refused.items())[:_REFUSALS_SHOWN]:
            terminal.tell(f"Refused {terminal.plain(id, most=80)}: {reason}", "yellow")
        if len(outcome.refused) > _REFUSALS_SHOWN:
            terminal.tell("Run it again with --json for every refusal.", "yellow")
    if outcome.refused:
        raise typer.Exit(1)
