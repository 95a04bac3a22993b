"""A write that an outage held, against an erase by another client."""

import pytest

from memcroft_agents.buffer import buffers
from tests.support.agents import texts

SECRET, LATER = "I am diabetic.", "I like tea."
FORGETTING = {
    "erase": lambda space: space.erase(),
    "session": lambda space: space.forget(session="today"),
    "scope": lambda space: space.forget(scope="/"),
}


@pytest.mark.parametrize("sent_by", ["next turn", "exit"])
@pytest.mark.parametrize("how", FORGETTING)
async def test_held_turn_does_not_outlive_forgetting_and_later_words_are_stored(
    driver, start, api, how, sent_by
):
    api.refused = {"persist"}
    await (app := start()).turn(SECRET, tool_rounds=1)
    FORGETTING[how](api.ann)
    api.refused = set()
    if sent_by == "exit":
        buffers.send_at_exit()
    await app.turn(LATER)
    assert [message.content for message in api.ann.history("today") if message.turn] == [LATER, "Noted."]
    assert len(api.ann.history("today")) == 2 and texts(api.ann) == [LATER, "Noted."]
    assert "resume" in driver.cannot or SECRET not in str(app.prompts[-1])


async def test_answer_to_a_question_that_was_erased_meanwhile_is_not_stored(start, api):
    def erase_after_recall(reply):
        if reply.url.path.endswith("/briefing"):
            api.upstream.event_hooks["response"] = []
            api.ann.erase()

    api.upstream.event_hooks["response"] = [erase_after_recall]
    await (app := start()).turn(SECRET, tool_rounds=1)
    assert api.ann.history("today") == []
    await app.turn(LATER)
    assert texts(api.ann) == [LATER, "Noted."]


async def test_forgetting_one_projects_session_spares_anothers_of_the_same_name(start_local, ann):
    hr, shop = start_local(project="hr"), start_local(project="shop")
    await hr.turn(SECRET, tool_rounds=1)
    await shop.turn(LATER)
    assert SECRET not in str(shop.prompts) and "Oslo" not in str(shop.prompts)
    shop.forget_session()
    assert texts(ann) == [SECRET, "Noted."]
