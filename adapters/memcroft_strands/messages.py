"""What the user and the assistant said in Strands' messages."""

from __future__ import annotations

from collections.abc import Iterator

from strands.types.content import Message

SURFACE = "strands"


def words(message: Message) -> str:
    """Without reasoning, results, summaries or injected blocks. A message that calls a tool has none."""
    if any("toolUse" in block for block in message["content"]):
        return ""
    return "\n".join(_texts(message))


def _texts(message: Message) -> Iterator[str]:
    for block in message["content"]:
        match block:
            case {"text": str(text)} | {"guardContent": {"text": {"text": str(text)}}}:
                yield text
            case {"citationsContent": {"content": list(cited)}}:
                yield "".join(piece.get("text", "") for piece in cited)
