from pydantic import BaseModel
from strands import Agent, ToolContext, tool
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent
from strands.memory import MemoryManager
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage
from strands.vended_plugins.context_injector import ContextInjector

from memcroft_strands import MemcroftMemory, MemcroftMemoryStore
from tests.support.agents import ROOT, done, run_guide, run_python, texts
from tests.support.strands_model import ScriptedModel, call, says, weather

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"


def agent_of(options, *script, plugins=(), **more):
    memory = MemcroftMemory(**options, timeout=60, recall_timeout=60)
    return Agent(ScriptedModel(*script), plugins=[*plugins, memory], callback_handler=None, **more)


def managed(options, *script):
    manager = MemoryManager(stores=[MemcroftMemoryStore(**options, session_id="today", timeout=60)])
    return Agent(ScriptedModel(*script), tools=[weather], memory_manager=manager, callback_handler=None)


def test_message_that_a_guardrail_redacts_is_stored_only_as_redacted(ann, local_store):
    redaction = {"redactContent": {"redactUserContentMessage": "[Redacted]"}}
    for make in (agent_of, managed):
        make(ann.options, says("Blocked.", "guardrail_intervened", redaction))("My PIN is zebra")
    assert texts(ann).count("[Redacted]") == 2 and "zebra" not in local_store.raw()


def test_injected_blocks_and_the_prompt_that_forces_a_structured_output_are_not_stored(ann):
    class Name(BaseModel):
        name: str

    ann.remember(FACT)
    injector = ContextInjector(lambda context: "It is Tuesday")
    agent = agent_of(ann.options, says("Hm."), call("Name", name="Kiwi"), plugins=[injector])
    assert agent(QUESTION, structured_output_model=Name).structured_output.name == "Kiwi"
    assert "It is Tuesday" in str(agent.messages) and FACT in agent.model.prompts[-1][0][1]
    assert texts(ann, kinds=["turn"]) == [QUESTION]


def test_agent_restored_from_a_snapshot_stores_nothing_again_and_no_snapshot_holds_a_memory(api, tmp_path):
    api.ann.remember(FACT)
    for question in (QUESTION, "And its colour?"):
        session = SnapshotSessionManager("trip", storage=LocalFileStorage(str(tmp_path / "snapshots")))
        (agent := agent_of(api.options(), session_manager=session))(question)
    sent = [m["content"] for name, body in api.bodies if name == "persist" for m in body["messages"]]
    assert len(agent.messages) == 4 and sent == [QUESTION, "Noted.", "And its colour?", "Noted."]
    snapshots = str([path.read_bytes() for path in (tmp_path / "snapshots").rglob("*") if path.is_file()])
    assert QUESTION in snapshots and "Kiwi" not in snapshots


def test_resumed_interrupt_and_a_history_given_as_the_prompt_store_each_new_message_once(ann):
    @tool(context=True)
    def confirm(tool_context: ToolContext) -> str:
        """Ask the user."""
        return tool_context.interrupt("sure")

    ann.remember(FACT)
    agent = agent_of(ann.options, call("confirm"), tools=[confirm])
    history = [("user", "Hello"), ("assistant", "Hi"), ("user", QUESTION)]
    [interrupt] = agent([{"role": role, "content": [{"text": text}]} for role, text in history]).interrupts
    agent([{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])
    assert FACT in agent.model.prompts[-1][2][1]
    assert texts(ann, kinds=["turn"]) == [QUESTION, "Noted."]


async def test_store_keeps_once_a_batch_whose_reply_was_lost_and_two_agents_do_not_collide(api):
    agent = managed(api.options(), call(city="Oslo"))
    api.unanswered = {"persist"}
    await agent.invoke_async(FACT)
    await agent.memory_manager.flush()
    api.unanswered = set()
    for one in (agent, other := managed(api.options())):
        await one.invoke_async(FACT)
        await one.memory_manager.flush()
    assert [4] in [[len(body["messages"])] for name, body in api.bodies if name == "persist"]
    assert [message.content for message in api.ann.history("today")] == [FACT, "Noted."] * 3
    assert f"session today] {FACT}" in other.model.prompts[0][0][1]


async def test_store_adds_notes_within_its_scope(ann):
    store = MemcroftMemoryStore(**ann.options, scope="/pets")
    ann.remember("My parrot is called elsewhere.")
    note = await store.add(FACT, {"by": "agent"})
    assert [entry.metadata["id"] for entry in await store.search(QUESTION)] == [note]
    assert ann.get(note).metadata == {"by": "agent"} and await store.search(" ") == []


def test_example_runs(local_store):
    printed = run_python(ROOT / "examples/strands_agent.py", MEMCROFT_URL=local_store.url)
    assert "| user] I always want an aisle seat" in printed.splitlines()[-1]


def test_guide_runs(local_store, monkeypatch):
    monkeypatch.setenv("MEMCROFT_URL", local_store.url)
    model = ScriptedModel(says("Noted."), says("An aisle seat."))
    run_guide("strands.md", model=model)
    assert "user] I fly aisle." in str(model.prompts[1])


def test_application_can_call_a_memory_tool_outside_a_turn(ann):
    agent = Agent(ScriptedModel(), plugins=[MemcroftMemory(**ann.options, tools=["remember"])])
    agent.tool.add_memory(text="Flies aisle.")
    assert (agent.tool_names, texts(ann)) == (["add_memory"], ["Flies aisle."])


def test_call_is_an_action_only_once_it_runs_and_as_the_hooks_leave_it(ann):
    def ask_first(event: BeforeToolCallEvent):
        event.cancel_tool = event.interrupt("sure") == "no"

    def retry_then_redact(event: AfterToolCallEvent):
        event.retry = event.result["status"] == "success" and not tries
        tries.append(None)
        event.result = {**event.result, "content": [{"json": {"sky": "***"}}]}

    for reply, expected in (("no", []), ("yes", [("weather", 'city="Oslo"', "succeeded", '{"sky": "***"}')])):
        agent, tries = agent_of(ann.options, call(city="Oslo"), tools=[weather]), []
        agent.add_hook(ask_first)
        agent.add_hook(retry_then_redact)
        [waiting] = agent(QUESTION).interrupts
        assert done(ann) == []
        agent([{"interruptResponse": {"interruptId": waiting.id, "response": reply}}])
        assert done(ann) == expected
