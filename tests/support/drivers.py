"""One driver for each conversational adapter. Add yours to DRIVERS, and the conformance suite runs it."""

import secrets
from typing import ClassVar

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.workflow import Context

import memcroft_camel
import memcroft_llamaindex
from memcroft_agents.blocking import blocking
from memcroft_agents.runs import RunMemory
from tests.support import camel_model, llamaindex_llm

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
        return str([self.context.to_dict(), self.memory().get_all()])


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


class PlainLoop(Driver):
    """The kit as a middleware uses it: the framework keeps the history, and each run names its user."""

    cannot: ClassVar = {
        "resume": "The history is the framework's.",
        "stream": "This loop has no streaming.",
    }

    def __init__(self, **options):
        super().__init__(**options)
        self.kit, self.histories = RunMemory("loop", **options), {}

    def memory(self, user="ann", session="today"):
        return self.kit

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        running = self._loop(question, user, session, tool_rounds)
        return blocking(running) if style == "sync" else await running

    async def _loop(self, question, user, session, tool_rounds):
        history, turn = self.histories.setdefault((user, session), []), secrets.token_hex(8)
        for call in range(tool_rounds + 1):
            recalled = await self.kit.run(user, session).recall(question, history, turn)
            self.prompts.append([*history, ("user", f"{recalled}\n{question}".strip())])
            if not call:
                await self.kit.run(user, session).save(("user", question, turn))
        await self.kit.run(user, session).save(("assistant", ANSWER, f"{turn}/answer"))
        history += [("user", question), ("assistant", "Noted.")]

    def forget_session(self):
        self.histories.clear()
        blocking(self.kit.run("ann", "today").conversation.forget_session())

    def saved(self):
        return str(self.histories)


DRIVERS = [LlamaIndex, Camel, PlainLoop]
