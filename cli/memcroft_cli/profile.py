"""Showing and setting a user's profile, and showing the briefing that a message would get."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from memcroft import InvalidRequestError
from memcroft.api.profile_fields import named
from memcroft_cli import target, terminal
from memcroft_cli.target import JsonOption, SpaceOption


def profile(
    context: typer.Context,
    space: SpaceOption,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--set", help="FIELD=VALUE. Repeat it for each value of a list, which it replaces."),
    ] = None,
    clear: Annotated[list[str] | None, typer.Option(help="A field to clear. May be repeated.")] = None,
    speaker: Annotated[str | None, typer.Option(help="Whose, if several named people speak.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show a user's profile, after setting or clearing any fields that you name."""
    with target.of(context).client() as client:
        declared = {field.name: field for field in client.info().profile_fields}
        changes: dict[str, Any] = dict.fromkeys(clear or ())
        for name, equals, text in (pair.partition("=") for pair in pairs or ()):
            if not equals:
                raise InvalidRequestError(f"Write --set {name}=VALUE, or --clear {name}.")
            value = (field := named(declared, name)).parsed(text)
            changes[name] = [*(changes.get(name) or ()), value] if field.is_list else value
        memory = client.space(space, surface="cli")
        if changes:
            memory.set_profile(**changes)
        fields = memory.profile(limit=0, budget=0, speaker=speaker, include_private=True).fields
    if as_json:
        terminal.say_json(
            {name: [one.model_dump(mode="json") for one in held] for name, held in fields.items()}
        )
    elif fields:
        rows = [
            (name, str(one.value), one.at.date().isoformat(), one.set_by, one.quote or "")
            for name, held in fields.items()
            for one in held
        ]
        terminal.table(("Field", "Value", "Since", "Set by", "Their words"), rows, wraps="Their words")
    else:
        terminal.say(f"No field has a value. The fields are: {', '.join(declared)}.")


def briefing(
    context: typer.Context,
    message: Annotated[str, typer.Argument(help="What the user has just typed.")],
    space: SpaceOption,
    session: Annotated[str, typer.Option(help="The conversation that it belongs to.")] = "default",
    scope: Annotated[str | None, typer.Option(help="This scope and all under it.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print what a model would be told before it replies to a message."""
    with target.of(context).space(space) as memory:
        told = memory.briefing([{"role": "user", "content": message}], session, scope=scope)
    if as_json:
        terminal.say_json(told)
    else:
        terminal.say(told.context or "The model would be told nothing.")
