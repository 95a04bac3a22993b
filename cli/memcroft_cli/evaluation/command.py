"""The `eval` command, and its report."""

from __future__ import annotations

import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from memcroft import AccessDeniedError, InvalidRequestError, Memcroft, limits
from memcroft.api.profile_fields import named
from memcroft_cli import target, terminal
from memcroft_cli.evaluation import cases, fields, measure
from memcroft_cli.evaluation.measure import RECALL, VECTOR_SEARCH, Outcome
from memcroft_cli.target import JsonOption


def evaluate(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="A JSON file of conversations and queries.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=limits.HITS, help="Hits for each query.")] = 5,
    sample: Annotated[bool, typer.Option("--sample", help="Print a small file to start from.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Measure recall and the profile, in scratch spaces that are erased afterwards."""
    if sample:
        terminal.say(cases.SAMPLE.read_text(encoding="utf-8").rstrip())
        return
    if file is None:
        raise InvalidRequestError("Name a file. To get one, run: memcroft eval --sample > cases.json")
    loaded, store = cases.load(file), target.of(context)
    # Being told to stop must erase the scratch spaces, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with store.client() as client:
        outcomes, profiles = _run(
            client, loaded, limit, index_lags=not store.url.lower().startswith("sqlite")
        )
    (_print_json if as_json else _print_report)(outcomes, profiles, limit)


def _run(
    client: Memcroft, loaded: list[cases.Case], limit: int, *, index_lags: bool
) -> tuple[dict[str, list[Outcome]], list[fields.Outcome]]:
    info = client.info()
    if info.space is not None or info.read_only:
        raise AccessDeniedError(
            "eval writes to scratch spaces. Use a credential that may write to any space."
        )
    declared = {field.name: field for field in info.profile_fields}
    for name in (name for case in loaded for name in {**(case.fields or {}), **case.optional_fields}):
        named(declared, name)
    client.embed(["Fail now if the model cannot be reached."])
    outcomes: dict[str, list[Outcome]] = {RECALL: [], VECTOR_SEARCH: []}
    profiles: list[fields.Outcome] = []
    with ExitStack() as stack:
        spaces = [stack.enter_context(measure.scratch_space(client)) for _ in loaded]
        for space, case in zip(spaces, loaded, strict=True):
            terminal.tell(f"Storing {len(case.texts()):,} memories of {case.name} in {space.name}")
            measure.store(space, case)
        if index_lags:
            # Until then recall reads new memories directly, and the index would go untested.
            time.sleep(info.index_lag_seconds)
        for space, case in zip(spaces, loaded, strict=True):
            profiles += fields.outcomes(space, case)
            judge = measure.Judge(case)
            for system, hits in measure.ask(client, space, case, limit).items():
                outcomes[system] += map(judge.outcome, case.queries, hits)
    return outcomes, profiles


def _by_kind(outcomes: list[Outcome]) -> list[tuple[str, list[Outcome]]]:
    kinds = dict.fromkeys(outcome.query.kind for outcome in outcomes)
    return [*((kind, [o for o in outcomes if o.query.kind == kind]) for kind in kinds), ("all", outcomes)]


def _print_report(outcomes: dict[str, list[Outcome]], profiles: list[fields.Outcome], limit: int) -> None:
    if profiles:
        counts = fields.summary(profiles)
        terminal.say(f"Stated values that are in the profile: {counts['right']} of {counts['stated']}")
        terminal.say(f"Fields with a wrong value: {counts['with_a_wrong_value']} of {counts['filled']}")
        for one in profiles:
            for label, texts in (("missing", one.missing), ("wrong", one.wrong)):
                for text in texts:
                    terminal.say(terminal.plain(f"  {one.case}, {one.field}, {label}: {text}", most=200))
    rows = []
    for (kind, ours), (_, plain) in zip(*map(_by_kind, outcomes.values()), strict=True):
        figures = [
            f(each) for f in (measure.evidence_recall, measure.wrongly_shown) for each in (ours, plain)
        ]
        rows.append([kind, len(ours), *("" if figure is None else f"{figure:.1f}%" for figure in figures)])
    headings = [
        "Kind",
        "Queries",
        f"Recall at {limit}",
        "(vector search)",
        "Wrongly shown",
        "(vector search)",
    ]
    terminal.table(headings, rows, wraps="Kind")
    misses = [outcome for outcome in outcomes[RECALL] if not outcome.passed]
    terminal.say(f"\nMisses: {len(misses)}")
    for miss in misses:
        terminal.say(f"\n  {terminal.plain(miss.query.query, most=200)}")
        for label, texts in (("not shown", miss.missing), ("wrongly shown", miss.unwanted)):
            for text in texts:
                terminal.say(f"    {label}: {terminal.plain(text, most=200)}")


def _print_json(outcomes: dict[str, list[Outcome]], profiles: list[fields.Outcome], limit: int) -> None:
    def summary(each: list[Outcome]) -> dict[str, object]:
        recall, wrong = measure.evidence_recall(each), measure.wrongly_shown(each)
        return {"queries": len(each), "recall": recall, "wrongly_shown": wrong}

    def system(found: list[Outcome]) -> dict[str, object]:
        *kinds, _ = _by_kind(found)
        misses = [
            {"query": o.query.query, "missing": o.missing, "unwanted": o.unwanted, "shown": o.shown}
            for o in found
            if not o.passed
        ]
        return {**summary(found), "kinds": {kind: summary(each) for kind, each in kinds}, "misses": misses}

    terminal.say_json(
        {
            "limit": limit,
            "fields": {
                **fields.summary(profiles),
                "misses": [one._asdict() for one in profiles if one.missing or one.wrong],
            },
            "memcroft": system(outcomes[RECALL]),
            "vector_search": system(outcomes[VECTOR_SEARCH]),
        }
    )
