"""What LangChain writes itself, and histories that change."""

from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    ToolCallLimitMiddleware,
    after_model,
    before_model,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from memcroft_agents.buffer import buffers
from memcroft_langgraph import MemcroftMiddleware
from tests.support.agents import texts
from tests.support.claude_model import Claude
from tests.support.langchain_model import THINKING, ScriptedModel, call, weather

THREAD = {"configurable": {"thread_id": "today"}}
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})
HELLO, OLD, NEW = "I have joined a gym.", "My locker number is 418.", "My locker number is 481."


@pytest.fixture
def process(local_store):
    """Makes the agent anew on a connection of its own. All share `process.model`, and a checkpointer."""

    def make(*others, order=1, checkpointer=InMemorySaver(), tools=(weather,)):  # noqa: B008
        memory = MemcroftMiddleware(
            client=local_store.client.with_options(), user_id="ann", timeout=60, recall_timeout=60
        )
        return create_agent(
            make.model, tools, middleware=[memory, *others][::order], checkpointer=checkpointer
        )

    make.model = ScriptedModel()
    return make


def say(agent, *messages, config=THREAD):
    return agent.invoke({"messages": list(messages)}, config)["messages"]


@pytest.mark.parametrize("form", THINKING)
def test_every_form_of_signed_thinking_survives_a_resume_in_another_process(process, ann, form):
    model, approval = process.model, HumanInTheLoopMiddleware({"weather": True})
    model.claude, model.form, model.script = Claude(), form, ["Noted.", call(city="Oslo"), call(city="Rome")]
    say(first := process(approval), HELLO)
    say(first, "Which gym did I join?")
    ann.remember("My gym is called Lift.")
    process(approval).invoke(APPROVE, THREAD)
    assert len(model.claude.signatures_in(first.invoke(APPROVE, THREAD)["messages"])) == 4
    assert model.claude.replayed == [0, 0, 0, 0]


def test_reasoning_that_is_not_signed_stays_in_the_request(process):
    reasoning, seen = {"type": "reasoning", "id": "rs_1", "summary": []}, []
    process.model.script = [AIMessage([reasoning, "Noted."], additional_kwargs={"reasoning_content": "Hm"})]
    agent = process(
        wrap_model_call(
            lambda request, handler: seen.append(request.messages) or handler(request), name="spy"
        )
    )
    _, reply = say(agent, HELLO)
    say(agent, OLD)
    assert seen[-1][1] == reply


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("other", "script"),
    [
        (ModelRetryMiddleware(initial_delay=0, jitter=False), lambda: [ValueError("overloaded")] * 3),
        (ModelCallLimitMiddleware(run_limit=1), lambda: [call(city="Oslo")]),
        (ToolCallLimitMiddleware(run_limit=1, exit_behavior="end"), lambda: [call(city="A"), call(city="B")]),
    ],
    ids=["retry", "model limit", "tool limit"],
)
def test_notice_is_not_the_assistants_answer(process, ann, other, script, order):
    process.model.script = script()
    assert isinstance(say(process(other, order=order), HELLO)[-1], AIMessage)
    assert texts(ann) == [HELLO]


def test_feedback_from_a_middleware_is_not_the_users_and_only_the_last_answer_is_saved(process, ann):
    @after_model(can_jump_to=["model"])
    def judge(state, runtime):
        create_agent(ScriptedModel(), middleware=[MemcroftMiddleware(**ann.options)]).invoke(
            {"messages": "Judge it."}
        )
        if state["messages"][-1].text == "Meh.":
            return {"messages": [HumanMessage("Be more polite.")], "jump_to": "model"}
        return None

    @wrap_model_call
    def remind(request, handler):
        return handler(request.override(messages=[*request.messages, HumanMessage("It is Tuesday.")]))

    process.model.script = ["Meh.", "How nice."]
    say(process(judge, remind, order=-1), HELLO)
    assert texts(ann) == [HELLO, "How nice."]


def test_agent_in_a_graph_saves_and_one_in_a_tool_does_not(process, ann):
    @tool
    def research(task: str) -> str:
        """Looks things up."""
        return say(process(checkpointer=None), task, config={"configurable": {"thread_id": "own"}})[-1].text

    process.model.script = [call("research", task="I need a gym."), "Found one.", "Try Lift."]
    graph = StateGraph(MessagesState).add_node("desk", process(checkpointer=None, tools=[research]))
    graph = graph.add_edge(START, "desk").compile(checkpointer=InMemorySaver())
    for text in (HELLO, OLD):
        say(graph, text)
    assert texts(ann) == [HELLO, "Try Lift.", OLD, "Noted."]


def test_message_that_is_edited_under_its_id_is_replaced_even_by_its_first_words(process, ann):
    agent, old_reply = process(), []
    for text in (OLD, NEW, OLD):
        old_reply = [RemoveMessage(say(agent, HumanMessage(text, id="m1"), *old_reply)[-1].id)]
        assert texts(ann) == [text, "Noted."]
        assert str(process.model.prompts[-1]).count("locker") == 1


def test_earlier_message_that_is_corrected_is_replaced_and_one_that_is_cut_short_is_not(process, ann):
    hello = say(agent := process(), HELLO)[0]
    locker = say(agent, OLD)[2]
    edits = [HumanMessage("I have joined…", id=hello.id), HumanMessage(NEW, id=locker.id)]
    agent.update_state(THREAD, {"messages": edits})
    say(agent, "Thanks")
    assert [text for text in texts(ann) if text != "Noted."] == [HELLO, NEW, "Thanks"]


def test_time_travel_to_before_the_first_message_replaces_it_and_a_cleared_thread_does_not(process, ann):
    say(agent := process(), OLD)
    say(process(), NEW, config=list(agent.get_state_history(THREAD))[-1].config)
    assert "418" not in str(process.model.prompts[-1]) and texts(ann) == [NEW, "Noted."]
    agent.checkpointer.delete_thread("today")
    say(agent, HELLO)
    assert texts(ann) == [NEW, "Noted.", HELLO, "Noted."]


def test_rewinding_past_what_another_process_added_forgets_that(process, ann):
    say(agent := process(), HELLO)
    earlier = agent.get_state(THREAD).config
    say(process(), OLD)
    say(agent, NEW, config=earlier)
    assert "418" not in str(process.model.prompts[-1])
    assert texts(ann) == [HELLO, "Noted.", NEW, "Noted."]


def test_middleware_that_keeps_the_first_exchange_and_the_question_forgets_nothing(process, ann):
    @before_model
    def trim(state, runtime):
        return {"messages": [RemoveMessage(one.id) for one in state["messages"][2:-1]]}

    said = [HELLO, OLD, "I swim.", "I row."]
    for text in said:
        say(process(trim), text)
    assert len(process.model.prompts[-1]) == 3 and texts(ann)[::2] == said


def test_caller_with_no_checkpointer_edits_by_sending_the_history_and_never_by_a_lone_message(process, ann):
    opening = [("user", HELLO), ("assistant", "Noted.")]
    for messages in ([HELLO], [*opening, OLD], ["I swim."], [*opening, NEW], ["I swim."]):
        say(process(checkpointer=None), *messages)
    assert texts(ann)[::2] == [HELLO, "I swim.", NEW, "I swim."]


def test_edit_during_an_outage_takes_effect_afterwards(api):
    memory = MemcroftMiddleware(**api.options(), timeout=60, recall_timeout=60)
    say(agent := create_agent(ScriptedModel(), middleware=[memory], checkpointer=InMemorySaver()), HELLO)
    earlier = agent.get_state(THREAD).config
    say(agent, OLD)
    api.refused = {"*"}
    say(agent, NEW, config=earlier)
    api.refused = set()
    say(agent, "Thanks")
    assert texts(api.ann)[::2] == [HELLO, NEW, "Thanks"]


@pytest.mark.parametrize("gone", ["erased while held", "forgotten by id"])
@pytest.mark.parametrize("stopped_by", ["interrupt", "failure"])
def test_resumed_turn_whose_question_has_gone_stores_no_words(api, gone, stopped_by):
    saver, model = (
        InMemorySaver(),
        ScriptedModel(script=[call(city="Oslo") if stopped_by == "interrupt" else ValueError()]),
    )

    def process():
        middleware = [
            HumanInTheLoopMiddleware({"weather": True}),
            MemcroftMiddleware(**api.options(), timeout=60),
        ]
        return create_agent(model, [weather], middleware=middleware, checkpointer=saver)

    api.refused = {"persist"} if gone == "erased while held" else set()
    with suppress(ValueError):
        say(process(), OLD)
    api.ann.erase() if api.refused else api.ann.forget(ids=[one.id for one in api.ann.memories()])
    api.refused = set()
    process().invoke(APPROVE if stopped_by == "interrupt" else None, THREAD)
    buffers.send_at_exit()
    # A tool that runs after a single message was forgotten has still run.
    has_run = (gone, stopped_by) == ("forgotten by id", "interrupt")
    assert [one.content for one in api.ann.history("today")] == ["", "Sunny in Oslo"] * has_run
    say(process(), NEW)
    assert texts(api.ann) == [NEW, "Noted."]


def test_time_travel_to_the_start_of_a_thread_leaves_another_thread_of_its_session(local_store, ann):
    memory = MemcroftMiddleware(client=local_store.client, user_id="ann", session_id="all", timeout=60)
    say(agent := create_agent(ScriptedModel(), middleware=[memory], checkpointer=InMemorySaver()), OLD)
    say(agent, HELLO, config={"configurable": {"thread_id": "other"}})
    say(agent, NEW, config=list(agent.get_state_history(THREAD))[-1].config)
    assert texts(ann)[::2] == [HELLO, NEW]


def test_thread_that_is_set_up_anew_after_a_restart_forgets_nothing(process, ann):
    for text in (HELLO, OLD):
        agent = process(checkpointer=InMemorySaver())
        say(agent, text, config=agent.update_state(THREAD, {"messages": [("system", "Be brief.")]}))
    assert texts(ann)[::2] == [HELLO, OLD]


def test_node_that_is_given_one_message_forgets_nothing_when_its_graph_goes_on_from_a_checkpoint(
    process, ann
):
    def desk(state):
        return {
            "messages": process(checkpointer=None).invoke({"messages": state["messages"][-1:]})["messages"]
        }

    graph = StateGraph(MessagesState).add_node(desk).add_edge(START, "desk")
    say(graph := graph.compile(checkpointer=InMemorySaver()), HELLO)
    say(graph, OLD, config=graph.get_state(THREAD).config)
    assert texts(ann)[::2] == [HELLO, OLD]


def test_two_stateless_conversations_that_open_alike_forget_nothing(process, ann):
    agent, chats = process(checkpointer=None), {"a": [], "b": []}
    turns = [("a", "hi"), ("a", HELLO), ("b", "hi"), ("b", OLD), ("a", "yes"), ("b", "yes"), ("a", "yes")]
    for chat, text in turns:
        chats[chat] = [(one.type, one.text) for one in say(agent, *chats[chat], text, config={})]
    assert texts(ann)[::2] == [text for _, text in turns]
