"""A shop's support agent over three visits: a refund, a crash, a new address and an erasure.

It needs no model key: `scripted_model` stands in for yours, and each prompt that it is given is printed.
Memories go to MEMCROFT_URL, or else to a local file.
"""

import json
import uuid
from datetime import datetime, timedelta, timezone

from memcroft import Memcroft

memory = Memcroft().space(f"example-{uuid.uuid4()}")


def reply_to(text, session, history, at):
    """One turn of the agent. `history` has this visit's messages so far, and `at` dates the example's."""

    def save(message):
        history.append(message)
        memory.persist([{**message, "at": at}], session)

    asked = {"role": "user", "content": text}
    briefing = memory.briefing([*history, {**asked, "at": at}], session).context
    print(f"\n--- The model is told:\n{briefing or '(nothing)'}\n--- Customer: {text}")
    save(asked)
    while True:
        step = scripted_model(briefing, history)
        # A call is saved before its tool runs, so that a crash leaves a trace.
        save(step)
        if not step.get("tool_calls"):
            print(f"--- Agent: {step['content']}")
            return
        for call in step["tool_calls"]:
            tool, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            save(
                {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(TOOLS[tool](**arguments))}
            )


def book_pickup(order):
    raise ConnectionError("the process died while the courier's server was answering")


def change_address(street, town):
    memory.set_profile(location=town)
    return {"saved": True}


TOOLS = {
    "issue_refund": lambda order, amount_eur: {"refund": "R-7731", "arrives_in_days": 5},
    "book_pickup": book_pickup,
    "find_pickup": lambda order: {"pickup": "P-2210", "day": "Friday"},
    "change_address": change_address,
}


def scripted_model(briefing, history):
    """Its answers depend on the briefing, as a real model's would."""

    def calling(tool, **arguments):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        return {"role": "assistant", "tool_calls": [{"id": uuid.uuid4().hex, "function": function}]}

    def saying(text):
        return {"role": "assistant", "content": text}

    last = history[-1]["content"]
    if history[-1]["role"] == "tool":
        done = {"refund": "I have refunded them.", "pickup": "It was booked after all, for Friday."}
        return saying(done.get(next(iter(json.loads(last))), "Your address is changed."))
    if "leak" in last:
        return calling("issue_refund", order="A-1042", amount_eur=129)
    if "collect" in last:
        return calling("book_pickup", order="A-1042")
    if "moved" in last:
        return calling("change_address", street="4 Mill Lane", town="York")
    if "money" in last:
        return saying("Yes: €129, as refund R-7731." if "R-7731" in briefing else "I know of no refund.")
    if "outcome unknown" in briefing and "find_pickup" not in briefing:
        return calling("find_pickup", order="A-1042")
    return saying("Hello Maya." if "Maya" in briefing else "Hello. How can I help?")


def visit(session, days_ago, *said):
    print(f"\n====== {session}")
    history, at = [], datetime.now(timezone.utc) - timedelta(days=days_ago)
    try:
        for minute, text in enumerate(said):
            reply_to(text, session, history, at + timedelta(minutes=minute))
    except ConnectionError as error:
        print(f"--- CRASH: {error}")


memory.set_profile(name="Maya", location="Leeds")
visit("first visit", 9, "The boots from order A-1042 leak. I want a refund.", "Can someone collect them?")
visit("second visit", 8, "hi, we got cut off yesterday", "Also, I have moved to 4 Mill Lane, York.")
visit("third visit", 0, "Did I ever get my money back?")

print("\n====== Maya asks to be forgotten")
memory.erase()
visit("after the erasure", 0, "Did I ever get my money back?")
memory.erase()
