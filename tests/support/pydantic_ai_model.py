"""A scripted Pydantic AI model."""

import secrets

from pydantic_ai import models
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel

models.ALLOW_MODEL_REQUESTS = False

_ROLES = {"user-prompt": "user", "tool-return": "tool", "text": "assistant"}


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def call(name="weather", /, **arguments):
    return [ToolCallPart(name, arguments, secrets.token_hex(4))]


def together(*replies):
    return [part for reply in replies for part in reply]


class ScriptedModel(FunctionModel):
    """Gives the replies of `script`, then "Noted.". `prompts` has each call's (role, text) pairs."""

    def __init__(self, *script):
        super().__init__(self._reply, stream_function=self._stream, model_name="claude-scripted")
        self.script, self.prompts = list(script), []
        # With a `Claude`, each reply has a thinking part.
        self.claude = None

    async def _reply(self, messages, info):
        self.offered = {one.name: one.description for one in info.function_tools}
        self.prompts.append([pair for message in messages for pair in _flat(message)])
        reply = self.script.pop(0) if self.script else "Noted."
        if isinstance(reply, Exception):
            raise reply
        parts = [TextPart(reply)] if isinstance(reply, str) else reply
        if self.claude:
            request = [
                (_flat(one), self.claude.signatures_in(list(map(vars, one.parts)))) for one in messages
            ]
            parts = [ThinkingPart("Hm", signature=self.claude.think(request)), *parts]
        return ModelResponse(parts)

    async def _stream(self, messages, info):
        for place, part in enumerate((await self._reply(messages, info)).parts):
            if isinstance(part, ToolCallPart):
                yield {
                    place: DeltaToolCall(
                        part.tool_name, part.args_as_json_str(), tool_call_id=part.tool_call_id
                    )
                }
            elif isinstance(part, ThinkingPart):
                yield {place: DeltaThinkingPart(content=part.content, signature=part.signature)}
            else:
                yield part.content[:-2]
                yield part.content[-2:]


def _flat(message):
    return [(_ROLES[part.part_kind], str(part.content)) for part in message.parts if part.part_kind in _ROLES]
