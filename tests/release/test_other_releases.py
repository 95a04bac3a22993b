"""A table is shared with other releases: later ones add to it, and 1.0 crashes on an unknown field."""

import json
from dataclasses import replace

import pytest

from memcroft import create_store
from memcroft.engine.access import ApiKey, Keys
from memcroft.engine.dispatch import Engine
from memcroft.engine.settings import Settings
from memcroft.storage import codec, keys
from memcroft.storage.job import StoredJob
from memcroft.storage.memories import Summary
from memcroft.storage.reads import Head
from memcroft.storage.receipts import StoredReceipt
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage
from memcroft.table.port import Key, Put
from memcroft.worker.runner import Worker
from tests.support.tables import dump
from tests.support.talk import contents, texts, user


@pytest.fixture
def ann(store):
    return store.client.space("ann")


def grown(item):
    later = {
        name: json.dumps({**json.loads(item.get(name, "{}")), "later": [1]}) for name in ("data", "added")
    }
    return {**item, **later, "later_attribute": b"x"}


def has_grown(item):
    return "later_attribute" in item and all("later" in json.loads(item[name]) for name in ("data", "added"))


def test_fields_of_a_later_release_are_read_past_and_written_back(store, ann):
    ann.persist([user("I fly aisle")], key="k")
    ann.remember("Likes tea", id="tea", expires_at="2990-01-01")
    token = Keys(store.table).create()
    ann.wait()
    before = [grown(item) for item in dump(store.table) if "data" in item]
    for item in before:
        store.table.transact([Put(item)])
    for item in dump(store.table):
        if "card" in item:
            store.table.transact([Put({**item, "card": json.dumps([*json.loads(item["card"]), "later"])})])
    store.catch_up()

    assert ann.persist([user("I fly aisle")], key="k").receipts[0].status == "replayed"
    ann.persist([user("More")])
    ann.update("tea", categories=["drink"])
    ann.remember("Likes coffee", supersedes="tea")
    create_store(store.direct_url, retention_days=9999)
    assert texts(ann.recall("aisle"))[0] == "I fly aisle" and contents(ann.history()) == [
        "I fly aisle",
        "More",
    ]
    assert Keys(store.table).authenticate(token) and ann.jobs() and list(ann.export())
    after = store.table.get([Key.of(item) for item in before])
    assert len(after) == len(before) and all(map(has_grown, after.values()))
    assert ann.forget(scope="/") == 4


def test_a_job_of_an_unknown_kind_is_left_alone(local_store):
    ann, table = local_store.client.space("ann"), local_store.table
    ann.remember("x")
    job = StoredJob(keys.space("default", "ann"), "1", "summarise", "default", 0, 1, 1, ["target"])
    jobs = [job, replace(job, name="2", targets=[])]
    table.transact([Put(one.item()) for one in jobs])
    ann.erase()
    worker = Worker(Engine(table))
    worker.run([one.key for one in jobs])
    worker.finish(job.space)
    assert not any(vars(worker.sweep()).values())
    local_store.client.close()
    assert list(table.get([one.key for one in jobs]).values()) == [one.item() for one in jobs]


FIELDS_OF_1_0 = {
    Head: "space seq generation name serial counts own_length expiry indexed restored",
    Record: "id kind text at surface updated serial version scope categories metadata importance owner "
    "private expires read session thread seq position role name sources facts basis dependents supersedes "
    "superseded_by superseded_at sealed extracted receipt digest shared model passages lists",
    SessionHead: "ref thread name version updated count last turns archived surfaces floor removed",
    StoredMessage: "session seq at surface turn expires digest blob size",
    StoredReceipt: "generation number ref",
    StoredJob: "space name kind tenant generation created due targets scheduled attempts leased "
    "parked error revision",
    Summary: "scope surface kinds categories",
    Settings: "embedders dimensions index_dimensions own_dimensions extractor instructions reranker "
    "retention_days index_lag_seconds stack",
    ApiKey: "id tenant created space read_only expires",
}


def test_no_field_is_added_where_1_0_would_crash_on_it():
    for kind, names in FIELDS_OF_1_0.items():
        assert list(codec._fields(kind)["data"]) == names.split(), kind
