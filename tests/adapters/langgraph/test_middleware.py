from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
)
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from memcroft import InvalidRequestError
from memcroft_langgraph import MemcroftMiddleware
from tests.support.agents import ROOT, done, run_guide, run_python, texts
from tests.support.langchain_model import ScriptedModel, call, weather

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"
THREAD = {"configurable": {"thread_id": "today"}}


def memory(options):
    return MemcroftMiddleware(**options, timeout=60, recall_timeout=60)


@pytest.mark.parametrize("order", [1, -1])
def test_address_that_pii_middleware_redacts_reaches_no_request(api, order):
    middleware = [PIIMiddleware("email", apply_to_output=True), memory(api.options())][::order]
    model = ScriptedModel(script=["I will write to ann@example.com"])
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    for message in ("Write to ann@example.com", QUESTION):
        agent.invoke({"messages": message}, THREAD)
    assert "example.com" not in str(api.bodies)
    assert texts(api.ann)[:2] == ["Write to [REDACTED_EMAIL]", "I will write to [REDACTED_EMAIL]"]


def test_summary_in_the_middle_of_a_turn_is_not_stored_and_what_it_replaced_is_recalled(api):
    api.ann.remember("My parrot is green.")
    model = ScriptedModel(script=["Noted.", call(city="Oslo"), "It is."])
    summarise = SummarizationMiddleware(
        ScriptedModel(script=["A summary"] * 3), trigger=("messages", 5), keep=("messages", 2)
    )
    agent = create_agent(
        model, [weather], middleware=[summarise, memory(api.options())], checkpointer=InMemorySaver()
    )
    agent.invoke({"messages": FACT}, THREAD)
    api.take()
    agent.invoke({"messages": "Is my parrot green?"}, THREAD)
    assert "Is my parrot" not in str(model.prompts[-1]) and "My parrot is green." in str(model.prompts[-1])
    assert api.take() == ["briefing", *["persist"] * 4]
    assert texts(api.ann, kinds=["turn"]) == [FACT, "Noted.", "Is my parrot green?", "It is."]
    agent.invoke({"messages": QUESTION}, THREAD)
    assert f"session today] {FACT}" in model.prompts[-1][-1][1]


def test_interrupt_that_another_process_resumes_stores_each_message_once(api):
    api.ann.remember(FACT)
    saver, model = InMemorySaver(), ScriptedModel(script=[call(city="Oslo")])

    def process():
        middleware = [HumanInTheLoopMiddleware({"weather": True}), memory(api.options())]
        return create_agent(model, [weather], middleware=middleware, checkpointer=saver)

    assert "__interrupt__" in process().invoke({"messages": QUESTION}, THREAD)
    process().invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert FACT in model.prompts[1][0][1] and len(done(api.ann)) == 1
    assert [one.content for one in api.ann.history("today")] == [QUESTION, "", "Sunny in Oslo", "Noted."]


def test_with_no_checkpointer_only_the_new_exchange_of_a_whole_history_is_stored(ann):
    agent, history = create_agent(ScriptedModel(), middleware=[memory(ann.options)]), []
    for question in (FACT, QUESTION, QUESTION):
        agent.invoke({"messages": [*history, ("user", question)]})
        history += [("user", question), ("assistant", "Noted.")]
    assert [(message.role, message.content) for message in ann.history("langchain")] == history


def test_only_words_are_stored_of_blocks_and_an_edited_message_is_a_new_one(ann):
    ann.remember(FACT)
    answer = AIMessage([{"type": "reasoning", "reasoning": "Pondering"}, {"type": "text", "text": "Kiwi."}])
    agent = create_agent(model := ScriptedModel(script=[answer]), middleware=[memory(ann.options)])
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    agent.invoke({"messages": [HumanMessage([{"type": "text", "text": QUESTION}, image], id="1")]})
    agent.invoke({"messages": [HumanMessage("And my cat?", id="1"), ("system", "Be brief.")]})
    assert FACT in model.prompts[0][0][1]
    assert texts(ann, kinds=["turn"]) == [QUESTION, "Kiwi.", "And my cat?", "Noted."]


def test_user_comes_from_the_option_before_the_context(local_store):
    @dataclass
    class Context:
        user_id: str
        team: str | None = "red"

    def run(context, **options):
        middleware = memory({"client": local_store.client, **options})
        create_agent(ScriptedModel(), middleware=[middleware]).invoke({"messages": FACT}, context=context)

    run(Context("ann"))
    run(Context("nobody"), user_id="bob")
    run(Context("nobody"), user_id=lambda runtime: runtime.context.team)
    with pytest.raises(InvalidRequestError, match="user_id"):
        run(Context("nobody", None), user_id=lambda runtime: runtime.context.team)
    with pytest.raises(InvalidRequestError, match=r"no user.*context=\{'user_id'"):
        run(None)
    assert sorted(local_store.client.spaces()) == ["ann", "bob", "red"]


def test_flush_sends_what_an_outage_held(api):
    api.refused = {"persist"}
    create_agent(ScriptedModel(), middleware=[middleware := memory(api.options())]).invoke({"messages": FACT})
    api.refused = set()
    middleware.flush()
    assert texts(api.ann) == [FACT, "Noted."]


def test_example_runs(local_store):
    printed = run_python(ROOT / "examples/langgraph_agent.py", MEMCROFT_URL=local_store.url)
    assert "| user] I always want an aisle seat" in printed and "{'meal': 'vegetarian'}" in printed


def test_guide_runs(local_store, monkeypatch):
    monkeypatch.setenv("MEMCROFT_URL", local_store.url)
    model = ScriptedModel(script=["Noted.", "An aisle seat."])
    run_guide("langgraph.md", model=model)
    assert "user] I fly aisle." in str(model.prompts[1])


def test_named_tools_serve_a_sync_run_whose_user_comes_from_a_function(ann):
    middleware = MemcroftMiddleware(
        client=ann.options["client"], user_id=lambda runtime: runtime.context["who"], tools=["profile"]
    )
    model = ScriptedModel(script=[call("update_profile", field="name", value="Maya", quote="Maya")])
    create_agent(model, middleware=[middleware]).invoke({"messages": "im Maya"}, context={"who": "ann"})
    assert list(model.offered) == ["update_profile"] and ann.profile().fields["name"][0].quote == "Maya"
    with pytest.raises(InvalidRequestError, match="tools must be a list"):
        MemcroftMiddleware(**ann.options, tools=["recal"])


@pytest.mark.parametrize("order", [1, -1])
def test_result_that_pii_middleware_redacts_reaches_no_request(api, order):
    def owner():
        """Finds the owner."""
        return "It is ann@example.com"

    middleware = [PIIMiddleware("email", apply_to_tool_results=True), memory(api.options())][::order]
    create_agent(ScriptedModel(script=[call("owner")]), [owner], middleware=middleware).invoke(
        {"messages": QUESTION}
    )
    assert "example.com" not in str(api.bodies) and done(api.ann)[0][3] == "It is [REDACTED_EMAIL]"


@pytest.mark.parametrize("order", [1, -1])
def test_call_that_is_retried_is_one_action(ann, order):
    faults, meanwhile = [TimeoutError()] * 2, []

    def refund():
        """Refunds."""
        meanwhile.extend(one[2] for one in done(ann))
        if faults:
            raise faults.pop()
        return "Refunded"

    middleware = [ToolRetryMiddleware(initial_delay=0), memory(ann.options)][::order]
    create_agent(ScriptedModel(script=[call("refund")]), [refund], middleware=middleware).invoke(
        {"messages": QUESTION}
    )
    assert done(ann) == [("refund", "", "succeeded", "Refunded")] and meanwhile == ["unknown"] * 3


def test_call_that_is_interrupted_and_replayed_is_one_action(ann):
    made = call("refund")

    def refund():
        """Refunds."""
        result = ToolMessage(interrupt("Sure?"), tool_call_id=made.tool_calls[0]["id"])
        return Command(update={"messages": [result]})

    model, middleware = ScriptedModel(script=[made]), [memory(ann.options)]
    agent = create_agent(model, [refund], middleware=middleware, checkpointer=InMemorySaver())
    agent.invoke({"messages": QUESTION}, THREAD)
    waiting = agent.get_state(THREAD).config
    assert done(ann) == [("refund", "", "unknown", None)]
    agent.invoke(Command(resume="Refunded"), THREAD)
    agent.invoke(None, waiting)
    assert done(ann) == [("refund", "", "succeeded", "Refunded")]
