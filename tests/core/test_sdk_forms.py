"""The guide's two loops, through the real SDKs with scripted replies."""

import base64
import json
from types import SimpleNamespace

import boto3
import httpx
import openai
import pytest
from botocore.awsrequest import AWSResponse

from memcroft import Memcroft
from tests.support.agents import run_guide, texts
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
