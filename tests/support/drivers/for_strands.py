from typing import ClassVar

import strands

import memcroft_strands
from tests.support import strands_model
from tests.support.drivers.base import ANSWER, Driver


class Strands(Driver):
    cannot: ClassVar = {
        "resume": "The history is the session manager's.",
        "name speakers": "A Strands message has no name.",
    }

    def __init__(self, **options):
        super().__init__(**options)
        self.plugin, self.model = memcroft_strands.MemcroftMemory(**options), strands_model.ScriptedModel()
        self.agents, self.prompts = {}, self.model.prompts

    def memory(self, user="ann", session="today"):
        return self.plugin

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        self.model.script += [*self._calls(strands_model, tool_rounds), strands_model.says(ANSWER)]
        # A Strands agent is one conversation. They all share the plugin.
        agent, state = self._agent(user, session), {"user_id": user, "session_id": session}
        if style == "sync":
            agent(question, invocation_state=state)
        elif style == "streamed":
            assert [event async for event in agent.stream_async(question, invocation_state=state)]
        else:
            await agent.invoke_async(question, invocation_state=state)

    def _agent(self, user="ann", session="today"):
        if (user, session) not in self.agents:
            self.agents[user, session] = strands.Agent(
                self.model,
                tools=[strands_model.weather, strands.tool(self._refund())],
                plugins=[self.plugin],
                callback_handler=None,
            )
        return self.agents[user, session]

    def take_over(self, other):
        self._agent().load_snapshot(other._agent().take_snapshot(preset="session"))

    async def edit(self, turns, question):
        messages = self._agent().messages
        del messages[
            self._cut([one["role"] == "user" and "text" in one["content"][0] for one in messages], turns) :
        ]
        await self.turn(question)

    async def regenerate(self, answer):
        self._agent().messages.pop()
        self.model.script.append(strands_model.says(answer))
        await self._agent().invoke_async(invocation_state={"user_id": "ann", "session_id": "today"})

    async def keep_last(self, count):
        del self._agent().messages[:-count]

    async def delegate(self, question, task):
        state = {"user_id": "ann", "session_id": "today"}

        @strands.tool
        def research(task: str) -> str:
            """Looks things up."""
            return str(self._agent(session="inner")(task, invocation_state=dict(state)))

        model = strands_model.ScriptedModel(strands_model.call("research", task=task))
        outer = strands.Agent(model, tools=[research], plugins=[self.plugin], callback_handler=None)
        await outer.invoke_async(question, invocation_state=state)

    def forget_session(self):
        self.agents.clear()
        self.plugin.forget_session("today", user_id="ann")

    def saved(self):
        return str([agent.take_snapshot(preset="session") for agent in self.agents.values()])
