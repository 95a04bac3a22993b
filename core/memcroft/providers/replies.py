"""Turning what a hosted model sent into what the engine was promised."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from memcroft.errors import ConfigurationError, MemcroftError, ModelError
from memcroft.providers.base import Embedded, ModelThrottledError
from memcroft.providers.specs import MAX_DIMENSIONS, Spec
from memcroft.runtime.parallel import together

_MARKS = re.compile(r"\{|</?think(?:ing)?>")


@contextmanager
def reading(model: str) -> Iterator[None]:
    """Report a reply of the wrong shape without quoting it."""
    try:
        yield
    except MemcroftError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise ModelError(f"{model} sent a reply that Memcroft cannot read. Check the model's name.") from None


def embed_in_batches(
    spec: Spec, texts: Sequence[str], call: Callable[[list[str]], Embedded], *, batch: int, window: int
) -> Embedded:
    """Embed `batch` texts to a call. A text of over `window` characters is the mean of its pieces."""
    cut = ((text, [text[at : at + window] for at in range(0, len(text) or 1, window)]) for text in texts)
    # Models refuse blank input.
    split = {text: [part if part.strip() else "." for part in parts] for text, parts in cut}
    arrived: dict[str, list[float]] = {}
    tokens: list[int] = []
    throttled: list[ModelThrottledError] = []

    def fetch(inputs: list[str]) -> None:
        if throttled:
            return
        try:
            with reading(spec.model):
                vectors, used = call(inputs)
                if len(vectors) != len(inputs):
                    raise ModelError(f"{spec.model} sent {len(vectors)} vectors for {len(inputs)} texts.")
                arrived.update(zip(inputs, [_unit(vector, spec) for vector in vectors], strict=True))
                tokens.append(int(used))
        except ModelThrottledError as error:
            throttled.append(error)

    def mean(parts: list[str]) -> list[float]:
        if len(parts) == 1:
            return arrived[parts[0]]
        weighted = [[number * len(part) for number in arrived[part]] for part in parts]
        return _unit([sum(column) for column in zip(*weighted, strict=True)], spec)

    pieces = list(dict.fromkeys(piece for parts in split.values() for piece in parts))
    together([partial(fetch, pieces[at : at + batch]) for at in range(0, len(pieces), batch)])
    _check_sizes(set(map(len, arrived.values())), spec)
    whole = {text: mean(parts) for text, parts in split.items() if all(part in arrived for part in parts)}
    if throttled:
        throttled[0].arrived = whole
        raise throttled[0]
    return Embedded([whole[text] for text in texts], sum(tokens))


def json_object(text: str, model: str) -> dict[str, Any]:
    """The last object in a reply. Reasoning may come first, with drafts in it and perhaps no opening tag."""
    found, position = None, 0
    for mark in _MARKS.finditer(text):
        if mark.start() < position:
            continue
        if mark[0] != "{":
            # What came before was a draft, and reasoning that never ends has no answer after it.
            found, position = None, mark.end() if "</think" in text else len(text)
            continue
        with suppress(ValueError, RecursionError):
            found, position = json.JSONDecoder().raw_decode(text, mark.start())
    if not isinstance(found, dict):
        raise ModelError(f"{model} did not answer with a JSON object.")
    return found


def with_schema(system: str, schema: dict[str, Any]) -> str:
    return f"{system}\n\nAnswer with one JSON object and nothing else. Its JSON Schema:\n{json.dumps(schema)}"


def _unit(vector: Sequence[float], spec: Spec) -> list[float]:
    norm = math.hypot(*vector)
    if not 0 < norm < math.inf:
        raise ModelError(f"{spec.model} sent a vector that is empty, zero or not finite.")
    return [number / norm for number in vector]


def _check_sizes(sizes: set[int], spec: Spec) -> None:
    if len(sizes) > 1:
        raise ModelError(f"{spec.model} sent vectors of different lengths.")
    for size in sizes:
        if size > MAX_DIMENSIONS:
            raise ConfigurationError(
                f"{spec.model} gives {size:,} dimensions, but Memcroft takes {MAX_DIMENSIONS:,}. "
                "Ask for fewer by ending the setting with, say, '@1024', or use another model."
            )
        if spec.dimensions not in (None, size):
            raise ConfigurationError(
                f"{spec.model} gave {size} dimensions, not {spec.dimensions}. End the setting with '@{size}'."
            )
