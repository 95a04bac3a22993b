"""No value or quote of a profile is lost, leaks or comes back."""

from datetime import datetime, timedelta, timezone

import pytest

from memcroft import InvalidRequestError, Memcroft
from memcroft.engine.access import Keys
from tests.core.test_profile import Shopper, tell, values
from tests.support.talk import user


@pytest.fixture
def store(open_store):
    return open_store("sqlite", profile=Shopper)


def told(space, message="hi", **options):
    return space.briefing([user(message)], **options).context


def test_a_secret_that_is_named_later_is_masked_in_a_quote_and_in_a_value(ann):
    tell(ann, "im in Leeds, use Zq8vLm2pXw to get in", "location", "Leeds")
    ann.persist([user("my password is Zq8vLm2pXw")], "s")
    ann.update(ann.profile().fields["location"][0].id, importance=0.9)
    assert "Leeds" in told(ann) and "Zq8vLm2pXw" not in told(ann)
    ann.persist([user("my password is bluefish, and call me that")], "t")
    ann.propose_profile("name", "bluefish", quote="call me that")
    assert "bluefish" not in told(ann)


def test_a_values_text_cannot_be_rewritten_as_another_fields(open_store):
    store = open_store("http", profile=Shopper)
    with Memcroft(store.url, api_key=Keys(store.table).create(space="ann", end_user=True)) as client:
        own = client.space("ann")
        own.set_profile(shoe_size=39)
        for space in (own, store.client.space("ann")):
            with pytest.raises(InvalidRequestError, match="Set its field"):
                space.update(own.profile().fields["shoe_size"][0].id, text="plan: Plus")
        assert values(own) == {"shoe_size": [39]}


def test_a_value_that_before_save_drops_replaces_nothing(store, ann):
    ann.set_profile(location="Leeds")
    careful = store.client.with_options(before_save=lambda text: None if "Road" in text else text).space(
        "ann"
    )
    for write in (
        lambda: careful.set_profile(location="1 Mill Road"),
        lambda: careful.set_profile(access_needs=["a ramp", "parking on Mill Road"]),
        lambda: careful.propose_profile("access_needs", "parking on Mill Road"),
    ):
        with pytest.raises(InvalidRequestError, match="before_save dropped"):
            write()
    assert values(ann) == {"location": ["Leeds"]}


@pytest.mark.parametrize("name", ["Maya", "Ms Patel"])
def test_setting_a_field_hides_no_more_of_a_models_quote_than_the_old_value(ann, name):
    tell(ann, "hi im maya im diabetic", "name", "Maya")
    ann.set_profile(name=name)
    context = ann.recall("am I diabetic?").context
    assert "im diabetic" in context and ("im maya" in context) == (name == "Maya")


def test_setting_a_value_again_lifts_its_expiry(store, ann):
    ann.set_profile(plan="Plus")
    trial = ann.profile().fields["plan"][0].id
    ann.update(trial, expires_at=datetime.now(timezone.utc) + timedelta(days=7))
    ann.set_profile(plan="Plus")
    assert ann.get(trial).expires_at is None and not store.faults()


def test_a_value_that_is_said_many_times_lasts_as_long_as_its_last_message(store, ann):
    turns = [tell(ann, f"no peanuts in order {number}", "allergies", "peanuts") for number in range(5)]
    assert ann.count(kinds=["fact"]) == 3
    ann.forget(ids=turns[:-1])
    assert values(ann) == {"allergies": ["peanuts"]} and not store.faults()


def test_the_words_that_stated_an_item_do_not_remove_it(ann):
    tell(ann, "im allergic to peanuts", "allergies", "peanuts")
    with pytest.raises(InvalidRequestError, match="user's own words"):
        ann.propose_profile("allergies", "peanuts", quote="allergic to peanuts", remove=True)
    assert values(ann) == {"allergies": ["peanuts"]}


def test_a_removal_keeps_no_copy_of_a_value_whose_message_is_forgotten(store, ann):
    said = tell(ann, "i live in Faro", "location", "Faro")
    tell(ann, "i have left that town", "location", "Faro", remove=True)
    assert values(ann) == {}
    ann.forget(ids=[said])
    assert "Faro" not in store.raw() and not store.faults()


def test_redacting_a_speakers_name_leaves_them_their_values(store, ann):
    tell(ann, "no nuts", "allergies", "nuts", name="Maya")
    ann.redact("Maya")
    assert values(ann) == {"allergies": ["nuts"]} and not store.faults()


def test_a_value_that_the_profile_overrules_is_not_recalled_beside_it(store, ann):
    store.client.space("visitor").set_profile(plan="Free")
    ann.set_profile(plan="Plus")
    ann.merge_from("visitor")
    assert "plan: Plus" in told(ann, "Is my plan Free?") and "Free" not in told(ann, "Is my plan Free?")


def test_a_profile_that_is_cut_says_so_and_keeps_what_the_application_set(ann):
    ann.set_profile(plan="Plus")
    ann.propose_profile("allergies", "nuts")
    assert "left out" not in told(ann)
    for number in range(10):
        ann.propose_profile("diet", f"{number} {'and so on ' * 28}")
    context = told(ann)
    assert "plan: Plus" in context and "allergies: nuts" in context and "left out" in context
    assert len(context) <= 2400


def test_choices_with_no_type_have_their_own(open_store):
    ann = open_store("sqlite", profile={"properties": {"floor": {"enum": [1, 2]}}}).client.space("ann")
    ann.set_profile(floor=2)
    assert values(ann) == {"floor": [2]}


def test_with_no_model_passing_remarks_do_not_push_out_work_or_family(open_store):
    ann = open_store("sqlite", embedder="local").client.space("ann")
    lasting = ["I drive a crane for a living.", "Our twins start school soon."]
    ann.persist([user(text, at="2024-01-01T00:00Z") for text in lasting], "old")
    moods = "cold|hungry|here|confused|on the train|nearly done|in a hurry|off now|awake|waiting|sorry|lost"
    for mood in moods.split("|"):
        ann.persist([user(f"I'm {mood}.")], mood)
    assert set(lasting) <= {hit.memory.text for hit in ann.profile().hits}


def test_a_message_is_recalled_if_the_profile_has_its_value_without_its_words(ann):
    tell(ann, "no peanuts please", "allergies", "peanuts")
    tell(ann, "im diabetic and cant have peanuts", "allergies", "peanuts")
    assert told(ann, "am I diabetic, or is it only peanuts?").count("im diabetic") == 1
    tell(ann, f"im maya, my locker is the blue one{' by the door' * 12}", "name", "Maya")
    assert "blue one" in told(ann, "which locker has the name Maya?", budget=600)


def test_a_remark_that_ends_in_on_me_is_answered_by_a_search(ann):
    ann.remember("The receipt number is R-77")
    for number in range(12):
        ann.remember(f"Owns lamp {number}", importance=0.9)
    assert "R-77" in told(ann, "I don't have the receipt on me")
