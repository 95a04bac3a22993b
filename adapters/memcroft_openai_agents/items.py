"""The SDK's items as stored entries and back, and the copies of them that go into a request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from memcroft import InvalidRequestError
from memcroft_agents import payloads
from memcroft_agents.actions import Action
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry, without_thinking
from memcroft_agents.writes import Append

SURFACE = "openai-agents"

_FORM = "openai-agents/1"


def role_of(item: Any) -> str:
    if not isinstance(item, Mapping):
        raise InvalidRequestError(f"An item must be a dict, not a {type(item).__name__}.")
    if item.get("role") in ("user", "assistant", "system", "developer"):
        return str(item["role"])
    return "tool" if str(item.get("type")).endswith(("_output", "_response")) else "assistant"


def text_of(item: Any) -> str:
    """A message's words. Reasoning has a content too, and no role."""
    content = item.get("content") if "role" in item else None
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))


def spoken(items: Sequence[Any]) -> list[str]:
    """For each item, the user's words or the assistant's answer, which no call of a tool follows."""
    said, calls_follow = [], False
    for item in reversed(items):
        role, is_call = role_of(item), str(item.get("type")).endswith(("_call", "_request"))
        calls_follow = is_call or (calls_follow and role == "assistant")
        if role == "assistant" and not (calls_follow or item.get("phase") == "commentary"):
            said.append(without_thinking(text_of(item)))
        else:
            said.append(text_of(item) if role == "user" else "")
    return said[::-1]


def to_entries(items: Sequence[Any]) -> Iterator[Entry]:
    for item, said in zip(items, spoken(items), strict=True):
        text = said or text_of(item)
        readable = {} if text else {"readable": {"content": item.get("content") if "role" in item else item}}
        yield Entry.new(role_of(item), text, payloads.pack(_FORM, {"item": item, **readable}), said)


def hosted_calls(conversation: Conversation, items: Sequence[Any]) -> Iterator[Append]:
    """The records of what OpenAI has done through a hosted MCP server, which is known only afterwards."""
    for item in (item for item in items if item.get("type") == "mcp_call"):
        action = Action(conversation, str(item.get("name")), item.get("arguments") or "", item.get("id"))
        yield from action.started()
        if (result := item.get("error") or item.get("output")) is not None:
            yield from action.ended(result, failed=bool(item.get("error")))


def to_item(entry: Entry) -> Any:
    """None for what the SDK cannot take, such as an action's records or another framework's tool traffic."""
    if data := payloads.unpack(_FORM, entry.payload):
        return data["item"]
    return {"role": entry.role, "content": entry.text} if entry.is_plain_talk else None


def beside(text: str, item: Any) -> Any:
    old = item["content"]
    return {
        **item,
        "content": text + old if isinstance(old, str) else [{"type": "input_text", "text": text}, *old],
    }


def is_signed(item: Any) -> bool:
    """Claude's thinking. OpenAI's models refuse a history that lacks their reasoning."""
    model = str((item.get("provider_data") or {}).get("model")).lower()
    return item.get("type") == "reasoning" and ("claude" in model or "anthropic" in model)
