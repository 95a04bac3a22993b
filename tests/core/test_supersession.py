import random

import pytest

from tests.support.extraction import extractor, fact
from tests.support.faults import Time
from tests.support.talk import assistant, texts, user


@pytest.fixture
def store(local_store):
    return local_store


def day(number):
    return f"{2000 + number}-01-01T00:00Z"


@pytest.mark.parametrize("seed", range(2))
def test_one_version_is_current_at_each_time_whatever_is_added_moved_or_forgotten(ann, seed):
    chance = random.Random(seed)
    free, said = chance.sample(range(0, 200, 2), 40), {}
    while free:
        action, at = chance.choice(["add", "add", "move", "move", "forget"]), free.pop()
        one = chance.choice(list(said)) if said else None
        if action == "add" or not said:
            said[ann.remember(f"v{at}", id=f"v{at}", at=day(at), supersedes=one, embed="never").id] = at
        elif action == "move":
            said[ann.update(one, at=day(at)).id] = at
        else:
            ann.forget(ids=[one])
            del said[one]
        for name, at in said.items():
            assert texts(ann.memories(as_of=day(at + 1))) == [name]


def test_the_first_of_many_versions_can_be_moved_to_the_end(ann):
    notes = [{"text": "x", "id": f"v{n}", "at": day(n), "supersedes": f"v{n - 1}"} for n in range(120)]
    ann.remember_many([{**notes[0], "supersedes": None}, *notes[1:]], embed="never")
    assert ann.update("v0", at=day(200)).supersedes == ["v119"]
    assert [one.id for one in ann.memories()] == ["v0"]


def test_a_fact_that_is_said_again_supersedes_what_was_said_between(ann):
    turns = [one.turn for one in ann.persist([user("x", at=day(n)) for n in range(3)]).receipts]
    ann.remember("Lives in Oslo", sources=turns[:1])
    rome = ann.remember("Lives in Rome", sources=turns[1:2])
    ann.remember("Lives in Oslo", sources=turns[2:], supersedes=rome.id)
    assert texts(ann.memories(kinds=["fact"])) == ["Lives in Oslo"]


def test_a_facts_own_time_places_it_although_its_source_is_newer(ann):
    turn = ann.persist([user("I once lived in Rome", at=day(9))]).receipts[0].turn
    oslo = ann.remember("Lives in Oslo", at=day(5))
    rome = ann.remember("Lives in Rome", sources=[turn], at=day(1), supersedes=oslo.id)
    assert ann.update(rome.id, importance=0.9).superseded_by == oslo.id


@pytest.mark.parametrize("sourced", [False, True])
def test_with_no_time_given_the_new_one_wins_whatever_the_clocks_say(ann, monkeypatch, sourced):
    clock = Time(monkeypatch)
    for city, old in (("Oslo", None), ("Rome", "Oslo"), ("Lima", "Oslo"), ("Lima", None)):
        sources = [ann.persist([user(f"I live in {city}")]).receipts[0].turn] if sourced else []
        ann.remember(f"Lives in {city}", id=city, sources=sources, supersedes=old)
        assert texts(ann.memories(kinds=["note", "fact"])) == [f"Lives in {city}"]
        clock.skip(-2)


def test_a_fact_that_is_saved_late_is_still_placed_by_when_its_turn_arrived(ann):
    rome, oslo = (ann.persist([user(city)]).receipts[0].turn for city in ("Rome", "Oslo"))
    current = ann.remember("Lives in Oslo", sources=[oslo])
    assert ann.remember("Lives in Rome", sources=[rome], supersedes=current.id).superseded_by == current.id


def test_an_extracted_fact_from_a_slow_clock_supersedes(open_store, models, monkeypatch):
    clock, ann = Time(monkeypatch), open_store("sqlite", extractor="bedrock").client.space("ann")
    models.chat = extractor({f"I live in {city}": (f"Lives in {city}", "home") for city in ("Oslo", "Rome")})
    for city in ("Oslo", "Rome"):
        ann.persist([user(f"I live in {city}")], city)
        ann.wait()
        clock.skip(-30)
    assert texts(ann.memories(kinds=["fact"])) == ["Lives in Rome"]


def extracted(open_store, models, *steps):
    """The current facts, after each step's messages have been given its reply."""
    ann = open_store("sqlite", extractor="bedrock").client.space("ann")
    for messages, *reply in steps:
        models.chat = lambda system, asked, reply=reply: {"facts": reply}
        ann.persist(messages)
        ann.wait()
    return sorted(texts(ann.memories(kinds=["fact"])))


def moved(city, **options):
    return user(f"I live in {city}", **options)


def home(city, turn, **links):
    return fact(f"Lives in {city}", turn, **links)


def test_a_fact_between_two_rivals_is_superseded_by_the_later(open_store, models):
    assert extracted(
        open_store,
        models,
        ([moved("Oslo", at=day(1)), moved("Lima", at=day(3))], home("Oslo", 1), home("Lima", 2)),
        ([moved("Rome, not Oslo", at=day(2))], home("Rome", 1, supersedes=["k1", "k2"])),
    ) == ["Lives in Lima"]


def test_a_fact_supersedes_several_of_the_same_call(open_store, models):
    said = [moved("Oslo"), moved("Lima"), moved("Rome")]
    reply = [home("Oslo", 1), home("Lima", 2), home("Rome", 3, supersedes=["n1", "n2"])]
    assert extracted(open_store, models, (said, *reply)) == ["Lives in Rome"]


def test_a_reply_may_name_its_own_later_fact_as_the_rival(open_store, models):
    reply = [home("Oslo", 1, supersedes=["n2"]), home("Rome", 2)]
    assert extracted(open_store, models, ([moved("Oslo"), moved("Rome")], *reply)) == ["Lives in Rome"]


@pytest.mark.parametrize("scope", ["/", "/mine"])
def test_like_facts_of_other_scopes_do_not_hide_the_one_to_supersede(open_store, models, scope):
    ann = open_store("sqlite", extractor="bedrock").client.space("ann")
    models.chat = extractor(
        {"I live in old Oslo": ("Lives in old Oslo", "home"), "I live in Rome": ("Lives in Rome", "home")}
    )
    turn = ann.persist([user("I live in old Oslo")], scope=scope).receipts[0].turn
    ann.wait()
    ann.remember_many({"text": "I live in Rome", "sources": [turn], "scope": f"/c/{n}"} for n in range(20))
    ann.persist([user("I live in Rome")], scope=scope)
    ann.wait()
    assert [one.text for one in ann.memories(kinds=["fact"]) if one.scope == scope] == ["Lives in Rome"]


def test_a_yes_makes_a_fact_but_adds_no_source_to_a_known_one(open_store, models):
    ann = open_store("sqlite", extractor="bedrock").client.space("ann")
    models.chat = lambda system, asked: {"facts": [fact("User likes tea", 2)]}
    for session in ("one", "two"):
        ann.persist([assistant("As you like tea, shall I order some?"), user("yes")], session)
        ann.wait()
    assert [len(one.source.memories) for one in ann.memories(kinds=["fact"])] == [1]


def test_a_correction_ranks_above_its_turn_even_for_the_wrong_words(ann):
    turn = ann.persist([user("I work at Acme, in accounts", at="2024-01-01T00:00Z")]).receipts[0].turn
    wrong = ann.remember("Works at Acme", sources=[turn])
    right = ann.remember("Is employed by Apex", sources=[turn], supersedes=wrong.id, at="2024-02-01T00:00Z")
    first, second = ann.recall("do I work at Acme, in accounts?").hits
    assert (first.memory.id, second.memory.id) == (right.id, turn) and "partly outdated" in second.line
