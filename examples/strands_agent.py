"""A Strands agent is told something in one session, and knows it in another.

It needs no model key. Memories go to MEMCROFT_URL, or else to a local file, and are removed at the end.
"""

import uuid

from strands import Agent
from strands.models import Model

from memcroft import Memcroft
from memcroft_strands import MemcroftMemory


class QuotingModel(Model):
    """Stands in for your model: it quotes the first memory in its prompt."""

    async def stream(self, messages, *args, **kwargs):
        memories = [
            line for line in messages[-1]["content"][0]["text"].splitlines() if line.startswith("- [")
        ]
        text = f"I remember {memories[0][2:]}" if memories else "Noted."
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"text": text}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}

    def get_config(self):
        return {}

    def update_config(self, **config):
        pass

    def structured_output(self, *args, **kwargs):
        raise NotImplementedError


user = f"example-{uuid.uuid4()}"
for session, message in [
    ("monday", "I always want an aisle seat when I fly."),
    ("friday", "Which seat do I want when I fly?"),
]:
    memory = MemcroftMemory(user_id=user, session_id=session)
    agent = Agent(QuotingModel(), plugins=[memory], callback_handler=None)
    print(f"{session}> {message}")
    print(str(agent(message)).strip())
Memcroft().space(user).erase()
