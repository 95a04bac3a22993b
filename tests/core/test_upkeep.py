"""Verifying and rebuilding what is derived from memories."""

import pytest

from memcroft.engine.dispatch import Engine
from memcroft.engine.upkeep import rebuild
from memcroft.engine.upkeep.verify import verify
from memcroft.table.port import Key, Put
from memcroft.worker import upkeep
from memcroft.worker.runner import Worker
from tests.support import faults
from tests.support.faults import Killed, space_of
from tests.support.tables import InterruptedTable, LaggingTable, dump
from tests.support.talk import texts, user


def stored(store, prefix):
    return [item for item in dump(store.table) if item["sk"].startswith(prefix)]


def repaired(store):
    engine = Engine(store.table)
    space = engine.context.space("default", "ann")
    findings = verify(space)
    assert findings.faults
    return not upkeep.repair(engine, space, findings).faults


def test_a_rebuild_restores_lost_items_deletes_strays_and_renews_filter_tokens(store, ann):
    ann.persist([user("zanzibar")], expires_at="2990-01-01")
    ann.remember("tea", owner="bo", vector=[1, 2], expires_at="2990-01-01")
    stray, note = sorted(stored(store, "m#"), key=lambda item: '"tea"' in item["data"])
    store.table.discard(
        [Key.of(stray), *map(Key.of, stored(store, "t#")), *map(Key.of, stored(store, "p#")[::2])]
    )
    store.table.transact([Put({**note, "facets": note["facets"][:32]})])
    assert repaired(store)
    assert "zanzibar" not in store.raw() and texts(ann.memories(owner="bo")) == ["tea"]


def test_a_rebuild_goes_on_from_where_its_worker_died(local_store, monkeypatch):
    def die():
        raise Killed

    local_store.client.space("ann").remember_many([{"text": f"note {n}"} for n in range(160)])
    local_store.table.discard([Key.of(item) for item in stored(local_store, "v#")])
    lost = local_store.faults()
    engine = Engine(
        InterruptedTable(local_store.table, "transact", die, lambda seen: '"targets":["m#' in seen)
    )
    rebuild.begin(engine.context.space("default", "ann"), "rebuild")
    with pytest.raises(Killed):
        Worker(engine).drain()
    assert 0 < local_store.faults() < lost
    # Damage behind the job's place shows that it does not start again.
    local_store.table.discard([Key.of(stored(local_store, "v#")[0])])
    faults.Time(monkeypatch).skip(200)
    Worker(engine).drain()
    assert local_store.faults() == 1


def test_changing_to_another_name_of_the_same_model_leaves_a_sound_store(store, ann):
    ann.remember_many([{"text": f"note {n}"} for n in range(3)])
    reported = []
    left = upkeep.change_embedder(
        Engine(store.table), "openai:alias@64", ["default"], lambda *said: reported.append(said)
    )
    assert (left, reported, store.faults()) == (0, [("ann", 3)], 0)


@pytest.mark.parametrize("written_ahead", [1, 1050])
def test_recall_recovers_from_writes_by_a_clock_that_is_a_day_ahead(local_store, monkeypatch, written_ahead):
    clock, table = faults.Time(monkeypatch), LaggingTable(local_store.table)
    ann = space_of(Engine(table))
    for skew, count in ((86_400, written_ahead), (0, 1051 - written_ahead)):
        clock.reset()
        clock.skip(skew)
        ann.remember_many([{"text": f"thing {n}"} for n in range(count)], embed="now")
    table.catch_up()
    clock.skip(600)
    ann.remember("I fly aisle")
    found = ann.recall("I fly aisle")
    assert found.complete and texts(found)[0] == "I fly aisle"
