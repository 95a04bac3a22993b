"""`memcroft doctor`: try each thing that a live deployment depends on, and say what was measured."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, Literal

import typer

from memcroft import InvalidRequestError, Memcroft, MemcroftError, Space, StoreInfo, UnavailableError
from memcroft.engine.dispatch import Engine
from memcroft.engine.upkeep import index_probe
from memcroft.engine.upkeep import verify as integrity
from memcroft.storage import keys
from memcroft.table import schema
from memcroft.worker import upkeep
from memcroft_cli import retention, target, terminal
from memcroft_cli.target import AnySpace, JsonOption, Target

_PROBE_SPACE = "memcroft-doctor"
_LOW_QUOTA = 600
_LONGEST_LAG = 60
_GOOD_RECALL = 0.9
_SAMPLED_SPACES = 100
_RETENTION_SECONDS = 30
_OFTEN_REFUSED, _FEW_REFUSED = 0.1, 3

State = Literal["ok", "warning", "failed", "skipped"]


@dataclass
class Report:
    quiet: bool
    checks: list[dict[str, str]] = field(default_factory=list)

    def add(self, name: str, state: State, detail: str) -> None:
        self.checks.append({"check": name, "state": state, "detail": detail})
        if not self.quiet:
            terminal.say(f"{state:<8} {name:<11} {detail}")

    def run(self, name: str, check: Callable[[], tuple[State, str]]) -> bool:
        try:
            state, detail = check()
        except MemcroftError as error:
            state, detail = "failed", str(error)
        self.add(name, state, detail)
        return state != "failed"


def doctor(
    context: typer.Context,
    space: AnySpace = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check summaries, rows and passages instead.")
    ] = False,
    repair: Annotated[bool, typer.Option("--repair", help="Verify, and repair what is wrong.")] = False,
    timeout: Annotated[float, typer.Option(min=0, help="The most seconds to wait for the worker.")] = 90,
    as_json: JsonOption = False,
) -> None:
    """Check a live deployment. It writes a few test items, and removes them again."""
    where, report = target.of(context), Report(as_json)
    if verify or repair:
        with where.engine() as engine, where.client() as client:
            for name in sorted(client.spaces()) if space is None else [space]:
                report.run("space", _verifier(engine, where.address.tenant, name, repair))
    else:
        with where.client() as client:
            _examine(where, client, space, timeout, report)
    if as_json:
        terminal.say_json(report.checks)
    elif not report.checks:
        terminal.say("There are no spaces to check.")
    raise typer.Exit(1 if any(check["state"] == "failed" for check in report.checks) else 0)


def _examine(where: Target, client: Memcroft, space: str | None, timeout: float, report: Report) -> None:
    if not report.run("credentials", lambda: _credentials(client)):
        return
    info = client.info()
    if not where.is_api and report.run("indexes", lambda: _indexes(where)):
        report.run("search", lambda: _search(where))
    report.run("format", lambda: _format(info))
    report.run("secrets", lambda: _secrets(info))
    report.run("retention", lambda: _retention(client, info, info.space or space))
    embeds = report.run("embedder", lambda: _embedder(client, info))
    if "titan" in info.embedder:
        report.run("quota", lambda: _quota(where))
    if info.read_only or not embeds:
        report.add("write", "skipped", "It needs a working embedder, and a credential that may write.")
    else:
        with _probe(client, info.space or space) as (probe, scope):
            report.run("write", lambda: _write_and_find(where, client, info, probe, scope))
            report.run("worker", lambda: _worker(probe, scope, timeout))
    if info.extractor:
        report.run("facts", lambda: _refusals(where, client, str(info.extractor), space))
    report.run("jobs", lambda: _parked(client))


@contextmanager
def _probe(client: Memcroft, name: str | None) -> Iterator[tuple[Space, str]]:
    space, scope = client.space(name or _PROBE_SPACE, surface="cli"), f"/doctor/{secrets.token_hex(8)}"
    try:
        yield space, scope
    finally:
        if space.forget(scope=scope) and name is None and not (space.count() or space.sessions()):
            space.erase()


def _timed(call: Callable[[], object]) -> str:
    started = time.monotonic()
    call()
    return f"{(time.monotonic() - started) * 1000:,.0f} ms"


def _format(info: StoreInfo) -> tuple[State, str]:
    if info.migration is None:
        return "ok", f"The store has format {info.format_version}."
    return "warning", f"It is serving, and being migrated to format {info.format_version}. {info.migration}"


def _secrets(info: StoreInfo) -> tuple[State, str]:
    if info.secrets != "keep":
        return "ok", f"The setting is {info.secrets}."
    return "warning", (
        "Pasted passwords and card numbers come back in prompts. To mask them, run "
        "`memcroft init --secrets hide`, or deploy the stack with secrets=hide."
    )


def _retention(client: Memcroft, info: StoreInfo, space: str | None) -> tuple[State, str]:
    if not any(info.retention.values()):
        return "ok", "Everything is kept until it is forgotten."
    if info.end_user:
        return "skipped", "An end user's credential cannot check it."
    found, ends = [], time.monotonic() + _RETENTION_SECONDS
    for name in [space] if space else islice(client.spaces(), _SAMPLED_SPACES):
        found.append(client.space(name).preview_retention())
        if time.monotonic() > ends:
            break
    older, sooner, later = (retention.total(found, part) for part in ("going", "sooner", "later"))
    checked = f"Spaces checked: {len(found):,}."
    if not (older or sooner or later):
        return "ok", f"{checked} Nothing in them is older than the setting."
    return "warning", (
        f"{checked} Older than the setting: {older:,}. Under another retention: {sooner + later:,} more. "
        "Run `memcroft apply-retention`."
    )


def _credentials(client: Memcroft) -> tuple[State, str]:
    info = client.info()
    return "ok", f"Tenant {info.tenant!r}, and a read takes {_timed(client.info)}."


def _indexes(where: Target) -> tuple[State, str]:
    with where.engine() as engine:
        for index in schema.VECTOR_INDEXES:
            engine.table.search(index, keys.SETTINGS.pk, [1.0], {}, 1)
        for key_index in schema.KEY_INDEXES:
            engine.table.query_index(key_index, "none", limit=1)
    return "ok", "Every index answers."


def _search(where: Target) -> tuple[State, str]:
    shares: dict[str, dict[str, float]] = {}
    with (
        where.engine() as engine,
        (probe := index_probe.Probe(engine.table, engine.context.settings)).written(),
    ):
        for index in schema.VECTOR_INDEXES:
            probe.wait_for(index, _LONGEST_LAG)
            shares[index.name] = {name: probe.recall(index, name) for name in index_probe.FILTERS}
        refuses_ranges = getattr(engine.table, "equality_only", False)
    names = [name for name in index_probe.FILTERS if not (refuses_ranges and name == "ranges")]
    measured = "; ".join(
        f"{index} {'/'.join(f'{found[name]:.0%}' for name in names)}" for index, found in shares.items()
    )
    detail = f"Found, of an exact ranking's best {index_probe.TOP} ({'/'.join(names)}): {measured}."
    worst = min(found[name] for found in shares.values() for name in names)
    if refuses_ranges:
        detail += " This region refuses range filters, so a recall by time or by several kinds reads more."
    if worst < _GOOD_RECALL:
        detail += " Recall will miss some memories. Please report these figures."
    return "failed" if worst < 0.5 else "warning" if worst < _GOOD_RECALL or refuses_ranges else "ok", detail


def _embedder(client: Memcroft, info: StoreInfo) -> tuple[State, str]:
    client.embed(["a first test"])
    return "ok", f"{info.embedder} embeds a query in {_timed(lambda: client.embed(['a second test']))}."


def _quota(where: Target) -> tuple[State, str]:
    if where.is_api:
        return "skipped", "To read Titan's quota, run this with the table's dynamodb:// URL."
    # It loads boto3, which most commands do without.
    from memcroft.providers import quota

    try:
        per_minute = quota.titan_requests_per_minute(where.address.region)
    except MemcroftError as error:
        return "warning", str(error)
    if per_minute < _LOW_QUOTA:
        return (
            # At a quota of zero a lone call may pass, but nothing else will.
            "warning" if per_minute else "failed",
            f"Titan allows {per_minute:,} requests a minute. Ask AWS for more, or use embedder=local.",
        )
    return "ok", f"Titan allows {per_minute:,} requests a minute."


def _write_and_find(
    where: Target, client: Memcroft, info: StoreInfo, space: Space, scope: str
) -> tuple[State, str]:
    text = f"The doctor's probe {scope} was written here."
    [vector] = client.embed([text], purpose="document")
    started = time.monotonic()
    note = space.remember(text, scope=scope)
    written = time.monotonic()

    def recalled() -> None:
        if note.id not in [hit.memory.id for hit in space.recall(vector=vector, vector_from="store").hits]:
            raise UnavailableError(
                "A note that was just written is not found by search. Check the vector indexes."
            )

    if where.is_api:
        recalled()
        # Past the window, recall relies on the index alone.
        time.sleep(info.index_lag_seconds and info.index_lag_seconds + 1)
        lag, shown = 0.0, "within what recall allows for (the table's own URL measures it)"
    else:
        lag = _index_lag(where, space.name, note.id, vector, written)
        shown = f"at most {lag * 1000:,.0f} ms"
    detail = f"Write {(written - started) * 1000:,.0f} ms, recall {_timed(recalled)}, index lag {shown}."
    if 0 < info.index_lag_seconds < lag:
        return "warning", f"{detail} That is past the {info.index_lag_seconds:g} s that recall allows for."
    return "ok", detail


def _index_lag(where: Target, space: str, memory_id: str, vector: list[float], written: float) -> float:
    with where.engine() as engine:
        partition = engine.context.space(where.address.tenant, space).head().partition
        wanted = partition.passage(keys.ref(memory_id), 0).sk
        while time.monotonic() - written < _LONGEST_LAG:
            if any(
                one.item["sk"] == wanted
                for one in engine.table.search(schema.MEANING, partition.pk, vector, {}, 5)
            ):
                return time.monotonic() - written
            time.sleep(0.05)
    raise UnavailableError(f"The vector index did not show a new note within {_LONGEST_LAG} s.")


def _worker(space: Space, scope: str, timeout: float) -> tuple[State, str]:
    space.remember("The doctor's probe for the worker.", scope=scope, embed="later")
    try:
        return "ok", f"A job was done in {_timed(lambda: space.wait(timeout))}."
    except UnavailableError as error:
        return "failed", f"{error} Look at the worker function's log, or run `memcroft work`."


def _refusals(where: Target, client: Memcroft, model: str, space: str | None) -> tuple[State, str]:
    if where.is_api:
        return "skipped", "To count refused facts, run this with the table's dynamodb:// URL."
    with where.engine() as engine:
        names = [space] if space else islice(client.spaces(), _SAMPLED_SPACES)
        heads = (engine.context.space(where.address.tenant, name).head() for name in names)
        counts = [head.proposals.get(model, [0, 0]) for head in heads]
    proposed, refused = sum(one[0] for one in counts), sum(one[1] for one in counts)
    detail = f"The checks refused {refused:,} of {proposed:,} recent facts from {model}."
    if refused > max(_FEW_REFUSED, _OFTEN_REFUSED * proposed):
        return "warning", f"{detail} See why with `memcroft extract --dry-run`, or use a more capable model."
    return "ok", detail


def _parked(client: Memcroft) -> tuple[State, str]:
    if parked := [job for job in client.jobs() if job.state == "parked"]:
        return (
            "failed",
            f"Parked: {len(parked)}. The first: {parked[0].error} Then run `memcroft jobs retry`.",
        )
    return "ok", "None is parked."


def _verifier(engine: Engine, tenant: str, name: str, repair: bool) -> Callable[[], tuple[State, str]]:
    def check() -> tuple[State, str]:
        if not name.strip():
            raise InvalidRequestError("The space is blank. Name one, or leave --space out to check all.")
        store = engine.context.space(tenant, name)
        if not store.head().migrated:
            return "skipped", f"{name!r} is still being migrated."
        found = integrity.verify(store)
        summary = f"{name!r}: {found.memories:,} memories, {found.faults:,} faults"
        if not found.faults:
            return "ok", f"{summary}."
        if not repair:
            return "failed", f"{summary}. Repair them with --repair."
        left = upkeep.repair(engine, store, found).faults
        return (
            ("failed", f"{summary}, of which {left:,} remain.")
            if left
            else ("ok", f"{summary}, all repaired.")
        )

    return check
