from typing import ClassVar

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessagesTypeAdapter

import memcroft_pydantic_ai
from tests.support import pydantic_ai_model
from tests.support.drivers.base import ANSWER, Driver


class PydanticAI(Driver):
    cannot: ClassVar = {
        "resume": "The history is the application's.",
        "name speakers": "A Pydantic AI message has no name.",
    }

    def __init__(self, **options):
        super().__init__(**options)
        self.capability, self.model = (
            memcroft_pydantic_ai.MemcroftMemory(**options),
            pydantic_ai_model.ScriptedModel(),
        )
        tools = [pydantic_ai_model.weather, self._refund()]
        self.agent = Agent(self.model, name="app", tools=tools, capabilities=[self.capability])
        # By user and session, the history as JSON.
        self.histories, self.prompts = {}, self.model.prompts

    def memory(self, user="ann", session="today"):
        return self.capability

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        self.model.script += [*self._calls(pydantic_ai_model, tool_rounds), ANSWER]
        run = {"user_id": user, "conversation_id": session, "message_history": self._history(user, session)}
        if style == "sync":
            result = await self.in_thread(self.agent.run_sync, question, **run)
        elif style == "streamed":
            async with self.agent.run_stream(question, **run) as result:
                assert [text async for text in result.stream_text(debounce_by=None)]
        else:
            result = await self.agent.run(question, **run)
        self.histories[user, session] = result.all_messages_json()

    def _history(self, user="ann", session="today"):
        return ModelMessagesTypeAdapter.validate_json(self.histories.get((user, session), "[]"))

    def _keep(self, part):
        self.histories["ann", "today"] = ModelMessagesTypeAdapter.dump_json(self._history()[part])

    def take_over(self, other):
        self.histories = dict(other.histories)

    async def edit(self, turns, question):
        asked = [one.parts[0].part_kind == "user-prompt" for one in self._history()]
        self._keep(slice(self._cut(asked, turns)))
        await self.turn(question)

    async def regenerate(self, answer):
        self._keep(slice(-1))
        self.model.script.append(answer)
        await self.turn(None)
        self.model.script.clear()

    async def keep_last(self, count):
        self._keep(slice(-count, None))

    async def delegate(self, question, task):
        async def research(task: str) -> str:
            """Looks things up."""
            return (await self.agent.run(task)).output

        model = pydantic_ai_model.ScriptedModel(pydantic_ai_model.call("research", task=task))
        outer = Agent(model, tools=[research], capabilities=[self.capability])
        await outer.run(question, user_id="ann", conversation_id="today")

    def forget_session(self):
        self.histories.clear()
        self.capability.forget_session("today", user_id="ann")

    def saved(self):
        return str(list(self.histories.values()))
