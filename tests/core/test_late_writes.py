"""A write is judged by when it was first made, however late it reaches the store."""

import time
from datetime import datetime, timedelta, timezone

import httpx
import pytest

from memcroft import NotFoundError, ThrottledError
from memcroft.engine.dispatch import Engine
from tests.support.faults import FaultyTable, space_of
from tests.support.talk import assistant, contents, texts, user

REMOVALS = {
    "erase": lambda ann: ann.erase(),
    "session": lambda ann: ann.forget(session="chat"),
    "surface": lambda ann: ann.forget(surface="api"),
    "scope": lambda ann: ann.forget(scope="/health"),
    "session and scope": lambda ann: ann.forget(session="chat", scope="/"),
}


def now():
    return datetime.now(timezone.utc)


def throttled_during(store, method, interruption):
    """Ann's space in a process whose first such request is refused, after `interruption` has run."""

    def fault(call, arguments):
        interruption()
        raise ThrottledError("Slow down.")

    return space_of(Engine(FaultyTable(store.table, fault, (method,))))


@pytest.mark.parametrize("method", ["get", "transact"])
@pytest.mark.parametrize("removal", REMOVALS)
def test_a_throttled_persist_does_not_outlive_a_removal(local_store, removal, method):
    ann = local_store.client.space("ann")
    ann.persist([user("Hello")], "chat", scope="/health/lab")
    slow = throttled_during(local_store, method, lambda: REMOVALS[removal](ann))
    reply = slow.persist([user("zanzibar")], "chat", scope="/health/lab")
    ann.wait()
    assert reply.receipts[0].status == "forgotten" and "zanzibar" not in local_store.raw()
    assert slow.persist([user("New words")], "chat", scope="/health/lab").receipts[0].status == "stored"


@pytest.mark.parametrize("removal", ["erase", "surface", "scope"])
def test_a_throttled_note_does_not_outlive_a_removal(local_store, removal):
    ann = local_store.client.space("ann")
    with pytest.raises(NotFoundError):
        throttled_during(local_store, "transact", lambda: REMOVALS[removal](ann)).remember(
            "x", scope="/health"
        )
    assert ann.count() == 0 and ann.remember("y", scope="/health")


def test_of_held_messages_only_those_made_before_the_erase_are_refused(ann):
    before = now() - timedelta(seconds=5)
    ann.erase()
    held = [user("old", made_at=before), assistant("old reply", made_at=before), user("new")]
    receipts = ann.persist(held, made_at=now()).receipts
    assert [receipt.status for receipt in receipts] == ["forgotten", "forgotten", "stored"]
    assert contents(ann.history()) == ["new"]


def test_a_held_write_is_stored_if_something_else_was_forgotten(ann):
    before = now() - timedelta(seconds=5)
    ann.forget(session="other"), ann.forget(scope="/healthy"), ann.forget(scope="/health/lab")
    ann.forget(surface="crewai"), ann.forget(session="chat", surface="crewai")
    assert ann.persist([user("kept")], "chat", scope="/health", made_at=before).receipts[0].status == "stored"


def test_an_old_conversation_can_be_stored_after_an_erase(ann):
    ann.erase()
    assert ann.persist([user("From the archive", at="2020-01-01")]).receipts[0].status == "stored"


@pytest.mark.parametrize("removal", ["erase", "session"])
def test_a_held_edit_leaves_the_later_conversation_alone(ann, removal):
    before = now() - timedelta(seconds=5)
    REMOVALS[removal](ann)
    ann.persist([user("later")], "chat")
    ann.remove_messages("chat", [1], made_at=before)
    ann.archive("chat", made_at=before)
    ann.persist([], "chat", mode="replace", made_at=before)
    ann.persist([user("earlier")], "chat", mode="replace", made_at=before)
    assert contents(ann.history("chat", active=True)) == ["later"]


@pytest.mark.parametrize("ahead", [2, 60 * 86_400])
def test_new_words_are_stored_after_an_erase_by_a_clock_that_is_ahead(local_store, monkeypatch, ahead):
    ann, real = local_store.client.space("ann"), time.time_ns
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: real() + ahead * 10**9)
        ann.erase()
    ann.persist([user("New words")])
    assert texts(ann.memories()) == ["New words"]


@pytest.mark.parametrize("wrong_by", [-3600, 3600])
def test_a_clients_clock_does_not_matter_over_http(open_store, wrong_by):
    store = open_store("http")

    def status(made_at):
        times = {"made_at": made_at, "sent_at": now()}
        body = {name: (at + timedelta(seconds=wrong_by)).isoformat() for name, at in times.items()}
        reply = httpx.post(
            f"{store.url}/v1/persist",
            json={"space": "ann", "messages": [user("x")], **body},
            headers={"Authorization": f"Bearer {store.api_key}"},
        )
        return reply.json()["receipts"][0]["status"]

    store.client.space("ann").erase()
    assert status(now() - timedelta(minutes=10)) == "forgotten"
    assert status(now()) == "stored"
