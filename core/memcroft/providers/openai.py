"""Embedding and chat on any server that speaks OpenAI's API, such as Ollama and llama.cpp."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

from memcroft.errors import ModelError
from memcroft.providers import replies
from memcroft.providers.base import Answer, CutOffError, Embedded, Purpose
from memcroft.providers.openai_server import RefusedError, Server
from memcroft.providers.specs import Spec

log = logging.getLogger("memcroft")


class OpenAIEmbedder:
    def __init__(self, spec: Spec, session: Any, region_name: str | None) -> None:
        self.spec = str(spec)
        self.dimensions = spec.dimensions
        self._spec = spec
        self._server = Server(spec.model, 30, session, region_name)
        self._resize = spec.resized

    def embed(self, texts: Sequence[str], purpose: Purpose) -> Embedded:
        # Text Embeddings Inference takes no more than 32 by default.
        return replies.embed_in_batches(self._spec, texts, self._embed, batch=32, window=4000)

    def _embed(self, texts: list[str]) -> Embedded:
        body = {"input": texts, "encoding_format": "float"}
        resize = self._resize
        try:
            reply = self._server.post(
                "embeddings", {**body, "dimensions": self.dimensions} if resize else body
            )
        except RefusedError as refusal:
            # A model of one size may refuse even to be asked for that size.
            if not (resize and refusal.mentions("dimensions", "matryoshka")):
                raise
            reply = self._server.post("embeddings", body)
            self._resize = False
        rows = sorted(reply["data"], key=lambda row: row.get("index", 0))
        return Embedded(
            [row["embedding"] for row in rows], (reply.get("usage") or {}).get("prompt_tokens", 0)
        )


class OpenAIChatModel:
    """Servers differ in what they take, so it drops what one refuses and remembers what worked."""

    def __init__(self, spec: Spec, session: Any, region_name: str | None) -> None:
        self._model = spec.model
        self._server = Server(spec.model, 120, session, region_name)
        self._dropped: frozenset[str] = frozenset()

    def ask(self, system: str, user: str, schema: dict[str, Any], *, max_tokens: int) -> Answer:
        dropped = self._dropped
        with replies.reading(self._model):
            while True:
                try:
                    reply = self._server.post(
                        "chat/completions", _body(system, user, schema, max_tokens, dropped)
                    )
                    break
                except RefusedError as refusal:
                    named = [
                        name
                        for name in ("max_tokens", "temperature", "reasoning_effort")
                        if refusal.mentions(name)
                    ]
                    # A refusal that names nothing may be of any parameter that is not everywhere known.
                    unnamed = [] if refusal.mentions("response_format", "json") else ["reasoning_effort"]
                    left = [
                        name
                        for name in (*named, *unnamed, "json_schema", "json_object")
                        if name not in dropped
                    ]
                    if not left:
                        raise
                    dropped |= {left[0]}
                    log.info("%s refuses %s, and is asked without it from now on.", self._model, left[0])
            self._dropped = dropped
            choice = reply["choices"][0]
            if choice.get("finish_reason") in ("length", "content_filter"):
                kind = CutOffError if choice["finish_reason"] == "length" else ModelError
                raise kind(f"{self._model} did not finish its answer ({choice['finish_reason']}).")
            data = replies.json_object(choice["message"].get("content") or "", self._model)
            usage = reply.get("usage") or {}
            return Answer(data, int(usage.get("prompt_tokens", 0)), int(usage.get("completion_tokens", 0)))


def _body(
    system: str, user: str, schema: dict[str, Any], max_tokens: int, dropped: frozenset[str]
) -> dict[str, Any]:
    body: dict[str, Any] = {"max_completion_tokens" if "max_tokens" in dropped else "max_tokens": max_tokens}
    if "temperature" not in dropped:
        body["temperature"] = 0
    if "reasoning_effort" not in dropped:
        body["reasoning_effort"] = "low"
    if "json_schema" not in dropped:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    else:
        system = replies.with_schema(system, schema)
        if "json_object" not in dropped:
            body["response_format"] = {"type": "json_object"}
    return {**body, "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}]}
