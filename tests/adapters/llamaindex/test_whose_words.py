"""Histories that change, thinking that is replayed, and what LlamaIndex writes as the user."""

import pickle

import pytest
from llama_index.core.agent.workflow import CodeActAgent, FunctionAgent
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import InsertMethod, Memory

from memcroft_agents import conversation
from memcroft_llamaindex import MemcroftMemory, MemcroftMemoryBlock, memcroft_tools, save_turn
from tests.support.agents import texts
from tests.support.claude_model import Claude
from tests.support.llamaindex_llm import ScriptedLLM, ask, assistant, call, contents, user, weather

HELLO, OLD, NEW = "I have joined a gym.", "My locker number is 418.", "My locker number is 481."


@pytest.fixture
def options(local_store):
    """What connects as another process would."""
    return lambda: {"user_id": "ann", "client": local_store.client.with_options(), "timeout": 60}


def stock(options):
    block = MemcroftMemoryBlock(**options, recall_timeout=60)
    return Memory.from_defaults("today", memory_blocks=[block], insert_method=InsertMethod.USER), block


def chat(*words):
    """Questions are in capitals."""
    return [(user if word[0].isupper() else assistant)(word) for word in words]


@pytest.mark.parametrize("in_blocks", [ScriptedLLM().thinks_in_blocks, False])
@pytest.mark.parametrize("kind", ["memcroft", "stock"])
async def test_thinking_is_accepted_after_a_tool_forgets_and_stays_in_the_history(
    options, ann, kind, in_blocks
):
    note, connect = ann.remember(OLD), options()
    memory = stock(connect)[0] if kind == "stock" else MemcroftMemory(**connect, recall_timeout=60)
    script = ["Noted.", call(city="Oslo"), call("delete_memory", memory_id=note.id), call(city="Rome")]
    llm = ScriptedLLM(script=script, claude=Claude(), thinks_in_blocks=in_blocks)
    agent = FunctionAgent(llm=llm, tools=[weather, *memcroft_tools(**connect)])
    for question in (HELLO, "What is my locker number?"):
        await agent.run(question, memory=memory)
    assert llm.claude.replayed == [0, 0, 1, 0, 1] and "418" not in llm.seen
    kept = llm.claude.signatures_in([one.model_dump() for one in await memory.aget_all()])
    assert len(kept) == (5 if kind == "memcroft" else 3)


@pytest.mark.parametrize(
    ("given", "gone"),
    [
        ("A a B b X", "C c D d"),
        ("A a B b", "C c D d"),
        ("A a B x", "b C c D d"),
        ("A a B b C c D", "d"),
        ("C c X", "D d"),
        ("A a X b C c D d", "B"),
        ("X a B b C c D d", "A"),
        ("C c D d X", ""),
        ("A a D d X", ""),
        ("A d X", ""),
        ("Summary d X", ""),
        ("Summary ok B b C c D d", ""),
        ("A a Summary D d", ""),
        ("X", ""),
        ("B", ""),
        ("X a", ""),
    ],
)
def test_setting_a_history_forgets_what_it_replaces_and_nothing_that_it_only_leaves_out(
    options, ann, given, gone
):
    old = ["A", "a", "B", "b", "C", "c", "D", "d"]
    MemcroftMemory(**options()).put_messages(chat(*old))
    (memory := MemcroftMemory(**options())).set(chat(*given.split()))
    assert contents(memory.get_all()) == given.split()
    assert sorted(texts(ann)) == sorted({*old, *given.split()} - set(gone.split()))


def test_history_that_was_rewound_can_be_restored_and_a_repeated_opening_forgets_nothing(options, ann):
    memory = MemcroftMemory(**options())
    for history in ("A a B b", "A a C c", "A a B b"):
        memory.set(chat(*history.split()))
    memory.put_messages(chat("A", "a"))
    memory.set(chat("A", "a", "X"))
    assert sorted(texts(ann)) == sorted("AaBbAaX")


async def test_block_forgets_what_its_memory_replaced_before_that_turns_prompt(options, ann):
    memory, block = stock(options())
    await memory.aput_messages([user(HELLO), assistant("Good."), user(OLD), assistant("Noted.")])
    await block.save(memory)
    memory, block = stock(options())
    assert "418" not in (await ask(memory, NEW, chat_history=[user(HELLO), assistant("Good.")])).seen
    await block.save(memory)
    assert texts(ann) == [HELLO, "Good.", NEW, "Noted."]


async def test_same_words_of_two_speakers_are_two_turns(options, ann):
    for name in ("Ilse", "Omar", "Omar"):
        save_turn(ChatMessage(content="Count me in.", additional_kwargs={"name": name}), **options())
    assert [one.source.name for one in ann.memories(oldest_first=True)] == ["Ilse", "Omar"]


async def test_code_and_its_result_are_not_speech(options, ann):
    llm = ScriptedLLM(script=["<execute>print(6 * 7)</execute>", "It is 42."])
    await CodeActAgent(lambda code: "42", llm=llm).run(
        "What is six sevens?", memory=MemcroftMemory(**options())
    )
    assert texts(ann) == ["What is six sevens?", "It is 42."] and len(ann.history()) == 6


async def test_nested_agent_that_shares_the_memory_makes_no_turn(options, ann):
    async def research(task: str) -> str:
        """Looks things up."""
        await ask(memory, task, "Found one.")
        return "Found one."

    memory = MemcroftMemory(**options())
    await ask(memory, HELLO, call("research", task="I need a gym."), tools=[research])
    await memory.aset([user("Zero"), *await memory.aget_all()])
    assert sorted(texts(ann)) == sorted(["Zero", HELLO, "Noted."])


@pytest.mark.parametrize("way", ["set", "save"])
async def test_held_message_that_was_erased_is_not_saved_anew_from_the_applications_copy(api, way):
    connect, history = {**api.options(), "timeout": 60}, [user(OLD), assistant("Noted.")]
    ours, (theirs, block) = MemcroftMemory(**connect, session_id="today"), stock(connect)

    async def store():
        await (ours if way == "set" else theirs).aset(history)
        await (ours.aget() if way == "set" else block.save(theirs))

    api.refused = {"persist"}
    await store()
    api.ann.erase()
    api.refused = set()
    assert "418" not in str(await ours.aget(HELLO))
    history += [user(HELLO), assistant("Noted.")]
    for _ in range(2):
        await store()
    assert texts(api.ann) == [HELLO, "Noted."]


async def test_exchange_that_is_saved_after_an_erase_keeps_the_moment_of_its_run(options, ann):
    memory, block = stock(options())
    await ask(memory, OLD)
    ann.erase()
    await ask(memory, HELLO)
    await block.save(memory)
    assert texts(ann) == [HELLO, "Noted."]


@pytest.mark.parametrize("copy", ["pickle", "dict"])
def test_restored_memory_does_not_store_the_answer_to_an_erased_question(local_store, ann, copy):
    (memory := MemcroftMemory(user_id="ann", url=local_store.url, timeout=60)).put(user(OLD))
    dumped = pickle.dumps(memory) if copy == "pickle" else {**memory.to_dict(), "ticket": "elsewhere"}
    conversation._asked.entries.clear()
    ann.erase()
    memory = pickle.loads(dumped) if copy == "pickle" else MemcroftMemory.from_dict(dumped)
    memory.put(assistant("Locker 418, noted."))
    memory.put(assistant("Welcome back."))
    assert texts(ann) == ["Welcome back."]


@pytest.mark.parametrize("way", ["set", "save"])
@pytest.mark.parametrize("forgotten", ["Aa", "Bb", "AaBb"])
async def test_another_process_does_not_bring_back_what_was_forgotten_before_a_stored_message(
    options, ann, way, forgotten
):
    async def store(words):
        memory, block = stock(options())
        await (memory if way == "save" else MemcroftMemory(**options())).aset(chat(*words))
        await block.save(memory)

    await store("AaBbCc")
    ann.forget(ids=[one.id for one in ann.memories() if one.text in forgotten])
    for words in ("AaBbCcDd", "AaBbCcDdEe"):
        await store(words)
        assert texts(ann) == [word for word in words if word not in forgotten]


def test_history_that_lacks_what_another_surface_added_does_not_forget_it(options, ann):
    (memory := MemcroftMemory(**options())).put_messages(chat("A", "a"))
    ann.persist([{"role": "user", "content": "By phone"}])
    memory.set(chat("A", "a", "B"))
    assert sorted(texts(ann)) == ["A", "B", "By phone", "a"]


def test_two_conversations_of_one_session_that_open_alike_forget_nothing(options, ann):
    chats = {"one": [], "two": []}
    for name, words in [("one", "Aa"), ("two", "Aa"), ("two", "Bb"), ("one", "Cc"), ("two", "Dd")]:
        (memory := MemcroftMemory(**options())).set(chat(*chats[name]))
        memory.put_messages(chat(*words))
        chats[name] += words
    assert set(texts(ann)) == set("AaBbCcDd")


def test_memory_that_is_always_made_with_the_same_opening_forgets_nothing(options, ann):
    for words in ("Bb", "Cc", "Dd"):
        MemcroftMemory.from_defaults(chat_history=chat(*"Aa"), **options()).put_messages(chat(*words))
    assert sorted(texts(ann)) == sorted("AaBbCcDd")


def test_memory_that_is_made_with_an_edited_history_forgets_what_that_replaces(options, ann):
    for history, words in [("", "Aa"), ("Aa", "Bb"), ("Aa", "Cc")]:
        MemcroftMemory.from_defaults(chat_history=chat(*history), **options()).put_messages(chat(*words))
    assert texts(ann) == list("AaCc")


@pytest.mark.parametrize("each_turn", [True, False])
async def test_block_forgets_nothing_when_a_new_memory_opens_with_the_same_exchange(options, ann, each_turn):
    for text in (OLD, NEW):
        memory, block = stock(options())
        for question in (HELLO, text):
            await ask(memory, question)
            if each_turn or question == text:
                await block.save(memory)
    assert {OLD, NEW} < set(texts(ann))
