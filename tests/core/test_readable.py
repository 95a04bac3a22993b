import json

import pytest

from memcroft import Message
from memcroft.api.readable import readable

CALL = ("tool_call", '{"city": "Tromsø"}', "a", "weather")
CITY = {"city": "Tromsø"}


def packed(**value):
    return f"any/1\n{json.dumps(value)}".encode()


@pytest.mark.parametrize(
    ("fields", "parts"),
    [
        ({"content": [{"type": "tool_use", "id": "a", "name": "weather", "input": CITY}]}, [CALL]),
        ({"content": [{"functionCall": {"id": "a", "name": "weather", "args": CITY}}]}, [CALL]),
        (
            {"content": [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "image"}, "Wet"]}]},
            [("tool_result", "[image]\nWet", "a", None)],
        ),
        (
            {"content": [{"toolResult": {"toolUseId": "a", "content": [{"json": {"mm": 3}}]}}]},
            [("tool_result", '{"mm": 3}', "a", None)],
        ),
        (
            {
                "content": [
                    {"reasoningContent": {"reasoningText": {"text": "Hm"}}},
                    {"text": "Hi"},
                    {"image": {}},
                ]
            },
            [("reasoning", "Hm"), ("text", "Hi"), ("attachment", "image")],
        ),
        ({"extra": {"refusal": "I cannot"}}, [("text", "I cannot")]),
        (
            {"payload": packed(readable={"tool_calls": [{"id": "a", "name": "weather", "args": CITY}]})},
            [CALL],
        ),
        (
            {"content": "Hi", "payload": packed(readable={"content": [{"thinking": "Hm"}]})},
            [("reasoning", "Hm")],
        ),
        # As an earlier release's adapter stored a tool call.
        ({"content": "", "payload": packed(tool="weather")}, [("text", '{"tool": "weather"}')]),
        (
            {"tool_calls": [{"function": {"name": "f", "arguments": '{"cut'}}]},
            [("tool_call", '{"cut', None, "f")],
        ),
        ({"tool_calls": [{"function": {"arguments": '"\\ud83d"'}}]}, [("tool_call", "?", None, None)]),
        ({"content": "Hi", "payload": b"\xff\xfe\n{}"}, [("text", "Hi")]),
        ({"content": "Hi", "payload": b"any/1\n" + b"[" * 100_000}, [("text", "Hi")]),
        ({"payload": packed(readable={"content": "\ud83d"})}, [("text", "?")]),
    ],
)
def test_each_form_of_a_message_gives_the_same_kinds_of_part(fields, parts):
    shown = readable(Message(seq=1, role="assistant", at="2024-01-01T00:00Z", surface="api", **fields))
    sent = json.loads(shown.model_dump_json())
    assert [tuple(part.values())[:4] for part in sent["content"]] == parts
    assert (sent["payload"], sent["tool_calls"]) == (None, None)
