"""A transcript is replaced whole or not at all."""

import pytest

from memcroft import ConflictError
from memcroft.engine.dispatch import Engine
from memcroft.worker.runner import Worker
from tests.support.faults import FaultyTable, Killed, Time, killed_before, space_of
from tests.support.tables import InterruptedTable
from tests.support.talk import contents, texts, user

OLD = ["old 1", "old 2"]


def new(count=40):
    return [user(f"new {number}") for number in range(count)]


@pytest.fixture
def ann(local_store):
    space = local_store.client.space("ann")
    space.persist(map(user, OLD))
    return space


def die_replacing(store, messages, after):
    dying = space_of(Engine(FaultyTable(store.table, killed_before, ("transact",), after)))
    with pytest.raises(Killed):
        dying.persist(messages, mode="replace", key="k")


@pytest.mark.parametrize(("count", "transactions"), [(40, 1), (40, 2), (130, 8)])
def test_the_old_transcript_stands_until_the_new_one_is_whole(local_store, ann, count, transactions):
    before = ann.transcript()
    die_replacing(local_store, new(count), transactions)
    assert ann.transcript().messages == before.messages and ann.transcript().session.count == 2
    ann.persist([user("meanwhile")])
    assert contents(ann.history()) == [*OLD, "meanwhile"]

    ann.persist(new(count), mode="replace", key="k")
    assert (
        contents(ann.history())
        == texts(ann.memories(oldest_first=True))
        == [m["content"] for m in new(count)]
    )
    assert ann.transcript().session.count == count and not local_store.faults()


def test_a_replacement_that_is_never_finished_is_deleted(local_store, ann, monkeypatch):
    die_replacing(local_store, new(), 1)
    Time(monkeypatch).skip(3700)
    Worker(Engine(local_store.table)).sweep()
    assert texts(ann.memories(oldest_first=True)) == OLD and "new 1" not in local_store.raw()
    with pytest.raises(ConflictError, match="new key"):
        ann.persist(new(), mode="replace", key="k")
    assert contents(ann.history()) == OLD


def test_a_guarded_replacement_does_not_overtake_one_that_began_after_its_version_was_read(local_store, ann):
    version = ann.transcript().session.version

    def guarded():
        with pytest.raises(ConflictError):
            ann.persist([user("guarded")], mode="replace", if_version=version)

    space_of(Engine(InterruptedTable(local_store.table, "transact", guarded))).persist(new(), mode="replace")
    assert len(ann.history()) == 40


def test_a_guarded_replacement_that_loses_part_way_leaves_nothing(local_store, ann):
    table = InterruptedTable(local_store.table, "transact", lambda: ann.persist([user("meanwhile")]))
    with pytest.raises(ConflictError):
        space_of(Engine(table)).persist(new(), mode="replace", if_version=ann.transcript().session.version)
    assert contents(ann.history()) == texts(ann.memories(oldest_first=True)) == [*OLD, "meanwhile"]
