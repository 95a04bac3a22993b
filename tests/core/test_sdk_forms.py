"""The guide's loops, through the real SDKs with scripted replies."""

import base64
import json
from types import SimpleNamespace

import boto3
import httpx
import openai
import pytest
from botocore.awsrequest import AWSResponse

from memcroft import InvalidRequestError
from tests.support.agents import done, examples_of, run_guide, texts

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"
PICTURE = bytes(range(256))


def without_reasoning(message):
    if not isinstance(message.get("content"), list):
        return message
    return {**message, "content": [block for block in message["content"] if "reasoningContent" not in block]}


def loop_of(name):
    names = {}
    exec("".join(code for code, shown in examples_of("no-framework.md") if not shown), names)
    return names[name]


def scripted_openai(answer):
    return openai.OpenAI(api_key="unused", http_client=httpx.Client(transport=httpx.MockTransport(answer)))


@pytest.fixture
def three_turns(local_store):
    """Runs a turn with two tool rounds, one that crashes in a tool, and another, as every loop must."""

    def run(loop, sdk, sent, answer, **request):
        ann, turn = local_store.client.space("ann"), loop_of(loop)
        ann.remember(FACT)
        turn(sdk, ann, "s", QUESTION, lambda *_: done(ann)[-1][2], **request)
        with pytest.raises(ZeroDivisionError):
            turn(sdk, ann, "s", "And now?", lambda *_: 1 / 0, **request)
        turn(sdk, ann, "s", "Well?", None, **request)
        assert all(FACT in str(messages[0]) for messages in sent[:3])
        # The history goes on the wire as it first did, less the briefing and Claude's reasoning about that.
        assert sent[3][1:-1] == [*map(without_reasoning, sent[2][1:]), answer]
        assert QUESTION in str(sent[3][0]) and FACT not in str(sent[3][0])
        assert sent[4][:-1] == sent[3][:-1] and "outcome unknown] weather(" in str(sent[4][-1])
        assert [one[2:] for one in done(ann)] == [*[("succeeded", "unknown")] * 2, ("unknown", None)]
        assert texts(ann, kinds=["turn"]) == [QUESTION, "Noted.", "And now?", "Well?", "Noted."]

    return run


def in_order(calling, answer):
    return [calling("a"), calling("b"), answer, calling("c"), answer]


def test_converse_loop_sends_its_history_back_as_it_was_and_outlives_a_crash(three_turns):
    thought = {"reasoningContent": {"redactedContent": base64.b64encode(PICTURE).decode()}}
    use = {"name": "weather", "input": {"source": {"bytes": "not base64!"}}}

    def calling(id):
        return [thought, {"text": "Let me look."}, {"toolUse": {**use, "toolUseId": id}}]

    replies = [{"role": "assistant", "content": one} for one in in_order(calling, [{"text": "Noted."}])]
    bedrock, sent = boto3.client("bedrock-runtime"), []

    def answer(request, **_):
        body = json.dumps({"output": {"message": replies[len(sent)]}}).encode()
        sent.append(json.loads(request.body)["messages"])
        return AWSResponse(request.url, 200, {}, SimpleNamespace(stream=lambda: [body]))

    bedrock.meta.events.register("before-send", answer)
    three_turns("converse_turn", bedrock, sent, replies[2], modelId="scripted")
    assert thought in sent[2][1]["content"] and "reasoningContent" not in str(sent[3])


def test_images_and_reasoning_come_back_as_they_were(local_store):
    ann = local_store.client.space("ann")
    reply = {
        "role": "assistant",
        "content": [{"reasoningContent": {"redactedContent": PICTURE}}, {"text": "Hi"}],
    }
    shown = {"role": "user", "content": [{"image": {"format": "png", "source": {"bytes": PICTURE}}}]}
    ann.persist([shown, reply])
    assert [message.to_converse() for message in ann.history()] == [shown, reply]


def test_openai_loop_sends_its_history_back_as_it_was_and_outlives_a_crash(three_turns):
    def calling(id):
        call = {"id": id, "type": "function", "function": {"name": "weather", "arguments": "{}"}}
        return {"role": "assistant", "content": "Let me look.", "tool_calls": [call]}

    replies = in_order(calling, {"role": "assistant", "content": "Noted.", "reasoning_content": "Pondering"})
    sent = []

    def answer(request):
        cited = {"type": "url_citation", "url_citation": {"title": "Parrots"}}
        message = {**replies[len(sent)], "refusal": None, "annotations": [cited]}
        sent.append(json.loads(request.content)["messages"])
        return httpx.Response(200, json={"choices": [{"index": 0, "message": message}]})

    three_turns("openai_turn", scripted_openai(answer), sent, replies[2], model="scripted")


def test_the_guides_example_prints_what_it_shows(local_store, monkeypatch):
    def answer(request):
        text = "An aisle seat." if b"user] I fly aisle." in request.content else "Noted."
        return httpx.Response(200, json={"choices": [{"message": {"role": "assistant", "content": text}}]})

    monkeypatch.setenv("MEMCROFT_URL", local_store.url)
    assert run_guide("no-framework.md", openai=scripted_openai(answer))["ann"].count() == 4


def test_the_mark_of_a_failure_does_not_go_back_to_the_api(local_store):
    ann = local_store.client.space("ann")
    message = {"role": "tool", "tool_call_id": "1", "content": "Declined"}
    item = {"type": "function_call_output", "call_id": "1", "output": "Declined"}
    ann.persist([{**one, "is_error": True} for one in (message, item)])
    assert [ann.history()[0].to_openai(), ann.history()[1].to_responses()] == [message, item]


def test_plain_text_suits_both_sdks_and_audio_goes_back_as_its_id(local_store):
    ann = local_store.client.space("ann")
    spoken = {"role": "assistant", "audio": {"id": "a1", "data": "AAAA", "transcript": "Hi"}}
    ann.persist([{"role": "user", "content": "Hello"}, {"role": "user", "content": ["Hello"]}, spoken])
    *typed, heard = ann.history()
    assert [message.to_converse() for message in typed] == [
        {"role": "user", "content": [{"text": "Hello"}]}
    ] * 2
    assert heard.to_openai() == {"role": "assistant", "content": None, "audio": {"id": "a1"}}


def test_responses_loop_sends_its_history_back_as_it_was_and_outlives_a_crash(three_turns):
    def says(text):
        part = {"type": "output_text", "text": text, "annotations": []}
        return {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}

    def calling(id):
        thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}
        call = {"type": "function_call", "call_id": id, "name": "weather", "arguments": "{}"}
        return [thought, says("Let me look."), call]

    replies, sent = in_order(calling, [says("Noted.")]), []

    def answer(request):
        sent.append(json.loads(request.content)["input"])
        return httpx.Response(200, json={"output": replies[len(sent) - 1]})

    three_turns("responses_turn", scripted_openai(answer), sent, says("Noted."), model="scripted")
    assert sent[3][1:4] == replies[0]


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
