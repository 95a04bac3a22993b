"""Changes that reach more items than one transaction holds."""

import pytest

from memcroft import UnavailableError
from memcroft.api import operations
from memcroft.engine.access import Caller
from memcroft.engine.dispatch import Engine
from memcroft.storage import keys
from memcroft.worker.runner import Worker
from tests.support.stores import HOSTILE
from tests.support.tables import WrappedTable
from tests.support.talk import texts, user


def long(word):
    """Forty passages, and a row for each of twenty identifiers."""
    return " ".join(f"{word}-{n}x77" for n in range(25)) + f" {word} says so." * 2600


@pytest.fixture
def store(open_store):
    return open_store(HOSTILE)


def test_a_long_note_can_supersede_a_long_note_and_be_forgotten(store, ann):
    old = ann.remember(long("acme"))
    new = ann.remember("Birch", supersedes=old.id)
    ann.update(new.id, text=long("birch"))
    assert ann.forget(ids=[new.id]) == 1
    assert "birch" not in store.raw() and ann.get(old.id).superseded_by is None
    newer = ann.remember(long("cedar"), supersedes=old.id)
    assert [one.id for one in ann.memories()] == [newer.id] and not store.faults() and not ann.jobs()


def test_a_turn_with_the_most_facts_can_be_reworded(store, ann):
    turn = ann.persist([user("zanzibar")]).receipts[0].turn
    ann.remember_many({"text": f"zanzibar fact {n}", "sources": [turn]} for n in range(32))
    ann.update(turn, text="nothing")
    assert texts(ann.memories()) == ["nothing"] and "zanzibar fact" not in store.raw() and not store.faults()


def test_a_turn_that_made_many_facts_current_again_can_be_forgotten(local_store):
    ann = local_store.client.space("ann")
    said = [user(word, at=f"2023-0{n}-01T00:00Z") for n, word in enumerate(("one", "two", "zanzibar"), 1)]
    first, second, again = (receipt.turn for receipt in ann.persist(said).receipts)
    for n in range(32):
        own = ann.remember(f"aside {n}", at="2023-01-01T00:00Z").id
        old = ann.remember(f"old {n}", sources=[first, own])
        ann.remember(f"old {n}", sources=[again])
        ann.remember(f"new {n}", sources=[second], supersedes=old.id)
    assert set(texts(ann.memories(kinds=["fact"]))) == {f"old {n}" for n in range(32)}
    assert ann.forget(ids=[again]) == 1
    assert set(texts(ann.memories(kinds=["fact"]))) == {f"new {n}" for n in range(32)}
    assert not local_store.faults()


def test_a_job_finishes_a_large_change_whose_caller_died(local_store):
    class DiesAfterOneWrite(WrappedTable):
        alive = True

        def transact(self, writes):
            if not self.alive:
                raise UnavailableError("Gone.")
            self.alive = False
            self.inner.transact(writes)

    ann = local_store.client.space("ann")
    note = ann.remember(long("acme"))
    notes = [note]
    for word in ("birch", "cedar"):
        notes.append(ann.remember(word, supersedes=notes[-1].id))
        ann.update(notes[-1].id, text=long(word))
    request = operations.UPDATE.build({"space": "ann", "id": notes[2].id, "text": "gone", "at": "2001-01-01"})
    with pytest.raises(UnavailableError, match="Gone"):
        Engine(DiesAfterOneWrite(local_store.table)).call(operations.UPDATE, request, Caller("default"))
    assert "cedar" not in ann.recall("cedar").context
    Worker(Engine(local_store.table)).finish(keys.space("default", "ann"))
    assert "cedar" not in local_store.raw() and not local_store.faults() and not ann.jobs()
