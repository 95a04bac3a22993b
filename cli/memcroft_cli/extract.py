"""`memcroft extract`: have the extractor read the turns that were stored before it was set."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from memcroft import DeadlineError, Extraction, Space, UnavailableError
from memcroft_cli import target, terminal
from memcroft_cli.target import SecretsOption, SpaceOption

# Little is queued at a time, so that stopping the command also stops the model's bill.
_STEP = 100


def extract(
    context: typer.Context,
    space: SpaceOption,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Ask the model and show its facts, but store none. Needs the table's URL."
        ),
    ] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most turns that a dry run reads.")] = 100,
    show_secrets: SecretsOption = False,
) -> None:
    """Extract facts from the turns that were stored before the extractor was set. Run it again to resume."""
    where = target.of(context)
    with where.space(space) as memory:
        pages = list(_pages(memory, estimate=True))
        turns, tokens = sum(page.turns for page in pages), sum(page.tokens for page in pages)
        terminal.tell(f"{turns:,} turns have not been read. That takes about {tokens:,} input tokens.")
        if dry_run:
            _preview(where, space, limit, show_secrets=show_secrets)
            return
        before, done = memory.count(kinds=["fact"], include_superseded=True), 0
        memory.retry_jobs([job.id for job in memory.jobs() if job.kind == "extract"])
        for page in _pages(memory, estimate=False):
            _wait(memory)
            if page.turns:
                done += page.turns
                terminal.tell(f"Read {done:,} of {max(turns, done):,} turns.")
        facts = memory.count(kinds=["fact"], include_superseded=True) - before
    terminal.say(f"Turns read: {done:,}. New facts: {facts:,}.")


def _pages(space: Space, *, estimate: bool) -> Iterator[Extraction]:
    cursor = None
    while True:
        page = space.extract(limit=_STEP, cursor=cursor, estimate=estimate)
        yield page
        if (cursor := page.cursor) is None:
            return


def _wait(space: Space) -> None:
    """For as long as the model takes, unless it fails."""
    while jobs := [job for job in space.jobs() if job.kind == "extract"]:
        if failed := next((job for job in jobs if job.attempts > 1 and job.state != "running"), None):
            raise UnavailableError(
                f"The extractor keeps failing: {failed.error} Fix that, then run this again."
            )
        with suppress(DeadlineError):
            space.wait(1)


def _preview(where: target.Target, space: str, limit: int, *, show_secrets: bool) -> None:
    from memcroft.engine.extraction import backlog
    from memcroft.engine.extraction.grounding import Rejected

    kept = rejected = 0
    with where.engine() as engine:
        store = engine.context.space(where.address.tenant, space)
        for verdict in backlog.preview(engine.context, store, limit):
            text = verdict.text
            if isinstance(verdict, Rejected):
                rejected += 1
                label, notes = "rejected", [verdict.reason]
            else:
                kept += 1
                label, notes = "kept", [f"Quote: {verdict.quote}", *verdict.notes]
                if verdict.field:
                    label, text = (
                        "remove" if verdict.claim.remove else "field",
                        f"{verdict.field.name}: {text}",
                    )
                exact = show_secrets or not store.masks
                sources = store.records(store.head(), [turn.ref for turn in verdict.sources]).values()
                notes += [f"From: {turn.text if exact else turn.masked_text()}" for turn in sources]
            terminal.say(f"{label:9}{terminal.plain(text, most=500)}")
            for note in notes:
                terminal.say(f"{'':9}{terminal.plain(note, most=200)}")
    terminal.say(f"Would keep {kept} and reject {rejected}. Nothing was stored.")
