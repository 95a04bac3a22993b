"""A Pydantic AI agent books a seat in one conversation, and knows of it in another.

It needs no model key. Memories go to MEMCROFT_URL, or else to a local file, and are removed at the end.
"""

import uuid

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from memcroft import Memcroft
from memcroft_pydantic_ai import MemcroftMemory


def quoting_model(messages, info):
    """Stands in for your model: it books when asked to, and else shows what it was told."""
    last = messages[-1].parts[-1]
    if last.part_kind == "tool-return":
        return ModelResponse([TextPart("It is booked.")])
    if "Book" in last.content.splitlines()[-1]:
        return ModelResponse([ToolCallPart("book_seat", {"seat": "14C"})])
    return ModelResponse([TextPart(f"I was told:\n{last.content}")])


def book_seat(seat: str) -> str:
    """Book a seat on the user's flight."""
    return f"Seat {seat} is booked, reference QX7-2291"


agent = Agent(FunctionModel(quoting_model), tools=[book_seat], capabilities=[MemcroftMemory()])
user = f"example-{uuid.uuid4()}"
for day, message in [("monday", "Book me an aisle seat."), ("friday", "Which seat do I have?")]:
    print(f"{day}> {message}")
    print(agent.run_sync(message, user_id=user, conversation_id=day).output)
Memcroft().space(user).erase()
