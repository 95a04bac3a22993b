"""`memcroft apply-retention`: give what is already stored the store's present retention."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Annotated

import typer

from memcroft.model import RetentionReport
from memcroft_cli import target, terminal
from memcroft_cli.target import AnySpace, JsonOption, YesOption

_PARTS = ("going", "sooner", "later")


def apply_retention(
    context: typer.Context,
    space: AnySpace = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Apply the retention to what is already stored, in one space or all. Run it again to resume."""
    with target.of(context).client() as client:
        days, write = client.info().retention, terminal.tell if as_json else terminal.say
        changing = {}
        for name in sorted(client.spaces()) if space is None else [space]:
            if (found := client.space(name).preview_retention()) != RetentionReport():
                changing[name] = found
                for line in _lines(found, days):
                    write(f"{terminal.plain(name, most=600)}  {line}")
        if not changing:
            write("All that is stored follows the retention already.")
        elif not dry_run:
            going, sooner = (total(changing.values(), part) for part in _PARTS[:2])
            if going or sooner:
                terminal.confirm(f"Delete {going:,} now, and {sooner:,} sooner, for good?", yes=yes)
            changing = {name: client.space(name).apply_retention() for name in changing}
            going, sooner, later = (total(changing.values(), part) for part in _PARTS)
            write(f"Removed: {going:,}. Expiring sooner: {sooner:,}. Kept longer: {later:,}.")
    if as_json:
        terminal.say_json({name: one.model_dump(include=set(_PARTS)) for name, one in changing.items()})


def total(reports: Iterable[RetentionReport], part: str) -> int:
    return sum(count for report in reports for count in getattr(report, part).values())


def _lines(found: RetentionReport, days: Mapping[str, float | None]) -> Iterable[str]:
    outcomes = ("would go now", "would expire sooner", "would be kept longer")
    for kind, kept in days.items():
        counts = (getattr(found, part).get(kind) for part in _PARTS)
        if said := [f"{count:,} {outcome}" for count, outcome in zip(counts, outcomes, strict=True) if count]:
            yield f"{kind} ({'for ever' if kept is None else f'{kept:g} days'}): {', '.join(said)}"
