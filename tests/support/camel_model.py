"""A scripted CAMEL model that records its prompts."""

import json
import secrets

from camel.agents import ChatAgent
from camel.models.stub_model import StubModel
from camel.types import ModelType
from openai.types.chat import ChatCompletion, ChatCompletionChunk


def call(name="weather", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "content": None,
        "tool_calls": [{"id": secrets.token_hex(4), "type": "function", "function": function}],
    }


def together(*replies):
    return {"content": None, "tool_calls": [call for reply in replies for call in reply["tool_calls"]]}


def weather(city: str) -> str:
    """The weather in a city.

    Args:
        city (str): Its name.
    """
    return f"Drizzle in {city}"


class ScriptedModel(StubModel):
    def __init__(self, *script):
        super().__init__(ModelType.STUB)
        self.script, self.prompts = list(script), []

    @property
    def token_limit(self):
        return 100_000

    @property
    def seen(self):
        """The contents of the last prompt."""
        return [message["content"] for message in self.prompts[-1]]

    def _run(self, messages, response_format=None, tools=None):
        self.prompts.append(messages)
        self.offered = {one["function"]["name"]: one["function"]["description"] for one in tools or ()}
        reply = self.script.pop(0) if self.script else "Noted."
        if isinstance(reply, Exception):
            raise reply
        message = {"role": "assistant", **({"content": reply} if isinstance(reply, str) else reply)}
        choices = [{"index": 0, "finish_reason": "stop", "message": message}]
        return ChatCompletion(id="reply", model="stub", object="chat.completion", created=0, choices=choices)

    async def _arun(self, messages, response_format=None, tools=None):
        return self._run(messages, tools=tools)


class StreamingModel(ScriptedModel):
    def __init__(self, *script):
        super().__init__(*script)
        self.model_config_dict["stream"] = True

    def _run(self, messages, response_format=None, tools=None):
        self.prompts.append(messages)
        head = {"id": "reply", "model": "stub", "object": "chat.completion.chunk", "created": 0}
        deltas = [({"content": "No"}, None), ({"content": "ted."}, "stop")]
        if self.script and isinstance(reply := self.script.pop(0), dict):
            calls = [{**call, "index": index} for index, call in enumerate(reply["tool_calls"])]
            deltas = [({"tool_calls": calls}, "tool_calls")]
        for delta, finish in deltas:
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            yield ChatCompletionChunk(**head, choices=choices)


def agent_on(memory, *script, prompt="Be brief.", **options):
    model = ScriptedModel(*script)
    return ChatAgent(prompt, model=model, memory=memory, **{"tools": [weather], **options}), model
