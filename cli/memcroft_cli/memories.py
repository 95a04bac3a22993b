"""The commands that save and read memories."""

from __future__ import annotations

import json
from itertools import islice
from typing import Annotated, Any

import typer

from memcroft import InvalidRequestError, Located, Message, NotFoundError
from memcroft.api.readable import readable
from memcroft_cli import target, terminal
from memcroft_cli.target import AnySpace, JsonOption, SecretsOption, SpaceOption
from memcroft_cli.transfer import source

ScopeFilter = Annotated[str | None, typer.Option("--scope", help="This scope and all under it.")]
Categories = Annotated[list[str] | None, typer.Option("--category", help="A category. May be repeated.")]
Pairs = Annotated[
    list[str] | None,
    typer.Option("--meta", help="KEY=VALUE; a value that is JSON is read so. May be repeated."),
]
Kinds = Annotated[
    list[str] | None, typer.Option("--kind", help="turn, note, fact, action or summary. May be repeated.")
]
SessionFilter = Annotated[str | None, typer.Option("--session", help="Only this session.")]
SurfaceFilter = Annotated[str | None, typer.Option("--surface", help="Only what this integration wrote.")]
Since = Annotated[str | None, typer.Option("--since", help="Said at or after this time (ISO 8601).")]
Until = Annotated[str | None, typer.Option("--until", help="Said before this time (ISO 8601).")]
AsOf = Annotated[
    str | None,
    typer.Option("--as-of", help="What was current then (ISO 8601). A date means its start, in UTC."),
]


def remember(
    context: typer.Context,
    text: Annotated[str, typer.Argument(help="What to remember, or - for standard input.")],
    space: SpaceOption,
    scope: Annotated[str, typer.Option(help="Where to file it.")] = "/",
    category: Categories = None,
    meta: Pairs = None,
    id: Annotated[str | None, typer.Option(help="Its id. Saving an id again replaces the note.")] = None,
    expires_at: Annotated[str | None, typer.Option(help="When to forget it (ISO 8601).")] = None,
    show_secrets: Annotated[
        bool, typer.Option("--show-secrets", help="It is meant to be shown as it is: mask nothing in it.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Save a note, and print its id."""
    if text == "-":
        with source.opened(text, None) as piped:
            text = "".join(line for _, line in piped.lines()).rstrip()
    if not text.strip():
        raise InvalidRequestError("The text is blank. Give something to remember.")
    with target.of(context).space(space) as memory:
        note = memory.remember(
            text,
            scope=scope,
            categories=category,
            metadata=_metadata(meta),
            id=id,
            expires_at=expires_at,
            show_secrets=show_secrets or None,
        )
    if note.redacted:
        terminal.tell(f"It was saved without: {', '.join(note.redacted)}.", "yellow")
    terminal.say_json(note) if as_json else terminal.say(note.id)


def recall(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="A question, or some words.")],
    space: SpaceOption,
    limit: Annotated[int, typer.Option(help="The most hits.")] = 10,
    scope: ScopeFilter = None,
    category: Categories = None,
    meta: Pairs = None,
    kind: Kinds = None,
    session: SessionFilter = None,
    surface: SurfaceFilter = None,
    since: Since = None,
    until: Until = None,
    as_of: AsOf = None,
    as_context: Annotated[bool, typer.Option("--context", help="Print what a model would be given.")] = False,
    show_secrets: SecretsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the memories that bear on a query."""
    with target.of(context).space(space) as memory:
        found = memory.recall(query, limit=limit, as_of=as_of, **filters(context))
    if as_json:
        terminal.say_json(found, show_secrets=show_secrets)
    elif as_context or not found.hits:
        terminal.say(found.context)
    else:
        for hit in found.hits:
            one = hit.memory
            terminal.say(terminal.plain(one.text if show_secrets else one.shown_text, most=500))
            details = (terminal.when(one.at), terminal.origin(one), f"score {hit.score:.2f}", one.id)
            terminal.say("    " + terminal.plain(" | ".join(details), most=700))


def list_memories(
    context: typer.Context,
    space: SpaceOption,
    limit: Annotated[int, typer.Option(min=0, help="The most to show; 0 shows all.")] = 50,
    scope: ScopeFilter = None,
    category: Categories = None,
    meta: Pairs = None,
    kind: Kinds = None,
    session: SessionFilter = None,
    surface: SurfaceFilter = None,
    since: Since = None,
    until: Until = None,
    as_of: AsOf = None,
    show_secrets: SecretsOption = False,
    as_json: JsonOption = False,
) -> None:
    """List memories, newest first."""
    with target.of(context).space(space) as memory:
        matching = memory.memories(as_of=as_of, **filters(context))
        found, more = list(islice(matching, limit or None)), next(matching, None)
    if as_json:
        terminal.say_json(found, show_secrets=show_secrets)
    elif found:
        shown = found if show_secrets else terminal.masked(found)
        rows = ((one.id, terminal.when(one.at), terminal.origin(one), one.text) for one in shown)
        terminal.table(("Id", "Said (UTC)", "From", "Text"), rows, wraps="Text")
    else:
        terminal.tell("No memories match.")
    if more:
        terminal.tell(f"These are the newest {limit}. Pass --limit 0 for all.")


def show(
    context: typer.Context,
    id: Annotated[str, typer.Argument(help="A memory's id, as a log or a citation gives it.")],
    space: AnySpace = None,
    show_secrets: SecretsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show one memory, from its id alone."""
    with target.of(context).client() as client:
        if space is None:
            found = client.locate(id)
        else:
            found = [Located(space=space, memory=one) for one in [client.space(space).get(id)] if one]
    if not found:
        raise NotFoundError(f"There is no memory {id!r}. If it was written a moment ago, name its --space.")
    if len(found) > 1:
        spaces = ", ".join(repr(one.space) for one in found)
        raise InvalidRequestError(f"That id is in several spaces ({spaces}). Name one with --space.")
    memory = found[0].memory if show_secrets else terminal.masked(found[0].memory)
    fields = {"space": found[0].space, **memory.model_dump(mode="json")}
    if as_json:
        terminal.say_json(fields)
        return
    text, source = fields.pop("text"), fields.pop("source")
    for name, value in {**fields, **source}.items():
        if value not in (None, [], {}) and value is not False and not name.startswith("masked_"):
            terminal.say(f"{name:<14}{terminal.plain(value, most=1000)}")
    terminal.say(f"\n{text}")


def history(
    context: typer.Context,
    space: SpaceOption,
    session: Annotated[str | None, typer.Argument(help="The session. Without it, list the sessions.")] = None,
    show_secrets: SecretsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Print a session's transcript, or list the sessions."""
    with target.of(context).client() as client:
        memory, masked = client.space(space), not show_secrets and client.info().secrets == "hide"
        sessions, messages = (
            ([], memory.history(session, masked=masked)) if session else (memory.sessions(), [])
        )
    if as_json:
        terminal.say_json(sessions or messages)
    elif sessions:
        rows = ((one.name, one.count, terminal.when(one.updated_at)) for one in sessions)
        terminal.table(("Session", "Messages", "Changed (UTC)"), rows, wraps="Session")
    elif not messages:
        terminal.tell("There are no messages.")
    else:
        _say_transcript(messages)


def _say_transcript(messages: list[Message]) -> None:
    calls: dict[str | None, str] = {}
    for one in map(readable, messages):
        terminal.say(f"{one.seq}. {terminal.plain(one.name or one.role, most=60)}, {terminal.when(one.at)}")
        for part in one.content if isinstance(one.content, list) else ():
            text, call = part["text"], part.get("id") or part.get("name")
            if part["type"] == "tool_call":
                calls[call] = f"{part['name']}({terminal.plain(text, most=60)})"
                text = f"calls {part['name']}({text})"
            elif part["type"] == "tool_result":
                text = f"{calls.get(call) or part['name'] or 'a tool'} gave: {text}"
            elif part["type"] != "text":
                text = f"[{part['type']}] {text}"
            terminal.say("    " + text.replace("\n", "\n    "))


def spaces(context: typer.Context, as_json: JsonOption = False) -> None:
    """List the spaces."""
    with target.of(context).client() as client:
        names = sorted(client.spaces())
    if as_json:
        terminal.say_json(names)
    for name in [] if as_json else names:
        terminal.say(terminal.plain(name, most=600))


def filters(context: typer.Context) -> dict[str, Any]:
    """The filter options that the running command declares, as the client's arguments."""
    given = context.params
    return {
        "categories": list(given["category"] or ()) or None,
        "kinds": list(given["kind"] or ()) or None,
        "metadata": _metadata(given["meta"]),
        **{name: given[name] for name in ("scope", "session", "surface", "since", "until")},
    }


def _metadata(pairs: list[str] | None) -> dict[str, Any] | None:
    metadata = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InvalidRequestError(f"--meta takes KEY=VALUE, and {pair!r} has no '='.")
        try:
            metadata[name] = json.loads(value)
        except ValueError:
            metadata[name] = value
    return metadata or None
