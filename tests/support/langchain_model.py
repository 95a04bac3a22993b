"""A scripted LangChain chat model."""

import secrets

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from pydantic import Field

ROLES = {"human": "user", "ai": "assistant"}


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def call(name="weather", **arguments):
    return AIMessage(
        "Let me look.", tool_calls=[{"name": name, "args": arguments, "id": secrets.token_hex(4)}]
    )


class ScriptedModel(BaseChatModel):
    """Gives the replies of `script` in order, then "Noted.". `prompts` has each call's (role, text) pairs."""

    script: list = Field(default_factory=list)
    prompts: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.prompts.append(
            [(ROLES.get(message.type, message.type), str(message.text)) for message in messages]
        )
        reply = self.script.pop(0) if self.script else "Noted."
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(reply) if isinstance(reply, str) else reply)]
        )
