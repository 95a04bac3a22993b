from importlib.metadata import version
from typing import ClassVar

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context

import memcroft_llamaindex
from tests.support import llamaindex_llm
from tests.support.drivers.base import ANSWER, Driver


class LlamaIndex(Driver):
    cannot: ClassVar = {"call tools in sync code": "Its agents are async."}

    def __init__(self, **options):
        super().__init__(**options)
        self.llm = self.model = llamaindex_llm.ScriptedLLM()
        self.agent = FunctionAgent(llm=self.llm, tools=[llamaindex_llm.weather], system_prompt="Be brief.")

    def memory(self, user="ann", session="today"):
        return memcroft_llamaindex.MemcroftMemory.from_defaults(session, user_id=user, **self.options)

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        memory, self.context = self.memory(user, session), Context(self.agent)
        self.agent.tools[1:] = [
            FunctionTool.from_defaults(self._refund()),
            *self._tools(memcroft_llamaindex, user),
        ]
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
        history = await self.memory().aget_all()
        del history[self._cut([one.role == "user" for one in history], turns) :]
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
