"""Which of LangChain's messages were really said, and the copies of them that go into a request."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import takewhile

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage

from memcroft_agents.branches import Said
from memcroft_agents.thinking import is_signed, unsigned_members


def is_users(message: AnyMessage) -> bool:
    """LangChain marks the human messages that it writes itself, such as a summary."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs


def is_answer(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage) and not message.tool_calls


def is_models(message: BaseMessage) -> bool:
    """A model's reply has the provider's id or its run's. A notice has none, or a default one."""
    return message.id is not None and (message.id.startswith("lc_run") or not message.id.startswith("lc_"))


def spoken(messages: Sequence[AnyMessage]) -> list[Said]:
    return [
        Said("user" if is_users(one) else "assistant", str(one.text), str(one.id), one.name)
        for one in messages
        if is_users(one) or is_answer(one)
    ]


def unanswered(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    last = takewhile(lambda message: not isinstance(message, AIMessage), reversed(messages))
    return list(filter(is_users, last))[::-1]


def question_place(messages: Sequence[AnyMessage], ids: Collection[str]) -> int | None:
    """Where the turn's question is, or else the user's last message, or else a summary."""
    humans = [place for place, message in enumerate(messages) if isinstance(message, HumanMessage)]
    return max(humans, key=lambda n: (messages[n].id in [*ids][-1:], is_users(messages[n]), n), default=None)


def beside(text: str, message: AnyMessage) -> AnyMessage:
    old = message.content
    content = text + old if isinstance(old, str) else [{"type": "text", "text": text}, *old]
    return message.model_copy(update={"content": content})


def without_signed(message: AnyMessage) -> AnyMessage | None:
    """The message itself if it has no signed thinking, and None if it has nothing else."""
    if not isinstance(message, AIMessage):
        return message
    old, members = message.content, unsigned_members(message.additional_kwargs)
    content = old if isinstance(old, str) else [block for block in old if not is_signed(block)]
    if (len(content), len(members)) == (len(old), len(message.additional_kwargs)):
        return message
    if not (content or message.tool_calls):
        return None
    return message.model_copy(update={"content": content, "additional_kwargs": members})
