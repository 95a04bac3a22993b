import pytest
from llama_index.core.memory import InsertMethod, Memory

from memcroft_llamaindex import (
    MemcroftChatStore,
    MemcroftMemory,
    MemcroftMemoryBlock,
    memcroft_tools,
    save_turn,
)
from tests.support.agents import texts
from tests.support.llamaindex_llm import ask, assistant, call, user

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"
SMALL = {"token_limit": 20, "token_flush_size": 5, "tokenizer_fn": str.split}


def stock(block, session="today", **more):
    return Memory.from_defaults(session, memory_blocks=[block], insert_method=InsertMethod.USER, **more)


async def test_block_recalls_once_a_run_and_again_for_the_same_question_next_run(api):
    api.ann.remember(FACT)
    block = MemcroftMemoryBlock(**api.options(), instructions="Use these.", template="Known:\n{context}")
    for memory in (stock(block), *[stock(block)] * 2):
        llm = await ask(memory, QUESTION, call(city="Oslo"), call(city="Rome"))
        assert api.take().count("briefing") == 1
        assert "Use these.\nKnown:\n" in llm.seen
        assert FACT in llm.seen


@pytest.mark.parametrize(
    ("mode", "calls"), [("query", ["recall"]), ("profile", ["profile"]), ("full", ["briefing", "profile"])]
)
async def test_modes_show_each_memory_once_with_its_source_and_date(api, mode, calls):
    api.ann.remember(FACT, at="2024-03-01")
    api.ann.remember("Vegetarian since university.")
    text = await MemcroftMemoryBlock(**api.options(), mode=mode).aget([user(QUESTION)])
    assert api.take() == calls
    [line] = [line for line in text.split("\n") if FACT in line]
    assert "2024" in line
    assert "note" in line
    assert mode == "query" or "Vegetarian" in text


async def test_no_question_gives_the_profile(ann):
    ann.remember(FACT)
    assert FACT in await MemcroftMemoryBlock(**ann.options).aget([])


async def test_block_omits_what_its_window_holds(ann):
    block = MemcroftMemoryBlock(**ann.options)
    await ask(memory := stock(block), FACT)
    await block.remember(FACT, "Noted.")
    assert (await ask(memory, QUESTION)).seen.count(FACT) == 1
    assert FACT in (await ask(stock(block), QUESTION)).seen


async def test_truncation_drops_whole_memories_from_the_weakest_and_saves_enough(ann):
    ann.remember_many([{"text": f"My parrot knows {word}"} for word in ("opera", "maths", "Latin", "chess")])
    block = MemcroftMemoryBlock(**ann.options, tokenizer_fn=str.split)
    text = await block.aget([user("What is it my parrot knows?")])
    for tokens in (1, 12, 20):
        short = await block.atruncate(text, tokens)
        assert text.startswith(short + "\n")
        assert tokens <= len(text.split()) - len(short.split()) < tokens + 12
    assert [await block.atruncate([], 5), await block.atruncate(text, 1000)] == [None, None]
    llm = await ask(stock(block, token_limit=40, tokenizer_fn=str.split), "What is it my parrot knows?")
    assert 0 < llm.seen.count("- [") < text.count("- [")


async def test_shared_block_takes_the_session_from_each_call(ann):
    block = MemcroftMemoryBlock(**ann.options)
    for session in ("one", "two"):
        await ask(stock(block, session), f"In {session}")
    for session in ("one", "two", "one"):
        await block.remember(f"In {session}", "Noted.")
    assert [texts(ann, session=one) for one in ("one", "two")] == [["In one", "Noted."], ["In two", "Noted."]]


@pytest.mark.parametrize("ways", ["remember", "save", "save_turn", "remember save save_turn", "odd save", ""])
@pytest.mark.parametrize("holder", ["stock", "chat store", "memcroft"])
async def test_no_mix_of_ways_stores_a_turn_twice(ann, holder, ways):
    block = MemcroftMemoryBlock(**ann.options)
    memory = stock(block, **SMALL)
    if holder == "chat store":
        memory.sql_store = MemcroftChatStore(**ann.options)
    elif holder == "memcroft":
        memory = MemcroftMemory.from_defaults(
            session_id="today", memory_blocks=[block], **ann.options, **SMALL
        )
    questions = [f"I have now moved to {city}" for city in ("Oslo", "Rome", "Oslo", "Rome", "Bern")]
    for number, question in enumerate(questions):
        await ask(memory, question)
        for way in ways.split():
            if way == "remember" or (way == "odd" and number % 2):
                await block.remember(question, assistant("Noted."))
            elif way == "save_turn":
                save_turn(user=question, assistant="Noted.", session_id="today", **ann.options)
            elif way == "save":
                await block.save(memory)
    await block.save(memory)
    assert sorted(texts(ann)) == sorted([*questions, *["Noted."] * 5])


async def test_flushed_messages_can_be_declined(ann):
    memory = stock(MemcroftMemoryBlock(**ann.options, accept_short_term_memory=False), **SMALL)
    await memory.aput_messages([user("word " * 20), assistant("Noted."), user("More")])
    assert (len(await memory.sql_store.get_messages("today")), ann.count()) == (1, 0)


async def test_failed_save_is_reported_and_sent_with_the_next(api):
    errors, api.refused = [], {"*"}
    block = MemcroftMemoryBlock(**api.options(), on_error=errors.append)
    await block.remember("One", "Noted.")
    assert errors
    api.refused = set()
    await block.remember("Two", "Noted.")
    assert texts(api.ann) == ["One", "Noted.", "Two", "Noted."]


@pytest.mark.parametrize(
    "bad",
    [{"mode": "all"}, {"k": -1}, {"template": "none"}, {"budget_chars": 1}, {"session_id": ""}, {"kk": 1}],
)
def test_bad_option_is_refused_at_once(ann, bad):
    with pytest.raises(TypeError if "kk" in bad else ValueError, match=next(iter(bad))):
        MemcroftMemoryBlock(**ann.options, **bad)


@pytest.mark.parametrize("first", ["remember", "save", "save_turn", "flush"])
@pytest.mark.parametrize("gone", ["forgotten", "erased", "corrected"])
async def test_turn_that_the_memory_still_holds_does_not_come_back(ann, first, gone):
    block = MemcroftMemoryBlock(**ann.options)
    memory = stock(block, **SMALL)

    async def talk(*numbers):
        for number in numbers:
            await memory.aput_messages([user(f"Walk {number} was by the sea"), assistant(f"Good {number}")])

    await memory.aput_messages([user(FACT), assistant("Noted.")])
    if first == "remember":
        await block.remember(FACT, "Noted.", session_id="today")
    elif first == "save":
        await block.save(memory)
    elif first == "save_turn":
        save_turn(user=FACT, assistant="Noted.", session_id="today", **ann.options)
    else:
        await talk(1, 2, 3)
    [turn] = [one.id for one in ann.memories() if one.text == FACT]
    if gone == "corrected":
        ann.update(turn, text="My parrot is called Mango.")
    else:
        ann.erase() if gone == "erased" else ann.forget(ids=[turn])
    await talk(4, 5, 6)
    await block.save(memory)
    kept = texts(ann)
    assert FACT not in kept and len(kept) == len(set(kept)) and {"Good 4", "Good 6"} <= set(kept)
    await block.remember(FACT, "Noted.", session_id="today")
    assert FACT in texts(ann)


async def test_block_omits_a_long_message_that_its_window_holds_and_keeps_to_k(ann):
    long = "My parrot <Kiwi> can\n" + "talk and whistle " * 100
    ann.persist([{"role": "user", "content": long}])
    ann.remember_many(
        [{"text": f"My parrot can talk about {topic}"} for topic in ("opera", "maths", "chess")]
    )
    window = [user(long), assistant("Noted."), user("Can my parrot talk and whistle?")]
    text = await MemcroftMemoryBlock(**ann.options, k=2).aget(window)
    assert ("Kiwi" in text, text.count("- [")) == (False, 2)


async def test_full_mode_shows_no_line_twice_whatever_its_labels(ann):
    for day, text in enumerate([FACT, FACT, "Actually, my parrot is called Mango now, not Kiwi."], 1):
        ann.persist([{"role": "user", "content": text, "at": f"2025-03-0{day}T10:00Z"}], f"day-{day}")
    text = await MemcroftMemoryBlock(**ann.options, mode="full", recall_timeout=60).aget([user(QUESTION)])
    _, recalled = text.split("Recalled memories")
    assert (recalled.count(FACT), recalled.count("Mango")) == (1, 1)


async def test_words_that_the_window_holds_are_still_recalled_for_another_day(ann):
    ann.persist(
        [{"role": "user", "content": (said := "I had a migraine."), "at": "2025-03-01T10:00Z"}], "old"
    )
    assert "2025-03-01" in await MemcroftMemoryBlock(**ann.options, recall_timeout=60).aget([user(said)])


@pytest.mark.parametrize("saving", ["remember", "save", "flush"])
async def test_profiles_tool_stores_the_question_early_and_nothing_stores_it_again(ann, saving):
    block, said = MemcroftMemoryBlock(**ann.options, recall_timeout=60), "im Maya from Oslo"
    memory = Memory.from_defaults("trip", memory_blocks=[block], insert_method=InsertMethod.USER)
    await ask(memory, FACT, "Nice.")
    calls = call("update_profile", field="name", value="Maya", quote="Maya")
    beside = call("update_profile", field="location", value="Oslo", quote="Oslo")
    calls.additional_kwargs["tool_calls"] += beside.additional_kwargs["tool_calls"]
    await ask(memory, said, calls, tools=memcroft_tools(**ann.options))
    if saving == "flush":
        await block.aput(await memory.aget_all(), from_short_term_memory=True, session_id="trip")
    else:
        await (block.save(memory) if saving == "save" else block.remember(said, "Noted.", session_id="trip"))
    assert texts(ann, kinds=["turn"]) == [FACT, "Nice.", said, "Noted."]
    assert [one.quote for [one] in ann.profile().fields.values()] == ["Maya", "Oslo"]


async def test_profiles_tool_stores_nothing_for_a_memory_that_saves_nothing(ann):
    block = MemcroftMemoryBlock(**ann.options, accept_short_term_memory=False)
    for memory in (stock(block), MemcroftMemory(**ann.options, persist=False)):
        filling = call("update_profile", field="name", value="Maya", quote="Maya")
        assert "Error" in (await ask(memory, "im Maya", filling, tools=memcroft_tools(**ann.options))).seen
    assert ann.count() == 0


async def test_block_saves_the_question_before_its_action_and_only_once(ann):
    block = MemcroftMemoryBlock(**ann.options)
    await ask(stock(block), QUESTION, call(city="Oslo"), call(city="Rome"))
    await block.remember(QUESTION, "Noted.")
    assert [one.kind for one in ann.memories(oldest_first=True)] == ["turn", "action", "action", "turn"]
