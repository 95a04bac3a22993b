import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.base.llms import types
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.chat_engine import CondensePlusContextChatEngine, ContextChatEngine, SimpleChatEngine
from llama_index.core.memory import BaseMemoryBlock, InsertMethod, Memory, StaticMemoryBlock
from llama_index.core.memory.memory import DEFAULT_MEMORY_BLOCKS_TEMPLATE
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from memcroft import AsyncMemcroft, InvalidRequestError
from memcroft_llamaindex import MemcroftMemory, memcroft_tools
from tests.support.agents import HOSTILE_TEXTS, done, run_guide, texts
from tests.support.llamaindex_llm import ScriptedLLM, ask, assistant, call, contents, user, weather

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"
SMALL = {"token_limit": 40, "token_flush_size": 5, "tokenizer_fn": str.split}


def memory_of(options, session="today", **more):
    return MemcroftMemory.from_defaults(session_id=session, **options, **more)


class Documents(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text="A manual."), score=1.0)]


class Collector(BaseMemoryBlock[str]):
    name: str = "collector"
    got: list = []  # noqa: RUF012

    async def _aget(self, messages=None, **_):
        return ""

    async def _aput(self, messages):
        self.got += contents(messages)


async def test_two_messages_are_recalled_in_another_session_on_every_transport(store):
    options = {"user_id": "ann", "client": store.client}
    await ask(memory_of(options, "monday"), FACT)
    memory = memory_of(options)
    assert isinstance(memory, Memory)
    assert f"| user] {FACT}" in (await ask(memory, QUESTION)).seen


@pytest.mark.parametrize("options", [{}, {"user_id": " "}, {"user_id": 7}, {"user_id": "a", "space": "b"}])
def test_missing_or_ambiguous_user_is_refused(local_store, options):
    with pytest.raises(InvalidRequestError, match="user_id"):
        MemcroftMemory.from_defaults(client=local_store.client, **options)


def test_misspelt_option_is_refused(ann):
    with pytest.raises(TypeError, match="sesion_id"):
        memory_of(ann.options, sesion_id="x")


async def test_users_with_the_same_session_see_nothing_of_each_other(ann, local_store):
    await ask(memory_of(ann.options), FACT)
    llm = await ask(memory_of({"space": "bob", "client": local_store.client}), QUESTION)
    assert "Kiwi" not in llm.seen
    assert "Nothing relevant is known" in llm.seen


async def test_saying_the_same_again_is_another_turn(ann):
    memory = memory_of(ann.options)
    for city in ("Oslo", "Rome", "Oslo"):
        await memory.aput(user(city))
    assert texts(ann) == ["Oslo", "Rome", "Oslo"]


async def test_run_makes_one_read_one_recall_and_two_writes_and_two_more_for_each_action(api):
    memory = memory_of(api.options())
    for script in ((), (call(city="Oslo"), call(city="Rome")), ()):
        await ask(memory, "How is the weather?", *script)
        assert api.take() == ["persist", "history", "briefing", *["persist"] * (2 * len(script) + 1)]


async def test_tool_write_and_delete_renew_the_recall(ann):
    tools = memcroft_tools(**ann.options)
    llm = await ask(memory_of(ann.options), QUESTION, call("add_memory", text=FACT), tools=tools)
    assert ["Kiwi" in prompt[0].content for prompt in llm.prompts] == [False, True]
    [note] = ann.memories(kinds=["note"])
    llm = await ask(
        memory_of(ann.options, "next"), QUESTION, call("delete_memory", memory_id=note.id), tools=tools
    )
    assert ["Kiwi" in prompt[0].content for prompt in llm.prompts] == [True, False]


@pytest.mark.parametrize("system_prompt", [None, "Be brief."])
@pytest.mark.parametrize("kind", [FunctionAgent, ReActAgent])
async def test_recall_reaches_agents(ann, kind, system_prompt):
    ann.remember(FACT)
    llm = ScriptedLLM()
    await kind(llm=llm, tools=[weather], system_prompt=system_prompt).run(
        QUESTION, memory=memory_of(ann.options)
    )
    assert llm.seen.count(FACT) == 1


async def test_recall_reaches_both_sides_of_a_handoff(api):
    api.ann.remember(FACT)
    llm = ScriptedLLM(script=[call("handoff", to_agent="vet", reason="birds")])
    agents = [FunctionAgent(name=name, description=name, llm=llm) for name in ("desk", "vet")]
    await AgentWorkflow(agents, root_agent="desk").run(QUESTION, memory=memory_of(api.options()))
    assert [FACT in str(contents(prompt)) for prompt in llm.prompts] == [True, True]
    assert api.take().count("briefing") == 1


@pytest.mark.parametrize("kind", [SimpleChatEngine, ContextChatEngine, CondensePlusContextChatEngine])
def test_recall_reaches_chat_engines_within_four_requests(api, kind):
    api.ann.remember(FACT)
    llm, retriever = ScriptedLLM(), {} if kind is SimpleChatEngine else {"retriever": Documents()}
    engine = kind.from_defaults(llm=llm, memory=memory_of(api.options()), **retriever)
    for _ in range(2):
        engine.chat(QUESTION)
        assert FACT in llm.seen
        assert sorted(api.take()) == ["briefing", "history", "persist", "persist"]


async def test_query_is_the_current_question_however_it_is_given(api):
    memory = memory_of(api.options())
    await memory.aput(user("first"))
    await memory.aget(initial_token_count=3, unknown=True)
    await memory.aget(input="second")
    await memory.aget(input=user("third"))
    assert [body["messages"][-1]["content"] for name, body in api.bodies if name == "briefing"] == [
        "first",
        "second",
        "third",
    ]


async def test_three_reads_are_equal_and_store_no_recall(ann):
    ann.remember(FACT)
    memory = memory_of(ann.options)
    await ask(memory, QUESTION)
    assert await memory.aget() == await memory.aget() == await memory.aget()
    assert contents(await memory.aget_all()) == [QUESTION, "Noted."]


async def test_recall_omits_the_window_and_keeps_its_budget(ann):
    ann.remember_many([{"text": f"My parrot knows word {n}: " + f"squawk{n} " * 20} for n in range(8)])
    memory = memory_of(ann.options, budget_chars=600)
    await ask(memory, FACT)
    llm = await ask(memory, QUESTION)
    assert llm.seen.count(FACT) == 1
    assert 200 < len(await memory.memory_blocks[0].aget([user("Which word does my parrot know?")])) <= 600


@pytest.mark.parametrize("template", [None, DEFAULT_MEMORY_BLOCKS_TEMPLATE], ids=["ours", "stock"])
@pytest.mark.parametrize("text", HOSTILE_TEXTS)
async def test_stored_markup_stays_inert(ann, text, template):
    ann.remember(text)
    memory = memory_of(ann.options, memory_blocks_template=template)
    [message] = (await ask(memory, "What is it my parrot says?")).prompts[-1]
    assert {block.block_type for block in message.blocks} == {"text"}
    assert " ".join(text.split()).translate(str.maketrans("<>", "‹›")) in message.content
    assert message.content.count("</memory>") == 1


async def test_only_what_was_said_is_recallable(ann):
    memory = memory_of(ann.options)
    await memory.aput(ChatMessage(role="system", content="Secret prompt"))
    await ask(memory, "Weather?", call(city="Oslo"), "<think>hmm</think>Wet.")
    await ask(
        memory, "Again?", call(city="Rome"), tools=[FunctionTool.from_defaults(weather, return_direct=True)]
    )
    assert texts(ann) == ["Weather?", "Wet.", "Again?"]


async def test_react_trace_is_kept_and_only_its_answer_indexed(ann):
    script = ['Thought: look\nAction: weather\nAction Input: {"city": "Oslo"}', "Thought: done\nAnswer: Wet."]
    stock = Memory.from_defaults()
    for memory in (stock, memory_of(ann.options)):
        await ReActAgent(llm=ScriptedLLM(script=list(script)), tools=[weather]).run("Weather?", memory=memory)
    assert await memory_of(ann.options).aget_all() == await stock.aget_all()
    assert texts(ann) == ["Weather?", "Wet."]


@pytest.mark.parametrize("limits", [{}, SMALL], ids=["roomy", "flushing"])
@pytest.mark.parametrize("last", [100, 4], ids=["growing", "sliding"])
async def test_chat_history_argument_indexes_each_message_once(ann, limits, last):
    history, ids = [], []
    for number in range(5):
        question, given = f"Question {number} with a few more words", history[-last:]
        given = [ChatMessage(role="system", content="Rules"), *given]
        memory = memory_of(ann.options, recall=False, **limits)
        llm = await ask(memory, question, call(city="Oslo"), chat_history=given)
        assert limits or contents(llm.prompts[0]) == [*contents(given), question]
        assert llm.prompts[0][0].content == "Rules"
        history += [user(question), assistant("Noted.")]
        assert texts(ann) == contents(history)
        ids, earlier = [one.id for one in ann.memories(oldest_first=True)], ids
        assert ids[: len(earlier)] == earlier


async def test_question_that_comes_only_in_chat_history_is_stored_and_recalled_for(api):
    api.ann.remember(FACT)
    assert FACT in (await ask(memory_of(api.options()), None, chat_history=[user(QUESTION)])).seen
    assert texts(api.ann, kinds=["turn"]) == [QUESTION, "Noted."]
    assert len(api.take()) == 4


async def test_edited_history_becomes_the_window_and_can_still_be_forgotten(ann, local_store):
    memory = memory_of(ann.options, recall=False)
    await memory.aput_messages([user(FACT), assistant("One"), user("More"), assistant("Two")])
    await memory.aset([user(FACT), assistant("Other")])
    assert contents(await memory.aget()) == contents(await memory.aget_all()) == [FACT, "Other"]
    assert sorted(texts(ann)) == sorted([FACT, "One", "More", "Two", "Other"])
    ann.forget(ids=[one.id for one in ann.memories() if one.text == FACT])
    assert "Kiwi" not in local_store.raw()


async def test_empty_chat_history_wipes_nothing(ann):
    await ask(memory_of(ann.options), FACT)
    assert len(await memory_of(ann.options, chat_history=[]).aget_all()) == 2


async def test_reset_empties_the_history_and_keeps_long_term_memory(ann):
    memory = memory_of(ann.options)
    await ask(memory, FACT)
    await memory.areset()
    assert await memory_of(ann.options).aget_all() == []
    [message] = (await ask(memory, QUESTION)).prompts[-1]
    assert FACT in message.content


async def test_forgetting_counts_and_spares_other_sessions_and_surfaces(ann):
    ann.remember("From the API")
    memory = memory_of(ann.options)
    await ask(memory, FACT, call(city="Oslo"))
    await ask(memory_of(ann.options, "other"), "Hello there")
    assert (memory.forget_session(), ann.history("today"), ann.count()) == (3, [], 3)
    assert "Kiwi" not in str(await memory.aget())
    assert (memory.forget_user(), texts(ann)) == (2, ["From the API"])


async def test_flush_keeps_the_system_message_opens_with_the_user_and_feeds_other_blocks(ann):
    collector = Collector()
    memory = memory_of(ann.options, memory_blocks=[collector], recall=False, **SMALL)
    await memory.aput(ChatMessage(role="system", content="Rules"))
    questions = [f"Question {number} with a few more words" for number in range(6)]
    for question in questions:
        await ask(memory, question, call(city="Oslo"))
    window = await memory_of(ann.options, recall=False).aget()
    assert [message.role.value for message in window[:2]] == ["system", "user"]
    assert [text for text in collector.got + contents(window) if text in questions] == questions
    assert len(window) < 12
    assert contents(await memory.aget_all()).count("Rules") == 1
    assert len(texts(ann)) == 12


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("ThinkingBlock", {"content": "word " * 50}),
        ("ToolCallBlock", {"tool_name": "t", "tool_kwargs": {"text": "word " * 50}}),
    ],
)
async def test_thinking_and_tool_calls_count_towards_the_limit(ann, kind, fields):
    if not hasattr(types, kind):
        pytest.skip(f"This LlamaIndex has no {kind}.")
    memory = memory_of(ann.options, recall=False, **SMALL)
    heavy = ChatMessage(role="assistant", blocks=[getattr(types, kind)(**fields)])
    await memory.aput_messages([user("One"), heavy, user("Two")])
    assert (contents(await memory.aget()), texts(ann)) == (["Two"], ["One", "Two"])


async def test_concurrent_writers_lose_nothing_and_flush_each_message_once(api):
    collectors = [Collector(), Collector()]
    memories = [memory_of(api.options(), memory_blocks=[one], recall=False, **SMALL) for one in collectors]
    lines = [[f"Writer {writer} says thing number {n}" for n in range(8)] for writer in "AB"]

    async def write(memory, own):
        for line in own:
            await memory.aput(user(line))
            await memory.aget()

    await asyncio.gather(*map(write, memories, lines))
    stored = [message.content for message in api.ann.history("today")]
    assert [[line for line in stored if line in own] for own in lines] == lines
    window = contents(await memory_of(api.options(), recall=False).aget())
    assert window == stored[-len(window) :]
    assert sorted(collectors[0].got + collectors[1].got) == sorted(stored[: -len(window)]) != []


async def test_system_insertion_and_other_blocks_work(ann):
    ann.remember(FACT)
    block = StaticMemoryBlock(name="rules", static_content="Speak Norwegian.")
    memory = memory_of(ann.options, insert_method=InsertMethod.SYSTEM, memory_blocks=[block])
    system, question = (await ask(memory, QUESTION)).prompts[-1]
    assert (FACT in system.content, "Norwegian" in system.content, question.content) == (True, True, QUESTION)


async def test_persist_false_recalls_and_stores_nothing(ann):
    ann.remember(FACT)
    memory = memory_of(ann.options, persist=False)
    await ask(memory, "Hello")
    llm = await ask(memory, QUESTION)
    assert (FACT in llm.seen, len(llm.prompts[-1]), texts(ann), ann.sessions()) == (True, 3, [FACT], [])


async def test_scope_confines_writes_and_recall(ann):
    await ask(memory_of(ann.options, "one", scope="/home"), FACT)
    assert FACT not in (await ask(memory_of(ann.options, "two", scope="/work"), QUESTION)).seen
    assert FACT in (await ask(memory_of(ann.options, "three", scope="/home"), QUESTION)).seen


async def test_sync_chats_work_inside_a_loop_and_in_many_loops(api):
    errors = []
    engine = SimpleChatEngine.from_defaults(
        llm=ScriptedLLM(), memory=memory_of(api.options(), on_error=errors.append)
    )
    for number in range(10):
        engine.chat(f"Inside {number}")
        await asyncio.to_thread(asyncio.run, engine.achat(f"Apart {number}"))
    assert (errors, api.ann.count()) == ([], 40)


async def test_read_between_runs_shows_what_others_wrote_and_forgot(api):
    note, memory = api.ann.remember(FACT), memory_of(api.options())
    await ask(memory, QUESTION)
    api.ann.forget(ids=[note.id])
    assert "Kiwi" not in str(await memory.aget())
    await memory.aput(user("Mine"))
    for text in ("Theirs", "More"):
        await memory_of(api.options()).aput(assistant(text))
        assert (await memory.aget())[-1].content == text


async def test_resuming_under_a_smaller_limit_flushes_before_the_model_is_asked(api):
    await memory_of(api.options()).aput_messages([user("word " * 50), assistant("Noted.")])
    assert (await ask(memory_of(api.options(), recall=False, **SMALL), "Next")).seen == "Next"


async def test_streamed_chat_is_stored(ann):
    engine = SimpleChatEngine.from_defaults(llm=ScriptedLLM(), memory=memory_of(ann.options))
    assert [word async for word in (await engine.astream_chat(FACT)).async_response_gen()] == ["Noted."]
    assert texts(ann) == [FACT, "Noted."]


@pytest.mark.parametrize(
    "extra", [[], [types.ImageBlock(url="https://example.com/a.png")]], ids=["text", "image"]
)
async def test_blocks_are_laid_out_as_the_stock_template_does(ann, extra):
    ann.remember(FACT)
    blocks = [StaticMemoryBlock(name="rules", static_content=[types.TextBlock(text="One\nTwo"), *extra])]
    ours, stock = (
        memory_of(ann.options, memory_blocks=blocks, memory_blocks_template=template)
        for template in (None, DEFAULT_MEMORY_BLOCKS_TEMPLATE)
    )
    assert await ours.aget(QUESTION) == await stock.aget(QUESTION)


def test_setting_the_history_does_not_make_another_surfaces_unindexed_talk_recallable(ann):
    ann.persist([{"role": "user", "content": text, "index": False} for text in ("One", "Two")])
    memory = MemcroftMemory.from_defaults(**ann.options)
    for before in ([], [user("Zero")], []):
        memory.set([*before, *memory.get_all()])
    assert texts(ann) == ["Zero"]
    assert contents(memory.get_all()) == ["Zero", "One", "Two"]


async def test_async_client_is_taken_and_no_call_needs_the_loops_threads(api):
    class NoThreads(ThreadPoolExecutor):
        def submit(self, *_):
            raise AssertionError("The default executor was used.")

    api.ann.remember(FACT)
    options = {"user_id": "ann", "client": AsyncMemcroft(api.options()["client"])}
    loop, memory = asyncio.get_running_loop(), memory_of(options)
    loop.set_default_executor(NoThreads())
    await memory.aput(user(QUESTION))
    assert FACT in str(await memory.aget())
    assert FACT in (await memcroft_tools(**options)[1].acall(query=QUESTION)).content


async def test_tool_that_waits_for_an_event_after_a_handoff_is_one_action(ann):
    async def refund(ctx: Context) -> str:
        """Refunds."""
        return (await ctx.wait_for_event(HumanResponseEvent, InputRequiredEvent())).response

    desk = FunctionAgent(
        name="desk",
        description="Greets",
        llm=ScriptedLLM(script=[call("handoff", to_agent="till", reason="Money")]),
    )
    till = FunctionAgent(
        name="till", description="Pays", llm=ScriptedLLM(script=[call("refund")]), tools=[refund]
    )
    run = AgentWorkflow([desk, till], root_agent="desk").run("Refund me.", memory=memory_of(ann.options))
    async for event in run.stream_events():
        if isinstance(event, InputRequiredEvent):
            run.ctx.send_event(HumanResponseEvent(response="Refunded"))
    await run
    assert done(ann) == [("refund", "", "succeeded", "Refunded")]


def test_the_guide_runs(local_store, monkeypatch):
    monkeypatch.setenv("MEMCROFT_URL", local_store.url)
    model = ScriptedLLM(script=["Noted.", "An aisle seat."])
    guide = run_guide("llamaindex.md", model=model)
    assert "user] I fly aisle." in model.seen
    asyncio.run(guide["answer_with_block"]("I keep bees."))
    assert texts(local_store.client.space("ann"), session="trip") == ["I keep bees.", "Noted."]
