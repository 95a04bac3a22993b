"""The commands that set up and run a store."""

from __future__ import annotations

import errno
import shlex
import signal
import socket
from typing import Annotated, Any

import typer

from memcroft import ConfigurationError, UnavailableError, create_store
from memcroft_cli import target, terminal
from memcroft_cli.target import AnySpace, JsonOption

jobs = typer.Typer(help="See, retry and wait for background work.")


def init(
    context: typer.Context,
    embedder: Annotated[str | None, typer.Option(help="local, bedrock[:MODEL] or openai:MODEL.")] = None,
    own_dimensions: Annotated[
        int | None, typer.Option(help="The longest vector that callers may bring.")
    ] = None,
    extractor: Annotated[str | None, typer.Option(help="bedrock[:MODEL], openai:MODEL or none.")] = None,
    instructions: Annotated[str | None, typer.Option(help="What the extractor should keep, or none.")] = None,
    reranker: Annotated[str | None, typer.Option(help="bedrock[:MODEL] or none.")] = None,
    retention_days: Annotated[
        float | None, typer.Option(help="Forget new writes after this; 0 keeps them.")
    ] = None,
    retention: Annotated[
        list[str] | None,
        typer.Option(
            help="KIND=DAYS, KIND=forever or KIND=default. The kinds are messages, actions, summaries, "
            "facts, notes and profile."
        ),
    ] = None,
    index_lag_seconds: Annotated[
        float | None, typer.Option(help="For how long recall reads new writes directly.")
    ] = None,
    secrets: Annotated[str | None, typer.Option(help="hide (a new store's default), redact or keep.")] = None,
    profile: Annotated[
        str | None, typer.Option(help="Your own fields: a .json file of JSON Schema, MODULE:CLASS or none.")
    ] = None,
) -> None:
    """Create a table or a file without the CDK, or change its settings. Waits until a search succeeds."""
    named = {"extractor": extractor, "instructions": instructions, "reranker": reranker, "profile": profile}
    settings: dict[str, Any] = {
        name: None if value == "none" else value for name, value in named.items() if value
    }
    if retention_days is not None:
        settings["retention_days"] = retention_days or None
    if retention:
        settings["retention"] = ",".join(retention)
    if index_lag_seconds is not None:
        settings["index_lag_seconds"] = index_lag_seconds
    if secrets is not None:
        settings["secrets"] = secrets
    where = target.of(context)
    if where.address.scheme == "dynamodb":
        terminal.tell("Waiting for the table and its vector indexes. A new one takes about 20 seconds.")
    new = create_store(where.url, embedder=embedder, own_dimensions=own_dimensions, **settings)
    with where.client() as client:
        info = client.info()
    state = "Created" if new else "Ready:"
    terminal.say(f"{state} {where.url} (embedder {info.embedder}, extractor {info.extractor or 'none'})")
    if not new and (retention or retention_days is not None):
        terminal.tell("What is already stored keeps its retention until you run `memcroft apply-retention`.")


def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    require_key: Annotated[
        bool,
        typer.Option(
            help="Without this, any program on this machine may call until the store's first key is made."
        ),
    ] = True,
) -> None:
    """Serve the HTTP API from this machine, with the routes that the Lambda has."""
    from memcroft.engine.access import Keys
    from memcroft_lambdas import asgi

    where = target.of(context)
    _check_free(host, port)
    with where.engine() as engine:
        terminal.tell(f"Serving {where.url} at http://{host}:{port}, with its console at /console")
        if require_key and not Keys(engine.table).list(where.address.tenant):
            terminal.tell(
                "Every call needs a key, and this store has none. "
                f"Make one with: {shlex.join(['memcroft', '--url', where.url, 'keys', 'create'])}\n"
                "To let any program on this machine call without one, add --no-require-key.",
                "yellow",
            )
        asgi.serve(engine, host, port, require_key, where.address.tenant)


def _check_free(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, TypeError) as error:
        option = "--port" if getattr(error, "errno", 0) in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise ConfigurationError(f"Cannot listen: {error}. Choose another {option}.") from None


def work(
    context: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Do what is due, and exit.")] = False,
    interval: Annotated[float, typer.Option(min=0.1, help="Seconds between looks for jobs.")] = 5,
) -> None:
    """Run the worker by itself."""
    from memcroft.worker.runner import Worker

    with target.of(context).engine() as engine:
        worker = Worker(engine)
        if not once:
            worker.serve(interval)
        tally = worker.drain()
    terminal.say(f"Jobs done: {tally.done}. Failed: {tally.failed}. Parked: {tally.parked}.")
    raise typer.Exit(1 if tally.failed else 0)


def change_embedder(
    context: typer.Context,
    to: Annotated[str, typer.Option(help="The new embedder.")],
    tenant: Annotated[
        list[str] | None, typer.Option(help="A tenant, if not the URL's. May be repeated.")
    ] = None,
) -> None:
    """Move a store to another embedding model while it stays in use. Run it again to resume."""
    from memcroft.worker import upkeep

    def report(space: str, count: int) -> None:
        terminal.tell(f"Embedding {count:,} memories of {space!r} again.")

    where = target.of(context)
    with where.engine() as engine:
        left = upkeep.change_embedder(engine, to, tenant or [where.address.tenant], report)
    if left:
        raise UnavailableError(
            f"{left:,} memories are still to be done, and are recalled through the old model until then. "
            "See `memcroft jobs`, and run this again."
        )
    terminal.say(f"Every memory is embedded by {engine.context.settings.embedders[-1]}.")


@jobs.callback(invoke_without_command=True)
def _jobs(context: typer.Context, space: AnySpace = None, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        list_jobs(context, space, as_json)


@jobs.command("list")
def list_jobs(context: typer.Context, space: AnySpace = None, as_json: JsonOption = False) -> None:
    """List the jobs that are pending, retrying or parked."""
    with target.of(context).client() as client:
        found = client.jobs() if space is None else client.space(space).jobs()
    if as_json:
        terminal.say_json(found)
    elif found:
        rows = ((job.id, job.space or "", job.state, job.attempts, job.error or "") for job in found)
        terminal.table(("Id", "Space", "State", "Tries", "Last failure"), rows, wraps="Last failure")
    else:
        terminal.say("No job is pending.")


@jobs.command()
def retry(
    context: typer.Context,
    ids: Annotated[
        list[str] | None, typer.Argument(help="Job ids. By default, all that have failed.")
    ] = None,
    space: AnySpace = None,
) -> None:
    """Make parked and retrying jobs due now."""
    with target.of(context).client() as client:
        count = (
            client.retry_jobs(ids or None) if space is None else client.space(space).retry_jobs(ids or None)
        )
    terminal.say(f"Jobs made due: {count}.")


@jobs.command()
def wait(
    context: typer.Context,
    space: target.SpaceOption,
    timeout: Annotated[float, typer.Option(min=0, help="The most seconds to wait.")] = 120,
) -> None:
    """Wait until all that was written to a space has been processed."""
    with target.of(context).space(space) as memory:
        memory.wait(timeout)


def mcp(
    context: typer.Context,
    space: target.SpaceOption,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer only the tools that read.")] = False,
    preview_forget: Annotated[
        bool, typer.Option("--preview-forget", help="Also offer a tool that lists a topic's memories.")
    ] = False,
) -> None:
    """Serve one space to an assistant, as an MCP server on standard input and output."""
    from memcroft_mcp import create_server

    # The SDK reads its input on a thread that no exception stops. Writes are atomic, and jobs are durable.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with target.of(context).client() as client:
        read_only = client.info().read_only or read_only
        create_server(client, space, read_only=read_only, preview_forget=preview_forget).run("stdio")
