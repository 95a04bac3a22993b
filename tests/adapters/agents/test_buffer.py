"""Senders overlap, since no lock is held during a request."""

import asyncio
import os
import threading

import pytest

from memcroft import TooLargeError
from memcroft_agents import buffer
from memcroft_agents.binding import Binding
from memcroft_agents.blocking import blocking
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry
from memcroft_agents.reporting import Reporter
from memcroft_agents.writes import Append
from tests.support.agents import texts


def say(text):
    return Append([Entry.new("user", text, None, text)])


def conversation_on(options, errors, session="s"):
    return Conversation(Binding("test", **options, timeout=60), session, Reporter(errors.append))


async def stalled(api, moment, coroutine):
    """Start a call, and stop its first "request" or "response" at the relay. Returns what lets it finish."""
    reached, released = threading.Event(), threading.Event()

    def stall(_):
        api.upstream.event_hooks[moment] = []
        reached.set()
        released.wait(60)

    api.upstream.event_hooks[moment] = [stall]
    task = asyncio.ensure_future(coroutine)
    assert await asyncio.to_thread(reached.wait, 60)

    async def finish():
        released.set()
        return await task

    return finish


async def test_sync_write_on_the_loop_overtakes_a_stalled_async_one_and_the_order_holds(api):
    conversation = conversation_on(api.options(), errors := [])
    finish = await stalled(api, "request", conversation.write(say("One")))
    blocking(conversation.write(say("Two")))
    await finish()
    assert texts(api.ann) == [entry.text for entry in conversation.known()] == ["One", "Two"]
    assert errors == []


async def test_write_that_is_under_way_does_not_outlive_forgetting(api):
    conversation = conversation_on(api.options(), [])
    finish = await stalled(api, "request", conversation.write(say("A secret")))
    await conversation.forget_session()
    await finish()
    assert (api.ann.history("s"), conversation.known()) == ([], [])


async def test_slow_read_does_not_hide_a_later_write(api):
    conversation = conversation_on(api.options(), [])
    finish = await stalled(api, "response", conversation.window())
    await conversation.write(say("One"))
    assert [entry.text for entry in await finish()] == ["One"]


async def test_refusal_goes_to_the_object_that_wrote_and_flush_raises_it(ann):
    first, second = conversation_on(ann.options, mine := []), conversation_on(ann.options, theirs := [])
    first.hold(say("One"), Append([Entry("tool", "", b"x" * 4_000_000)]), say("Two"))
    with pytest.raises(TooLargeError):
        await second.flush()
    assert (texts(ann), len(mine), theirs) == (["One", "Two"], 1, [])


async def test_session_that_is_given_up_tells_its_own_writer(api, monkeypatch):
    monkeypatch.setattr(buffer, "MOST_SESSIONS", 1)
    api.refused, options = {"persist"}, api.options()
    first, second = conversation_on(options, mine := [], "a"), conversation_on(options, [], "b")
    first.hold(say("One"))
    await second.write(say("Two"))
    assert ("1 were given up" in str(mine), first.known()) == (True, [])
    await second.forget_session()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_leaves_held_writes_to_its_parent(ann):
    conversation = conversation_on(ann.options, [])
    conversation.hold(say("One"))
    if not (child := os.fork()):
        os._exit(len(conversation.known()))
    assert os.waitpid(child, 0)[1] == 0
    blocking(conversation.flush())
    assert texts(ann) == ["One"]
