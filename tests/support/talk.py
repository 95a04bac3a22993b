"""Short ways to write messages and read results."""

import json


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def call(call_id, tool, **arguments):
    return {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}


def calling(*calls):
    return assistant(None, tool_calls=list(calls))


def result(call_id, content, **more):
    return {"role": "tool", "tool_call_id": call_id, "content": content, **more}


def texts(found):
    """The texts of a recall's hits, or of memories."""
    return [hit.memory.text for hit in found.hits] if hasattr(found, "hits") else [one.text for one in found]


def contents(messages):
    return [message.content for message in messages]
