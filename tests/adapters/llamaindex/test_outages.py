import pytest
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.tools import FunctionTool

from memcroft import AuthenticationError, DeadlineError, TooLargeError, UnavailableError
from memcroft_llamaindex import MemcroftChatStore, MemcroftMemory
from tests.support.agents import texts
from tests.support.llamaindex_llm import ask, assistant, call, contents, user


async def test_slow_recall_is_cut_off_reported_once_and_not_shown_as_nothing_known(api):
    api.dripping, errors = {"briefing"}, []
    memory = MemcroftMemory.from_defaults(**api.options(), recall_timeout=0.1, on_error=errors.append)
    llm = await ask(memory, "Weather?", call(city="Oslo"), call(city="Rome"))
    assert [type(error) for error in errors] == [DeadlineError]
    assert ("unavailable" in llm.seen, "Nothing relevant" in llm.seen) == (True, False)
    await ask(memory, "Weather?")
    assert len(errors) == 2


async def test_turns_go_on_in_an_outage_and_their_writes_follow_in_order(api, caplog):
    options, stages = api.options(), []
    memory = MemcroftMemory.from_defaults(**options, on_error=lambda stage, error: stages.append(stage))
    await ask(memory, "One")
    api.refused = {"*"}
    assert contents((await ask(memory, "Two")).prompts[-1])[:2] == ["One", "Noted."]
    assert stages == ["persist", "history", "recall"]
    assert "A write to memory failed" in caplog.text
    assert "Two" not in caplog.text
    api.refused = set()
    del memory
    await ask(MemcroftMemory.from_defaults(**options), "Three")
    assert texts(api.ann) == ["One", "Noted.", "Two", "Noted.", "Three", "Noted."]


async def test_write_whose_reply_was_lost_is_stored_and_shown_once(api):
    memory = MemcroftMemory.from_defaults(**api.options(), recall=False)
    api.unanswered = {"persist"}
    await memory.aput(user("Oslo"))
    assert contents(await memory.aget()) == ["Oslo"]
    api.unanswered = set()
    await memory.aput(assistant("Noted."))
    assert contents(await memory.aget()) == texts(api.ann) == ["Oslo", "Noted."]


async def test_failed_history_read_overwrites_nothing(api):
    await ask(MemcroftMemory.from_defaults(**api.options()), "One")
    api.refused = {"history"}
    memory = MemcroftMemory.from_defaults(**api.options(), recall=False)
    llm = await ask(memory, "Two", chat_history=[user("One"), assistant("Noted.")])
    assert contents(llm.prompts[-1]) == ["One", "Noted.", "Two"]
    api.refused = set()
    memory.flush()
    assert contents(api.ann.history(active=True)) == texts(api.ann) == ["One", "Noted.", "Two", "Noted."]


async def test_held_write_does_not_bring_back_a_forgotten_session(api):
    memory = MemcroftMemory.from_defaults(**api.options())
    api.refused = {"persist"}
    await memory.aput(user("A secret"))
    api.refused = set()
    memory.forget_session()
    await ask(memory, "Hello")
    assert texts(api.ann) == ["Hello", "Noted."]


async def test_hung_store_costs_a_turn_a_bounded_number_of_waits(api):
    api.dripping = {"*"}
    memory = MemcroftMemory.from_defaults(**api.options(), timeout=0.1, recall_timeout=0.1)
    await ask(memory, "Weather?", call(city="Oslo"), call(city="Rome"))
    assert api.take() == ["persist", "briefing", "persist"]
    api.dripping = set()
    memory.forget_session()


async def test_errors_keep_their_type_through_sync_wrappers(api):
    memory = MemcroftMemory.from_defaults(user_id="ann", url=api.url, api_key="wrong")
    for action in (memory.get_all, memory.forget_session, memory.forget_user):
        with pytest.raises(AuthenticationError):
            action()


async def test_store_alone_raises_and_does_not_repeat_a_write_that_it_reported(api):
    store, api.refused = MemcroftChatStore(**api.options()), {"*"}
    for action in (store.get_messages("s"), store.add_message("s", user("Oslo"))):
        with pytest.raises(UnavailableError):
            await action
    api.refused = set()
    await store.add_message("s", user("Oslo"))
    assert texts(api.ann) == ["Oslo"]


# Small enough to be taken up, and too large for the store once each character is escaped.
REFUSED = ChatMessage(role="tool", content="\x01" * 450_000)


@pytest.mark.parametrize("together", [False, True], ids=["put apart", "put together"])
async def test_refused_message_among_held_ones_is_the_only_loss_and_is_reported(api, together):
    errors, api.refused = [], {"persist"}
    memory = MemcroftMemory.from_defaults(**api.options(), recall=False, on_error=errors.append)
    await memory.aput(user("I am allergic to nuts"))
    api.refused = set()
    rest = [REFUSED, REFUSED, assistant("Noted.")]
    for messages in [rest] if together else [[message] for message in rest]:
        await memory.aput_messages(messages)
    assert contents(api.ann.history()) == contents(await memory.aget()) == ["I am allergic to nuts", "Noted."]
    assert [type(error) for error in errors] == [UnavailableError, TooLargeError, TooLargeError]


async def test_refused_message_in_a_new_history_is_the_only_loss(ann):
    errors = []
    memory = MemcroftMemory.from_defaults(**ann.options, recall=False, on_error=errors.append)
    await memory.aput(user("Old"))
    await memory.aset([user("New"), REFUSED, assistant("Noted.")])
    assert contents(await memory.aget_all()) == ["New", "Noted."]
    assert [type(error) for error in errors] == [TooLargeError]


async def test_store_that_raises_writes_nothing_of_a_refused_batch(ann):
    with pytest.raises(TooLargeError):
        await MemcroftChatStore(**ann.options).add_messages("s", [user("Oslo"), REFUSED])
    assert ann.history("s") == []


async def test_call_whose_result_was_refused_is_still_answered_in_later_prompts(ann):
    memory = MemcroftMemory.from_defaults(**ann.options, recall=False, tokenizer_fn=str.split)
    huge = FunctionTool.from_defaults(lambda city: REFUSED.content, name="weather")
    await ask(memory, "Weather?", call(city="Oslo"), "Wet.", tools=[huge])
    prompt = (await ask(memory, "Thanks")).prompts[-1]
    assert [message.role.value for message in prompt] == ["user", "assistant", "tool", "assistant", "user"]
    assert prompt[2].additional_kwargs["tool_call_id"] == "weather-Oslo"
