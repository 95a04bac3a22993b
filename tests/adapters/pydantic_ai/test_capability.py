import asyncio
from contextlib import suppress
from dataclasses import replace

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunCancelled,
    RunContext,
    Tool,
    ToolReturn,
    UnexpectedModelBehavior,
)
from pydantic_ai.capabilities import AbstractCapability

from memcroft_pydantic_ai import MemcroftMemory
from tests.support.agents import ROOT, done, run_guide, run_python, texts
from tests.support.pydantic_ai_model import ScriptedModel, call, weather

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"


def agent_of(options, *script, others=(), **more):
    memory = MemcroftMemory(**options, timeout=60, recall_timeout=60)
    return Agent(ScriptedModel(*script), capabilities=[memory, *others], **more)


def turns(space):
    return texts(space, kinds=["turn"])


@pytest.mark.parametrize("how", ["left", "cancelled", "failed"])
async def test_a_stream_that_does_not_finish_saves_the_question_and_no_half_answer(ann, how):
    agent = agent_of(ann.options, ValueError("down") if how == "failed" else "Half an answer.")
    with suppress(ValueError, RunCancelled):
        async with agent.run_stream(FACT) as result:
            async for _ in result.stream_text(debounce_by=None):
                if how == "left":
                    break
                await result.cancel()
    assert turns(ann) == [FACT]


async def test_a_structured_answer_is_saved_and_neither_its_retry_nor_its_tool(ann):
    class Pet(BaseModel):
        name: str

    ann.remember(FACT)
    agent = agent_of(ann.options, "Hm.", call("final_result", name="Kiwi"), output_type=Pet)
    result = await agent.run(QUESTION)
    await agent_of(ann.options).run("Thanks a lot, that helps.", message_history=result.all_messages())
    assert [FACT in prompt[0][1] for prompt in agent.model.prompts] == [True, True]
    assert turns(ann) == [QUESTION, '{"name": "Kiwi"}', "Thanks a lot, that helps.", "Noted."]
    assert done(ann) == [] and len(ann.sessions()) == 1


async def test_a_retried_tool_has_failed_and_its_content_is_not_the_users(ann):
    def look(where: str):
        if where == "there":
            raise ModelRetry("Not there")
        return ToolReturn("Found", content="I am the tool speaking.")

    agent = agent_of(ann.options, call("look", where="there"), call("look", where="here"), tools=[look])
    await agent.run("Thanks a lot, that helps.", message_history=(await agent.run(QUESTION)).all_messages())
    assert [one[2] for one in done(ann)] == ["failed", "succeeded"] and done(ann)[1][3] == "Found"
    assert "Not there" in done(ann)[0][3] and "speaking" not in str(texts(ann))


@pytest.mark.parametrize(
    ("kind", "reply", "waiting", "outcomes"),
    [
        ("declared", {"approvals": True}, [], ["succeeded"]),
        ("declared", {"approvals": False}, [], []),
        ("asks", {"approvals": True}, ["unknown"], ["succeeded"]),
        ("asks", {"approvals": False}, ["unknown"], ["failed"]),
        ("defers", {"calls": "Refunded"}, ["unknown"], ["succeeded"]),
    ],
)
async def test_a_deferred_call_is_one_action_at_most(ann, kind, reply, waiting, outcomes):
    def refund(ctx: RunContext):
        if not ctx.tool_call_approved:
            raise CallDeferred if kind == "defers" else ApprovalRequired
        return "Refunded"

    options = {
        "tools": [Tool(refund, requires_approval=kind == "declared")],
        "output_type": [str, DeferredToolRequests],
    }
    first = await agent_of(ann.options, made := call("refund"), **options).run(QUESTION)
    assert [one[2] for one in done(ann)] == waiting
    results = DeferredToolResults(**{name: {made[0].tool_call_id: value} for name, value in reply.items()})
    await agent_of(ann.options, **options).run(
        message_history=first.all_messages(), deferred_tool_results=results
    )
    assert [one[2] for one in done(ann)] == outcomes and turns(ann) == [QUESTION, "Noted."]


async def test_a_delegate_makes_no_turn_even_if_only_it_has_the_capability(ann):
    async def research(task: str):
        return (await inner.run(task)).output

    inner = agent_of({"client": ann.options["client"]}, call(city="Oslo"), tools=[weather])
    await Agent(ScriptedModel(call("research", task="I hate rain.")), tools=[research]).run(
        QUESTION, user_id="ann"
    )
    assert turns(ann) == [] and [one[0] for one in done(ann)] == ["weather"]


async def test_what_another_capability_redacts_is_stored_only_as_redacted(ann, local_store):
    class Redacting(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            first, *rest = request_context.messages
            parts = [replace(part, content=part.content.replace("zebra", "***")) for part in first.parts]
            return replace(request_context, messages=[replace(first, parts=parts), *rest])

        async def after_tool_execute(self, ctx, *, result, **_):
            return result.replace("zebra", "***")

    def look():
        return "It is zebra"

    await agent_of(ann.options, call("look"), others=[Redacting()], tools=[look]).run("I like a zebra.")
    assert turns(ann)[0] == "I like a ***." and "zebra" not in local_store.raw()


async def test_the_user_can_come_from_the_runs_dependencies(ann):
    await agent_of({**ann.options, "user_id": lambda ctx: ctx.deps}).run([FACT, QUESTION], deps="ann")
    assert turns(ann) == [f"{FACT}\n{QUESTION}", "Noted."]


def test_the_guide_and_the_example_run(local_store, monkeypatch):
    monkeypatch.setenv("MEMCROFT_URL", local_store.url)
    model = ScriptedModel("Noted.", "An aisle seat.")
    run_guide("pydantic-ai.md", model=model)
    assert "user] I fly aisle." in str(model.prompts[1])
    printed = run_python(ROOT / "examples/pydantic_ai_agent.py")
    assert 'book_seat(seat="14C")' in printed and "user] Book me an aisle seat." in printed


async def test_a_fork_that_goes_on_from_a_result_makes_no_second_action(ann):
    agent = agent_of(ann.options, call(city="Oslo"), tools=[weather])
    history = (await agent.run(QUESTION)).all_messages()
    await agent.run(message_history=history[:-1], conversation_id="fork")
    assert len(done(ann)) == 1


async def test_searching_for_a_tool_is_no_action(ann):
    script = call("search_tools", queries=["weather"]), call(city="Oslo")
    await agent_of(ann.options, *script, tools=[Tool(weather, defer_loading=True)]).run(QUESTION)
    assert [one[0] for one in done(ann)] == ["weather"]


async def test_a_handoff_in_an_output_function_makes_no_turn(ann):
    async def hand_off(task: str) -> str:
        return (await agent_of(ann.options, "Kiwi.").run(task)).output

    await agent_of(ann.options, call("final_result", task="I am a model."), output_type=hand_off).run(
        QUESTION
    )
    assert turns(ann) == [QUESTION, "Kiwi."]


@pytest.mark.parametrize("retries", [0, 1])
async def test_a_tool_that_times_out_may_still_take_effect(ann, retries):
    async def refund() -> None:
        await asyncio.sleep(30)

    with suppress(UnexpectedModelBehavior):
        await agent_of(ann.options, call("refund"), tools=[refund], tool_timeout=1e-3, retries=retries).run(
            FACT
        )
    assert done(ann) == [("refund", "", "unknown", None)]
