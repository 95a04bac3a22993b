"""What the user and the assistant said in Strands' messages."""

from __future__ import annotations

from collections.abc import Iterator

from strands.types.content import Message, Messages
from strands.types.tools import ToolResult

from memcroft_agents.actions import as_text
from memcroft_agents.branches import Said
from memcroft_agents.thinking import is_signed

SURFACE = "strands"


def words(message: Message) -> str:
    """Without reasoning, results, summaries or injected blocks. A message that calls a tool has none."""
    if any("toolUse" in block for block in message["content"]):
        return ""
    return "\n".join(_texts(message))


def spoken(messages: Messages) -> list[Said]:
    return [Said(one["role"], text, one.get("tracking_id", "")) for one in messages if (text := words(one))]


def result_text(result: ToolResult) -> str:
    """Without media."""
    blocks = result.get("content", ())
    texts = (as_text(one["json"]) if "json" in one else one.get("text") for one in blocks)
    return "\n".join(filter(None, texts))


def without_signed(message: Message) -> Message:
    return {**message, "content": [block for block in message["content"] if not is_signed(block)]}


def _texts(message: Message) -> Iterator[str]:
    for block in message["content"]:
        match block:
            case {"text": str(text)} | {"guardContent": {"text": {"text": str(text)}}}:
                yield text
            case {"citationsContent": {"content": list(cited)}}:
                yield "".join(piece.get("text", "") for piece in cited)
