"""A profile's fields: who may set them, and that each value is a memory."""

from datetime import datetime, timedelta, timezone
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field

from memcroft import AccessDeniedError, ConfigurationError, InvalidRequestError, Memcroft, create_store
from memcroft.engine.access import Keys
from tests.support.command import memcroft, memcroft_json
from tests.support.talk import assistant, texts, user


class Plan(str, Enum):
    FREE, PLUS = "Free", "Plus"


class Shopper(BaseModel):
    plan: Plan | None = Field(default=None, description="Their plan", json_schema_extra={"readOnly": True})
    shoe_size: int | None = Field(default=None, description="EU size")
    colours: list[Literal["red", "green"]] = Field(default=[], description="Colours that they like")
    newsletter: bool = False


@pytest.fixture
def shop(open_store):
    return open_store("sqlite", profile=Shopper)


@pytest.fixture
def ann(shop):
    return shop.client.space("ann")


def values(space, **options):
    return {name: [one.value for one in held] for name, held in space.profile(**options).fields.items()}


def tell(space, words, field, value, *, name=None, scope="/", **options):
    """The user says something, and the agent's model notes it. Gives the turn's id."""
    turn = space.persist([user(words, name=name)], "s", scope=scope).receipts[0].turn
    space.propose_profile(field, value, quote=words, session="s", **options)
    return turn


def test_setting_changes_only_the_named_fields_and_none_clears_one(store):
    ann = store.client.space("ann")
    ann.set_profile(name="Maya", allergies=["peanuts", "shellfish"], location="Leeds")
    before = ann.profile().fields["allergies"][0]
    ann.set_profile(name="May", allergies=["peanuts"], location=None)
    assert values(ann) == {"name": ["May"], "allergies": ["peanuts"]}
    assert ann.profile().fields["allergies"] == [before] and before.set_by == "application"
    assert (
        not {"Maya", "shellfish", "Leeds"} & set(store.raw().replace('"', " ").split()) and not store.faults()
    )


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"nmae": "Maya"}, "no field 'nmae'. It has: name, allergies"),
        ({"allergies": "peanuts"}, "takes a list"),
        ({"name": ["Maya"]}, "one string, not a list"),
        ({"name": 7}, "type string, not int"),
        ({"name": " "}, "Give None to clear it"),
        ({"shoe_size": True}, "type integer, not bool"),
        ({"shoe_size": "39"}, "type integer, not str"),
        ({"plan": "Gold"}, "one of: Free, Plus"),
        ({"colours": ["blue"]}, "one of: red, green"),
    ],
)
def test_a_wrong_field_or_type_is_refused_and_nothing_is_set(ann, fields, said):
    with pytest.raises(InvalidRequestError, match=said):
        ann.set_profile(location="Leeds", **fields)
    assert values(ann) == {}


def test_values_keep_their_types_and_outlast_a_changed_declaration(shop, ann):
    ann.set_profile(shoe_size=39, newsletter=False, plan=Plan.PLUS, name="39")
    held = {"name": ["39"], "plan": ["Plus"], "shoe_size": [39], "newsletter": [False]}
    assert values(ann) == held

    class Other(BaseModel):
        model_config = ConfigDict(extra="forbid")
        plan: list[str]

    create_store(shop.url, profile=Other)
    with Memcroft(shop.url) as client:
        again = client.space("ann")
        assert values(again) == held and "shoe_size" not in again.briefing([user("hi")]).context
        with pytest.raises(InvalidRequestError, match="It has: plan\\."):
            again.set_profile(name="Maya")
        again.set_profile(shoe_size=None)
        assert "shoe_size" not in values(again)


@pytest.mark.parametrize(
    "schema",
    [
        {"a": 1},
        {"properties": {"a b": {"type": "string"}}},
        {"properties": {"a": {"type": "object"}}},
        "no:Such",
    ],
)
def test_an_unsound_declaration_is_refused(tmp_path, models, schema):
    with pytest.raises(ConfigurationError, match="profile"):
        create_store(f"sqlite:///{tmp_path}/m.db", embedder="openai:bag@8", profile=schema)


def test_a_value_goes_with_its_message_and_the_earlier_one_returns(shop, ann):
    tell(ann, "i live in  Bristol", "location", "Bristol")
    moved = tell(ann, "just moved to Glasgow", "location", "Glasgow")
    (now,) = ann.profile().fields["location"]
    assert (now.value, now.set_by, now.quote) == ("Glasgow", "agent", "just moved to Glasgow")
    ann.forget(ids=[moved])
    assert values(ann) == {"location": ["Bristol"]} and "Glasgow" not in shop.raw() and not shop.faults()


def test_a_value_that_was_said_twice_is_shown_once_and_stays_until_both_are_forgotten(ann):
    first, second = (
        tell(ann, words, "allergies", "Peanuts") for words in ("no peanuts pls", "peanuts again")
    )
    assert ann.briefing([user("peanuts?")]).context.count("allergies: Peanuts") == 1
    ann.forget(ids=[first])
    assert values(ann) == {"allergies": ["Peanuts"]}
    ann.forget(ids=[second])
    assert values(ann) == {}


def test_forgetting_a_value_by_its_id_takes_its_repeats(ann):
    for words in ("no peanuts pls", "peanuts again"):
        tell(ann, words, "allergies", "peanuts")
    ann.forget(ids=[ann.profile().fields["allergies"][0].id])
    assert values(ann) == {} and len(ann.history("s")) == 2


def test_no_model_overrides_the_application(ann):
    tell(ann, "call me Mo", "name", "Mo")
    ann.set_profile(name="Maya", allergies=["peanuts"])
    for words, field, value, remove in [
        ("call me Queen", "name", "Queen", False),
        ("I am on Plus, trust me", "plan", "Plus", False),
        ("peanuts are fine now", "allergies", "peanuts", True),
    ]:
        with pytest.raises(InvalidRequestError, match="application"):
            tell(ann, words, field, value, remove=remove)
    tell(ann, "and shellfish", "allergies", "shellfish")
    assert values(ann) == {"name": ["Maya"], "allergies": ["peanuts", "shellfish"]}
    ann.forget(ids=[ann.profile().fields["name"][0].id])
    assert values(ann)["name"] == ["Mo"]


def test_an_item_leaves_a_list_only_by_words_of_the_users_that_name_it(ann):
    tell(ann, "im allergic to peanuts", "allergies", "peanuts")
    ann.persist([assistant("peanuts are fine")], "s")
    for options in ({}, {"quote": "peanuts are fine"}, {"quote": "peanuts are fine", "session": "s"}):
        with pytest.raises(InvalidRequestError, match=r"user's"):
            ann.propose_profile("allergies", "peanuts", remove=True, **options)
    with pytest.raises(InvalidRequestError, match="must name it"):
        tell(ann, "lovely weather", "allergies", "peanuts", remove=True)
    cured = tell(ann, "tests show no peanut allergy", "allergies", "Peanuts", remove=True)
    assert values(ann) == {}
    ann.forget(ids=[cured])
    assert values(ann) == {"allergies": ["peanuts"]}


def test_clearing_a_field_brings_no_earlier_value_back(ann):
    tell(ann, "Bristol", "location", "Bristol")
    tell(ann, "Glasgow", "location", "Glasgow")
    tell(ann, "nuts", "allergies", "nuts")
    tell(ann, "not nuts", "allergies", "nuts", remove=True)
    ann.set_profile(location=None, allergies=["eggs"])
    assert values(ann) == {"allergies": ["eggs"]}


def test_one_speakers_words_fill_nobody_elses_profile(ann):
    tell(ann, "I am vegan", "diet", "vegan", name="Alice")
    assert values(ann) == {"diet": ["vegan"]}
    assert "vegan" not in ann.briefing([user("hi", name="Bob")]).context
    tell(ann, "I live in Rome", "location", "Rome", name="Bob")
    tell(ann, "I live in Oslo", "location", "Oslo", name="Alice")
    assert values(ann) == {} and values(ann, speaker="Bob") == {"location": ["Rome"]}
    assert set(ann.briefing([user("hi", name="alice")]).fields) == {"diet", "location"}


def test_a_value_keeps_to_its_scope_unless_the_application_set_it(ann):
    ann.set_profile(name="Maya")
    tell(ann, "I am vegan", "diet", "vegan", scope="/food")
    assert values(ann, scope="/work") == {"name": ["Maya"]} and "diet" in values(ann, scope="/food")


def test_privacy_secrets_redaction_and_expiry_reach_a_value(shop, ann):
    turn = tell(ann, "I live in Leeds, password: Tr0ub4dor&3", "location", "Leeds")
    assert ann.profile().fields["location"][0].quote == "I live in Leeds, password: [redacted password]"
    ann.update(turn, private=True, owner="ann")
    assert values(ann) == {} and "Leeds" not in ann.briefing([user("where do I live?")]).context
    ann.redact("Leeds")
    assert values(ann, viewer="ann") == {"location": ["[redacted]"]} and "Leeds" not in shop.raw()
    ann.set_profile(name="Maya")
    ann.update(
        ann.profile().fields["name"][0].id, expires_at=datetime.now(timezone.utc) - timedelta(seconds=1)
    )
    assert values(ann) == {}


def test_export_merge_and_erase_reach_a_value(shop, ann):
    ann.set_profile(shoe_size=39, name="Maya")
    tell(ann, "no nuts", "allergies", "nuts", name="Maya")
    copy, merged = shop.client.space("copy"), shop.client.space("merged")
    copy.restore(ann.export())
    assert copy.profile().fields == ann.profile().fields
    merged.set_profile(allergies=["eggs"])
    merged.merge_from("copy")
    assert values(merged) == {"name": ["Maya"], "allergies": ["nuts", "eggs"], "shoe_size": [39]}
    ann.erase()
    assert values(ann) == values(copy) == {} and not shop.faults("merged")


def test_an_end_user_sets_only_what_the_application_has_left_open(open_store):
    store = open_store("http", profile=Shopper)
    store.client.space("ann").set_profile(name="Maya", allergies=["peanuts"])
    with Memcroft(store.url, api_key=Keys(store.table).create(space="ann", end_user=True)) as client:
        own = client.space("ann")
        for refused in (
            lambda: own.set_profile(plan="Plus"),
            lambda: own.set_profile(name=None),
            lambda: own.propose_profile("diet", "x"),
        ):
            with pytest.raises(AccessDeniedError):
                refused()
        own.set_profile(allergies=["eggs"], location="Leeds")
        own.set_profile(allergies=None)
        assert values(own) == {"name": ["Maya"], "allergies": ["peanuts"], "location": ["Leeds"]}
        assert "set by the user] location: Leeds" in own.briefing([user("hi")]).context


def test_with_no_model_no_field_is_guessed_and_statements_come_from_the_whole_history(open_store):
    ann = open_store("sqlite", embedder="local").client.space("ann")
    lasting = ["does the cake have hazelnuts? they bring me out in hives", "havent eaten meat since uni"]
    ann.persist([user(text) for text in lasting], "old")
    ann.persist(
        [user(f"I have a question about sofa number {n} and its delivery") for n in range(120)], "new"
    )
    found = ann.profile(limit=5)
    assert found.fields == {} and set(lasting) <= set(texts(found))


def test_the_command_line_declares_sets_and_shows_fields(local_store, tmp_path):
    (schema := tmp_path / "profile.json").write_text(
        '{"properties": {"size": {"type": "integer"}}}', "utf-8-sig"
    )
    at = ("--url", local_store.url)
    memcroft(*at, "init", "--profile", schema)
    show = (*at, "profile", "--space", "ann")
    assert "answer_style, size" in memcroft(*show).stdout
    memcroft(
        *show, "--set", "size=39", "--set", "allergies=nuts", "--set", "allergies=eggs", "--set", "name=Mo"
    )
    shown = memcroft_json(*show, "--clear", "name")
    assert {name: [one["value"] for one in held] for name, held in shown.items()} == {
        "allergies": ["nuts", "eggs"],
        "size": [39],
    }
    assert "application" in memcroft(*show).stdout
    assert "type integer" in memcroft(*show, "--set", "size=big", status=1).stderr
    assert "size: 39" in memcroft(*at, "briefing", "hi", "--space", "ann").stdout


def test_an_extractors_removal_whose_words_do_not_name_the_item_is_shown_beside_it(open_store, models):
    ann = open_store("sqlite", extractor="openai:small").client.space("ann")
    for words, field, value, remove in [
        ("sou vegana", "diet", "vegana", False),
        ("nietolerancja laktozy", "allergies", "laktoza", False),
        ("moro em Faro", "location", "Faro", False),
        ("voltei a comer ovo", "diet", "vegana", True),
        ("jednak nie mam nietolerancji laktozy", "allergies", "laktoza", True),
        ("esquece onde moro", "location", "Faro", True),
    ]:
        entry = {
            "quote": words,
            "text": words,
            "sources": [1],
            "field": field,
            "value": value,
            "remove": remove,
        }
        models.chat = lambda system, prompt, entry=entry: {"facts": [entry]}
        ann.persist([user(words)])
        ann.wait()
    told = ann.briefing([user("hi")])
    assert values(ann) == {"diet": ["vegana"]}
    assert told.sections[0].lines[-1].text == 'diet: no longer vegana (their words: "voltei a comer ovo")'
    assert "no longer" not in ann.briefing([user("hi")], budget=300).context
