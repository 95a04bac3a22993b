"""A CAMEL agent is told something in one session, and knows it in another.

It needs no model key. Memories go to MEMCROFT_URL, or else to a local file, and are removed at the end.
"""

import uuid

from camel.agents import ChatAgent
from camel.models.stub_model import StubModel
from camel.types import ModelType

from memcroft_camel import MemcroftMemory


class QuotingModel(StubModel):
    """Stands in for your model: it quotes the first memory in its prompt."""

    def __init__(self):
        super().__init__(ModelType.STUB)

    def _run(self, messages, response_format=None, tools=None):
        memories = [line for line in messages[-1]["content"].splitlines() if line.startswith("- [")]
        reply = super()._run(messages)
        reply.choices[0].message.content = f"I remember {memories[0][2:]}" if memories else "Noted."
        return reply


def main():
    user = f"example-{uuid.uuid4()}"
    for session, message in [
        ("monday", "I always want an aisle seat when I fly."),
        ("friday", "Which seat do I want when I fly?"),
    ]:
        memory = MemcroftMemory(user_id=user, session_id=session)
        agent = ChatAgent("You book travel.", model=QuotingModel(), memory=memory)
        print(f"{session}> {message}")
        print(agent.step(message).msg.content)
    memory.forget_user()


if __name__ == "__main__":
    main()
