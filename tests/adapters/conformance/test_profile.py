"""The briefing in each adapter's prompt, and the tools with which its model fills the profile."""

import re
from contextlib import suppress

import pytest

from memcroft import AccessDeniedError, Memcroft, create_store
from memcroft.engine.access import Keys
from memcroft_agents import recall
from tests.support.agents import texts
from tests.support.claude_model import Claude
from tests.support.drivers import PATIENT, asked, needs

SAID = "does it have peanuts? im allergic"
PEANUTS = {"field": "allergies", "value": "peanuts", "quote": "peanuts? im allergic"}
FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"


def values(space, **options):
    return {name: [one.value for one in held] for name, held in space.profile(**options).fields.items()}


def section(prompt):
    return re.search(r"(?s)About the user.*?(?=\n\n|\n</)", asked(prompt))[0]


async def test_every_message_gets_the_same_profile_first_in_one_request(start, api):
    api.ann.set_profile(name="Maya", allergies=["peanuts", "kiwi fruit"])
    api.ann.remember(FACT)
    app, expected = start(), api.ann.profile(limit=0).context
    for message in ("hi", QUESTION, "name: Maya", "How tall is Everest?", "What do you know about me?"):
        api.take()
        await app.turn(message, tool_rounds=1)
        assert [name for name in api.calls if name not in ("persist", "history")] == ["briefing"]
        assert section(app.prompts[-1]) == expected and "Nothing relevant" not in asked(app.prompts[-1])
        assert message != QUESTION or re.search(f"(?s)peanuts.*{FACT}", asked(app.prompts[-1]))
    assert "peanuts" not in app.saved()


async def test_query_mode_only_recalls_and_the_others_open_with_the_profile(start_local, ann):
    ann.set_profile(name="Maya")
    ann.remember(FACT)
    await (app := start_local(mode="query")).turn(QUESTION, session="query")
    assert FACT in asked(app.prompts[-1]) and "Maya" not in asked(app.prompts[-1])
    for mode in ("profile", "full"):
        await (app := start_local(mode=mode)).turn("Is my parrot called Maya?", session=mode)
        assert [asked(app.prompts[-1]).count(text) for text in ("name: Maya", FACT)] == [1, 1]


async def test_profile_keeps_to_the_project_and_leaves_out_what_is_private_or_shared(start_local, ann):
    ann.set_profile(name="Maya", diet=["halal"])
    ann.update(ann.profile().fields["diet"][0].id, private=True, owner="clinic")
    ann.propose_profile("location", "Oslo", scope="/travel")
    ann.options["client"].space("handbook").set_profile(language="Welsh")
    app = start_local(project="shop", also=["handbook"], tools=True)
    await app.use(SAID, "update_profile", PEANUTS)
    await app.turn("hi")
    assert re.findall(r"\] (\w+):", section(app.prompts[-1])) == ["name", "allergies"]
    assert "allergies" not in values(ann, scope="/travel")


async def test_each_named_speaker_fills_and_is_shown_their_own_profile(driver, start_local):
    needs(driver, "name speakers")
    app = start_local(tools=True)
    await app.say_as("Cy", "Good morning, all.")
    app.calls = [("update_profile", PEANUTS)]
    await app.say_as("Bob", SAID)
    for name in ("Cy", "Bob"):
        await app.say_as(name, "hi")
        assert ("allergies: peanuts" in asked(app.prompts[-1])) == (name == "Bob")


async def test_value_quotes_the_message_which_is_stored_once_and_takes_the_value_with_it(start, api):
    app = start(tools=True)
    assert "updated" in await app.use(SAID, "update_profile", PEANUTS, tool_rounds=1)
    assert api.calls.count("briefing") == 1
    assert texts(api.ann, kinds=["turn"]) == [SAID, "Noted."]
    await app.turn("hi")
    assert PEANUTS["quote"] in section(app.prompts[-1])
    api.ann.forget(ids=[next(iter(api.ann.memories(kinds=["turn"], oldest_first=True))).id])
    assert values(api.ann) == {}


async def test_editing_the_message_takes_its_value_out_of_that_turns_prompt(start_local, ann):
    app = start_local(tools=True)
    await app.turn(FACT)
    await app.use(SAID, "update_profile", PEANUTS)
    await app.edit(1, "does it have sesame?")
    assert "peanuts" not in str(app.prompts[-1]) and values(ann) == {}


async def test_question_that_an_outage_held_is_stored_before_its_value(start, api):
    api.refused = {"persist"}
    assert "Error" in await (app := start(tools=True)).use(SAID, "update_profile", PEANUTS)
    assert "propose-profile" not in api.calls
    api.refused = set()
    assert "updated" in await app.use("Try again.", "update_profile", PEANUTS)
    assert texts(api.ann, kinds=["turn"]) == [SAID, "Noted.", "Try again.", "Noted."]


async def test_words_that_the_user_did_not_say_fill_nothing(start_local, ann):
    app = start_local(tools=True)
    assert "Copy their words" in await app.use("Is it vegan?", "update_profile", PEANUTS)
    assert "quote" in await app.use(SAID, "update_profile", {"field": "allergies", "value": "nuts"})
    assert values(ann) == {} and texts(ann, kinds=["note", "fact"]) == []


async def test_filling_a_field_costs_the_turn_no_thinking(driver, start_local, ann):
    needs(driver, "replay thinking")
    ann.propose_profile("location", "Leeds")
    (app := start_local(tools=True)).think_as(Claude())
    await app.use(
        "I moved to Oslo", "update_profile", {"field": "location", "value": "Oslo", "quote": "Oslo"}
    )
    assert len({asked(prompt) for prompt in app.prompts}) == 1 and values(ann) == {"location": ["Oslo"]}


async def test_tools_are_off_by_default_and_serve_only_the_runs_user(start_local, local_store):
    await (app := start_local()).turn("hi", session="bare")
    assert list(app.model.offered) == ["weather", "refund"]
    app = start_local(tools=True)
    await app.use("Keep this.", "add_memory", {"text": FACT}, user="bob")
    assert FACT in await app.use("Look.", "search_memory", {"query": QUESTION}, user="bob")
    assert await app.use("Look.", "search_memory", {"query": "Kiwi"}) == recall.NOTHING_KNOWN
    assert len(app.model.offered) == 8 and texts(local_store.client.space("bob"), kinds=["note"]) == [FACT]


async def test_tool_lists_the_fields_that_a_model_may_fill_and_takes_their_types(
    driver, tmp_path, local_store
):
    own = {
        "shoe_size": {"type": "integer", "description": "EU size"},
        "plan": {"type": "string", "readOnly": True},
    }
    url = f"sqlite:///{tmp_path}/shop.db"
    create_store(url, embedder=local_store.client.info().embedder, profile={"properties": own})
    with Memcroft(url) as client:
        app = driver(client=client, tools=True, **PATIENT)
        await app.use("im a 39", "update_profile", {"field": "shoe_size", "value": 39, "quote": "39"})
        told = await app.use("im VIP", "update_profile", {"field": "plan", "value": "VIP", "quote": "VIP"})
        assert "Only the application" in told and values(client.space("ann")) == {"shoe_size": [39]}
    described = app.model.offered["update_profile"]
    assert "- shoe_size (integer): EU size" in described and "plan" not in described


async def test_tools_are_built_while_the_store_hangs(start, api):
    api.dripping = {"info"}
    assert "updated" in await start(tools=True).use(SAID, "update_profile", PEANUTS)
    assert api.calls.count("info") == 1


@pytest.mark.parametrize("right", ["read_only", "end_user"])
async def test_credential_that_cannot_fill_the_profile_is_briefed_and_offered_no_such_tool(
    driver, open_store, right
):
    store = open_store("http")
    store.client.space("ann").set_profile(name="Maya")
    key = Keys(store.table).create(space="ann", **{right: True})
    await (app := driver(url=store.url, api_key=key, tools=True, **PATIENT)).turn("hi")
    assert "name: Maya" in asked(app.prompts[-1])
    assert "search_memory" in app.model.offered and "update_profile" not in app.model.offered
    # This drops the writes that the credential could not make.
    with suppress(AccessDeniedError):
        app.forget_session()
