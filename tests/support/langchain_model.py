"""A scripted LangChain chat model."""

import secrets

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from pydantic import Field

ROLES = {"human": "user", "ai": "assistant"}

THINKING = {
    "anthropic": lambda signature: {"type": "thinking", "thinking": "Hm", "signature": signature},
    "redacted": lambda signature: {"type": "redacted_thinking", "data": signature},
    "converse": lambda signature: {
        "type": "reasoning_content",
        "reasoning_content": {"text": "Hm", "signature": signature},
    },
    "standard": lambda signature: {
        "type": "reasoning",
        "reasoning": "Hm",
        "extras": {"signature": signature},
    },
    "standard redacted": lambda signature: {"type": "non_standard", "value": THINKING["redacted"](signature)},
}


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def call(name="weather", **arguments):
    return AIMessage(
        "Let me look.", tool_calls=[{"name": name, "args": arguments, "id": secrets.token_hex(4)}]
    )


def together(*replies):
    return AIMessage("Let me look.", tool_calls=[call for reply in replies for call in reply.tool_calls])


class ScriptedModel(BaseChatModel):
    """Gives the replies of `script` in order, then "Noted.". `prompts` has each call's (role, text) pairs."""

    script: list = Field(default_factory=list)
    prompts: list = Field(default_factory=list)
    # By name, the description of each tool that it was last offered.
    offered: dict = Field(default_factory=dict)
    # With a `Claude`, each reply has a thinking block, in this one of `THINKING`'s forms.
    claude: object = None
    form: str = "anthropic"

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        self.offered = {one.name: one.description for one in tools if hasattr(one, "name")}
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.prompts.append(
            [(ROLES.get(message.type, message.type), str(message.text)) for message in messages]
        )
        reply = self.script.pop(0) if self.script else "Noted."
        if isinstance(reply, Exception):
            raise reply
        reply = AIMessage(reply) if isinstance(reply, str) else reply
        if self.claude:
            request = zip(self.prompts[-1], map(self.claude.signatures_in, messages), strict=True)
            reply.content = [
                THINKING[self.form](self.claude.think(request)),
                {"type": "text", "text": reply.content},
            ]
        return ChatResult(generations=[ChatGeneration(message=reply)])
