"""What 1.0 and 1.1 stored is migrated with nobody's help, and nothing else about it changes."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from memcroft import ConfigurationError, Memcroft, create_store
from memcroft.api.ids import hashed
from memcroft.engine.access import Keys
from memcroft.engine.dispatch import Engine
from memcroft.engine.migrations import store as migrations
from memcroft.engine.upkeep.verify import verify
from memcroft.runtime import deadline
from memcroft.storage import keys
from memcroft.storage.codec import members_of
from memcroft.storage.commits import apply
from memcroft.storage.reads import SpaceStore
from memcroft.table.port import Key, Put
from memcroft.table.sqlite import slots
from memcroft.table.sqlite.driver import SqliteTable
from memcroft.worker.runner import Worker
from tests.release import filling
from tests.support import earlier, faults
from tests.support.command import memcroft_json
from tests.support.earlier import RELEASES
from tests.support.faults import FaultyTable, send, space_of
from tests.support.server import Server
from tests.support.tables import dump
from tests.support.talk import contents, texts, user

SETTINGS = keys.SETTINGS


@pytest.fixture(params=["file", "dynamodb"])
def opened(request, open_store, tmp_path):
    """Gives the URL of a store that a release has filled."""

    def open_(release):
        if request.param == "file":
            return f"sqlite:///{earlier.file_of(release, tmp_path)}"
        store = open_store("dynamodb", own_dimensions=8)
        earlier.load(store.table, earlier.items_of(release).values())
        return store.url

    return open_


@pytest.fixture
def table(tmp_path, models):
    """1.0's items, with nothing migrated and no worker."""
    with closing(SqliteTable(earlier.file_of("1.0", tmp_path))) as table:
        yield table


def heads(table):
    return [SpaceStore(table, "default", keys.space("default", name)).head() for name in ("ann", "bo")]


def begun(table):
    """An engine on a store whose space `ann` is being migrated, and has got nowhere yet."""
    engine = Engine(table)
    engine.check_format("default")
    apply(engine.context.space("default", "ann"), lambda change: change.advance())
    return engine


@pytest.mark.parametrize("release", RELEASES)
def test_every_field_reads_as_its_release_read_it_and_no_vector_is_made_again(opened, release, models):
    old = earlier.reading_of(release)
    with Memcroft(opened(release)) as client:
        client.space("ann").count()
        client.space("ann").wait()
        new = filling.reading(client)
        assert client.info().format_version == 2
    assert earlier.changed(release, old, new) == []
    assert old["ann memory order"]["vector"] and old["ann message chat 3"]["payload"]
    embedded = sorted(text for request in models.requests for text in request.texts)
    assert embedded == (["Gut or steel?", "My violin needs strings"] if release == "1.0" else [])


@pytest.mark.parametrize("release", RELEASES)
def test_stored_vectors_and_payloads_keep_their_bytes(release, tmp_path, models):
    path = earlier.file_of(release, tmp_path)
    with Memcroft(f"sqlite:///{path}") as client:
        client.info()
    with closing(SqliteTable(path)) as table:
        after = {Key.of(item): item for item in dump(table)}
        assert all(head.migrated for head in heads(table)) and table.damage() is None
    names = ("meaning", "own", "body", "v_meaning", "v_own")
    kept = [(key, name) for key, item in earlier.items_of(release).items() for name in names if name in item]
    assert {name for _, name in kept} == set(names)
    assert all(after[key][name] == earlier.items_of(release)[key][name] for key, name in kept)


@pytest.mark.parametrize("release", RELEASES)
def test_old_keys_are_replayed_and_forgotten_ones_stay_forgotten(opened, release):
    again, gone = "replayed", "forgotten"
    with Memcroft(opened(release)) as client:
        assert filling.keyed_writes(client) == [
            *(again, again, again, gone, again),
            *(again, again, gone),
            *(again, again, again),
            *(again, gone),
            gone,
        ]


def test_a_store_from_1_0_is_mended_by_its_first_use(opened):
    with Memcroft(opened("1.0")) as client:
        ann = client.space("ann")
        assert not {"Is ill", "Needs care"} & set(texts(ann.recall("ill, needs care", min_similarity=-1)))
        assert "Is ill" in texts(ann.recall("ill", viewer="ann"))
        assert texts(ann.recall("violin", scope="/shop"))[0] == "My violin needs strings"
        shown = ann.recall("password weak choice").context
        assert "weak choice" in shown and "Tr0ub4dor" not in shown
        assert "Off the record" not in texts(ann.memories())
        assert texts(ann.memories(owner="crm")) == ["Order ZX-48213 is late"]
        ann.update("order", expires_at=filling.FAR + timedelta(days=1))
        assert ann.get("waiting").expires_at == ann.get("order").expires_at
        assert ann.forget(scope="/shop", kinds=["turn"]) == 2 and not ann.history("converse")


def test_a_turn_that_has_facts_is_not_extracted_again(tmp_path, models):
    url = f"sqlite:///{earlier.file_of('1.0', tmp_path)}"
    create_store(url, extractor="openai:small")
    with Memcroft(url) as client:
        ann = client.space("ann")
        assert ann.extract(estimate=True).turns == ann.count(kinds=["turn"]) - 1


def test_speakers_are_counted_once_whatever_is_written_meanwhile(table):
    ann = space_of(engine := begun(table))
    ann.persist([user("Again", name="Ann")], "chat")
    Worker(engine).drain()
    assert heads(table)[0].speakers == {"Ann": 2}
    ann.forget(session="chat")
    assert heads(table)[0].speakers == {}


def test_a_converse_message_that_1_1_was_told_to_leave_out_stays_out(tmp_path, models):
    items = earlier.items_of("1.0")
    head = keys.head(keys.space("default", "ann"))
    with closing(SqliteTable(tmp_path / "m.db")) as table:
        earlier.load(table, {**items, head: {**items[head], "added": '{"owner_lists":"complete"}'}}.values())
        assert "violin" not in repr(texts(space_of(Engine(table)).memories()))


@pytest.mark.parametrize(("release", "then"), [("1.0", "hide"), ("1.1", "keep")])
def test_secrets_are_hidden_unless_keep_was_chosen(release, then, tmp_path, models):
    items = dict(earlier.items_of(release))
    # 1.1 wrote "keep" by leaving the setting out.
    items[SETTINGS] = {name: value for name, value in items[SETTINGS].items() if name != "added"}
    with closing(SqliteTable(tmp_path / "m.db")) as table:
        earlier.load(table, items.values())
    with Memcroft(f"sqlite:///{tmp_path}/m.db") as client:
        assert client.info().secrets == then


def test_keep_can_be_chosen_as_a_store_is_migrated(tmp_path, models):
    create_store(url := f"sqlite:///{earlier.file_of('1.0', tmp_path)}", secrets="keep")
    with Memcroft(url) as client:
        assert "Tr0ub4dor" in client.space("ann").recall("password").context


def test_a_space_serves_while_it_is_migrated(table):
    engine = begun(table)
    ann = space_of(engine)
    assert texts(ann.memories(owner="crm")) == ["Order ZX-48213 is late"]
    assert ann.persist([user("More")], "chat").receipts[0].seq == 6
    assert texts(ann.recall("teapot"))[0].endswith("teapot.") and ann.forget(owner="crm") == 2
    assert not heads(table)[0].migrated
    Worker(engine).drain()
    assert all(head.migrated for head in heads(table)) and contents(ann.history("chat"))[-1] == "More"
    assert not verify(engine.context.space("default", "ann")).faults and not send(ann, "jobs").jobs[1:]


def test_a_scope_that_is_forgotten_during_the_migration_gains_no_turns(table):
    ann = space_of(engine := begun(table))
    ann.forget(scope="/shop")
    Worker(engine).drain()
    assert heads(table)[0].migrated and "violin" not in repr(texts(ann.memories()))


def test_a_converse_message_of_an_unknown_scope_is_not_put_in_that_of_the_one_before(table):
    ann = space_of(engine := begun(table))
    key = heads(table)[0].partition.message(hashed("converse"), 3)
    item = table.get([key])[key]
    table.transact(
        [Put(earlier.with_data(item, digest=hashed(item["body"], "None", "/clinic", "", size=12)))]
    )
    Worker(engine).drain()
    assert [ann.get(one.turn).scope for one in ann.history("converse") if one.turn] == ["/shop", "/"]


def test_the_job_reaches_spaces_that_nobody_uses_and_tenants_that_have_keys(table):
    Keys(table).create(tenant="other")
    Engine(table).check_format("mine")
    assert sorted(members_of(item)["tenant"] for item in dump(table) if "migrate" in item["sk"]) == [
        "default",
        "mine",
        "other",
    ]
    Worker(Engine(table)).drain()
    assert all(head.migrated for head in heads(table))
    assert not [item for item in dump(table) if "migrate" in item["sk"]]


def test_a_merge_migrates_its_source_first(table):
    new = space_of(begun(table), "new")
    new.merge_from("ann")
    assert new.get("care").private and "My violin needs strings" in texts(new.memories())


def test_a_reader_who_may_not_write_is_served_a_space_that_is_not_migrated(table):
    def denied(call, arguments):
        raise ConfigurationError("AWS denied PutItem.")

    with pytest.raises(ConfigurationError, match="open it with the right to write"):
        space_of(Engine(FaultyTable(table, denied, ("transact",)))).count()
    Engine(table).check_format("default")
    assert space_of(Engine(FaultyTable(table, denied, ("transact",)))).get("order").owner == "crm"
    assert heads(table)[0].awaits_migration


def test_the_doctor_shows_how_far_it_is(table, monkeypatch):
    faults.Time(monkeypatch)
    engine = begun(table)
    first = min(("ann", "bo"), key=lambda name: keys.space("default", name))
    with deadline.within(0):
        migrations.space.migrate(engine.context.space("default", first))
    with Server(engine) as server:
        checks = memcroft_json("--url", server.url, "doctor", "--timeout", "0", status=1)
    (shown,) = (one for one in checks if one["check"] == "format")
    assert shown["state"] == "warning" and "Spaces done: 0. The next is at step 2 of 9" in shown["detail"]
    Worker(engine).drain()
    assert send(space_of(engine), "info").migration is None


def test_only_a_stack_itself_migrates_its_table(table):
    table.transact([Put(earlier.with_data(earlier.items_of("1.0")[SETTINGS], stack=True))])
    before = dump(table)
    with pytest.raises(ConfigurationError, match="Upgrade the stack first"):
        space_of(Engine(table)).remember("x")
    assert dump(table) == before
    assert space_of(Engine(table, in_stack=True)).get("ill").private


def test_what_earlier_releases_check_is_raised_before_any_space_changes(table):
    """`make test-upgrade` has them read it."""
    Engine(table).check_format("default")
    assert table.get([SETTINGS])[SETTINGS]["format"] == 2 and heads(table)[0].awaits_migration
    with closing(sqlite3.connect(table.path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        assert all(
            body.endswith(slots.MARK)
            for (body,) in db.execute("SELECT body FROM items JOIN slots USING (slot)")
        )
        unsealed = db.execute("INSERT INTO slots (body) VALUES (zeroblob(64))").lastrowid
        with pytest.raises(sqlite3.IntegrityError, match=r"readonly.*Upgrade Memcroft"):
            db.execute("REPLACE INTO items VALUES ('a', 'b', ?, 64, 0, NULL)", (unsealed,))


def test_a_kind_of_memory_from_a_later_release_is_an_error_that_says_to_upgrade(local_store):
    ann = local_store.client.space("ann")
    ann.remember("Likes tea", id="tea")
    (item,) = (item for item in dump(local_store.table) if item["sk"].startswith("m#"))
    local_store.table.transact([Put(earlier.with_data(item, kind="dream"))])
    for read in (
        lambda: ann.get("tea"),
        lambda: ann.recall("tea"),
        lambda: list(ann.memories()),
        ann.profile,
    ):
        with pytest.raises(ConfigurationError, match="Upgrade Memcroft"):
            read()
