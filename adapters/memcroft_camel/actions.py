"""The actions in what an agent writes to its memory. It writes each call before the tool runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from memcroft_agents.actions import Action
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry
from memcroft_agents.state import Lru, lock
from memcroft_agents.writes import Append
from memcroft_camel import callers, records

# A streamed step reports a failure as a dict with an `error`, which the store knows for one.
_FAILED = "Tool execution failed: "

# By session and call. The application gives an external tool's result, perhaps through another object.
_running: Lru[tuple[str, ...], Action] = Lru(1000)


def records_for(conversation: Conversation, entries: Sequence[Entry]) -> Iterator[Append]:
    """A call that is loaded, copied or written back is no new action."""
    for entry in entries:
        traffic = records.traffic(entry)
        if traffic.get("tool_calls") and callers.is_calling_tools():
            for call in traffic["tool_calls"]:
                function, event = call["function"], (entry.uuid, call["id"])
                action = Action(conversation, function["name"], function["arguments"], event)
                yield from _running.put((*conversation.key, call["id"]), action).started()
        elif "tool_call_id" in traffic:
            with lock:
                answered = _running.entries.pop((*conversation.key, traffic["tool_call_id"]), None)
            result = traffic["content"][0]["json"]
            yield from answered.ended(result, failed=str(result).startswith(_FAILED)) if answered else ()


def without_unanswered(entries: list[Entry]) -> list[Entry]:
    """Models refuse a round of calls that a kill has left without all of its results."""
    kept: list[Entry] = []
    start, waiting = 0, set[object]()
    for entry in entries:
        traffic = records.traffic(entry)
        if calls := traffic.get("tool_calls"):
            start = start if waiting else len(kept)
            waiting |= {call.get("id") for call in calls if isinstance(call, dict)}
        elif waiting and entry.role == "user" and not records.is_filler(entry):
            del kept[start:]
            waiting = set()
        waiting.discard(traffic.get("tool_call_id"))
        kept.append(entry)
    return kept
