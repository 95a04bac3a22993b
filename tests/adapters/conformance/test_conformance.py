"""What every conversational adapter does, through its real framework. See tests/support/drivers.py."""

import asyncio
import pickle

import pytest

from memcroft import InvalidRequestError
from memcroft_agents import recall
from tests.support.agents import texts
from tests.support.drivers import DRIVERS, PATIENT, asked, needs

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"


def recalls(api):
    return [body for name, body in api.bodies if name == "briefing"]


async def test_turn_with_two_tool_rounds_recalls_once_and_stores_only_what_was_said(start, api):
    api.ann.remember(FACT)
    await (app := start()).turn(QUESTION, tool_rounds=2)
    assert api.calls.count("briefing") == 1 and api.calls.count("persist") <= 2 + 2 * 3
    [beside] = {asked(prompt) for prompt in app.prompts}
    assert (len(app.prompts), FACT in beside, beside.endswith(QUESTION)) == (3, True, True)
    assert QUESTION in app.saved()
    assert "Kiwi" not in app.saved() + str([(m.content, m.payload) for m in api.ann.history("today")])
    assert texts(api.ann) == [FACT, QUESTION, "Noted."]


@pytest.mark.parametrize("style", ["sync", "async", "streamed"])
async def test_writes_are_done_when_the_run_returns(driver, ann, style):
    await driver(client=ann.options["client"], **PATIENT).turn(FACT, style=style)
    assert texts(ann) == [FACT, "Noted."]


async def test_event_loop_runs_during_every_request(driver, start, api):
    needs(driver, "leave the loop free")
    loop, turns_of_the_loop = asyncio.get_running_loop(), []
    api.upstream.event_hooks["request"] = [
        lambda _: turns_of_the_loop.append(
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(10)
        )
    ]
    await start().turn(QUESTION)
    assert len(turns_of_the_loop) == len(api.calls) >= 2


async def test_two_users_at_once_stay_apart_and_a_missing_one_is_an_error(driver, local_store):
    client, names = local_store.client, {"ann": "Kiwi", "bob": "Mango"}
    for user, name in names.items():
        client.space(user).remember(f"My parrot is called {name}.")
    app = driver(client=client, **PATIENT)
    await asyncio.gather(*(app.turn(f"{QUESTION} I am {user}", user=user) for user in names))
    seen = {asked(prompt)[-3:]: [n for n in names.values() if n in str(prompt)] for prompt in app.prompts}
    assert seen == {"ann": ["Kiwi"], "bob": ["Mango"]}
    assert texts(client.space("bob"), kinds=["turn"]) == [f"{QUESTION} I am bob", "Noted."]
    with pytest.raises(InvalidRequestError, match="user_id"):
        await app.turn(QUESTION, user=None)


@pytest.mark.parametrize("fault", ["refused", "unanswered"])
async def test_turn_finishes_in_an_outage_and_its_writes_follow_once_each(start, api, fault):
    app = start(on_error=(errors := []).append)
    setattr(api, fault, {"*"})
    await app.turn(FACT)
    assert recall.UNAVAILABLE in asked(app.prompts[-1])
    assert errors
    setattr(api, fault, set())
    await app.turn(QUESTION)
    assert texts(api.ann) == [FACT, "Noted.", QUESTION, "Noted."]


async def test_recalls_what_another_adapter_stored(driver, ann):
    options = {"client": ann.options["client"], **PATIENT}
    await DRIVERS[DRIVERS.index(driver) - 1](**options).turn(FACT, session="monday")
    await (app := driver(**options)).turn(QUESTION)
    assert f"| user] {FACT}" in asked(app.prompts[-1])


async def test_correction_reaches_the_prompt_beside_what_it_corrects(driver, ann):
    app = driver(client=ann.options["client"], **PATIENT)
    await app.turn(FACT, session="monday")
    await app.turn("Actually, my parrot is called Mango now, not Kiwi.", session="tuesday")
    await app.turn(QUESTION)
    old, new = [line for line in asked(app.prompts[-1]).splitlines() if "| user |" in line]
    assert f"] {FACT} [" in old and "Mango" in new and "said later" in old + new


async def test_restart_loses_nothing_and_stores_nothing_again(driver, start, api):
    await start().turn(FACT, tool_rounds=1)
    await (app := start()).turn(QUESTION)
    assert str(app.prompts[-1]).count(FACT) == 1
    assert "resume" in driver.cannot or ("user", FACT) in app.prompts[-1]
    assert texts(api.ann) == [FACT, "Noted.", QUESTION, "Noted."]


async def test_forgotten_session_reaches_no_prompt_even_from_held_writes(start, api):
    await (app := start()).turn(FACT)
    api.refused = {"persist"}
    await app.turn("Kiwi is a green parrot.")
    api.refused = set()
    app.forget_session()
    await app.turn(QUESTION)
    assert "Kiwi" not in str(app.prompts[-1])
    assert texts(api.ann) == [QUESTION, "Noted."]


async def test_pickle_and_saved_state_hold_no_key(driver, api):
    await (app := driver(url=api.url, api_key=api.key, **PATIENT)).turn(FACT)
    pickled = pickle.dumps(app.memory())
    assert api.key.encode() not in pickled + app.saved().encode()
    assert type(pickle.loads(pickled)) is type(app.memory())


async def test_small_talk_adds_nothing_and_a_question_is_told_that_nothing_is_known(driver, ann):
    app = driver(client=ann.options["client"], **PATIENT)
    await app.turn(QUESTION, session="monday")
    assert recall.NOTHING_KNOWN in asked(app.prompts[-1])
    await app.turn("Thanks, bye!", user="bob")
    assert [message for message in app.prompts[-1] if message != ("system", "Be brief.")] == [
        ("user", "Thanks, bye!")
    ]


async def test_follow_up_finds_its_subject_through_the_words_before_it(start, api):
    api.ann.remember("Priya has a peanut allergy.")
    await (app := start()).turn("Priya has lunch here.", tool_rounds=1)
    await app.turn("the second option then")
    assert "peanut" in asked(app.prompts[-1])
    sent = [[(m["role"], m["content"]) for m in body["messages"][:-1]] for body in recalls(api)]
    assert sent == [[], [("user", "Priya has lunch here."), ("assistant", "Noted.")]]


async def test_also_adds_a_shared_space_and_min_similarity_sets_the_bar(driver, local_store):
    client, own = local_store.client, "Kiwi the green parrot likes seeds."
    client.space("ann").remember(own, id="same")
    client.space("handbook").remember("A parrot is called cargo on flights.", id="same")
    for floor, shown in ((0.1, True), (0.99, False)):
        app = driver(client=client, also=["handbook"], min_similarity=floor, **PATIENT)
        await app.turn(QUESTION, session=str(floor))
        assert [text in asked(app.prompts[-1]) for text in (own, "space handbook] A parrot")] == [shown] * 2


async def test_sharing_a_session_with_a_framework_that_resumes_it_is_warned_of_once(driver, ann, caplog):
    options = {"client": ann.options["client"], **PATIENT}
    other = "camel" if driver.__name__ == "LlamaIndex" else "llamaindex"
    options["client"].space("ann", surface=other).persist([{"role": "user", "content": FACT}], "default")
    await (app := driver(**options)).turn(QUESTION, session="apart")
    assert "session_id" not in caplog.text
    for _ in range(2):
        await app.turn(QUESTION, session="default")
    assert caplog.text.count("give each its own session_id") == 1
