import time

import boto3
import pytest

from memcroft import providers
from memcroft.errors import ConfigurationError, DeadlineError, ModelError
from memcroft.providers import chat_model_for, embedder_for, reranker_for
from memcroft.providers.base import ModelThrottledError
from memcroft.runtime import deadline
from tests.support.models import CutOff, Failure, bag_of_words


@pytest.mark.parametrize(
    "spec", ["bedrock@256", "bedrock:cohere.embed-english-v3", "bedrock:cohere.embed-v4:0", "openai:m:v1@32"]
)
def test_hosted_embedder_keeps_order_and_takes_any_text(models, spec):
    embedder = embedder_for(spec)
    vectors = embedder.embed(["long " * 2000, "", "aisle seat"], "document").vectors
    assert vectors[2] == pytest.approx(bag_of_words("aisle seat", embedder.dimensions))


@pytest.mark.parametrize("spec", ["bedrock", "openai:m"])
def test_failures_never_quote_the_input(models, spec):
    for switch, error in (("down", ModelError), ("throttled", ModelError), ("denied", ConfigurationError)):
        setattr(models, switch, True)
        with pytest.raises(error) as caught:
            embedder_for(spec).embed(["secret"], "query")
        assert "secret" not in str(caught.value)
    models.delay = 2
    with deadline.within(0.2), pytest.raises(DeadlineError):
        embedder_for(spec).embed(["a"], "query")


@pytest.mark.parametrize("spec", ["bedrock", "openai:m"])
def test_chat_falls_back_and_refuses_broken_replies(models, spec):
    model = chat_model_for(spec)
    models.chat = lambda system, user: {"said": user}
    for refuse in (None, lambda body: ("toolConfig" in body or "response_format" in body) and "No tools."):
        models.refuse = refuse
        assert model.ask("s", "u", {"type": "object", "title": "T"}, max_tokens=9).data == {"said": "u"}
    for broken in ("no", CutOff("{}")):
        models.chat = lambda system, user, broken=broken: broken
        with pytest.raises(ModelError):
            model.ask("s", "u", {"type": "object"}, max_tokens=9)


def test_reranker_scores_in_the_order_given(models):
    assert reranker_for("bedrock").scores("a b", ["c", "a b", "a"]) == [0, 1, 0.5]


def test_specs_are_canonical_or_refused():
    assert embedder_for("bedrock@1024").spec == "bedrock:amazon.titan-embed-text-v2:0"
    for spec in ("", "openai", "local:x", "bedrock@300", "bedrock:x", "openai:m@3073"):
        with pytest.raises(ConfigurationError):
            embedder_for(spec)


def test_local_model_reads_past_its_window():
    texts = ["a zebra", "rain " * 254 + "zebra " * 200, "rain " * 454]
    query, ending, without = embedder_for("local").embed(texts, "document").vectors
    near, far = (sum(a * b for a, b in zip(query, v, strict=True)) for v in (ending, without))
    assert near > far + 0.1


@pytest.mark.parametrize("failure", ["424", "malformed_tool_use"])
def test_a_malformed_tool_call_is_asked_again_in_the_prompt_for_that_call_alone(models, failure):
    models.chat, models.tool_failure = lambda system, user: {"facts": []}, failure
    model = providers.chat_model_for("bedrock")
    assert model.ask("s", "u", {"type": "object"}, max_tokens=9).data == {"facts": []}
    models.tool_failure = None
    model.ask("s", "u", {"type": "object"}, max_tokens=9)
    assert ["toolConfig" in request.body for request in models.requests] == [True, False, True]
    assert models.requests[0].body["additionalModelRequestFields"] == {"inferenceConfig": {"topK": 1}}


@pytest.mark.parametrize(
    "message", ["Unsupported parameter: 'reasoning_effort'", "Extra inputs are not permitted"]
)
def test_a_server_that_knows_no_reasoning_effort_still_gets_the_schema(models, message):
    models.refuse = lambda body: "reasoning_effort" in body and message
    providers.chat_model_for("openai:small").ask("s", "u", {"type": "object"}, max_tokens=9)
    assert [request.body.get("reasoning_effort") for request in models.requests] == ["low", None]
    assert models.requests[-1].body["response_format"]["type"] == "json_schema"


def test_a_rotated_secret_is_read_again_after_a_refusal(models, emulator, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
    monkeypatch.delenv("MEMCROFT_OPENAI_API_KEY", raising=False)
    manager, valid = boto3.client("secretsmanager"), ["old"]
    arn = manager.create_secret(Name=f"key-{time.time_ns()}", SecretString="old")["ARN"]
    monkeypatch.setenv("MEMCROFT_OPENAI_SECRET", arn)

    def check_key(body):
        if models.requests[-1].headers["authorization"] != f"Bearer {valid[0]}":
            raise Failure(401, "", "Wrong key")

    models.refuse, embedder = check_key, embedder_for("openai:m")
    embedder.embed(["a"], "query")
    valid[0] = "new"
    with pytest.raises(ConfigurationError, match="refused the API key"):
        embedder.embed(["a"], "query")
    manager.put_secret_value(SecretId=arn, SecretString="new")
    assert embedder.embed(["a"], "query").vectors and len(models.requests) == 4


def test_a_lack_of_capacity_at_bedrock_is_throttling(models):
    models.down = True
    with pytest.raises(ModelThrottledError, match="capacity"):
        chat_model_for("bedrock").ask("s", "u", {"type": "object"}, max_tokens=9)


def test_a_server_that_takes_32_texts_at_once_embeds_a_longer_list(models):
    models.refuse = lambda body: len(body["input"]) > 32 and "Too many"
    assert len(embedder_for("openai:m").embed([f"text {n}" for n in range(50)], "document").vectors) == 50
