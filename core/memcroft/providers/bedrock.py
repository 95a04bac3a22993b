"""Embedding, chat and reranking on Amazon Bedrock."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from memcroft.errors import ConfigurationError, MemcroftError, ModelError
from memcroft.providers import replies, specs
from memcroft.providers.base import Answer, CutOffError, Embedded, ModelThrottledError, Purpose
from memcroft.providers.specs import Spec
from memcroft.runtime import aws

log = logging.getLogger("memcroft")

T = TypeVar("T")

_ATTEMPTS = 3
_PASSING_CODES = {"ModelTimeoutException", "ModelErrorException", "ModelNotReadyException"}
_TOOL = "answer"
_MODES = ("forced", "offered", "prompted")
_MALFORMED = {"malformed_tool_use", "malformed_model_output"}
_GOOD_STOPS = {"end_turn", "tool_use", "stop_sequence"}
_RERANK_TEXTS = 1000
_RERANK_CHARACTERS = 32_000


class BedrockEmbedder:
    def __init__(self, spec: Spec, session: Any, region_name: str | None) -> None:
        self.spec = str(spec)
        self.dimensions = spec.dimensions
        self._spec = spec
        self._family = specs.family(spec.model)
        self._client = aws.LazyClient(
            "bedrock-runtime", read_seconds=8, session=session, region_name=region_name
        )

    def embed(self, texts: Sequence[str], purpose: Purpose) -> Embedded:
        if self._family == "titan":
            return replies.embed_in_batches(self._spec, texts, self._titan, batch=1, window=4000)
        window = 2048 if self._family == "cohere-v3" else 4000
        return replies.embed_in_batches(
            self._spec, texts, partial(self._cohere, purpose), batch=96, window=window
        )

    def _titan(self, texts: list[str]) -> Embedded:
        reply, tokens = self._invoke(
            {"inputText": texts[0], "dimensions": self.dimensions, "normalize": True}
        )
        return Embedded([reply["embedding"]], reply.get("inputTextTokenCount", tokens))

    def _cohere(self, purpose: Purpose, texts: list[str]) -> Embedded:
        body: dict[str, Any] = {"texts": texts, "input_type": f"search_{purpose}", "truncate": "END"}
        if self._family == "cohere-v4":
            body |= {"output_dimension": self.dimensions, "embedding_types": ["float"]}
        reply, tokens = self._invoke(body)
        vectors = reply["embeddings"]
        return Embedded(vectors["float"] if isinstance(vectors, dict) else vectors, tokens)

    def _invoke(self, body: dict[str, Any]) -> tuple[Any, int]:
        def invoke() -> tuple[Any, int]:
            reply = self._client.get().invoke_model(
                modelId=self._spec.model,
                body=json.dumps(body),
                contentType="application/json",
                accept="application/json",
            )
            tokens = reply["ResponseMetadata"]["HTTPHeaders"].get("x-amzn-bedrock-input-token-count", 0)
            return json.loads(reply["body"].read()), int(tokens)

        return _call(invoke, self._spec.model)


class BedrockChatModel:
    """Gets JSON by forcing a tool call, and settles for less with a model that refuses that."""

    def __init__(self, spec: Spec, session: Any, region_name: str | None) -> None:
        self._spec = spec
        self._mode = "forced"
        self._client = aws.LazyClient(
            "bedrock-runtime", read_seconds=60, session=session, region_name=region_name
        )

    def ask(self, system: str, user: str, schema: dict[str, Any], *, max_tokens: int) -> Answer:
        client = self._client.get()
        model = specs.bedrock_model_id(str(self._spec), "chat", client.meta.region_name) or ""

        def converse() -> Any:
            for mode in _MODES[_MODES.index(self._mode) : -1]:
                try:
                    reply = client.converse(
                        **_converse_request(model, mode, system, user, schema, max_tokens)
                    )
                except ClientError as error:
                    if aws.error_code(error) == "ModelErrorException":
                        break
                    if aws.status_of(error) != 400 or "tool" not in aws.error_text(error).lower():
                        raise
                    self._mode = _MODES[_MODES.index(mode) + 1]
                    log.info(
                        "%s refuses a tool that is %s, and is asked in another way from now on.", model, mode
                    )
                else:
                    if reply["stopReason"] not in _MALFORMED:
                        return reply
                    break
            # A malformed tool call comes again at temperature 0, so this call alone does without the tool.
            return client.converse(**_converse_request(model, "prompted", system, user, schema, max_tokens))

        with replies.reading(model):
            reply = _call(converse, model)
            if reply["stopReason"] == "max_tokens":
                raise CutOffError(f"{model} did not finish its answer (max_tokens).")
            if reply["stopReason"] not in _GOOD_STOPS:
                raise ModelError(f"{model} did not finish its answer ({reply['stopReason']}).")
            blocks = reply["output"]["message"]["content"]
            data = next((block["toolUse"]["input"] for block in blocks if "toolUse" in block), None)
            if not isinstance(data, dict):
                data = replies.json_object(data or "".join(block.get("text", "") for block in blocks), model)
            usage = reply.get("usage", {})
            return Answer(data, usage.get("inputTokens", 0), usage.get("outputTokens", 0))


class BedrockReranker:
    def __init__(self, spec: Spec, session: Any, region_name: str | None) -> None:
        self._model = spec.model
        self._client = aws.LazyClient(
            "bedrock-agent-runtime", read_seconds=8, session=session, region_name=region_name
        )

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        starts = range(0, len(texts), _RERANK_TEXTS)
        return [score for at in starts for score in self._score(query, texts[at : at + _RERANK_TEXTS])]

    def _score(self, query: str, texts: Sequence[str]) -> list[float]:
        client = self._client.get()
        arn = self._model
        if not arn.startswith("arn:"):
            arn = f"arn:{client.meta.partition}:bedrock:{client.meta.region_name}::foundation-model/{arn}"
        configuration = {"modelConfiguration": {"modelArn": arn}, "numberOfResults": len(texts)}
        request = {
            "queries": [{"type": "TEXT", "textQuery": _document(query)}],
            "sources": [
                {"type": "INLINE", "inlineDocumentSource": {"type": "TEXT", "textDocument": _document(text)}}
                for text in texts
            ],
            "rerankingConfiguration": {
                "type": "BEDROCK_RERANKING_MODEL",
                "bedrockRerankingConfiguration": configuration,
            },
        }
        scores: dict[int, float] = {}
        with replies.reading(self._model):
            while True:
                reply = _call(partial(client.rerank, **request), self._model, "bedrock:Rerank and ")
                known = len(scores)
                scores |= {result["index"]: result["relevanceScore"] for result in reply["results"]}
                if not reply.get("nextToken") or len(scores) == known:
                    return [min(1.0, max(0.0, scores[position])) for position in range(len(texts))]
                request["nextToken"] = reply["nextToken"]


def _document(text: str) -> dict[str, str]:
    return {"text": text[:_RERANK_CHARACTERS] or "."}


def _converse_request(
    model: str, mode: str, system: str, user: str, schema: dict[str, Any], max_tokens: int
) -> dict[str, Any]:
    request: dict[str, Any] = {
        "modelId": model,
        "messages": [{"role": "user", "content": [{"text": user}]}],
        "inferenceConfig": {"maxTokens": max_tokens},
    }
    # Nova needs greedy decoding to call tools well; the newer Claude models refuse any temperature.
    if "amazon.nova" in model:
        request["inferenceConfig"]["temperature"] = 0
        request["additionalModelRequestFields"] = {"inferenceConfig": {"topK": 1}}
        inlined = _inline(schema, schema.get("$defs", {}))
        schema = {name: inlined[name] for name in ("type", "properties", "required") if name in inlined}
    if mode == "prompted":
        system = replies.with_schema(system, schema)
    else:
        tool = {"name": _TOOL, "description": "Give the answer.", "inputSchema": {"json": schema}}
        request["toolConfig"] = {"tools": [{"toolSpec": tool}]}
        if mode == "forced":
            request["toolConfig"]["toolChoice"] = {"tool": {"name": _TOOL}}
        else:
            system = f"{system}\n\nAnswer by calling the tool '{_TOOL}' once."
    if system.strip():
        request["system"] = [{"text": system}]
    return request


def _inline(node: Any, definitions: dict[str, Any]) -> Any:
    """The schema with each `$ref` replaced, since Nova takes no `$defs`."""
    if isinstance(node, list):
        return [_inline(child, definitions) for child in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _inline(definitions[node["$ref"].rpartition("/")[2]], definitions)
    return {name: _inline(child, definitions) for name, child in node.items()}


def _call(call: Callable[[], T], model: str, other_actions: str = "") -> T:
    try:
        return aws.with_retries(call, attempts=_ATTEMPTS, also=lambda e: aws.error_code(e) in _PASSING_CODES)
    except (BotoCoreError, ClientError) as error:
        raise aws.setup_error(error) or _explain(error, model, other_actions) from None


def _explain(error: Exception, model: str, other_actions: str) -> MemcroftError:
    code, text = aws.error_code(error), aws.error_text(error).lower()
    if code == "AccessDeniedException":
        return ConfigurationError(
            f"Bedrock denied access to {model}. Allow {other_actions}bedrock:InvokeModel on the model and "
            "on its inference profile. A model that is not Amazon's must also be used once by someone who "
            "may subscribe in AWS Marketplace."
        )
    if code in aws.THROTTLING_CODES or code == "ServiceQuotaExceededException":
        return ModelThrottledError(
            f"Bedrock is throttling {model}. If every call fails, the account's quota may be zero, as it "
            "often is in new accounts: look in Service Quotas, and ask AWS Support to raise it."
        )
    if aws.status_of(error) in (429, 503, 529):
        return ModelThrottledError(f"Bedrock has no capacity for {model} at the moment. Try again later.")
    if code == "ValidationException" and "inference profile" in text:
        return ConfigurationError(
            f"{model} is served only through an inference profile. Put 'us.', 'eu.' or 'apac.' before its id."
        )
    if code == "ResourceNotFoundException" or (code == "ValidationException" and "model identifier" in text):
        return ConfigurationError(
            f"Bedrock does not offer {model} to this account in this region. Check its id."
        )
    if code == "ValidationException" and "operation not allowed" in text:
        return ConfigurationError("This AWS account may not use Bedrock yet. Ask AWS Support to enable it.")
    if isinstance(error, aws.NETWORK_ERRORS):
        return ModelError(
            f"Bedrock did not answer ({type(error).__name__}). Check the network and the region."
        )
    return ModelError(f"Bedrock failed to run {model} ({code or type(error).__name__}).")
