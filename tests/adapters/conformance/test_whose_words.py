"""Only what a person said, and still stands by, is theirs."""

import re

import pytest

from tests.support.agents import texts
from tests.support.drivers import needs

HELLO, OLD, NEW = "I have joined a gym.", "My locker number is 418.", "My locker number is 481."


@pytest.fixture(params=["same process", "another process"])
def goes_on(request, start_local):
    def next_app(app):
        if request.param == "same process":
            return app
        (other := start_local()).take_over(app)
        return other

    return next_app


async def test_named_speakers_stay_apart(driver, start_local, ann):
    needs(driver, "name speakers")
    app = start_local()
    for name, text in (("Ilse", "I live in Graz."), ("Omar", "I live in Leeds.")):
        await app.say_as(name, text)
    await app.turn("Where does Ilse live?", session="later")
    names = [one.source.name for one in ann.memories(oldest_first=True) if one.source.role == "user"]
    assert names == ["Ilse", "Omar", None]
    assert re.search(r"Ilse \(user\)[^]]*] I live in Graz", str(app.prompts[-1]))


@pytest.mark.parametrize("later", [[], ["Locker 418 is by the showers."]], ids=["edited", "rewound"])
async def test_replaced_messages_leave_recall_before_that_turns_prompt(start_local, goes_on, ann, later):
    app = start_local()
    for said in (HELLO, OLD, *later):
        await app.turn(said)
    await (app := goes_on(app)).edit(1 + len(later), NEW)
    assert "418" not in str(app.prompts[-1])
    assert texts(ann) == [HELLO, "Noted.", NEW, "Noted."]


async def test_regenerated_reply_takes_the_place_of_the_first(start_local, goes_on, ann):
    await (app := start_local()).turn(question := "Which hotel should I book in Riga?")
    await app.regenerate("Book the Hotel Alder in Riga.")
    await (app := goes_on(app)).regenerate("Book the Hotel Birch in Riga.")
    assert "Alder" not in str(app.prompts[-1])
    assert texts(ann) == [question, "Book the Hotel Birch in Riga."]


async def test_trimmed_messages_stay_in_recall(start_local, goes_on, ann):
    app, said = start_local(), [HELLO, OLD, "I swim on Fridays.", "What is my locker number?"]
    for text in said[:3]:
        await app.turn(text)
    await app.keep_last(2)
    await (app := goes_on(app)).turn(said[3])
    assert f"session today] {OLD}" in str(app.prompts[-1])
    assert texts(ann)[::2] == said


async def test_nested_agent_recalls_and_makes_no_turn(start_local, ann):
    ann.remember(note := "I never stay in hostels.")
    await (app := start_local()).delegate(question := "Find me a bed in Riga.", "I need hostels to stay in.")
    assert note in str(app.prompts[0])
    await app.turn(HELLO, session="later")
    assert texts(ann, kinds=["turn"]) == [question, "Noted.", HELLO, "Noted."]
