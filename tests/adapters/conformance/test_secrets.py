"""Secrets, through each conversational adapter's real framework."""

import pickle

import pytest

from memcroft import ConfigurationError
from memcroft_agents import hooks
from tests.support.agents import done
from tests.support.drivers import PATIENT

SECRET = "Tr0ub4dor&3"
SAID, QUESTION = f"My router password is {SECRET}", "What is my router password?"


def shouted(text):
    """Changes every text, so that a framework would notice any part of its frame being passed."""
    return text.upper()


async def resumed(driver, client):
    """The prompt of a new process that goes on with the session."""
    await (app := driver(client=client.with_options(), **PATIENT)).turn(QUESTION)
    return app.prompts[-1]


def has_tool_result(driver, prompt):
    return "resume" in driver.cannot or any(role == "tool" for role, _ in prompt)


async def test_a_pasted_password_is_masked_in_another_sessions_prompt(driver, local_store):
    await (app := driver(client=local_store.client, **PATIENT)).turn(SAID, session="monday")
    await app.turn(QUESTION)
    assert "[redacted password]" in str(app.prompts[-1]) and SECRET not in str(app.prompts[-1])


async def test_a_redacting_store_holds_no_secret_and_the_session_resumes(driver, open_store):
    store = open_store("sqlite", secrets="redact")
    await driver(client=store.client, **PATIENT).turn(SAID, tool_rounds=1)
    prompt = await resumed(driver, store.client)
    assert "[redacted password]" in str(prompt) and has_tool_result(driver, prompt)
    assert SECRET not in store.raw() + str(prompt)


async def test_after_redact_the_store_holds_no_trace_and_the_session_resumes(driver, local_store):
    await driver(client=local_store.client, **PATIENT).turn(SAID, tool_rounds=1)
    for text in (SECRET, "Oslo"):
        assert local_store.client.space("ann").redact(text).unreadable == [] and text not in local_store.raw()
    prompt = await resumed(driver, local_store.client)
    assert "password is [redacted]" in str(prompt) and has_tool_result(driver, prompt)


async def test_before_save_changes_the_stored_form_and_the_session_resumes(driver, local_store):
    await driver(client=local_store.client, before_save=shouted, **PATIENT).turn("I keep bees", tool_rounds=1)
    assert not any(text in local_store.raw() for text in ("keep bees", "Oslo"))
    prompt = await resumed(driver, local_store.client)
    assert "I KEEP BEES" in str(prompt) and has_tool_result(driver, prompt)


def test_a_pickle_is_not_restored_without_its_before_save(driver, local_store):
    pickled = pickle.dumps(driver(client=local_store.client.with_options(before_save=shouted)).memory())
    assert b"shouted" in pickle.dumps(pickle.loads(pickled))
    # As in a new process.
    hooks._known.entries.clear()
    with pytest.raises(ConfigurationError, match="before_save"):
        pickle.loads(pickled)


async def test_a_result_that_before_save_drops_still_ends_its_action(start_local, ann, local_store):
    await start_local(before_save=lambda text: None if " in Oslo" in text else text).turn(
        "Hm?", tool_rounds=1
    )
    assert [one[2] for one in done(ann)] == ["succeeded"] and " in Oslo" not in local_store.raw()
