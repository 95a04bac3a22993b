"""A filter that the index applies finds the best match without reading the space."""

import secrets
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from memcroft import create_store, limits
from memcroft.engine.dispatch import Engine
from memcroft.engine.opening import Address
from tests.support.faults import space_of
from tests.support.stores import EMBEDDER
from tests.support.tables import WrappedTable
from tests.support.talk import texts, user

START = datetime(2024, 1, 1)


class Reading(WrappedTable):
    remote, items = True, 0

    def get(self, keys):
        self.items += len(keys)
        return self.inner.get(keys)

    def query(self, *arguments, **options):
        page = self.inner.query(*arguments, **options)
        self.items += len(page.items)
        return page


def fill(ann, count):
    """The best note is the oldest, and more than an index returns are nearer to the query in 2025."""
    ann.remember("the falcon sleeps", at=START)
    ann.remember_many({"text": f"filler {n}", "at": START + timedelta(hours=n + 1)} for n in range(count))
    ann.persist([user("falcon", at="2025-01-01") for _ in range(110)])


FILTERS = [
    {"since": START, "until": "2024-12-01"},
    {"as_of": "2024-12-01"},
    {"kinds": ["note", "fact"]},
]


def test_a_recall_by_time_kinds_or_owner_reads_little_and_is_complete(open_store):
    table = Reading(open_store("sqlite", index_lag_seconds=0).table)
    ann = space_of(Engine(table))
    fill(ann, 1100)
    for filters in [*FILTERS, {"owner": "nobody"}]:
        table.items = 0
        found = ann.recall("falcon", **filters)
        assert found.complete and table.items < 100, filters
        assert texts(found)[:1] == ([] if "owner" in filters else ["the falcon sleeps"])


def crowd(ann, count):
    """The session's window is nearer to the query than what came before it, here and in another session."""
    ann.persist([user("my falcon is called Pia")], "earlier")
    ann.persist([user("the falcon eats quail", at=START)], "long")
    ann.persist([user(f"falcon {n}", at=START + timedelta(minutes=n + 1)) for n in range(count)], "long")
    return {"window": "long", "window_start": 2}


BESIDE_THE_WINDOW = {"my falcon is called Pia", "the falcon eats quail"}


def test_a_long_window_is_left_out_without_being_read(open_store):
    table = Reading(open_store("sqlite", index_lag_seconds=0).table)
    ann = space_of(Engine(table))
    window, table.items = crowd(ann, 300), 0
    found = ann.recall("falcon", **window)
    assert set(texts(found)) == BESIDE_THE_WINDOW and found.complete and table.items < 30
    assert texts(ann.recall("falcon", session="long", **window)) == ["the falcon eats quail"]
    assert texts(ann.recall("falcon", session="earlier", **window)) == ["my falcon is called Pia"]


@pytest.mark.parametrize(("earlier", "with_fact"), [(0, False), (0, True), (60, False)])
@pytest.mark.parametrize("embedder", ["up", "down"])
def test_what_came_before_the_window_is_found_whatever_its_date(
    local_store, models, earlier, with_fact, embedder
):
    ann, wanted = local_store.client.space("ann"), {"the falcon eats quail, then sleeps"}
    said = [*(user(f"filler {n}", at=START) for n in range(earlier)), user(*wanted)]
    turn = ann.persist(said, "long").receipts[-1].turn
    if with_fact:
        wanted.add(ann.remember("keeps a falcon in the old barn", sources=[turn]).text)
    ann.persist([user(f"falcon {n}", at=START + timedelta(minutes=n + 1)) for n in range(120)], "long")
    models.denied = embedder == "down"
    found = ann.recall("falcon", window="long", window_start=earlier + 2)
    assert wanted <= set(texts(found)) and found.complete == (embedder == "up")


def test_a_window_that_is_too_long_to_look_past_makes_a_recall_incomplete(local_store, monkeypatch):
    ann = local_store.client.space("ann")
    ann.persist([user(f"filler {n}") for n in range(60)], "long")
    ann.persist([user(f"falcon {n}", at=START) for n in range(120)], "long")
    monkeypatch.setattr(limits, "EXACT_MEMORIES", 50)
    assert not ann.recall("falcon", window="long", window_start=61).complete


@pytest.mark.parametrize("region", ["ranges", "equality-only"])
def test_dynamodb_is_sent_ranges_and_lists_where_it_takes_them(emulator, models, monkeypatch, region):
    monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
    url = f"dynamodb://{region}-{secrets.token_hex(4)}"
    create_store(url, embedder=EMBEDDER, own_dimensions=8, index_lag_seconds=0)
    engine = Address.parse(url).engine(None)
    with closing(engine.table) as table:
        ann = space_of(engine)
        fill(ann, 3)
        for filters in FILTERS:
            assert texts(ann.recall("falcon", **filters))[0] == "the falcon sleeps"
        bo = space_of(engine, "bo")
        assert set(texts(bo.recall("falcon", **crowd(bo, 110)))) == BESIDE_THE_WINDOW
        assert table.equality_only == (region == "equality-only")
