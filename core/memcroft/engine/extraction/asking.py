"""One call of the extractor's model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from memcroft.engine.context import EngineContext
from memcroft.errors import ConfigurationError
from memcroft.providers.base import CutOffError
from memcroft.ranking import courtesies
from memcroft.runtime import usage
from memcroft.storage.record import Record

BATCH_CHARS = 12_000
_REPLY_TOKENS = 3000
# Nova Micro takes at most 10,000.
_REPLY_TOKENS_WITH_REASONING = 8000


def may_state_a_fact(turn: Record) -> bool:
    """A bare "yes" may, as the answer to a question. A greeting or thanks does not."""
    return turn.role == "user" and courtesies.kind(turn.text) != "pleasantry"


def shown_to_model(context: EngineContext, records: Sequence[Record]) -> list[Record]:
    return [replace(one, text=one.masked_text()) if context.settings.masks else one for one in records]


def ask(context: EngineContext, system: str, user: str, schema: dict[str, Any]) -> dict[str, Any]:
    if not (extractor := context.settings.extractor):
        raise ConfigurationError(
            "This worker has no extractor. Set one (MEMCROFT_EXTRACTOR), then retry the job."
        )
    call = partial(context.chat_model(extractor).ask, system, user, schema)
    try:
        answer = call(max_tokens=_REPLY_TOKENS)
    except CutOffError:
        answer = call(max_tokens=_REPLY_TOKENS_WITH_REASONING)
    usage.add(model_calls=1, input_tokens=answer.input_tokens, output_tokens=answer.output_tokens)
    return answer.data
