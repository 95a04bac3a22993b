"""Which of Pydantic AI's messages were really said, and the copies of them that go into a request."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextContent,
    ThinkingPart,
    ToolReturnPart,
    UserPromptPart,
)

from memcroft_agents.branches import Said

_SERVE_CLAUDE = ("anthropic", "bedrock")


def said(message: ModelMessage, prompt: object = None) -> Said | None:
    """Messages have no ids, but keep their times. `prompt` is the current run's."""
    if isinstance(message, ModelResponse):
        return None if message.tool_calls else Said("assistant", message.text or "", reply_id(message))
    if not (parts := _users_parts(message, prompt)):
        return None
    items = (item for part in parts for item in _items(part))
    texts = (item.content if isinstance(item, TextContent) else item for item in items)
    return Said(
        "user", "\n".join(one for one in texts if isinstance(one, str)), parts[0].timestamp.isoformat()
    )


def spoken(messages: Sequence[ModelMessage], prompt: object = None) -> list[Said]:
    return [one for message in messages if (one := said(message, prompt))]


def reply_id(response: ModelResponse) -> str:
    return f"{response.run_id} {response.timestamp.isoformat()}"


def last_reply(messages: Sequence[ModelMessage]) -> tuple[ModelResponse | None, Sequence[ModelMessage]]:
    """With the requests that follow it."""
    for place in reversed(range(len(messages))):
        if isinstance(message := messages[place], ModelResponse):
            return message, messages[place + 1 :]
    return None, messages


def beside(text: str, message: ModelRequest, prompt: object) -> ModelRequest:
    if not (asked := next(iter(_users_parts(message, prompt)), None)):
        return replace(message, parts=[*message.parts, UserPromptPart(text)])
    content = text + asked.content if isinstance(asked.content, str) else [text, *asked.content]
    return replace(
        message, parts=[replace(asked, content=content) if p is asked else p for p in message.parts]
    )


def without_signed(message: ModelMessage) -> ModelMessage:
    """Other models sign their reasoning too, and want it back."""
    if isinstance(message, ModelRequest):
        return message
    if not (message.provider_name in _SERVE_CLAUDE or "claude" in (message.model_name or "").lower()):
        return message
    kept = [part for part in message.parts if not (isinstance(part, ThinkingPart) and part.signature)]
    return message if len(kept) == len(message.parts) else replace(message, parts=kept)


def _users_parts(message: ModelRequest, prompt: object) -> list[UserPromptPart]:
    """A tool can put content of its own beside its result, in the user's name."""
    parts = [part for part in message.parts if isinstance(part, UserPromptPart)]
    has_results = any(isinstance(part, ToolReturnPart) for part in message.parts)
    return [part for part in parts if not has_results or part.content == prompt]


def _items(part: UserPromptPart) -> Sequence[object]:
    return [part.content] if isinstance(part.content, str) else part.content
