"""A migration, again and again, with the fault or the other call one request later each time."""

import itertools
from contextlib import suppress

import pytest

from memcroft import MemcroftError
from memcroft.engine.dispatch import Engine
from memcroft.engine.upkeep.verify import verify
from memcroft.worker.runner import Worker
from tests.support import earlier, faults, scheduler
from tests.support.faults import READS, WRITES, FaultyTable, Killed, drain, space_of
from tests.support.talk import user


def engine_on(table):
    engine = Engine(table)
    engine.context.embedder = lambda spec: scheduler.WordEmbedder(64)
    return engine


def migrate(table):
    with suppress(Killed, MemcroftError):
        engine = engine_on(table)
        engine.check_format("default")
        Worker(engine).sweep()


@pytest.fixture
def outcome(monkeypatch, caplog):
    """What is left of 1.0's store after a scenario, once all jobs are done."""
    caplog.set_level("ERROR", "memcroft")
    clock = faults.Time(monkeypatch)
    # With smaller pages, each step takes several commits.
    monkeypatch.setattr("memcroft.engine.migrations.space._PAGE", 4)

    def run(scenario):
        clock.reset()
        table = scheduler.MemoryTable(earlier.items_of("1.0"), page=1000)
        scenario(table)
        engine = engine_on(table)
        engine.check_format("default")
        drain(engine, clock)
        seen = []
        for name in ("ann", "bo"):
            store, space = engine.context.space("default", name), space_of(engine, name)
            assert store.head().migrated and not verify(store).faults
            assert [job for job in space.jobs() if job.state != "scheduled"] == []
            listed = space.memories(include_superseded=True)
            seen += sorted(
                (m.text, m.masked_text or "", m.scope, m.private, str(m.expires_at)) for m in listed
            )
            seen += sorted(
                (s.name, m.seq, bool(m.turn)) for s in space.sessions() for m in space.history(s.name)
            )
        return seen, "steel" in repr(table.items)

    run.clock = clock
    return run


def sweep(outcome, fault, methods, expected):
    for at in itertools.count():
        faulty = []

        def scenario(table, at=at, faulty=faulty):
            faulty.append(FaultyTable(table, lambda *call: fault(*call, table), methods, at))
            migrate(faulty[0])

        seen = outcome(scenario)
        if not faulty[0].struck:
            break
        assert seen == expected, f"at call {at}"
    return at


@pytest.mark.parametrize(
    ("fault", "methods"),
    [
        (faults.killed_before, WRITES),
        (faults.killed_after, WRITES),
        (faults.reply_lost, WRITES),
        (faults.conflict, ("transact",)),
        (faults.throttled, READS + WRITES),
    ],
)
def test_a_migration_that_dies_or_fails_at_any_step_is_resumed(outcome, fault, methods):
    assert (
        sweep(outcome, lambda call, arguments, table: fault(call, arguments), methods, outcome(migrate)) > 12
    )


OTHERS = {
    "erase": lambda ann, clock: ann.erase(),
    "forget a session": lambda ann, clock: ann.forget(session="converse"),
    "forget the root scope": lambda ann, clock: ann.forget(scope="/"),
    "forget a source": lambda ann, clock: ann.forget(ids=["source"]),
    "remove messages": lambda ann, clock: ann.remove_messages("converse", [3]),
    "redact": lambda ann, clock: ann.redact("steel"),
    "persist": lambda ann, clock: ann.persist(
        [user("A bow"), user([{"text": "Psst"}], index=False)], "converse"
    ),
    "make public": lambda ann, clock: ann.update("source", private=False, owner=None),
    "another worker": lambda ann, clock: clock.skip(100),
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_call_at_any_step_of_a_migration_ends_as_if_it_had_come_afterwards(outcome, name):
    def other(table):
        OTHERS[name](space_of(engine_on(table)), outcome.clock)
        if name == "another worker":
            migrate(table)

    def interrupted(call, arguments, table):
        other(table)
        return call(*arguments)

    expected = outcome(lambda table: (migrate(table), other(table)))
    assert expected[1] == (name in ("forget a source", "persist", "make public", "another worker"))
    assert sweep(outcome, interrupted, ("query", "transact"), expected) > 30
