"""A model that refuses a thinking block once anything before it has changed, as Claude does."""

import pytest

from memcroft_agents import recall
from tests.support.claude_model import Claude
from tests.support.drivers import asked, needs

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"


@pytest.fixture
def claude(driver):
    needs(driver, "replay thinking")
    return Claude()


@pytest.fixture
def app(start_local, claude):
    # A newer action could push an older one out of the briefing, as if it had been forgotten.
    (app := start_local(actions=False)).think_as(claude)
    return app


async def test_later_turns_are_accepted_and_a_turn_keeps_its_own_thinking(app, start_local, claude, ann):
    ann.remember(FACT)
    await app.turn(QUESTION, tool_rounds=2)
    await app.turn("Thanks!", style="sync")
    await app.turn(QUESTION, tool_rounds=1, style="streamed")
    (other := start_local()).think_as(claude)
    other.take_over(app)
    await other.turn(QUESTION, tool_rounds=1)
    assert claude.replayed == [0, 1, 2, 0, 0, 1, 0, 1]
    assert len(claude.signatures_in(other.saved())) == 8


async def test_text_stays_within_a_turn_until_one_of_its_memories_is_forgotten(app, claude, ann, monkeypatch):
    monkeypatch.setattr(recall, "_CACHE_SECONDS", 0)
    note = ann.remember(FACT)
    claude.meanwhile = [
        lambda: ann.remember("My other parrot is called Mango."),
        lambda: ann.forget(ids=[note.id]),
    ]
    await app.turn(QUESTION, tool_rounds=3)
    shown = [[name for name in ("Kiwi", "Mango") if name in asked(prompt)] for prompt in app.prompts]
    assert shown == [["Kiwi"], ["Kiwi"], ["Mango"], ["Mango"]]
    assert claude.replayed == [0, 1, 0, 1]
    assert len(claude.signatures_in(app.saved())) == 4
