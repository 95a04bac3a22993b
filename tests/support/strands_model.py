"""A scripted Strands model."""

import json
import secrets

from strands import tool
from strands.models import Model


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def says(text, stop="end_turn", *more):
    block = [{"contentBlockDelta": {"delta": {"text": text}}}, {"contentBlockStop": {}}]
    return [{"messageStart": {"role": "assistant"}}, *block, *more, {"messageStop": {"stopReason": stop}}]


def call(name="weather", /, **arguments):
    return says(
        "Let me look.",
        "tool_use",
        {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": secrets.token_hex(4)}}}},
        {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(arguments)}}}},
        {"contentBlockStop": {}},
    )


def together(*replies):
    return says("Let me look.", "tool_use", *(event for reply in replies for event in reply[3:-1]))


class ScriptedModel(Model):
    """Streams the replies of `script`, then "Noted.". `prompts` has each call's (role, text) pairs."""

    def __init__(self, *script):
        self.script, self.prompts = list(script), []
        # With a `Claude`, each reply has a thinking block.
        self.claude = None

    def update_config(self, **config):
        pass

    def get_config(self):
        return {}

    def structured_output(self, *arguments, **options):
        raise NotImplementedError

    async def stream(self, messages, tool_specs=None, *arguments, **options):
        self.offered = {one["name"]: one["description"] for one in tool_specs or ()}
        self.prompts.append([_flat(message) for message in messages])
        events = self.script.pop(0) if self.script else says("Noted.")
        if self.claude:
            signature = self.claude.think(
                zip(self.prompts[-1], map(self.claude.signatures_in, messages), strict=True)
            )
            thinking = [
                {"contentBlockDelta": {"delta": {"reasoningContent": part}}}
                for part in ({"text": "Hm"}, {"signature": signature})
            ]
            events = [events[0], *thinking, {"contentBlockStop": {}}, *events[1:]]
        for event in events:
            yield event


def _flat(message):
    blocks = message["content"]
    role = "tool" if any("toolResult" in block for block in blocks) else message["role"]
    blocks = [part for block in blocks for part in block.get("toolResult", {"content": [block]})["content"]]
    return role, "".join(block.get("text", "") for block in blocks)
