"""One call interrupted by another at a chosen moment, over each transport."""

from datetime import datetime, timedelta

import pytest

from memcroft import ConflictError
from memcroft.engine.dispatch import Engine
from memcroft.runtime import deadline
from memcroft.storage.commits import reconcile
from memcroft.table.port import Key
from tests.support.faults import space_of
from tests.support.tables import InterruptedTable, dump
from tests.support.talk import contents, texts, user


def lines(writer, count=30):
    return [user(f"{writer}{number}") for number in range(count)]


def interrupted(store, interruption, method="transact", when=lambda seen: True):
    """Ann's space, as another process has it, which lets `interruption` run after one of its requests."""
    return space_of(Engine(InterruptedTable(store.table, method, interruption, when)))


def while_embedding(models, text, interruption):
    def once(embedded):
        if text in embedded:
            models.fail = None
            interruption()

    models.fail = once


@pytest.mark.parametrize("exists", [True, False])
def test_a_persist_that_waits_for_the_embedder_is_forgotten_with_its_session(store, ann, models, exists):
    ann.persist([user("hello")], "chat" if exists else "other")
    while_embedding(models, "zanzibar", lambda: ann.forget(session="chat"))
    for _ in range(2):
        assert ann.persist([user("zanzibar")], "chat", key="k").receipts[0].status == "forgotten"
    assert "zanzibar" not in store.raw()
    assert ann.persist([user("afterwards")], "chat").receipts[0].status == "stored"


def test_a_persist_that_waits_for_the_embedder_outlasts_a_replace_and_another_sessions_forget(ann, models):
    ann.persist([user("old")], "chat")
    while_embedding(
        models, "late", lambda: (ann.persist([user("new")], "chat", mode="replace"), ann.forget(session="x"))
    )
    ann.persist([user("late")], "chat")
    assert contents(ann.history("chat")) == ["new", "late"]


def test_the_rest_of_a_persist_between_transactions_is_forgotten(store, ann):
    receipts = interrupted(store, lambda: ann.forget(session="s")).persist(lines("zanzibar"), "s").receipts
    assert receipts[-1].status == "forgotten" and "zanzibar" not in store.raw() and not store.faults()


@pytest.mark.parametrize("kind", ["sqlite", "http"])
@pytest.mark.parametrize("how", ["forget", "erase", "replace"])
def test_the_rest_of_a_persist_between_requests_is_forgotten(open_store, models, kind, how):
    store = open_store(kind)
    ann = store.client.space("ann")
    if how == "replace":
        while_embedding(models, "secret100", lambda: ann.persist([], "s", mode="replace"))
    else:
        while_embedding(models, "secret100", ann.erase if how == "erase" else lambda: ann.forget(session="s"))
    messages = [*(user(f"secret{n}", index=False) for n in range(100)), user("secret100")]
    messages += [user("secret", index=False)] * 101
    assert ann.persist(messages, "s").receipts[-1].status == "forgotten"
    assert ann.history("s") == []


def test_resending_a_persist_that_was_cut_off_and_then_forgotten_stores_nothing(store, ann):
    def cut_off():
        raise SystemExit

    with pytest.raises(SystemExit):
        interrupted(store, cut_off).persist(lines("secret"), "s", key="k")
    assert ann.forget(session="s") > 0
    assert {receipt.status for receipt in ann.persist(lines("secret"), "s", key="k").receipts} == {
        "forgotten"
    }


def test_of_two_overlapping_replacements_one_transcript_stays_and_the_loser_has_a_conflict(store, ann):
    def replace(space, writer):
        version = ann.transcript("s").session.version
        return space.persist(lines(writer), "s", mode="replace", if_version=version)

    ann.persist([user("old")], "s")
    with pytest.raises(ConflictError, match="replaced the session"):
        replace(interrupted(store, lambda: replace(ann, "B")), "A")
    assert contents(ann.history("s")) == [f"B{number}" for number in range(30)]
    assert ann.count() == 30 and not store.faults()


def test_a_write_that_expects_the_version_from_before_a_forget_has_a_conflict(ann, store):
    def late():
        with pytest.raises(ConflictError):
            ann.persist([user("secret")], "s", mode="replace", if_version=version)

    version = ann.persist([user("secret")], "s").session.version
    interrupted(store, late).forget(session="s")
    assert ann.history("s") == []


def test_a_replacement_with_no_version_that_is_overtaken_counts_as_the_earlier(store, ann):
    other = interrupted(store, lambda: ann.persist([user("B")], "s", mode="replace"))
    assert other.persist(lines("A"), "s", mode="replace").receipts[-1].status == "forgotten"
    assert contents(ann.history("s")) == ["B"]


def fill(space, count):
    start = datetime(2024, 1, 1)
    notes = [
        {"id": f"n{n}", "text": f"secret {n}", "scope": "/x", "at": start + timedelta(hours=n)}
        for n in range(count)
    ]
    space.remember_many(notes, embed="never")


@pytest.mark.parametrize("out_of_time", [False, True])
@pytest.mark.parametrize("move", [{"at": "2030-01-01"}, {"at": "2020-01-01"}])
def test_a_memory_that_moves_past_a_long_forget_is_forgotten(local_store, monkeypatch, move, out_of_time):
    ann = local_store.client.space("ann")
    fill(ann, 1100 if not out_of_time else 60)
    monkeypatch.setattr(deadline, "running_out", lambda: out_of_time)
    interrupted(local_store, lambda: ann.update("n5", **move)).forget(scope="/x")
    assert ann.count() == 0


def test_a_memory_that_is_saved_during_a_forget_stays_whole(store, ann):
    fill(ann, 30)
    other = interrupted(store, lambda: ann.remember("new", scope="/x", at="2020-01-01"))
    assert other.forget(scope="/x") == 30 and texts(ann.memories()) == ["new"]


@pytest.mark.parametrize("kind", ["sqlite", "http"])
def test_a_memory_that_moves_past_a_long_export_is_exported_once(open_store, kind):
    ann = open_store(kind).client.space("ann")
    fill(ann, 520)
    entries = ann.export()
    ids = [next(entries)["id"]]
    ann.update("n510", at="2020-01-01")
    ann.update("n3", at="2030-01-01")
    ids += [entry["id"] for entry in entries]
    assert sorted(ids) == sorted(f"n{n}" for n in range(520))


def test_superseding_ends_though_the_versions_are_reordered_between_its_reads(store, ann):
    ann.remember("Acme", id="a", at="2024-01-01")
    ann.remember("Birch", id="b", at="2024-06-01", supersedes="a")
    other = interrupted(store, lambda: ann.update("a", at="2024-09-01"), "get", lambda seen: "Acme" in seen)
    other.remember("Cedar", supersedes="a")
    assert texts(ann.versions("a")) == ["Birch", "Acme", "Cedar"] and not store.faults()


def test_a_touch_outlasts_the_rebuilding_of_its_row(store, ann):
    ann.remember("first", id="a")
    ann.touch(["a"])
    rows = [Key.of(item) for item in dump(store.table) if item["sk"].startswith("p#")]
    reconcile(Engine(store.table).context.space("default", "ann"), rows)
    assert ann.get("a", detailed=True).read_at


CHANGES = {
    "categories": lambda ann: ann.update("a", categories=["c"]),
    "time": lambda ann: ann.update("a", at="2020-01-01"),
    "superseded": lambda ann: ann.remember("b", supersedes="a"),
    "saved again": lambda ann: ann.remember("again", id="a"),
}


def test_a_touch_outlasts_any_change_before_during_or_after_it(store, ann):
    def touch():
        assert ann.touch(["a"]) == 1

    for name, change in CHANGES.items():
        for order in (
            lambda change=change: (touch(), change(ann)),
            lambda change=change: change(interrupted(store, touch, "get", lambda seen: "'p#" in seen)),
            lambda change=change: interrupted(
                store, lambda: change(ann), "get", lambda seen: "m#" in seen
            ).touch(["a"]),
        ):
            ann.forget(ids=["a"])
            ann.remember("first", id="a")
            order()
            assert ann.get("a", detailed=True).read_at, name
