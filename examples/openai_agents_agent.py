"""An agent of the OpenAI Agents SDK books a seat in one session, and knows of it in another.

It needs no model key. Memories go to MEMCROFT_URL, or else to a local file, and are removed at the end.
"""

import uuid

from agents import Agent, RunConfig, Runner, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from memcroft import Memcroft
from memcroft_openai_agents import MemcroftSession

# A trace would send each prompt to OpenAI.
set_tracing_disabled(True)

# Stands in for your model: it books, and in the next session shows what it was told.
model = ScriptedModel(
    [
        [function_call("book_seat", {"seat": "14C"}, call_id="call_1")],
        [assistant_message("It is booked.")],
        ModelStep.respond(lambda call: [assistant_message(f"I was told:\n{call.input[-1]['content']}")]),
    ]
)


@function_tool
def book_seat(seat: str) -> str:
    """Book a seat on the user's flight."""
    return f"Seat {seat} is booked, reference QX7-2291"


agent = Agent("Travel agent", model=model, tools=[book_seat])
user = f"example-{uuid.uuid4()}"
for day, message in [("monday", "Book me an aisle seat."), ("friday", "Which seat do I have?")]:
    session = MemcroftSession(user_id=user, session_id=day)
    config = RunConfig(call_model_input_filter=session.input_filter)
    print(f"{day}> {message}")
    print(Runner.run_sync(agent, message, session=session, run_config=config).final_output)
Memcroft().space(user).erase()
