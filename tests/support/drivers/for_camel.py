from typing import ClassVar

from camel.messages import BaseMessage

import memcroft_camel
from tests.support import camel_model
from tests.support.drivers.base import ANSWER, Driver


class Camel(Driver):
    cannot: ClassVar = {
        "leave the loop free": "CAMEL calls its memory synchronously, in astep too.",
        "replay thinking": "CAMEL never sends thinking back.",
    }

    def memory(self, user="ann", session="today"):
        return memcroft_camel.MemcroftMemory(user_id=user, session_id=session, **self.options)

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        # A CAMEL agent belongs to one memory, and so to one user.
        calls = self._calls(camel_model, tool_rounds)
        tools = [camel_model.weather, self._refund(), *self._tools(memcroft_camel, user)]
        kind = camel_model.StreamingModel if style == "streamed" else camel_model.ScriptedModel
        self.model = model = kind(*calls, ANSWER)
        self.agent = agent = camel_model.ChatAgent(
            "Be brief.", model=model, memory=self.memory(user, session), tools=tools
        )
        reply = await agent.astep(question) if style == "async" else agent.step(question)
        if style == "streamed":
            assert list(reply)
        self.prompts += [[(m["role"], m["content"] or "") for m in prompt] for prompt in model.prompts]

    def saved(self):
        return str(self.agent.memory.retrieve())

    async def say_as(self, name, text):
        await self.turn(BaseMessage.make_user_message(name, text))

    async def edit(self, turns, question):
        asked = [one.memory_record.role_at_backend.value == "user" for one in self.memory().retrieve()]
        self.memory().pop_records(len(asked) - self._cut(asked, turns))
        await self.turn(question)

    async def regenerate(self, answer):
        while (asked := self.memory().pop_records(1)[0]).role_at_backend.value != "user":
            pass
        agent, model = camel_model.agent_on(self.memory(), answer)
        agent.step(asked.message)
        self.prompts.append([("user", str(model.seen))])

    async def keep_last(self, count):
        memory = self.memory()
        kept = [one.memory_record for one in memory.retrieve()[-count:]]
        memory.clear()
        memory.write_records(kept)

    async def delegate(self, question, task):
        def research(task: str) -> str:
            """Looks things up.

            Args:
                task (str): What to look up.
            """
            inner, model = camel_model.agent_on(self.memory(session="inner"), "Found it.")
            inner.step(task)
            self.prompts.append([("user", str(model.seen))])
            return "Found it."

        await camel_model.agent_on(self.memory(), camel_model.call("research", task=task), tools=[research])[
            0
        ].astep(question)
