import importlib
import json
import secrets
import sys
from datetime import datetime

import boto3
import pytest
from crewai.memory.storage.lancedb_storage import LanceDBStorage
from crewai_memory_dynamodb import DynamoDBMemoryBackend
from typer.testing import CliRunner

from memcroft import (
    AccessDeniedError,
    AuthenticationError,
    ConfigurationError,
    MissingExtraError,
    VectorLengthError,
)
from memcroft.engine.access import Keys
from memcroft_cli.main import app
from memcroft_crewai import MemcroftStorage, migrate, storage_factory
from tests.support.crews import X, record

FULL = record(
    id="full",
    embedding=[0.5, 0.25, -1.0, 0.0],
    scope="/crew/a",
    categories=["c"],
    metadata={"n": 0.1, "list": [1, {"k": None}]},
    importance=0.75,
    created_at=datetime(2025, 1, 2, 3, 4, 5, 6),
    last_accessed=datetime(2025, 6, 7),
    source="ann",
    private=True,
)


@pytest.fixture
def table(emulator, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
    return f"crew-{secrets.token_hex(4)}"


@pytest.fixture(params=["lancedb", "dynamodb"])
def old(request, tmp_path):
    """The place of a store that users come from, and its own backend."""
    if request.param == "lancedb":
        return str(tmp_path / "old"), LanceDBStorage(tmp_path / "old" / "memory")
    name = request.getfixturevalue("table")
    return f"dynamodb://{name}", DynamoDBMemoryBackend(name, dimensions=4)


def test_table_name_creates_a_missing_table_and_a_url_never_does(table, emulator, monkeypatch):
    with pytest.raises(ConfigurationError, match="no DynamoDB table"):
        storage_factory(f"dynamodb://{table}", space="crew")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    aws = {"region_name": "us-east-1", "boto_session": boto3.Session(), "endpoint_url": emulator.url}
    MemcroftStorage(table_name=table, dimensions=4, space="crew", share=False, **aws).save([record()])
    assert len(MemcroftStorage(table_name=table, dimensions=4, space="crew", **aws).search(X)) == 1


def test_peers_own_table_is_left_alone_with_a_word_on_migrating(table):
    peer = DynamoDBMemoryBackend(table, dimensions=4)
    peer.save([record()])
    before = peer.table.scan()["Items"]
    for place in ({"table_name": table}, {"url": f"dynamodb://{table}"}):
        with pytest.raises(ConfigurationError, match="memcroft migrate-crewai"):
            MemcroftStorage(space="crew", **place)
    assert peer.table.scan()["Items"] == before


def test_wrong_key_fails_when_the_backend_is_made_and_a_read_only_one_recalls(open_store):
    store = open_store("http")
    with pytest.raises(AuthenticationError):
        storage_factory(store.url, api_key="wrong", space="crew")
    with pytest.raises(AccessDeniedError):
        storage_factory(store.url, api_key=Keys(store.table).create(space="other"), space="crew")
    MemcroftStorage(client=store.client, space="crew").save([record(id="a")])
    reader = MemcroftStorage(store.url, api_key=Keys(store.table).create(read_only=True), space="crew")
    reader.touch_records(["a"])
    assert len(reader.search(X)) == 1


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"url": "crewai-memory"}, "table_name="),
        ({"url": "ftp://host"}, "kind of URL"),
        ({"url": "dynamodb://one", "table_name": "two"}, "only one"),
        ({"space": " "}, "space must"),
        ({"space": None}, "space must"),
        ({"dimensions": 0}, "dimensions must"),
        ({"store_embedder": True, "share": False}, "leave out"),
    ],
)
def test_wrong_arguments_say_what_to_do(options, advice):
    with pytest.raises(ConfigurationError, match=advice):
        MemcroftStorage(**{"space": "crew", **options})


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "crewai", None)
    monkeypatch.delitem(sys.modules, "memcroft_crewai")
    with pytest.raises(MissingExtraError, match=r"\[crewai\]"):
        importlib.import_module("memcroft_crewai")


def test_command_copies_every_field_and_shows_progress(old, storage):
    place, backend = old
    backend.save([FULL, record(id="bare", embedding=None), *(record() for _ in range(58))])
    run = CliRunner().invoke(app, ["--url", storage.client.url, "migrate-crewai", place, "--space", "crew"])
    assert run.exit_code == 0 and "Copied 60 of 60" in run.stdout and "60/60" in run.stderr
    assert storage.get_record("full") == FULL and storage.get_record("bare").embedding is None
    assert storage.search(FULL.embedding)[0][0].id == "full" and backend.count() == 60


def test_rerun_copies_only_what_is_new(old, storage):
    place, backend = old
    backend.save([record(id=id) for id in ("edited", "forgotten", "touched")])
    migrate(place, storage.client, space="crew")
    storage.update(record("edit", id="edited"))
    storage.delete(record_ids=["forgotten"])
    backend.touch_records(["touched", "forgotten"])
    backend.save([record(id="new")])
    again = migrate(place, storage.client, space="crew")
    assert (again.copied, again.present, again.forgotten, again.refused) == (1, 2, 1, {})
    assert storage.get_record("edited").content == "edit" and storage.get_record("forgotten") is None


def test_refused_records_are_reported_and_the_rest_copied(old, storage):
    place, backend = old
    storage.client.space("crew").remember("theirs", id="taken")
    backend.save([record("x" * 150_000, id="long"), record(id="taken"), record(id="fine")])
    run = CliRunner().invoke(
        app, ["--url", storage.client.url, "migrate-crewai", place, "-s", "crew", "--json"]
    )
    outcome = json.loads(run.stdout)
    assert (run.exit_code, outcome["copied"], set(outcome["refused"])) == (1, 1, {"long", "taken"})


def test_id_that_the_source_holds_twice_arrives_as_it_was_last_used(old, storage):
    place, backend = old
    backend.save(
        [record(str(day), id="a", scope=f"/{day}", last_accessed=datetime(2026, 1, day)) for day in (1, 3, 2)]
    )
    assert migrate(place, storage.client, space="crew").total == 1
    assert storage.get_record("a").content == "3"


def test_source_of_another_embedder_stops_the_copy(old, storage):
    place, backend = old
    backend.save([record()])
    storage.save([record(embedding=[1.0])])
    with pytest.raises(VectorLengthError):
        migrate(place, storage.client, space="crew")


def test_wrong_source_is_named_and_not_created(storage, table, tmp_path):
    for place in (str(tmp_path / "absent"), f"dynamodb://{table}"):
        with pytest.raises(ConfigurationError, match=place.split("/")[-1]):
            migrate(place, storage.client, space="crew")
    assert not (tmp_path / "absent").exists()
