"""The extractor's quotes, and the fields that it fills. Its replies are scripted."""

import json

import pytest

from memcroft import InvalidRequestError
from tests.support.extraction import fact
from tests.support.talk import texts, user

PROFILE = {
    "properties": {
        "plan": {"type": "string", "readOnly": True},
        "shoe_size": {"type": "integer", "description": "Their EU size"},
    }
}


@pytest.fixture
def store(open_store):
    return open_store("sqlite", extractor="openai:small", profile=PROFILE)


@pytest.fixture
def say(ann, models):
    def said(text, *facts, **options):
        models.chat = lambda system, prompt: {"facts": list(facts)}
        turn = ann.persist([user(text, **options)]).receipts[0].turn
        ann.wait()
        return turn

    return said


def fields(space):
    return {name: [one.value for one in held] for name, held in space.profile().fields.items()}


def last_prompt(models):
    system, asked = [request for request in models.requests if request.kind == "chat"][-1].texts
    return system, json.loads(asked)


def lives_in(town, **more):
    return fact(f"User lives in {town}", 1, field="location", value=town, **more)


def test_a_value_is_one_memory_with_its_quote_and_the_earlier_returns_when_it_is_forgotten(store, ann, say):
    say("hi, im in leeds", lives_in("Leeds", quote="im in Leeds"))
    assert [(one.text, one.quote, one.set_by) for one in ann.memories(kinds=["fact"])] == [
        ("location: Leeds", "im in leeds", "extractor")
    ]
    moved = say("moved to york", lives_in("York"), fact("User wears 39", 1, field="shoe_size", value=39))
    assert fields(ann) == {"location": ["York"], "shoe_size": [39]}
    ann.forget(ids=[moved])
    assert fields(ann) == {"location": ["Leeds"]} and not store.faults()


def test_the_prompt_has_the_open_fields_and_the_speakers_own_values(ann, say, models):
    ann.set_profile(plan="Plus", language="German")
    say("I live in Graz", lives_in("Graz"), name="Ilse")
    say("I live in Leeds", lives_in("Leeds"), name="Omar")
    say("I live somewhere", name="Ilse")
    system, asked = last_prompt(models)
    assert "shoe_size (integer): Their EU size" in system and "plan:" not in system
    assert asked["profile"] == [{"name": "Ilse", "text": "location: Graz"}, {"text": "language: German"}]
    assert asked["known"] == []


def test_an_item_leaves_a_list_only_by_words_that_name_it(ann, say):
    nuts = {"field": "allergies", "value": "peanuts"}
    say("peanuts give me hives", fact("User is allergic to peanuts", 1, **nuts))
    say("all good now", fact("User is well", 1, remove=True, **nuts))
    assert fields(ann) == {"allergies": ["peanuts"]}
    say("i can eat peanuts now", fact("User can eat peanuts", 1, remove=True, **nuts))
    assert fields(ann) == {}


def test_what_a_field_refuses_stays_as_a_fact_that_claims_nothing(ann, say):
    ann.set_profile(location="Leeds")
    say("im on Plus", fact("plan: Plus", 1, field="plan", value="Plus"))
    say("I live in York", lives_in("York"))
    say("big feet", fact("User has big feet", 1, field="shoe_size", value="big"))
    assert fields(ann) == {"location": ["Leeds"]}
    assert texts(ann.memories(kinds=["fact"], oldest_first=True)) == [
        "Said by the user, not confirmed: plan: Plus",
        "Said by the user, not confirmed: User lives in York",
        "User has big feet",
    ]
    assert "not confirmed" in ann.recall("York", kinds=["fact"]).context


def test_a_value_supersedes_a_plain_fact_but_nothing_general_supersedes_a_value(ann, say):
    say("I live in Leeds", fact("User lives in Leeds", 1))
    say(
        "I live in York and row",
        lives_in("York", supersedes=["k1"]),
        fact("User rows", 1, supersedes=["k1", "n1"]),
    )
    say("I live to sail", fact("User sails", 1, supersedes=["k2"]))
    assert set(texts(ann.memories(kinds=["fact"]))) == {"location: York", "User rows", "User sails"}
    with pytest.raises(InvalidRequestError, match="Set its field"):
        ann.remember("Lives in Hull", supersedes=ann.profile().fields["location"][0].id)


def test_a_fact_does_not_rest_on_the_name_in_the_profile(ann, say):
    ann.set_profile(name="Maya")
    say("I row", fact("Maya rows", 1))
    ann.set_profile(name="May")
    assert texts(ann.memories(kinds=["fact"])) == ["User rows"]


def test_an_entry_without_a_quote_costs_no_other(ann, say):
    say(
        "I row and I sail",
        {"text": "User rows", "sources": [1]},
        "?",
        {"text": "User sails", "quote": "I sail"},
    )
    assert texts(ann.memories(kinds=["fact"])) == ["User sails"]


@pytest.mark.parametrize(("quote", "left"), [("Quill is my GP", None), ("Ada Quill is my GP", "X is my GP")])
def test_a_redaction_leaves_no_part_of_its_text_in_a_quote(store, ann, say, quote, left):
    say("Ada Quill is my GP", fact("User has a GP", 1, quote=quote))
    ann.redact("Ada Quill", replacement="X")
    assert [one.quote for one in ann.memories(kinds=["fact"])] == [left] and "Quill" not in store.raw()


def test_a_reworded_fact_loses_its_quote(ann, say):
    say("I owe 900", fact("User owes 900", 1))
    (owing,) = ann.memories(kinds=["fact"])
    assert ann.update(owing.id, text="User has a loan").quote is None


def test_a_quote_goes_with_its_own_source(ann):
    first, second = (one.turn for one in ann.persist([user("i row"), user("I ROW!")], extract=False).receipts)
    saved = ann.remember("Rows", sources=[first], quote="i row")
    other = ann.remember("Rows", sources=[second], quote="i row")
    ann.forget(ids=[first])
    assert ann.get(saved.id) is None and ann.get(other.id).quote == "I ROW"


def test_a_turn_and_a_fact_in_the_same_words_are_not_both_shown(ann, say):
    said = "I keep bees on the roof with my aunt, and I sell the honey tomorrow"
    bees = fact("User keeps bees on the roof", 1, quote="I keep bees on the roof")
    say(said, bees, fact("User sells honey tomorrow", 1, quote="I sell the honey tomorrow"), at="2025-03-10")
    assert set(texts(ann.recall("bees and honey"))) == {said, "User sells honey on 2025-03-11"}
    assert "User keeps bees on the roof" in texts(ann.profile())
