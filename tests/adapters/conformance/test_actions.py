"""Each tool call is one action, recorded before the tool runs, and the briefing tells of it."""

import asyncio
import re
import sqlite3
import threading
from contextlib import closing, suppress
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from memcroft import InvalidRequestError, Memcroft
from memcroft_agents import entries
from tests.support.agents import done, texts
from tests.support.drivers import PATIENT, asked, needs
from tests.support.faults import Time

ASKED, LATER = "Please give me my money back.", "Is the sun out?"
A, B = ("refund", {"order": "A-1042"}), ("refund", {"order": "B-2077"})
REFUNDED = ("refund", 'order="A-1042"', "succeeded", "Refunded A-1042")


@pytest.mark.parametrize("style", ["sync", "async", "streamed"])
async def test_the_call_is_stored_before_the_tool_runs_and_its_result_after(driver, start_local, ann, style):
    if style == "sync":
        needs(driver, "call tools in sync code")
    app, seen = start_local(), []
    app.refund = lambda order: seen.append((done(ann), texts(ann, kinds=["turn"]))) or f"Refunded {order}"
    app.calls = [A]
    await app.turn(ASKED, style=style)
    assert seen == [([("refund", 'order="A-1042"', "unknown", None)], [ASKED])]
    assert done(ann) == [REFUNDED] and texts(ann, kinds=["turn"]) == [ASKED, "Noted."]


@pytest.mark.parametrize("session", ["today", "tomorrow"])
async def test_after_a_kill_the_outcome_is_unknown_and_no_call_is_left_unanswered(
    driver, start_local, local_store, tmp_path, session
):
    def leave_the_file_as_a_kill_would(order):
        with closing(sqlite3.connect(local_store.url.removeprefix("sqlite:///"))) as live:
            live.execute("VACUUM INTO ?", [str(tmp_path / "killed.db")])
        return f"Refunded {order}"

    app = start_local()
    app.refund, app.calls = leave_the_file_as_a_kill_would, [A]
    await app.turn(ASKED)
    with Memcroft(f"sqlite:///{tmp_path}/killed.db") as client:
        await (app := driver(client=client, **PATIENT)).turn("hi", session=session)
    assert '| action | started, outcome unknown] refund(order="A-1042") [' in asked(app.prompts[-1])
    assert {role for role, _ in app.prompts[-1]} <= {"system", "user"}


async def test_a_run_that_is_cancelled_in_a_tool_keeps_the_question_and_no_answer(driver, start_local, ann):
    needs(driver, "leave the loop free")
    app, started, released = start_local(), threading.Event(), threading.Event()
    app.refund, app.calls = lambda order: started.set() or (released.wait(30) and "late"), [A]
    run = asyncio.ensure_future(app.turn(ASKED))
    await asyncio.to_thread(started.wait, 30)
    run.cancel()
    # Some frameworks wait for the tool's thread.
    await asyncio.wait([run], timeout=0.2)
    assert [one[2] for one in done(ann)] == ["unknown"] and texts(ann, kinds=["turn"]) == [ASKED]
    released.set()
    with suppress(asyncio.CancelledError):
        await run


@pytest.mark.parametrize("style", ["async", "streamed"])
async def test_a_tool_that_raises_has_failed(start_local, ann, style):
    def decline(order):
        raise PermissionError("The card was declined")

    app = start_local()
    app.refund, app.calls = decline, [A]
    # Some frameworks tell the model, and others end the run.
    with suppress(PermissionError):
        await app.turn(ASKED, style=style)
    assert [one[2] for one in done(ann)] == ["failed"]
    await (app := start_local()).turn("hi", session="tomorrow")
    assert '| action | failed] refund(order="A-1042")' in asked(app.prompts[-1])


async def test_parallel_calls_get_their_own_results_and_a_repeated_call_is_another_action(start_local, ann):
    app = start_local()
    for calls in ([[A, B]], [A, A], [A]):
        app.calls = calls
        await app.turn(ASKED)
    assert sorted(done(ann)) == [
        *[REFUNDED] * 4,
        ("refund", 'order="B-2077"', "succeeded", "Refunded B-2077"),
    ]


async def test_the_application_chooses_the_tools_and_memcrofts_own_never_count(start_local, ann):
    for session, actions, expected in (
        ("a", False, []),
        ("b", ["refund"], ["refund"]),
        ("c", True, ["weather", "refund"]),
    ):
        app = start_local(actions=actions, tools=True)
        app.calls = [A, ("search_memory", {"query": "money"})]
        await app.turn(ASKED, session=session, tool_rounds=1)
        assert [one[0] for one in done(ann, session=session)] == expected
    with pytest.raises(InvalidRequestError, match="list of tools"):
        start_local(actions="refund").memory()


async def test_editing_trimming_and_resuming_neither_lose_an_action_nor_repeat_it(start_local, ann):
    await (app := start_local()).turn("I have joined a gym.")
    app.calls = [A]
    await app.turn(ASKED)
    await app.regenerate("It is on its way.")
    (other := start_local()).take_over(app)
    await other.edit(1, LATER)
    assert done(ann) == [REFUNDED] and ASKED not in texts(ann)
    assert "Refunded A-1042" in asked(other.prompts[-1])
    other.calls = [B]
    await other.turn(ASKED)
    await other.keep_last(4 + other.preambles)
    await other.turn(LATER)
    assert [one[1:3] for one in done(ann)] == [(f'order="{id}"', "succeeded") for id in ("A-1042", "B-2077")]


async def test_an_outage_stops_no_tool_and_its_action_follows_once(start, api):
    app, api.unanswered = start(), {"persist"}
    app.calls = [A, B]
    await app.turn(ASKED)
    # The question and the answer, each tried twice. The tools do not wait for a store that is failing.
    assert api.calls.count("persist") == 4
    api.unanswered = set()
    await app.turn(LATER)
    assert [one[2] for one in done(api.ann)] == ["succeeded"] * 2


async def test_what_an_outage_held_goes_with_the_users_next_session(start, api):
    app, api.refused = start(), {"persist"}
    await app.turn(ASKED, session="monday")
    api.refused = set()
    await app.turn(LATER, session="friday")
    assert {one.name for one in api.ann.sessions()} == {"monday", "friday"}


async def test_forgetting_the_question_takes_its_action(start_local, ann):
    app = start_local()
    app.calls = [A]
    await app.turn(ASKED)
    ann.forget(ids=[one.id for one in ann.memories(kinds=["turn"])])
    assert ann.count() == 0 and ann.history("today") == []


async def test_a_long_result_is_cut_and_leaves_no_half_of_a_secret(driver, open_store):
    store = open_store("sqlite", secrets="redact")
    app, key = driver(client=store.client, **PATIENT), "ghp_" + "a1B2c3" * 6
    app.refund, app.calls = lambda order: f"{'word ' * 1596}{key} {'more ' * 2000}", [A]
    await app.turn(ASKED)
    [record] = [one for one in store.client.space("ann").history("today") if one.tool_call_id]
    assert len(record.content) < 8100 and "a1B2c3" not in record.content


async def test_a_new_session_is_told_of_the_last_one_and_never_of_itself(start_local):
    def last_conversation():
        return re.findall(r"Last conversation.*((?:\n- .*)*)", asked(app.prompts[-1]))

    app = start_local()
    for said in ("My boots are too small.", "I will send them back."):
        await app.turn(said, session="monday")
        assert not last_conversation()
    for said in ("Is the sun out?", "And tomorrow?", "And the day after?", "And in May?", "And in June?"):
        await app.turn(said, tool_rounds=1)
        assert "send them back" in last_conversation()[0] and "sun" not in last_conversation()[0]


async def test_a_history_that_goes_on_after_a_pause_is_not_its_own_last_conversation(
    start_local, ann, monkeypatch
):
    ann.remember("My parrot is called Kiwi.")
    app, two_days = start_local(), timedelta(days=2)
    with monkeypatch.context() as earlier:
        Time(earlier).skip(-two_days.total_seconds())
        earlier.setattr(entries, "datetime", SimpleNamespace(now=lambda zone: datetime.now(zone) - two_days))
        for size in range(38, 43):
            await app.turn(f"Size {size} is too small.")
    for _ in range(2):
        await app.turn("What is my parrot called?")
        assert re.search(r"Today is .*\nRecalled", asked(app.prompts[-1])) and "small" not in asked(
            app.prompts[-1]
        )
