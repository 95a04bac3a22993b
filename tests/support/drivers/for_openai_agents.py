from typing import ClassVar

from agents import Agent, RunConfig, Runner, function_tool

import memcroft_openai_agents
from tests.support import openai_agents_model
from tests.support.drivers.base import ANSWER, Driver


class OpenAIAgents(Driver):
    cannot: ClassVar = {"name speakers": "An item of the Responses API has no name."}
    preambles = 1

    def __init__(self, **options):
        super().__init__(**options)
        self.model = openai_agents_model.ScriptedModel()
        self.prompts = self.model.prompts

    def memory(self, user="ann", session="today"):
        return memcroft_openai_agents.MemcroftSession(user_id=user, session_id=session, **self.options)

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        self.session = memory = self.memory(user, session)
        self.model.script += [*self._calls(openai_agents_model, tool_rounds), ANSWER]
        tools = [
            openai_agents_model.weather,
            function_tool(self._refund()),
            *self._tools(memcroft_openai_agents, user),
        ]
        agent = Agent("app", model=self.model, tools=tools)
        run = {"session": memory, "run_config": RunConfig(call_model_input_filter=memory.input_filter)}
        if style == "sync":
            self.result = await self.in_thread(Runner.run_sync, agent, question, **run)
        elif style == "streamed":
            self.result = Runner.run_streamed(agent, question, **run)
            assert [event async for event in self.result.stream_events()]
        else:
            self.result = await Runner.run(agent, question, **run)

    async def _pop(self, count):
        return [await self.memory().pop_item() for _ in range(count)]

    async def edit(self, turns, question):
        for _ in range(turns):
            while (await self._pop(1))[0].get("role") != "user":
                pass
        await self.turn(question)

    async def regenerate(self, answer):
        await self._pop(1)
        self.model.script.append(answer)
        await self.turn([])
        self.model.script.clear()

    async def keep_last(self, count):
        kept = await self.memory().get_items(count)
        await self.memory().clear_session()
        await self.memory().add_items(kept)

    async def delegate(self, question, task):
        memory = self.memory()
        research = Agent("inner", model=self.model).as_tool(
            "research", "Looks things up.", session=self.memory(session="inner")
        )
        model = openai_agents_model.ScriptedModel(openai_agents_model.call("research", input=task))
        config = RunConfig(call_model_input_filter=memory.input_filter)
        await Runner.run(
            Agent("outer", model=model, tools=[research]), question, session=memory, run_config=config
        )

    def saved(self):
        return str([self.result.to_input_list(), self.result.to_state().to_json()])
