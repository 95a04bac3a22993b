"""A scripted model for the OpenAI Agents SDK, on the SDK's own."""

import secrets

from agents import function_tool, set_tracing_disabled, testing
from openai.types.responses import ResponseReasoningItem

set_tracing_disabled(True)


@function_tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def call(name="weather", /, **arguments):
    return [says("Let me look."), testing.function_call(name, arguments, call_id=secrets.token_hex(4))]


def says(text):
    return testing.assistant_message(text, item_id=f"msg_{secrets.token_hex(4)}")


def together(*replies):
    return [replies[0][0], *(reply[-1] for reply in replies)]


class ScriptedModel(testing.ScriptedModel):
    """Gives the replies of `script`, then "Noted.". `prompts` has each call's (role, text) pairs."""

    def __init__(self, *script):
        super().__init__([testing.ModelStep.respond(self._reply)] * 50)
        self.script, self.prompts = list(script), []
        # With a `Claude`, each reply has a reasoning item, as the SDK makes of Claude's thinking.
        self.claude = None

    def _reply(self, request):
        self.offered = {one.name: getattr(one, "description", "") for one in request.tools}
        self.prompts.append([_flat(item) for item in request.input if item.get("type") != "reasoning"])
        reply = self.script.pop(0) if self.script else "Noted."
        if isinstance(reply, Exception):
            raise reply
        output = [says(reply)] if isinstance(reply, str) else reply
        if self.claude:
            signature = self.claude.think(self._with_signatures(request.input))
            members = {
                "id": signature[::-1],
                "encrypted_content": signature,
                "provider_data": {"model": "claude"},
            }
            output = [ResponseReasoningItem(type="reasoning", summary=[], **members), *output]
        return output

    def _with_signatures(self, items):
        signatures = []
        for item in items:
            if item.get("type") == "reasoning":
                signatures.append(item["encrypted_content"])
            else:
                yield _flat(item), signatures
                signatures = []


def _flat(item):
    if "output" in item:
        return "tool", item["output"]
    content = item.get("content", "")
    return item.get("role", "assistant"), content if isinstance(content, str) else "".join(
        p.get("text", "") for p in content
    )
