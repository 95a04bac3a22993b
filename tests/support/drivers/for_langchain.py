from typing import ClassVar

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

import memcroft_langgraph
from tests.support import langchain_model
from tests.support.drivers.base import ANSWER, Driver

_TODAY = {"configurable": {"thread_id": "today"}}


class LangChain(Driver):
    cannot: ClassVar = {"resume": "The history is the checkpointer's."}

    def __init__(self, **options):
        super().__init__(**options)
        self.model, self.saver = langchain_model.ScriptedModel(), InMemorySaver()
        self.middleware, self.prompts = memcroft_langgraph.MemcroftMiddleware(**options), self.model.prompts
        self.agent = create_agent(
            self.model,
            [langchain_model.weather, self._refund()],
            system_prompt="Be brief.",
            middleware=[self.middleware],
            checkpointer=self.saver,
        )

    def memory(self, user="ann", session="today"):
        return self.middleware

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        self.model.script += [*self._calls(langchain_model, tool_rounds), ANSWER]
        # A checkpointer has one set of threads for all users.
        thread = {"configurable": {"thread_id": session if user == "ann" else f"{user}/{session}"}}
        arguments, context = ({"messages": question}, thread), {"user_id": user}
        if style == "sync":
            self.agent.invoke(*arguments, context=context)
        elif style == "streamed":
            assert [
                part async for part in self.agent.astream(*arguments, context=context, stream_mode="messages")
            ]
        else:
            await self.agent.ainvoke(*arguments, context=context)

    def forget_session(self):
        self.saver.delete_thread("today")
        self.middleware.forget_session("today", user_id="ann")

    def saved(self):
        return str(list(self.saver.list(None)))

    def take_over(self, other):
        self.saver = self.agent.checkpointer = other.saver

    async def say_as(self, name, text):
        await self.turn([HumanMessage(text, name=name)])

    async def edit(self, turns, question):
        ends = [state for state in self.agent.get_state_history(_TODAY) if not state.next]
        asked = [sum(one.type == "human" for one in state.values["messages"]) for state in ends]
        before = ends[asked.index(asked[0] - turns)]
        await self.agent.ainvoke({"messages": question}, before.config, context={"user_id": "ann"})

    async def regenerate(self, answer):
        self.model.script.append(answer)
        asked = next(state for state in self.agent.get_state_history(_TODAY) if state.next == ("model",))
        await self.agent.ainvoke(None, asked.config, context={"user_id": "ann"})

    async def keep_last(self, count):
        messages = self.agent.get_state(_TODAY).values["messages"]
        self.agent.update_state(_TODAY, {"messages": [RemoveMessage(one.id) for one in messages[:-count]]})

    async def delegate(self, question, task):
        @tool
        async def research(task: str) -> str:
            """Looks things up."""
            await self.turn(task, session="inner")
            return "Found it."

        model = langchain_model.ScriptedModel(script=[langchain_model.call("research", task=task)])
        outer = create_agent(model, [research], middleware=[self.middleware])
        await outer.ainvoke({"messages": question}, _TODAY, context={"user_id": "ann"})
