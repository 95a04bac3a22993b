"""The commands that remove things: memories, a text, or a space that is erased or merged."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from memcroft import ForgetPreview, Limits, Space
from memcroft_cli import target, terminal
from memcroft_cli.memories import (
    Categories,
    Kinds,
    Pairs,
    ScopeFilter,
    SessionFilter,
    Since,
    SurfaceFilter,
    Until,
    filters,
)
from memcroft_cli.target import JsonOption, SpaceOption, YesOption
from memcroft_cli.transfer import source


def forget(
    context: typer.Context,
    space: SpaceOption,
    ids: Annotated[list[str] | None, typer.Argument(help="Ids of memories.")] = None,
    scope: ScopeFilter = None,
    category: Categories = None,
    meta: Pairs = None,
    kind: Kinds = None,
    session: SessionFilter = None,
    surface: SurfaceFilter = None,
    since: Since = None,
    until: Until = None,
    about: Annotated[
        str | None, typer.Option(help="A topic. Shows its memories and the replies to them, then asks.")
    ] = None,
    keep_replies: Annotated[
        bool, typer.Option("--keep-replies", help="With --about, leave the replies in their transcripts.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Forget memories by id, filter or topic, with their messages and the facts that depend on them."""
    named = {"ids": ids or None, **filters(context)}
    criteria = {name: value for name, value in named.items() if value is not None}
    with _existing(context, space) as memory:
        if about is None and not dry_run:
            return _report(memory.forget(**criteria), as_json)
        found = memory.preview_forget(about=about, **criteria)
        if about is not None and found.replies:
            going = found.memories + ([] if keep_replies else found.replies)
            whole = memory.preview_forget(ids=[one.id for one in going][: Limits.IDS])
            found = whole.model_copy(
                update={
                    "complete": found.complete and whole.complete,
                    "warnings": found.warnings + whole.warnings,
                }
            )
        if dry_run and as_json:
            return terminal.say_json(found)
        _show(found, terminal.tell if as_json else terminal.say)
        if dry_run:
            return None
        if count := len(found.memories) + len(found.dependent_facts):
            terminal.confirm(f"Forget {_memories(count)} for good?", yes=yes)
        return _report(memory.forget(ids=[one.id for one in found.memories]), as_json)


def redact(
    context: typer.Context,
    text: Annotated[
        str, typer.Argument(help="The exact text, or - for standard input, which no shell history keeps.")
    ],
    space: SpaceOption,
    replacement: Annotated[str, typer.Option(help="What stands in its place.")] = "[redacted]",
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Replace a text wherever a space holds it."""
    if text == "-":
        with source.opened(text, None) as piped:
            text = "".join(line for _, line in piped.lines()).rstrip("\r\n")
    with _existing(context, space) as memory:
        terminal.confirm(
            f"Replace these {len(text):,} characters everywhere in {space!r}, for good?", yes=yes
        )
        done = memory.redact(text, replacement=replacement)
    if as_json:
        return terminal.say_json(done)
    for payload in done.unreadable:
        where = f"memory {payload.id!r}" if payload.id else f"message {payload.seq} of {payload.session!r}"
        terminal.say(f"Could not read the payload of {where}.")
    return terminal.say(f"Memories changed: {done.memories:,}. Messages changed: {done.messages:,}.")


def merge(
    context: typer.Context,
    other: Annotated[str, typer.Argument(metavar="SOURCE", help="The space to move, and then erase.")],
    space: SpaceOption,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Move another space into this one. Run it again to finish one that was interrupted."""
    with _existing(context, other), target.of(context).space(space) as memory:
        terminal.confirm(f"Move all of {other!r} into {space!r}, and erase {other!r}?", yes=yes)
        done = memory.merge_from(other)
    if as_json:
        return terminal.say_json(done)
    for old, new in (*done.renamed_sessions.items(), *done.renamed_ids.items()):
        terminal.say(f"{old!r} is now {new!r}.")
    return terminal.say(f"Memories moved: {done.memories:,}. Messages moved: {done.messages:,}.")


def erase(
    context: typer.Context, space: SpaceOption, yes: YesOption = False, as_json: JsonOption = False
) -> None:
    """Forget a whole space."""
    with _existing(context, space) as memory:
        terminal.confirm(f"Erase {space!r} and its {memory.count():,} memories for good?", yes=yes)
        _report(memory.erase(), as_json)


@contextmanager
def _existing(context: typer.Context, name: str) -> Iterator[Space]:
    """The space, with a warning if it is empty: "Forgot 0 memories" must not pass for a job done."""
    with target.of(context).client() as client:
        space = client.space(name, surface="cli")
        if not (space.count(include_superseded=True) or space.sessions()):
            terminal.tell(
                f"The tenant {client.info().tenant!r} has no space {name!r}, or it is empty. Check the name. "
                "For another tenant, add ?tenant=NAME to the URL, or use that tenant's key.",
                "yellow",
            )
        yield space


def _report(count: int, as_json: bool) -> None:
    if as_json:
        terminal.say_json({"forgotten": count})
    else:
        terminal.say(f"Forgot {_memories(count)}.")


def _memories(count: int) -> str:
    return f"{count:,} {'memory' if count == 1 else 'memories'}"


def _show(found: ForgetPreview, write: Callable[[str], None]) -> None:
    parts = {
        "Would be forgotten:": found.memories,
        "Facts that depend on them, and would go too:": found.dependent_facts,
        "Replies to them, which would leave recall and stay in their transcripts:": found.replies,
        "Would be current again:": found.current_again,
    }
    if not found.memories:
        write("No memories match.")
    for heading, part in parts.items():
        if part:
            write(heading)
        for one in part:
            fields = (terminal.plain(one.id, most=600), terminal.when(one.at), terminal.origin(one))
            write(f"  {'  '.join(fields)}  {terminal.plain(one.shown_text, most=200)}")
    if found.messages:
        write("Other messages, such as tool calls and results, which would go too:")
    for message in found.messages:
        place = f"{terminal.plain(message.session, most=600)} {message.seq}  {terminal.when(message.at)}"
        write(f"  {place}  {message.role}  {terminal.plain(message.text, most=200)}")
