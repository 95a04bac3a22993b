"""The ways in which a write saves items, each with what it must not change."""

import math
import random
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from memcroft import create_store
from memcroft.engine.dispatch import Engine
from memcroft.engine.upkeep.verify import verify
from memcroft.storage import layout, vectors
from memcroft.table.port import Delete
from memcroft.table.rules import key_of
from memcroft.table.sqlite.driver import SqliteTable
from memcroft.worker.runner import Worker
from tests.support import faults
from tests.support.extraction import extractor
from tests.support.faults import drain, send, space_of
from tests.support.stores import EMBEDDER
from tests.support.tables import CountingTable, LaggingTable, dump
from tests.support.talk import assistant, texts, user


class Recording(LaggingTable):
    def __init__(self, inner):
        super().__init__(inner)
        self.transactions = []

    def transact(self, writes):
        super().transact(writes)
        self.transactions.append(writes)

    def last(self):
        """The first letters of the sort keys that the last transaction wrote."""
        return "".join(sorted(key_of(write).sk[0] for write in self.transactions[-1]))


@pytest.fixture
def clock(monkeypatch):
    return faults.Time(monkeypatch)


@pytest.fixture
def engine(tmp_path, models, clock):
    models.chat = extractor({f"I keep pet {n}": f"User keeps pet {n}" for n in range(30)})
    create_store(f"sqlite:///{tmp_path}/m.db", embedder=EMBEDDER, extractor="openai:small")
    with closing(Recording(SqliteTable(tmp_path / "m.db"))) as table:
        yield Engine(table)


def test_a_conversations_next_exchange_writes_ten_items(engine, clock):
    ann = space_of(engine)
    ann.persist([user("Hello"), assistant("Hi")], "s")
    clock.skip(80)
    ann.persist([user("I fly aisle"), assistant("Noted")], "s")
    # The head, and one receipt; for each message, itself, its turn, a row and a passage.
    assert engine.table.last() == "hmmpprttvv"


def test_what_the_head_carries_is_read_everywhere_and_goes_when_it_is_forgotten(engine):
    ann = space_of(engine)
    for session in ("trip", "trip", "work", "work", "trip", "diary", "diary"):
        ann.persist([user(f"About the {session[::-1]}")], session, scope=f"/{session}")
    assert {one.name: one.count for one in ann.sessions()} == {"trip": 3, "work": 2, "diary": 2}
    assert {one.scope: one.count for one in ann.scopes()} == {"/trip": 3, "/work": 2, "/diary": 2}
    assert len(ann.history("diary")) == ann.count(scope="/diary") == 2
    ann.forget(session="diary")
    assert "diary" not in repr(dump(engine.table))
    assert not verify(engine.context.space("default", "ann")).faults


def test_a_sessions_first_turns_are_listed_in_order_with_the_rest_and_found_by_id_alone(engine):
    ann, start = space_of(engine), datetime(2024, 1, 1, tzinfo=timezone.utc)
    days = random.Random(1).sample(range(40), layout.FIRST_TURNS + 9)
    turns = [
        one.turn for one in ann.persist([user(f"{n}", at=start + timedelta(n)) for n in days], "s").receipts
    ]
    ann.persist([user("Elsewhere")], "other")
    listed, cursor = [], None
    for _ in range(7):
        page = send(ann, "list", space="ann", session="s", limit=4, cursor=cursor)
        listed, cursor = listed + texts(page.memories), page.cursor
    assert listed == [str(n) for n in sorted(days, reverse=True)] and cursor is None
    assert ann.count(session="s", since=start + timedelta(20)) == sum(n >= 20 for n in days)
    engine.table.catch_up()
    assert all(send(ann, "locate", id=turn).found[0].memory.id == turn for turn in (turns[0], turns[-1]))


@pytest.mark.parametrize("count", [3, 27])
def test_turns_that_share_a_job_are_each_extracted_once_after_the_last_ones_pause(
    engine, clock, models, count
):
    ann, worker = space_of(engine), Worker(engine, in_stack=True)
    for number in range(count):
        ann.persist([user(f"I keep pet {number}")], "s")
        clock.skip(50 if count == 3 else 1)
    assert len(send(ann, "jobs", space="ann").jobs) == (1 if count == 3 else 3)
    if count == 3:
        engine.table.catch_up()
        assert not worker.sweep().done
    drain(engine, clock)
    assert sorted(texts(ann.memories(kinds=["fact"]))) == sorted(f"User keeps pet {n}" for n in range(count))
    assert sum(request.kind == "chat" for request in models.requests) == -(-count // 20)


def test_a_turn_that_joins_a_job_while_its_model_is_answering_is_extracted_too(engine, clock, models):
    ann, chat = space_of(engine), models.chat

    def interrupted(system, prompt):
        models.chat = chat
        ann.persist([user("I keep pet 2")], "s")
        return chat(system, prompt)

    models.chat = interrupted
    ann.persist([user("I keep pet 1")], "s")
    drain(engine, clock)
    assert sorted(texts(ann.memories(kinds=["fact"]))) == ["User keeps pet 1", "User keeps pet 2"]


def test_a_merge_takes_along_the_turns_that_have_joined_a_job(engine, clock):
    ann, visitor = space_of(engine), space_of(engine, "visitor")
    for number in range(3):
        visitor.persist([user(f"I keep pet {number}")], "s")
    ann.merge_from("visitor")
    drain(engine, clock)
    assert ann.count(kinds=["fact"]) == len(ann.history("s")) == 3


def test_turns_are_extracted_after_a_restore_has_taken_over_a_session_whose_job_was_waiting(engine, clock):
    ann, bo = space_of(engine), space_of(engine, "bo")
    bo.persist([user("Hello")], "s")
    ann.persist([user("I keep pet 1")], "s")
    ann.forget(session="s")
    ann.restore(bo.export())
    drain(engine, clock)
    ann.persist([user("I keep pet 2")], "s")
    drain(engine, clock)
    assert texts(ann.memories(kinds=["fact"])) == ["User keeps pet 2"]


def test_every_recent_write_is_recalled_while_the_index_lags(engine):
    ann = space_of(engine)
    for number in range(14):
        ann.remember(f"Note {number}")
        assert len(ann.recall("Note", limit=20, min_similarity=-1, distinct=False).hits) == number + 1


def test_an_expired_memorys_passage_is_deleted_outside_the_transaction(engine, clock):
    space_of(engine).remember("Brief", expires_at=datetime.now(timezone.utc) + timedelta(seconds=60))
    drain(engine, clock)
    lone = [writes[0] for writes in engine.table.transactions if len(writes) == 1]
    assert sum(isinstance(write, Delete) and write.key.sk.startswith("v#") for write in lone) == 1
    assert "Brief" not in repr(dump(engine.table))


def test_a_long_vector_takes_a_byte_for_each_number_unless_that_would_bend_it():
    chance = random.Random(0)
    even, other, query = ([chance.gauss(0, 1) for _ in range(1024)] for _ in range(3))
    lopsided = [40.0, *even[1:]]
    assert [len(vectors.compact(one)) for one in (even, lopsided, even[:512])] == [1025, 2048, 1024]
    assert len(vectors.compact(even, other)) == 2050 and len(vectors.compact(even, lopsided)) == 4096
    exact = (
        sum(map(float.__mul__, even, query)) / (sum(x * x for x in even) * sum(x * x for x in query)) ** 0.5
    )
    assert vectors.Cosines(query).to(vectors.compact(even)) == pytest.approx(exact, abs=1e-3)


def test_a_recall_in_one_session_finds_its_first_turns_in_no_more_requests_than_its_later_ones(engine):
    ann, counting = space_of(engine), CountingTable(engine.table)
    ann.persist([user("I fly aisle")], "s")
    ann.remember("A note elsewhere")
    reader = space_of(Engine(counting))
    reader.recall("warm-up")
    counting.requests = 0
    assert texts(reader.recall("aisle", session="s")) == ["I fly aisle"]
    # The head, the memories and the session's list.
    assert counting.requests == 3


def test_a_long_vector_of_the_callers_is_ranked_by_its_exact_cosine(engine):
    chance, ann = random.Random(0), space_of(engine)
    query, *given = ([chance.gauss(0, 1) for _ in range(1536)] for _ in range(21))
    ann.remember_many({"text": f"{n}", "vector": one} for n, one in enumerate(given))
    engine.table.catch_up()
    exact = [sum(map(float.__mul__, one, query)) / math.hypot(*one) / math.hypot(*query) for one in given]
    found = [hit.similarity for hit in ann.recall(vector=query, limit=20).hits]
    assert found == pytest.approx(sorted(exact, reverse=True), abs=1e-6)


def test_a_link_to_a_span_or_a_range_is_stored_exported_and_merged(engine):
    ann, bo, cy = (space_of(engine, name) for name in ("ann", "bo", "cy"))
    turn = ann.persist([user("I fly aisle, always"), assistant("Noted")], "s").receipts[0].turn
    ann.remember("Flies aisle", sources=[turn])
    *entries, fact = ann.export()
    fact["sources"][0]["span"], fact["through"] = [0, 11], 2
    bo.restore(iter([*entries, fact]))
    cy.merge_from("bo")
    assert list(cy.export())[-1] == fact
