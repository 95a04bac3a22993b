"""One driver for each conversational adapter. Add yours to DRIVERS, and the conformance suite runs it."""

from importlib.metadata import version
from typing import ClassVar

import pytest
import strands
from camel.messages import BaseMessage
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.workflow import Context

import memcroft_camel
import memcroft_langgraph
import memcroft_llamaindex
import memcroft_strands
from memcroft_agents.binding import Connect
from tests.support import camel_model, langchain_model, llamaindex_llm, strands_model

ANSWER = "<think>Pondering</think>Noted."
_TODAY = {"configurable": {"thread_id": "today"}}
PATIENT = {"timeout": 60, "recall_timeout": 60}


def needs(driver, ability):
    if ability in driver.cannot:
        pytest.skip(driver.cannot[ability])


def asked(prompt):
    """The user's last message, as the model got it."""
    return [text for role, text in prompt if role == "user"][-1]


class Driver:
    """An application: one agent on the adapter's `options`, with a scripted model."""

    # What the framework rules out, and why.
    cannot: ClassVar[dict[str, str]] = {}

    def __init__(self, tools=False, **options):
        self.options, self.has_tools = options, tools
        # The model's next tool calls, each a tool's name and its arguments.
        self.calls = []
        # Each call of the model, as a list of (role, text).
        self.prompts = []

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        """Run "sync", "async" or "streamed". The model calls `weather` in each round, then says ANSWER."""
        raise NotImplementedError

    async def use(self, question, tool, arguments, **turn):
        """A turn in which the model calls a memory tool. Returns what the tool tells it."""
        self.calls = [(tool, arguments)]
        await self.turn(question, **turn)
        return [text for role, text in self.prompts[-1] if role == "tool"][-1]

    def _calls(self, model, tool_rounds):
        calls, self.calls = [("weather", {"city": f"Oslo {n}"}) for n in range(tool_rounds)] + self.calls, []
        return [model.call(name, **arguments) for name, arguments in calls]

    def _tools(self, adapter, user):
        connect = {name: value for name, value in self.options.items() if name in Connect.__optional_keys__}
        return adapter.memcroft_tools(user_id=user, **connect) if self.has_tools else []

    def memory(self, user="ann", session="today"):
        """The adapter's object, which is pickled."""
        raise NotImplementedError

    def forget_session(self):
        self.memory().forget_session()

    def saved(self):
        """All that the framework would save of the last turn, as text."""
        raise NotImplementedError

    def think_as(self, claude):
        """Have the model think, and enforce Claude's rule."""
        self.model.claude = claude

    def take_over(self, other):
        """Share the history that the framework keeps, as another process would."""

    async def say_as(self, name, text):
        """A turn of a named speaker."""
        raise NotImplementedError

    async def edit(self, turns, question):
        """Go back to before the last `turns` turns, and ask `question` instead."""
        raise NotImplementedError

    async def regenerate(self, answer):
        """Have the last question answered again."""
        raise NotImplementedError

    async def keep_last(self, count):
        """Trim the history to its last messages."""
        raise NotImplementedError

    async def delegate(self, question, task):
        """A turn in which a tool gives `task` to a second agent, which has the same user's memory."""
        raise NotImplementedError


class LlamaIndex(Driver):
    def __init__(self, **options):
        super().__init__(**options)
        self.llm = self.model = llamaindex_llm.ScriptedLLM()
        self.agent = FunctionAgent(llm=self.llm, tools=[llamaindex_llm.weather], system_prompt="Be brief.")

    def memory(self, user="ann", session="today"):
        return memcroft_llamaindex.MemcroftMemory.from_defaults(session, user_id=user, **self.options)

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        memory, self.context = self.memory(user, session), Context(self.agent)
        self.agent.tools[1:] = self._tools(memcroft_llamaindex, user)
        self.llm.script += [*self._calls(llamaindex_llm, tool_rounds), ANSWER]
        if style == "sync":
            SimpleChatEngine.from_defaults(llm=self.llm, memory=memory).chat(question)
        else:
            run = self.agent.run(question, memory=memory, ctx=self.context)
            if style == "streamed":
                assert [event async for event in run.stream_events()]
            await run
        self._note_prompts()

    def _note_prompts(self):
        self.prompts = [[(m.role.value, m.content or "") for m in prompt] for prompt in self.llm.prompts]

    async def say_as(self, name, text):
        await self.turn(ChatMessage(role="user", content=text, additional_kwargs={"name": name}))

    async def edit(self, turns, question):
        history = (await self.memory().aget_all())[: -2 * turns]
        await self.agent.run(question, chat_history=history, memory=self.memory())
        self._note_prompts()

    async def regenerate(self, answer):
        self.llm.script.append(answer)
        await self.agent.run(chat_history=(await self.memory().aget_all())[:-1], memory=self.memory())
        self._note_prompts()

    async def keep_last(self, count):
        await self.memory().aset((await self.memory().aget_all())[-count:])

    async def delegate(self, question, task):
        async def research(task: str) -> str:
            """Looks things up."""
            inner = await llamaindex_llm.ask(self.memory(session="inner"), task, "Found it.")
            self.prompts.append([("user", inner.seen)])
            return "Found it."

        await llamaindex_llm.ask(
            self.memory(), question, llamaindex_llm.call("research", task=task), tools=[research]
        )

    def saved(self):
        # As docs/llamaindex.md says, a Context of 0.13.0 logs the prompts, which no memory can prevent.
        context = None if version("llama-index-core") == "0.13.0" else self.context.to_dict()
        return str([context, self.memory().get_all()])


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
        tools = [camel_model.weather, *self._tools(memcroft_camel, user)]
        self.model = model = (
            camel_model.StreamingModel() if style == "streamed" else camel_model.ScriptedModel(*calls, ANSWER)
        )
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
        self.memory().pop_records(2 * turns)
        await self.turn(question)

    async def regenerate(self, answer):
        asked, _ = self.memory().pop_records(2)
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


class LangChain(Driver):
    cannot: ClassVar = {"resume": "The history is the checkpointer's."}

    def __init__(self, **options):
        super().__init__(**options)
        self.model, self.saver = langchain_model.ScriptedModel(), InMemorySaver()
        self.middleware, self.prompts = memcroft_langgraph.MemcroftMiddleware(**options), self.model.prompts
        self.agent = create_agent(
            self.model,
            [langchain_model.weather],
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
        await self.agent.ainvoke({"messages": question}, ends[turns].config, context={"user_id": "ann"})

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
                self.model, tools=[strands_model.weather], plugins=[self.plugin], callback_handler=None
            )
        return self.agents[user, session]

    def take_over(self, other):
        self._agent().load_snapshot(other._agent().take_snapshot(preset="session"))

    async def edit(self, turns, question):
        del self._agent().messages[-2 * turns :]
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


DRIVERS = [LlamaIndex, Camel, LangChain, Strands]
