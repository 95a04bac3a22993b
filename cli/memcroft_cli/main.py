"""The command's entry point: its global options, its commands, and the one place where errors are printed."""

from __future__ import annotations

import logging
import os
import sys
from importlib import metadata
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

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

GROUPS: dict[str, dict[str, Any]] = {
    "Everyday": {
        "demo": demo.demo,
        "briefing": profile.briefing,
        "profile": profile.profile,
        "history": memories.history,
        "console": console.console,
    },
    "Memories": {
        "recall": memories.recall,
        "remember": memories.remember,
        "list": memories.list_memories,
        "show": memories.show,
        "spaces": memories.spaces,
    },
    "Forgetting": {
        "forget": forgetting.forget,
        "erase": forgetting.erase,
        "redact": forgetting.redact,
        "apply-retention": retention.apply_retention,
    },
    "Moving data": {
        "import": importing.import_file,
        "export": exporting.export,
        "merge": forgetting.merge,
        "migrate-crewai": migrate.migrate_crewai,
    },
    "Running a store": {
        "doctor": doctor.doctor,
        "keys": keys.app,
        "jobs": operating.jobs,
        "init": operating.init,
        "serve": operating.serve,
        "mcp": operating.mcp,
        "work": operating.work,
        "extract": extract.extract,
        "reembed": operating.change_embedder,
        "eval": evaluate,
        "space-hash": keys.space_hash,
    },
}


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    name="memcroft",
    cls=_Grouped,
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


for _commands in GROUPS.values():
    for _name, _command in _commands.items():
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command(_name)(_command)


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
