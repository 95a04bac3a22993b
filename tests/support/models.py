"""Scripted models on loopback, behind the wire formats of Bedrock and OpenAI."""

import hashlib
import json
import re
import sys
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote

import botocore.session
from botocore.validate import validate_parameters

from tests.support.extraction import with_quotes

# What Nova Micro bills for a tool of this size, going by recordings of real calls.
TOOL_TOKENS = 470


class CutOff(str):
    """A chat reply that ran into the token limit."""


class Request(NamedTuple):
    # embed, chat or rerank
    kind: str
    model: str
    # What was embedded; the system and user prompts; or the query and the documents.
    texts: list
    body: dict
    headers: dict


class Failure(Exception):
    pass


def bag_of_words(text, dimensions):
    vector = [0.0] * dimensions
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[int.from_bytes(hashlib.sha256(word.encode()).digest()[:8], "big") % dimensions] += 1
    norm = sum(number * number for number in vector) ** 0.5
    return [number / norm for number in vector]


def shared_words(query, text):
    asked = set(query.lower().split())
    return len(asked & set(text.lower().split())) / len(asked)


class ModelServer:
    """Set `embed`, `chat` and `rerank` to script it, and the rest of what `reset` sets to break it.

    Like real servers, it quotes the input in its errors. Requests of the wrong shape go to `malformed`.
    """

    def __init__(self):
        self.reset()
        self._spending = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.models = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.env = {
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url,
            "AWS_ENDPOINT_URL_BEDROCK_AGENT_RUNTIME": self.url,
            "MEMCROFT_OPENAI_BASE_URL": f"{self.url}/v1",
        }

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def reset(self):
        self.requests, self.malformed = [], []
        self.embed, self.rerank = bag_of_words, shared_words
        self.chat = lambda system, user: {}
        self.down = self.denied = self.throttled = False
        self.delay = 0
        # How many more requests the quota allows, if it is bounded.
        self.quota = None
        # How a model that is given a tool fails to call it: with a "424", or with this stop reason.
        self.tool_failure = None
        # Given each text of a request: true fails the request with a server error.
        self.fail = None
        # Given the body: a message refuses the request as invalid.
        self.refuse = None

    def answer(self, path, body, headers):
        if invoked := re.fullmatch(r"/model/([^/]+)/(invoke|converse)", path):
            assert headers["authorization"].startswith("AWS4-HMAC-SHA256")
            model = unquote(invoked[1])
            route = (
                self._converse
                if invoked[2] == "converse"
                else self._titan
                if "titan" in model
                else self._cohere
            )
        elif path == "/rerank":
            settings = body["rerankingConfiguration"]["bedrockRerankingConfiguration"]
            model, route = settings["modelConfiguration"]["modelArn"], self._rerank
        elif path in ("/v1/embeddings", "/v1/chat/completions"):
            model, route = body["model"], self._embeddings if "embed" in path else self._completion
        else:
            raise Failure(404, "ResourceNotFoundException", "No such route")
        return route(model, body, lambda kind, texts: self._admit(Request(kind, model, texts, body, headers)))

    def _admit(self, request):
        self.requests.append(request)
        time.sleep(self.delay)
        quoted = f"Input: {request.texts}"
        if self.denied:
            raise Failure(403, "AccessDeniedException", quoted)
        if self.throttled or (self.quota is not None and self._spend() < 0):
            raise Failure(429, "ThrottlingException", quoted)
        if self.down or (self.fail and any(map(self.fail, request.texts))):
            raise Failure(503, "ServiceUnavailableException", quoted)
        if self.refuse and (message := self.refuse(request.body)):
            raise Failure(400, "ValidationException", f"{message} {quoted}")

    def _spend(self):
        with self._spending:
            self.quota -= 1
            return self.quota

    def _titan(self, model, body, admit):
        assert set(body) <= {"inputText", "dimensions", "normalize", "embeddingTypes"}
        text, dimensions = body["inputText"], body.get("dimensions", 1024)
        assert 1 <= len(text) <= 50_000 and dimensions in (256, 512, 1024)
        admit("embed", [text])
        return {"embedding": self.embed(text, dimensions), "inputTextTokenCount": _tokens([text])}

    def _cohere(self, model, body, admit):
        v4, texts = "embed-v4" in model, body["texts"]
        assert set(body) <= {"texts", "input_type", "truncate", "embedding_types", *["output_dimension"] * v4}
        assert body["input_type"] in ("search_document", "search_query")
        assert body.get("truncate", "NONE") in ("NONE", "START", "END")
        assert 1 <= len(texts) <= 96 and all(text and (v4 or len(text) <= 2048) for text in texts)
        dimensions = body.get("output_dimension", 1536 if v4 else 1024)
        assert dimensions in (256, 512, 1024, 1536)
        admit("embed", texts)
        vectors = [self.embed(text, dimensions) for text in texts]
        return {"embeddings": {"float": vectors} if "embedding_types" in body else vectors, "texts": texts}

    def _converse(self, model, body, admit):
        validate_parameters({"modelId": model, **body}, _input_shape("bedrock-runtime", "Converse"))
        assert body["inferenceConfig"]["maxTokens"] > 0
        assert "claude-haiku-5" not in model or "temperature" not in body["inferenceConfig"]
        tool = body["toolConfig"]["tools"][0]["toolSpec"] if "toolConfig" in body else None
        if tool and "nova" in model:
            assert set(tool["inputSchema"]["json"]) <= {"type", "properties", "required"}
            assert '"$ref"' not in json.dumps(tool)
        prompts = [
            "".join(b["text"] for b in body.get("system", ())),
            body["messages"][-1]["content"][0]["text"],
        ]
        admit("chat", prompts)
        if tool and self.tool_failure == "424":
            raise Failure(424, "ModelErrorException", "Model produced invalid sequence as part of ToolUse.")
        reply = with_quotes(self.chat(*prompts), prompts[1])
        if tool and self.tool_failure:
            content, stop = [], self.tool_failure
        elif tool and isinstance(reply, dict):
            use = {"toolUseId": "1", "name": tool["name"], "input": reply}
            content, stop = [{"text": "<thinking>Ready.</thinking>"}, {"toolUse": use}], "tool_use"
        else:
            content, stop = (
                [{"text": _text(reply)}],
                "max_tokens" if isinstance(reply, CutOff) else "end_turn",
            )
        read, written = _tokens(prompts) + TOOL_TOKENS * bool(tool), _tokens([_text(reply)])
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": stop,
            "usage": {"inputTokens": read, "outputTokens": written, "totalTokens": read + written},
            "metrics": {"latencyMs": 1},
        }

    def _rerank(self, model, body, admit):
        validate_parameters(body, _input_shape("bedrock-agent-runtime", "Rerank"))
        (query,) = [query["textQuery"]["text"] for query in body["queries"]]
        texts = [source["inlineDocumentSource"]["textDocument"]["text"] for source in body["sources"]]
        assert model.startswith("arn:") and len(texts) <= 1000 and max(map(len, texts)) <= 32_000
        admit("rerank", [query, *texts])
        results = [{"index": at, "relevanceScore": self.rerank(query, text)} for at, text in enumerate(texts)]
        return {"results": sorted(results, key=lambda result: -result["relevanceScore"])}

    def _embeddings(self, model, body, admit):
        assert set(body) <= {"model", "input", "dimensions", "encoding_format", "user"}
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        assert 1 <= len(texts) <= 2048 and all(texts)
        admit("embed", texts)
        own = {"text-embedding-3-small": 1536, "text-embedding-3-large": 3072}.get(model, 64)
        data = [
            {"object": "embedding", "index": at, "embedding": self.embed(text, body.get("dimensions", own))}
            for at, text in enumerate(texts)
        ]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), _tokens(texts))
        return {"object": "list", "model": model, "data": data, "usage": usage}

    def _completion(self, model, body, admit):
        form = body.get("response_format", {"type": "text"})
        assert form["type"] in ("text", "json_object") or {"name", "schema"} <= set(form["json_schema"])
        said = {message["role"]: message["content"] for message in body["messages"]}
        prompts = [said.get("system", ""), said["user"]]
        admit("chat", prompts)
        reply = with_quotes(self.chat(*prompts), prompts[1])
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": _text(reply)},
            "finish_reason": "length" if isinstance(reply, CutOff) else "stop",
        }
        usage = {"prompt_tokens": _tokens(prompts), "completion_tokens": _tokens([_text(reply)])}
        return {"object": "chat.completion", "model": model, "choices": [choice], "usage": usage}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A caller that is killed in mid-request is no fault of this server's."""
        if not isinstance(sys.exc_info()[1], ConnectionError | json.JSONDecodeError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            self._send(200, self.server.models.answer(self.path, body, headers))
        except Failure as failure:
            self._fail(*failure.args)
        except ConnectionError:
            self.close_connection = True
        except Exception as error:
            self.server.models.malformed.append((self.path, body, error))
            self._fail(400, "ValidationException", f"Malformed input request: {error!r}")

    def log_message(self, *_):
        pass

    def _fail(self, status, code, message):
        openai = self.path.startswith("/v1/")
        self._send(status, {"error": {"message": message}} if openai else {"message": message}, code)

    def _send(self, status, reply, code=None):
        payload = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        if code:
            self.send_header("x-amzn-ErrorType", code)
        self.end_headers()
        self.wfile.write(payload)


@cache
def _input_shape(service, operation):
    return botocore.session.get_session().get_service_model(service).operation_model(operation).input_shape


def _text(reply):
    return reply if isinstance(reply, str) else json.dumps(reply)


def _tokens(texts):
    return sum(len(text) // 4 + 1 for text in texts)
