"""`memcroft keys`. Keys are made by whoever can write the table, so these take its URL, not the API's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta, timezone
from typing import Annotated

import typer

from memcroft import NotFoundError, limits
from memcroft.engine import opening
from memcroft.engine.access import Keys
from memcroft.runtime import clock
from memcroft_cli import target, terminal
from memcroft_cli.target import AnySpace, JsonOption

app = typer.Typer(
    help="Make, list and revoke API keys. Needs the table's URL, not the API's.", no_args_is_help=True
)

Tenant = Annotated[str | None, typer.Option(help="The tenant, if not the URL's.")]


@app.command()
def create(
    context: typer.Context,
    space: AnySpace = None,
    also: Annotated[
        list[str] | None, typer.Option(help="A further space that it may read. May be repeated.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="It cannot write or forget.")] = False,
    expires_in_days: Annotated[
        float | None, typer.Option(min=0, max=36500, help="How long it works.")
    ] = None,
    tenant: Tenant = None,
) -> None:
    """Make a key, and print it. It cannot be shown again."""
    expires = (
        None if expires_in_days is None else datetime.now(timezone.utc) + timedelta(days=expires_in_days)
    )
    with _keys(context) as (keys, usual):
        named = usual if tenant is None else tenant
        terminal.say(
            keys.create(tenant=named, space=space, read_only=read_only, expires_at=expires, also=also or ())
        )


@app.command("list")
def list_keys(context: typer.Context, tenant: Tenant = None, as_json: JsonOption = False) -> None:
    """List the keys' ids and rights."""
    with _keys(context) as (keys, usual):
        found = [
            (
                key.id,
                key.space,
                key.also,
                key.read_only,
                clock.to_datetime(key.created),
                clock.to_datetime(key.expires),
            )
            for key in keys.list(tenant or usual)
        ]
    if as_json:
        names = ("id", "space", "also", "read_only", "created_at", "expires_at")
        terminal.say_json([dict(zip(names, key, strict=True)) for key in found])
        return
    rows = (
        (
            id,
            "(all)" if space is None else ", reads ".join([space, *also]),
            "read" if read_only else "read, write",
            *map(terminal.when, times),
        )
        for id, space, also, read_only, *times in found
    )
    terminal.table(("Id", "Space", "May", "Made (UTC)", "Expires"), rows, wraps="Space")


@app.command()
def revoke(
    context: typer.Context, key: Annotated[str, typer.Argument(help="The key's id, or the key.")]
) -> None:
    """Revoke a key."""
    with _keys(context) as (keys, _):
        if not keys.revoke(key):
            raise NotFoundError("There is no such key. `memcroft keys list` shows the ids.")
    terminal.say(f"Revoked. Every server refuses it within {limits.KEY_CACHE_SECONDS} seconds.")


@contextmanager
def _keys(context: typer.Context) -> Iterator[tuple[Keys, str]]:
    address = target.of(context).address
    with closing(address.open()) as table:
        opening.index_sizes(table)
        yield Keys(table), address.tenant
