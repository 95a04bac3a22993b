"""What a fact takes from its sources, and what it keeps of its own."""

from datetime import datetime, timezone

import pytest

from memcroft.engine.dispatch import Engine
from memcroft.worker.runner import Worker
from tests.support import faults
from tests.support.extraction import extractor
from tests.support.faults import space_of
from tests.support.tables import CountingTable, InterruptedTable
from tests.support.talk import texts, user


def year(number):
    return datetime(number, 1, 1, tzinfo=timezone.utc)


@pytest.fixture
def turns(ann):
    return [ann.persist([user(day)], day).receipts[0].turn for day in ("monday", "friday")]


GIVEN = {
    "categories": ["health"],
    "metadata": {"severity": "high"},
    "importance": 1.0,
    "vector": [1.0, 2.0],
    "expires_at": year(2990),
    "at": year(2020),
}


def test_a_fact_worded_like_another_keeps_what_was_given_and_lasts_as_long_as_its_own_sources(ann, turns):
    first = ann.remember("Allergic to nuts", sources=turns[:1])
    saved = {
        name: ann.remember("Allergic to nuts", sources=turns[1:], **{name: value})
        for name, value in GIVEN.items()
    }
    ann.forget(session="monday")
    assert ann.get(first.id) is None
    assert {name: getattr(ann.get(fact.id, detailed=True), name) for name, fact in saved.items()} == GIVEN


def test_a_repeat_does_not_take_the_expiry_or_the_id_of_the_fact_that_it_repeats(ann, turns):
    others = [
        ann.remember("Likes tea", sources=turns[:1], **own)
        for own in ({"expires_at": year(2990)}, {"id": "x"})
    ]
    repeat = ann.remember("Likes tea", sources=turns[1:])
    assert repeat.expires_at is None and repeat.id not in [other.id for other in others]


@pytest.mark.parametrize("how", ["session", "id", "reword"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_plain_repeat_is_one_fact_that_lasts_as_long_as_either_source(local_store, how, first):
    ann = local_store.client.space("ann")
    days = ("monday", "friday")
    turns = [ann.persist([user(day)], day).receipts[0].turn for day in days]
    (fact_id,) = {ann.remember("Likes tea", sources=[turn]).id for turn in turns}
    ann.remember("Drinks", id="drawn", sources=[fact_id])

    def lose(number):
        if how == "reword":
            return ann.update(turns[number], text="other")
        return ann.forget(session=days[number]) if how == "session" else ann.forget(ids=[turns[number]])

    lose(first)
    source = ann.get(fact_id).source
    assert (source.memories, source.session) == ([turns[1 - first]], days[1 - first])
    assert how == "session" or ann.get("drawn")
    lose(1 - first)
    assert ann.count(kinds=["fact"]) == 0 and not local_store.faults()


def test_a_repeated_fact_is_forgotten_when_it_is_named_or_all_its_sources_match(ann, turns):
    for filters in ({"kinds": ["fact"]}, {"scope": "/"}):
        for turn in turns:
            ann.remember("Likes tea", sources=[turn])
        ann.forget(**filters)
        assert ann.count(kinds=["fact"]) == 0


@pytest.mark.parametrize("when", ["before", "during", "after"])
def test_the_fact_of_a_private_turn_is_private(open_store, models, when):
    store = open_store("sqlite", extractor="openai:small")
    engine, chat = Engine(store.table), extractor({"I have diabetes": "User has diabetes"})
    ann = space_of(engine)
    turn = ann.persist([user("I have diabetes")]).receipts[0].turn

    def hide(now):
        if now == when:
            ann.update(turn, private=True, owner="ann")

    models.chat = lambda *prompts: hide("during") or chat(*prompts)
    hide("before")
    Worker(engine).drain()
    hide("after")
    assert not ann.recall("diabetes", viewer="bo").hits and not ann.profile().hits
    assert texts(ann.recall("diabetes", viewer="ann", kinds=["fact"])) == ["User has diabetes"]
    ann.update(turn, private=False)
    assert texts(ann.recall("diabetes", kinds=["fact"])) == ["User has diabetes"]


def test_a_fact_is_as_private_as_every_source_and_as_its_writer_asked(ann):
    def seen_by(viewer):
        return set(texts(ann.profile(viewer=viewer, kinds=["fact"])))

    for name in ("ann", "bo"):
        ann.remember(name, id=name, private=True, owner=name)
    ann.remember("apples", id="a", sources=["ann"], owner="crm")
    ann.remember("berries", sources=["a"])
    ann.remember("cherries", sources=["ann", "bo"])
    ann.remember("dates", sources=["ann"], private=True, owner="ann")
    ann.update("a", private=False)
    assert seen_by("ann") == {"apples", "berries", "dates"} and seen_by("bo") == seen_by("crm") == set()
    ann.remember("ann", id="ann")
    assert seen_by(None) == {"apples", "berries"} and ann.get("a").owner == "crm"
    assert seen_by("bo") == {"apples", "berries", "cherries"}


def test_a_fact_follows_its_sources_expiry_both_ways_and_keeps_its_own(ann):
    ann.remember("card", id="card", expires_at=year(2980))
    ann.remember("has a card", id="plain", sources=["card"])
    ann.remember("pays by card", id="own", sources=["plain"], expires_at=year(2990))
    for source, own in ((None, 2990), (2995, 2990), (2970, 2970), (None, 2990)):
        ann.update("card", expires_at=source and year(source))
        assert (ann.get("plain").expires_at, ann.get("own").expires_at) == (
            source and year(source),
            year(own),
        )


def chain(space, length):
    space.remember("root", id="f0", embed="never")
    links = [{"id": f"f{n}", "text": f"summary {n}", "sources": [f"f{n - 1}"]} for n in range(1, length + 1)]
    space.remember_many(links, embed="never")


def test_a_chain_of_facts_costs_requests_in_proportion_to_its_length(local_store):
    table = CountingTable(local_store.table)
    ann = space_of(Engine(table))
    chain(ann, 1100)
    table.requests = 0
    ann.update("f0", expires_at=year(2990), private=True)
    assert table.requests < 3 * 1100
    assert (
        ann.get("f1100").private
        and ann.get("f1100").expires_at == year(2990)
        and ann.jobs()[0].kind == "expire"
    )
    table.requests = 0
    assert ann.forget(ids=["f0"]) == 1101
    assert table.requests < 3 * 1100 and not local_store.faults()


@pytest.mark.parametrize("finisher", ["job", "retry"])
def test_privacy_reaches_every_fact_though_the_caller_dies(local_store, monkeypatch, finisher):
    def die():
        raise SystemExit

    engine = Engine(local_store.table)
    ann, again = space_of(engine), {"id": "f0", "private": True, "key": "k"}
    chain(ann, 60)
    with pytest.raises(SystemExit):
        space_of(Engine(InterruptedTable(local_store.table, "transact", die))).remember("root", **again)
    assert not ann.get("f60").private
    if finisher == "job":
        faults.Time(monkeypatch).skip(60)
        Worker(engine).sweep()
    else:
        ann.remember("root", **again)
    assert all(memory.private for memory in ann.memories()) and not ann.jobs()
