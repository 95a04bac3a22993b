"""A scripted LlamaIndex model that records its prompts."""

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms import types
from llama_index.core.base.llms.types import ChatMessage, ChatResponse, CompletionResponse, LLMMetadata
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.tools import ToolSelection
from pydantic import Field


def call(name="weather", **arguments):
    calls = [{"id": f"{name}-{'-'.join(map(str, arguments.values()))}", "name": name, "arguments": arguments}]
    return ChatMessage(role="assistant", content="", additional_kwargs={"tool_calls": calls})


def together(*replies):
    calls = [call for reply in replies for call in reply.additional_kwargs["tool_calls"]]
    return ChatMessage(role="assistant", content="", additional_kwargs={"tool_calls": calls})


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Drizzle in {city}"


class ScriptedLLM(FunctionCallingLLM):
    script: list = Field(default_factory=list)
    prompts: list = Field(default_factory=list)
    offered: dict = Field(default_factory=dict)
    # With a `Claude`, each reply has thinking: a block, or else a member of `additional_kwargs`.
    claude: object = None
    thinks_in_blocks: bool = hasattr(types, "ThinkingBlock")

    @property
    def metadata(self):
        return LLMMetadata(is_function_calling_model=True, is_chat_model=True, context_window=100_000)

    @property
    def seen(self):
        """The last prompt as text."""
        return "\n".join(message.content or "" for message in self.prompts[-1])

    def chat(self, messages, **_):
        self.prompts.append(list(messages))
        reply = self.script.pop(0) if self.script else "Noted."
        message = ChatMessage(role="assistant", content=reply) if isinstance(reply, str) else reply
        if self.claude:
            request = [
                ((one.role, one.content), self.claude.signatures_in(one.model_dump())) for one in messages
            ]
            details = {"type": "thinking", "signature": self.claude.think(request)}
            if self.thinks_in_blocks:
                message.blocks.insert(0, types.ThinkingBlock(content="Hm", additional_information=details))
            else:
                message.additional_kwargs["thinking"] = details
        return ChatResponse(message=message, delta=message.content)

    def complete(self, prompt, **_):
        return CompletionResponse(text=self.chat([ChatMessage(content=prompt)]).message.content)

    def stream_chat(self, messages, **_):
        yield self.chat(messages)

    def stream_complete(self, prompt, **_):
        yield self.complete(prompt)

    async def achat(self, messages, **_):
        return self.chat(messages)

    async def acomplete(self, prompt, **_):
        return self.complete(prompt)

    async def astream_chat(self, messages, **_):
        async def replies():
            yield self.chat(messages)

        return replies()

    async def astream_complete(self, prompt, **_):
        raise NotImplementedError

    def _prepare_chat_with_tools(self, tools, user_msg=None, chat_history=None, **_):
        self.offered = {one.metadata.name: one.metadata.description for one in tools}
        return {"messages": chat_history}

    def get_tool_calls_from_response(self, response, **_):
        return [
            ToolSelection(tool_id=one["id"], tool_name=one["name"], tool_kwargs=one["arguments"])
            for one in response.message.additional_kwargs.get("tool_calls", ())
        ]


async def ask(memory, question, *script, tools=(weather,), **run):
    """One run of a FunctionAgent. Returns its model."""
    llm = ScriptedLLM(script=list(script))
    await FunctionAgent(llm=llm, tools=list(tools)).run(question, memory=memory, **run)
    return llm


def user(text):
    return ChatMessage(role="user", content=text)


def assistant(text):
    return ChatMessage(role="assistant", content=text)


def contents(messages):
    return [message.content for message in messages]
