"""The guide's loops, through the real SDKs with scripted replies."""

import base64
import json
from types import SimpleNamespace

import boto3
import httpx
import openai
import pytest
from botocore.awsrequest import AWSResponse

from memcroft import InvalidRequestError, Memcroft
from tests.support.agents import done, run_guide, texts
from tests.support.relay import Relay

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"
PICTURE = bytes(range(256))


def without_reasoning(message):
    if not isinstance(message["content"], list):
        return message
    return {**message, "content": [block for block in message["content"] if "reasoningContent" not in block]}


@pytest.fixture
def two_turns(open_store):
    """Runs a turn with two tool rounds, then another, and checks what both loops must do."""
    store = open_store("http")

    def run(loop, sdk, question, follow_up, sent, replies, **request):
        store.client.space("ann").remember(FACT)
        with Relay(store.url) as relay, Memcroft(relay.url, api_key=store.api_key) as client:
            for content in (question, follow_up):
                run_guide("no-framework.md")[loop](
                    sdk, client.space("ann"), "s", content, lambda *_: "Sunny", **request
                )
                assert relay.take() == ["history", "briefing", "persist"]
        assert all(FACT in str(messages[0]) for messages in sent[:3])
        # The history goes on the wire as it first did, less what was recalled and the reasoning about that.
        steps = map(without_reasoning, sent[2][1:])
        assert sent[3][:-1] == [{"role": "user", "content": sent[3][0]["content"]}, *steps, replies[2]]
        assert FACT not in str(sent[3][0])
        assert texts(store.client.space("ann"), kinds=["turn"])[:2] == [QUESTION, "Noted."]
        return sent[3][0]["content"]

    return run


def test_converse_loop_sends_its_history_back_as_it_was(two_turns):
    thought = {"reasoningContent": {"redactedContent": base64.b64encode(PICTURE).decode()}}
    use = {"name": "weather", "input": {"source": {"bytes": "not base64!"}}}
    blocks = [[thought, {"text": "Let me look."}, {"toolUse": {**use, "toolUseId": id}}] for id in "ab"]
    replies = [
        {"role": "assistant", "content": content} for content in [*blocks, *[[{"text": "Noted."}]] * 2]
    ]
    bedrock, sent = boto3.client("bedrock-runtime"), []

    def answer(request, **_):
        body = json.dumps({"output": {"message": replies[len(sent)]}}).encode()
        sent.append(json.loads(request.body)["messages"])
        return AWSResponse(request.url, 200, {}, SimpleNamespace(stream=lambda: [body]))

    bedrock.meta.events.register("before-send", answer)
    question = [{"text": QUESTION}, {"image": {"format": "png", "source": {"bytes": PICTURE}}}]
    again = two_turns(
        "converse_turn", bedrock, question, [{"text": "Thanks"}], sent, replies, modelId="scripted"
    )
    assert thought in sent[2][1]["content"] and "reasoningContent" not in str(sent[3])
    assert again[0] == question[0] and base64.b64decode(again[1]["image"]["source"]["bytes"]) == PICTURE


def test_reasoning_comes_back_as_it_was_unless_it_is_left_out(local_store):
    ann = local_store.client.space("ann")
    reply = {
        "role": "assistant",
        "content": [{"reasoningContent": {"redactedContent": PICTURE}}, {"text": "Hi"}],
    }
    ann.persist([reply])
    assert ann.history()[0].to_converse() == reply


def test_openai_loop_sends_its_history_back_as_it_was(two_turns):
    function = {"type": "function", "function": {"name": "weather", "arguments": "{}"}}
    replies = [
        {"role": "assistant", "content": "Let me look.", "tool_calls": [{**function, "id": id}]}
        for id in "ab"
    ]
    replies += [{"role": "assistant", "content": "Noted.", "reasoning_content": "Pondering"}] * 2
    sent = []

    def answer(request):
        cited = {"type": "url_citation", "url_citation": {"title": "Parrots"}}
        message = {**replies[len(sent)], "refusal": None, "annotations": [cited]}
        sent.append(json.loads(request.content)["messages"])
        return httpx.Response(200, json={"choices": [{"index": 0, "message": message}]})

    sdk = openai.OpenAI(api_key="unused", http_client=httpx.Client(transport=httpx.MockTransport(answer)))
    assert two_turns("openai_turn", sdk, QUESTION, "Thanks", sent, replies, model="scripted") == QUESTION


def test_plain_text_suits_both_sdks_and_audio_goes_back_as_its_id(local_store):
    ann = local_store.client.space("ann")
    spoken = {"role": "assistant", "audio": {"id": "a1", "data": "AAAA", "transcript": "Hi"}}
    ann.persist([{"role": "user", "content": "Hello"}, {"role": "user", "content": ["Hello"]}, spoken])
    *typed, heard = ann.history()
    assert [message.to_converse() for message in typed] == [
        {"role": "user", "content": [{"text": "Hello"}]}
    ] * 2
    assert heard.to_openai() == {"role": "assistant", "content": None, "audio": {"id": "a1"}}


def test_responses_loop_sends_its_items_back_as_they_were_and_outlives_a_crash(local_store):
    def says(text):
        part = {"type": "output_text", "text": text, "annotations": []}
        return {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }

    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}
    calls = [{"type": "function_call", "call_id": id, "name": "weather", "arguments": "{}"} for id in "ab"]
    replies, sent = [[thought, calls[0]], [says("Noted.")], [calls[1]], [says("Sorry.")]], []

    def answer(request):
        sent.append(json.loads(request.content)["input"])
        return httpx.Response(200, json={"output": replies[len(sent) - 1]})

    sdk = openai.OpenAI(api_key="unused", http_client=httpx.Client(transport=httpx.MockTransport(answer)))
    ann, turn = local_store.client.space("ann"), run_guide("no-framework.md")["responses_turn"]
    turn(sdk, ann, "s", FACT, lambda *_: "Sunny", model="scripted")
    with pytest.raises(ZeroDivisionError):
        turn(sdk, ann, "s", QUESTION, lambda *_: 1 / 0, model="scripted")
    turn(sdk, ann, "s", "Well?", None, model="scripted")
    assert sent[2][:-1] == [{"role": "user", "content": FACT}, *sent[1][1:], says("Noted.")]
    assert sent[2][1:3] == replies[0] and [item["call_id"] for item in sent[3][-3:-1]] == ["b", "b"]
    assert "outcome unknown] weather()" in sent[3][-1]["content"]
    assert [one[2:] for one in done(ann)] == [("succeeded", "Sunny"), ("unknown", None)]
    assert texts(ann) == [FACT, "Noted.", QUESTION, "Well?", "Sorry."]


def test_any_item_with_no_role_comes_back_but_a_message_needs_one(local_store):
    ann = local_store.client.space("ann")
    items = [
        {
            "type": "reasoning",
            "id": "rs",
            "summary": [],
            "content": [{"type": "reasoning_text", "text": "Hm"}],
        },
        {"type": "computer_call", "call_id": "c", "actions": [{"type": "screenshot"}]},
        {"type": "compaction", "encrypted_content": "opaque"},
    ]
    for _ in range(2):
        assert ann.persist([{**item, "key": item["type"]} for item in items]).warnings == []
    assert [message.to_responses() for message in ann.history()] == items and ann.count() == 0
    for roleless in ({"type": "message", "id": "m", "content": "Hi"}, {"type": "input_text", "text": "Hi"}):
        with pytest.raises(InvalidRequestError, match="role"):
            ann.persist([roleless])
