"""`memcroft keys`. Keys are made by whoever can write the table, so these take its URL, not the API's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta, timezone
from typing import Annotated

import typer

from memcroft import NotFoundError, limits
from memcroft.engine import opening
from memcroft.engine.access import ApiKey, Keys
from memcroft.runtime import clock
from memcroft.storage import keys as storage_keys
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
    end_user: Annotated[
        bool, typer.Option("--end-user", help="It writes only as the user, and sees only what they may.")
    ] = False,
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
            keys.create(
                tenant=named,
                space=space,
                read_only=read_only,
                expires_at=expires,
                also=also or (),
                end_user=end_user,
            )
        )


@app.command("list")
def list_keys(context: typer.Context, tenant: Tenant = None, as_json: JsonOption = False) -> None:
    """List the keys' ids and rights."""
    with _keys(context) as (keys, usual):
        found = keys.list(tenant or usual)
    if as_json:
        terminal.say_json([_described(key) for key in found])
        return
    rows = (
        (
            key.id,
            "(all)" if key.space is None else ", reads ".join([key.space, *key.also]),
            ("read" if key.read_only else "read, write") + (" as the user" if key.end_user else ""),
            *(terminal.when(clock.to_datetime(time)) for time in (key.created, key.expires)),
        )
        for key in found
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


def space_hash(
    context: typer.Context,
    space: Annotated[str, typer.Argument(help="The space's name.")],
    tenant: Tenant = None,
) -> None:
    """Print the hash by which logs name a space."""
    where = target.of(context)
    if tenant is None and where.is_api:
        with where.client() as client:
            tenant = client.info().tenant
    terminal.say(storage_keys.space(tenant or where.address.tenant, space))


def _described(key: ApiKey) -> dict[str, object]:
    rights = {name: getattr(key, name) for name in ("id", "space", "also", "read_only", "end_user")}
    return {
        **rights,
        "created_at": clock.to_datetime(key.created),
        "expires_at": clock.to_datetime(key.expires),
    }


@contextmanager
def _keys(context: typer.Context) -> Iterator[tuple[Keys, str]]:
    address = target.of(context).address
    with closing(address.open()) as table:
        opening.index_sizes(table)
        yield Keys(table), address.tenant
