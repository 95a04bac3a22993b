"""The command's entry point: its global options, its commands, and the one place where errors are printed."""

from __future__ import annotations

import logging
import os
import sys
from importlib import metadata
from typing import Annotated

import typer

from memcroft import MemcroftError
from memcroft_cli import (
    console,
    demo,
    doctor,
    extract,
    forgetting,
    keys,
    memories,
    migrate,
    operating,
    profile,
    retention,
    terminal,
)
from memcroft_cli.evaluation.command import evaluate
from memcroft_cli.target import Target
from memcroft_cli.transfer import exporting, importing

app = typer.Typer(
    name="memcroft",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(asked: bool) -> None:
    if asked:
        terminal.say(metadata.version("memcroft"))
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    url: Annotated[
        str | None,
        typer.Option(
            help="https://HOST, dynamodb://TABLE or sqlite:///FILE. By default MEMCROFT_URL, or a local file."
        ),
    ] = None,
    api_key: Annotated[str | None, typer.Option(help="A key or a JWT. By default MEMCROFT_API_KEY.")] = None,
    iam: Annotated[bool, typer.Option("--iam", help="Sign API calls with AWS credentials.")] = False,
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Long-term memory for AI agents."""
    context.obj = Target(url, api_key, iam)


app.command()(demo.demo)
app.command()(memories.remember)
app.command()(memories.recall)
app.command()(profile.briefing)
app.command()(profile.profile)
app.command("list")(memories.list_memories)
app.command()(memories.show)
app.command()(memories.history)
app.command()(memories.spaces)
app.command()(forgetting.forget)
app.command()(forgetting.redact)
app.command()(forgetting.merge)
app.command()(forgetting.erase)
app.command()(retention.apply_retention)
app.command()(exporting.export)
app.command("import")(importing.import_file)
app.command()(operating.init)
app.command()(operating.serve)
app.command()(console.console)
app.command()(operating.mcp)
app.command()(operating.work)
app.command()(extract.extract)
app.command("reembed")(operating.change_embedder)
app.command()(migrate.migrate_crewai)
app.command("eval")(evaluate)
app.command()(doctor.doctor)
app.command()(keys.space_hash)
app.add_typer(keys.app, name="keys")
app.add_typer(operating.jobs, name="jobs")


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        terminal.tell(record.getMessage(), "yellow")


def _global_options_first(arguments: list[str]) -> list[str]:
    """People write --url beside --space, after the command."""
    first: list[str] = []
    rest: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif word == "--iam" or word.startswith(("--url=", "--api-key=")):
            first.append(word)
        elif word in ("--url", "--api-key"):
            if (value := next(words, None)) is None:
                return [word]
            first += [word, value]
        else:
            rest.append(word)
    return first + rest


def main() -> None:
    logging.getLogger("memcroft").addHandler(_Remarks(logging.WARNING))
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        app(_global_options_first(sys.argv[1:]), prog_name="memcroft")
    except MemcroftError as error:
        terminal.tell(f"Error: {error}", "red")
        sys.exit(1)
    except OSError as error:
        # A reader that has gone, as `head` does, is no fault.
        if not isinstance(error, BrokenPipeError):
            terminal.tell(f"Error: {error}", "red")
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
