"""One driver for each conversational adapter. Add yours to DRIVERS, and the conformance suite runs it."""

from importlib.metadata import version
from typing import ClassVar

import strands
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.workflow import Context

import memcroft_camel
import memcroft_langgraph
import memcroft_llamaindex
import memcroft_strands
from tests.support import camel_model, langchain_model, llamaindex_llm, strands_model

ANSWER = "<think>Pondering</think>Noted."


class Driver:
    """An application: one agent on the adapter's `options`, with a scripted model."""

    # What the framework rules out, and why.
    cannot: ClassVar[dict[str, str]] = {}

    def __init__(self, **options):
        self.options = options
        # Each call of the model, as a list of (role, text).
        self.prompts = []

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        """Run "sync", "async" or "streamed". The model calls `weather` in each round, then says ANSWER."""
        raise NotImplementedError

    def memory(self, user="ann", session="today"):
        """The adapter's object, which is pickled."""
        raise NotImplementedError

    def forget_session(self):
        self.memory().forget_session()

    def saved(self):
        """All that the framework would save of the last turn, as text."""
        raise NotImplementedError


class LlamaIndex(Driver):
    def __init__(self, **options):
        super().__init__(**options)
        self.llm = llamaindex_llm.ScriptedLLM()
        self.agent = FunctionAgent(llm=self.llm, tools=[llamaindex_llm.weather], system_prompt="Be brief.")

    def memory(self, user="ann", session="today"):
        return memcroft_llamaindex.MemcroftMemory.from_defaults(session, user_id=user, **self.options)

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        memory, self.context = self.memory(user, session), Context(self.agent)
        self.llm.script += [*(llamaindex_llm.call(city=f"Oslo {n}") for n in range(tool_rounds)), ANSWER]
        if style == "sync":
            SimpleChatEngine.from_defaults(llm=self.llm, memory=memory).chat(question)
        else:
            run = self.agent.run(question, memory=memory, ctx=self.context)
            if style == "streamed":
                assert [event async for event in run.stream_events()]
            await run
        self.prompts = [[(m.role.value, m.content or "") for m in prompt] for prompt in self.llm.prompts]

    def saved(self):
        # As docs/llamaindex.md says, a Context of 0.13.0 logs the prompts, which no memory can prevent.
        context = None if version("llama-index-core") == "0.13.0" else self.context.to_dict()
        return str([context, self.memory().get_all()])


class Camel(Driver):
    cannot: ClassVar = {"leave the loop free": "CAMEL calls its memory synchronously, in astep too."}

    def memory(self, user="ann", session="today"):
        options = {"recall_in": "user", "min_query_chars": 0, **self.options}
        return memcroft_camel.MemcroftMemory(user_id=user, session_id=session, **options)

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        # A CAMEL agent belongs to one memory, and so to one user.
        calls = [camel_model.call(city=f"Oslo {n}") for n in range(tool_rounds)]
        model = (
            camel_model.StreamingModel() if style == "streamed" else camel_model.ScriptedModel(*calls, ANSWER)
        )
        self.agent = agent = camel_model.ChatAgent(
            "Be brief.", model=model, memory=self.memory(user, session), tools=[camel_model.weather]
        )
        reply = await agent.astep(question) if style == "async" else agent.step(question)
        if style == "streamed":
            assert list(reply)
        self.prompts += [[(m["role"], m["content"] or "") for m in prompt] for prompt in model.prompts]

    def saved(self):
        return str(self.agent.memory.retrieve())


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
        self.model.script += [*(langchain_model.call(city=f"Oslo {n}") for n in range(tool_rounds)), ANSWER]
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


class Strands(Driver):
    cannot: ClassVar = {"resume": "The history is the session manager's."}

    def __init__(self, **options):
        super().__init__(**options)
        self.plugin, self.model = memcroft_strands.MemcroftMemory(**options), strands_model.ScriptedModel()
        self.agents, self.prompts = {}, self.model.prompts

    def memory(self, user="ann", session="today"):
        return self.plugin

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        calls = [strands_model.call(city=f"Oslo {n}") for n in range(tool_rounds)]
        self.model.script += [*calls, strands_model.says(ANSWER)]
        # A Strands agent is one conversation. They all share the plugin.
        if (user, session) not in self.agents:
            self.agents[user, session] = strands.Agent(
                self.model, tools=[strands_model.weather], plugins=[self.plugin], callback_handler=None
            )
        agent, state = self.agents[user, session], {"user_id": user, "session_id": session}
        if style == "sync":
            agent(question, invocation_state=state)
        elif style == "streamed":
            assert [event async for event in agent.stream_async(question, invocation_state=state)]
        else:
            await agent.invoke_async(question, invocation_state=state)

    def forget_session(self):
        self.agents.clear()
        self.plugin.forget_session("today", user_id="ann")

    def saved(self):
        return str([agent.take_snapshot(preset="session") for agent in self.agents.values()])


DRIVERS = [LlamaIndex, Camel, LangChain, Strands]
