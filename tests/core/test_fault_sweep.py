"""Every operation, again and again, with the fault one call later each time. Run with -s for the counts."""

import itertools
import shutil
from contextlib import closing, suppress
from datetime import datetime, timedelta, timezone

import pytest

from memcroft import MemcroftError, create_store
from memcroft.api.operations import OPERATIONS
from memcroft.engine.dispatch import Engine
from memcroft.engine.upkeep import verify
from memcroft.table.sqlite.driver import SqliteTable
from memcroft.worker.runner import Worker
from tests.support import faults
from tests.support.extraction import extractor
from tests.support.faults import FAULTS, READS, WRITES, FaultyTable, Killed, drain, send, space_of
from tests.support.stores import EMBEDDER
from tests.support.tables import LaggingTable, dump
from tests.support.talk import assistant, texts, user

SCRIPT = {
    "I live in Oslo": ("User lives in Oslo", "home"),
    "I live in Zanzibar": ("User lives in Zanzibar", "home"),
    "I live in Lima": ("User lives in Lima", "home"),
    **{
        f"I keep {pet}": f"User keeps {pet}"
        for pet in ["ants", "bees", "cats", "dogs", "eels", "fish", "geese", "hens", "ibis", "jays", "koi"]
    },
}
LARGE = [user("I live in Lima"), *(user(text) for text in SCRIPT if "keep" in text)]

RESTORED = {
    "type": "note",
    "id": "r",
    "text": "r",
    "at": "2020-01-01",
    "updated_at": "2020-01-01",
    "surface": "api",
}

CALLS = {
    "persist": lambda ann: [
        one.seq for one in ann.persist([user("I live in Lima"), assistant("ok")], "b").receipts
    ],
    "persist in groups": lambda ann: len(ann.persist([assistant(f"line {n}") for n in range(20)]).receipts),
    "persist in chunks": lambda ann: len(ann.persist([user("big", payload=b"x" * 300_000)]).receipts),
    "replace": lambda ann: ann.persist([user("fresh")], "b", mode="replace").session.count,
    "archive": lambda ann: ann.archive("b", through=1).archived_through,
    "remove messages": lambda ann: ann.remove_messages("b", [1]).count,
    "remember": lambda ann: ann.remember("likes tea", scope="/t", categories=["c"], vector=[1, 2]).version,
    "supersede": lambda ann: ann.remember("prefers phone", supersedes="note").supersedes,
    "update": lambda ann: ann.update("note", text="prefers phone", scope="/moved", if_version=1).version,
    "touch": lambda ann: ann.touch(["note"]),
    # After a lost reply, the retry finds less to forget, so its count is not compared.
    "forget": lambda ann: ann.forget(session="b") * 0,
    "preview": lambda ann: texts(ann.preview_forget(session="b").dependent_facts),
    "redact": lambda ann: ann.redact("Zanzibar").unreadable,
    "retention": lambda ann: (ann.preview_retention().cursor, ann.apply_retention().cursor),
    "merge": lambda ann: ann.merge_from("visitor").cursor,
    "erase": lambda ann: ann.erase(),
    "recall": lambda ann: texts(ann.recall("prefers email", scope="/contact")),
    "briefing": lambda ann: texts(ann.briefing([user("prefers email")], scope="/contact")),
    "set profile": lambda ann: (
        ann.set_profile(name="Ann", diet=["vegan"]),
        ann.set_profile(name="An", diet=None),
    ),
    "propose": lambda ann: ann.propose_profile("location", "Oslo", quote="Oslo", session="a").text,
    "profile": lambda ann: sorted(texts(ann.profile())),
    "reads": lambda ann: (texts(ann.memories()), ann.count(owner="x"), ann.scopes(), len(ann.history("b"))),
    "more reads": lambda ann: (texts(ann.versions("note")), len(ann.sessions()), ann.get("note").text),
    "export": lambda ann: [entry["type"] for entry in ann.export()],
    "restore": lambda ann: sum(dict(ann.restore(iter([RESTORED]))).values()),
    "make private": lambda ann: ann.update(ann.history("b")[0].turn, private=True).private,
    "extract": lambda ann: ann.extract().turns,
    "jobs": lambda ann: (ann.retry_jobs(), ann.jobs()),
    "tenant": lambda ann: [
        len(repr(send(ann, "spaces"))),
        len(send(ann, "locate", id="note").found),
        send(ann, "embed", texts=["x"]).vectors,
        send(ann, "info").tenant,
    ],
}
FORGETTING = {"replace", "remove messages", "forget", "erase", "redact"}


@pytest.fixture
def bench(tmp_path, models, monkeypatch):
    """Runs a scenario on a fresh copy of one prepared store, and gives what a user would see afterwards."""
    clock, template, numbers = faults.Time(monkeypatch), tmp_path / "template.db", itertools.count()
    models.chat = extractor(SCRIPT)
    create_store(f"sqlite:///{template}", embedder=EMBEDDER, extractor="openai:small")
    with closing(LaggingTable(SqliteTable(template))) as table:
        engine = Engine(table)
        space_of(engine, "bo").remember("bo's own", id="note")
        visitor = space_of(engine, "visitor")
        said = visitor.persist([user("Hello")], "b").receipts[0].turn
        visitor.remember("new here", id="note", sources=[said])
        space_of(engine).remember("prefers email", id="note", scope="/contact", vector=[3, 4])
        space_of(engine).persist([user("I live in Oslo", at="2020-01-01T00:00Z")], "a")
        drain(engine, clock)
        space_of(engine).persist(
            [user("I live in Zanzibar", at="2021-01-01T00:00Z"), {"role": "tool", "content": "t"}], "b"
        )
        drain(engine, clock)
        # A store's first recall calibrates its embedder, which every copy would do again.
        space_of(engine).recall("anything")

    def run(scenario):
        clock.reset()
        copy = shutil.copy(template, tmp_path / f"{next(numbers)}.db")
        with closing(LaggingTable(SqliteTable(copy))) as table:
            result, engine = scenario(table), Engine(table)
            drain(engine, clock)
            seen = result, visible(engine), "Zanzibar" in repr(dump(table))
        copy.unlink()
        return seen

    run.clock = clock
    return run


def visible(engine):
    ann = space_of(engine)
    assert texts(space_of(engine, "bo").memories()) == ["bo's own"]
    assert not verify.verify(engine.context.space("default", "ann")).faults
    assert [job for job in ann.jobs() if job.state != "scheduled"] == []
    chunks = sum(item["sk"].startswith("b#") for item in dump(engine.table))
    memories = [
        (
            one.text,
            one.kind,
            one.scope,
            one.version,
            len(one.source.memories),
            one.outdated,
            bool(one.superseded_by),
        )
        for one in ann.memories(include_superseded=True)
    ]
    transcripts = {
        one.name: [(m.seq, m.content, m.payload, m.archived) for m in ann.history(one.name)]
        for one in ann.sessions()
    }
    left = space_of(engine, "visitor").count()
    return sorted(memories), transcripts, chunks, ann.recall("anything").complete, left


def sweep(bench, fault, methods, act, expected):
    """`act(faulty table, sound table)` meets the fault at its first call, then its second, and so on."""
    for at in itertools.count():
        faulty = []

        def scenario(table, at=at, faulty=faulty):
            faulty.append(FaultyTable(table, lambda *call: fault(*call, table), methods, at))
            return act(faulty[0], table)

        assert bench(scenario) == expected or not faulty[0].struck, f"{fault.__name__} at call {at}"
        if not faulty[0].struck:
            break
    return at


def sweep_models(bench, models, act, expected):
    """The same for calls to a model. The providers retry by themselves, so each outage outlasts them."""
    for at in itertools.count():
        calls = []

        def scenario(table, at=at, calls=calls):
            models.requests.clear()
            models.fail = lambda text: at < len(models.requests) <= at + 3
            result, models.fail = act(table), None
            calls += models.requests
            return result

        assert bench(scenario) == expected, f"model call {at}"
        if len(calls) <= at:
            break
    return at


def plain(fault):
    def strike(call, arguments, table):
        return fault(call, arguments)

    strike.__name__ = fault.__name__
    return strike


def test_every_operation_is_swept(bench):
    called = set()

    class Recording(Engine):
        def call(self, operation, request, caller):
            called.add(operation.name)
            return super().call(operation, request, caller)

    for call in CALLS.values():
        bench(lambda table, call=call: call(space_of(Recording(table))))
    assert called == set(OPERATIONS)


@pytest.mark.parametrize("name", CALLS)
def test_an_operation_that_is_retried_ends_as_if_nothing_had_failed(bench, models, name):
    def act(table, sound=None):
        return CALLS[name](space_of(Engine(table)))

    expected = bench(act)
    assert expected[2] == (name not in FORGETTING)
    schedules = sum(sweep(bench, plain(fault), methods, act, expected) for fault, methods in FAULTS.items())
    assert schedules >= 4
    schedules += sweep_models(bench, models, act, expected)
    print(f"\nschedules for {name}: {schedules}")


WORK = {
    "extract": lambda ann: ann.persist(LARGE, "c"),
    "embed": lambda ann: ann.remember("likes tea", embed="later"),
    "purge": lambda ann: ann.erase(),
    "expire": lambda ann: ann.remember(
        "lives nowhere",
        id="x",
        supersedes="note",
        expires_at=datetime.now(timezone.utc) + timedelta(seconds=60),
    ),
}


def working(bench, owe):
    def act(table, sound=None):
        owe(space_of(Engine(sound or table)))
        table.catch_up()
        bench.clock.skip(100)
        with suppress(Killed, MemcroftError):
            Worker(Engine(table)).sweep()

    return act


@pytest.mark.parametrize("name", WORK)
def test_a_worker_that_dies_fails_or_is_overtaken_at_any_step_loses_and_doubles_nothing(bench, models, name):
    def overtaken(call, arguments, table):
        drain(Engine(table), bench.clock)
        return call(*arguments)

    def joined(call, arguments, table):
        table.catch_up()
        Worker(Engine(table)).sweep()
        return call(*arguments)

    act = working(bench, WORK[name])
    expected = bench(act)
    assert name != "extract" or sum(kind == "fact" for _, kind, *_ in expected[1][0]) == 14
    # Reads change nothing, so dying before and after each write covers every state that a worker can leave.
    strikes = [
        plain(fault)
        for fault in (faults.killed_before, faults.killed_after, faults.reply_lost, faults.refused)
    ]
    schedules = sum(sweep(bench, fault, WRITES, act, expected) for fault in [*strikes, overtaken, joined])
    schedules += sweep(bench, plain(faults.conflict), ("transact",), act, expected)
    schedules += sweep(
        bench, plain(faults.throttled), READS[:2] if name != "extract" else ("query",), act, expected
    )
    schedules += sweep_models(bench, models, act, expected)
    assert schedules >= 14
    print(f"\nschedules for the {name} job: {schedules}")


@pytest.mark.parametrize("then_erased", [False, True])
def test_a_merge_that_is_killed_at_any_step_is_finished_by_the_worker(bench, then_erased):
    def act(table, sound=None):
        with suppress(Killed):
            space_of(Engine(table)).merge_from("visitor")
        if then_erased:
            space_of(Engine(sound or table), "visitor").erase()

    assert sweep(bench, plain(faults.killed_after), WRITES, act, bench(act)) >= 5


@pytest.mark.parametrize("how", ["forget", "erase"])
def test_what_is_forgotten_at_any_step_of_an_extraction_stays_forgotten(bench, how):
    def forget(table):
        ann = space_of(Engine(table))
        return ann.erase() if how == "erase" else ann.forget(session="c") + ann.forget(session="b")

    def interrupted(call, arguments, table):
        forget(table)
        return call(*arguments)

    act = working(bench, lambda ann: ann.persist([user("I live in Lima")], "c"))
    expected = bench(lambda table: (act(table), forget(table))[0])
    assert "Lima" not in repr(expected) and not expected[2]
    schedules = sweep(bench, interrupted, ("get", "transact"), act, expected)
    assert schedules >= 10
    print(f"\nschedules for {how} during extraction: {schedules}")
