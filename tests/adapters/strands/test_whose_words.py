"""What Strands writes itself: prompts for nested agents, feedback and notices."""

import pytest
from strands import Agent, ToolContext, tool
from strands.hooks import AfterInvocationEvent, BeforeModelCallEvent
from strands.memory import MemoryManager
from strands.multiagent import GraphBuilder, Swarm

from memcroft_strands import MemcroftMemory, MemcroftMemoryStore
from tests.support.agents import texts
from tests.support.claude_model import Claude
from tests.support.strands_model import ScriptedModel, call, says

TASK = "Find me a bed in Riga."


@pytest.fixture
def agent(local_store):
    """Makes an agent on a connection of its own."""

    def make(*script, managed=False, memory=None, **options):
        connect = {"client": local_store.client.with_options(), "user_id": "ann", "timeout": 60}
        if managed:
            options["memory_manager"] = MemoryManager(stores=[MemcroftMemoryStore(**connect)])
        else:
            options["plugins"] = [memory or MemcroftMemory(**connect, recall_timeout=60)]
        return Agent(ScriptedModel(*script), callback_handler=None, **options)

    return make


def graph_of(*nodes):
    graph = GraphBuilder()
    for number, node in enumerate(nodes):
        graph.add_node(node, str(number))
        if number:
            graph.add_edge(str(number - 1), str(number))
    graph.set_max_node_executions(9)
    return graph.build()


def swarm_of(agent, **options):
    handoff = call("handoff_to_agent", agent_name="book", message="I am short of money.")
    return Swarm(
        [
            agent(handoff, says("Passed on."), name="plan", **options),
            agent(says("Hostel Elm."), name="book", **options),
        ]
    )


@pytest.mark.parametrize(("goes_on", "answer"), [(False, "Hostel Oak."), (True, "Hostel Elm.")])
def test_graph_saves_the_answer_that_it_ends_with_whatever_its_conditions_decide(agent, ann, goes_on, answer):
    graph = GraphBuilder()
    graph.add_node(agent(says("Hostel Oak."), name="plan"), "plan")
    graph.add_node(agent(says("Hostel Elm."), name="book"), "book")
    graph.add_edge("plan", "book", condition=lambda state: goes_on)
    graph.set_max_node_executions(9)
    graph.build()(TASK)
    assert texts(ann, kinds=["turn"]) == [TASK, answer]


def test_graph_saves_its_task_once_and_its_last_answer_and_each_node_recalls(agent, ann):
    ann.remember("I like a firm bed.")
    nodes = [agent(says("I think money is tight."), name="plan"), agent(says("Hostel Elm."), name="book")]
    graph = graph_of(*nodes)
    for _ in range(2):
        graph(TASK)
    assert all("firm bed" in str(node.model.prompts[0]) for node in nodes)
    assert texts(ann, kinds=["turn"]) == [TASK, "Hostel Elm.", TASK, "Noted."]


def test_swarm_saves_its_task_and_its_last_answer(agent, ann):
    swarm_of(agent)(TASK)
    assert texts(ann) == [TASK, "Hostel Elm."]


def test_swarm_within_a_graph_saves_no_prompt(agent, ann):
    graph_of(agent(says("I think money is tight.")), swarm_of(agent))(TASK)
    assert texts(ann) == [TASK, "Hostel Elm."]


def test_memory_managers_store_saves_no_orchestrators_prompt(agent, ann):
    graph_of(agent(managed=True), agent(managed=True))(TASK)
    swarm_of(agent, managed=True)(TASK)
    assert [one.text for one in ann.memories() if one.source.role == "user"] == [TASK, TASK]


def test_agent_as_a_tool_makes_no_turn_even_under_an_agent_with_no_memory(agent, ann):
    inner = agent(name="research")
    model = ScriptedModel(call("research", input="I need hostels."))
    Agent(model, tools=[inner.as_tool()], callback_handler=None)(TASK)
    assert inner.model.prompts and texts(ann) == []


def test_resumed_invocation_is_the_same_turn_and_only_its_last_answer_is_saved(agent, ann):
    def judge(event: AfterInvocationEvent):
        if "Meh" in str(event.result):
            event.resume = "Be more polite."

    judged = agent(says("Meh."), says("Hostel Elm."))
    judged.add_hook(judge)
    judged.model.claude = Claude()
    for text in (TASK, "I have booked it."):
        judged(text)
    assert texts(ann) == [TASK, "Hostel Elm.", "I have booked it.", "Noted."]
    assert judged.model.claude.replayed == [0, 1, 0]


def test_hooks_refusal_is_not_the_assistants_answer(agent, ann):
    def deny(event: BeforeModelCallEvent):
        event.cancel = "DENIED: over budget"

    (denied := agent()).add_hook(deny)
    assert "DENIED" in str(denied(TASK)) and texts(ann) == [TASK]


def test_question_that_is_put_into_the_messages_by_hand_is_saved(agent, ann):
    agent(messages=[{"role": "user", "content": [{"text": TASK}]}])()
    assert texts(ann) == [TASK, "Noted."]


@pytest.mark.parametrize("erased", [False, True])
def test_interrupt_that_another_process_resumes_keeps_no_stale_thinking_and_no_erased_turn(
    agent, ann, erased
):
    @tool(context=True)
    def confirm(tool_context: ToolContext) -> str:
        """Ask the user."""
        return tool_context.interrupt("sure")

    first, second = agent(call("confirm"), tools=[confirm]), agent(tools=[confirm])
    first.model.claude = second.model.claude = Claude()
    [interrupt] = first(TASK).interrupts
    ann.erase() if erased else ann.remember("I like a firm bed.")
    second.load_snapshot(first.take_snapshot(preset="session"))
    second([{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])
    assert texts(ann, kinds=["turn"]) == ([] if erased else [TASK, "Noted."])


async def test_memory_managers_batch_that_failed_does_not_outlive_an_erase(api):
    manager = MemoryManager(stores=[MemcroftMemoryStore(**api.options(), timeout=60)])
    agent, api.refused = Agent(ScriptedModel(), memory_manager=manager, callback_handler=None), {"persist"}
    for text in ("I am diabetic.", "I like tea."):
        await agent.invoke_async(text)
        await manager.flush()
        if api.refused:
            api.ann.erase()
            api.refused = set()
    assert texts(api.ann) == ["I like tea.", "Noted."]
