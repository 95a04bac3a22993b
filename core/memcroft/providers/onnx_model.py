"""Running a BERT-style sentence model with onnxruntime."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from memcroft.errors import ConfigurationError, DeadlineError
from memcroft.providers.base import Embedded
from memcroft.providers.specs import LOCAL_DIMENSIONS
from memcroft.runtime import deadline

# The model reads 256 tokens, of which two mark the ends.
_WINDOW = 254
_BATCH_TOKENS = 1024


class OnnxModel:
    def __init__(self, tokenizer: Path, weights: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Threads that spin between calls would take the cores from the search that follows.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        onnxruntime.disable_telemetry_events()
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
            self._session = onnxruntime.InferenceSession(str(weights), options, ["CPUExecutionProvider"])
        except Exception as error:  # Both libraries raise bare Exceptions.
            raise ConfigurationError(
                f"Cannot load the model from {tokenizer} and {weights}. Delete both and fetch them again."
            ) from error
        if self._session.get_outputs()[0].shape[-1] != LOCAL_DIMENSIONS:
            raise ConfigurationError(f"{weights} is not all-MiniLM-L6-v2. Check MEMCROFT_MODEL_DIR.")
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._inputs = [given.name for given in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> Embedded:
        """Each vector is the mean over all of a text's tokens, read a window at a time."""
        windows = []
        for position, text in enumerate(texts):
            first, *ids, last = self._tokenizer.encode(text.encode(errors="replace").decode()).ids
            for start in range(0, len(ids) or 1, _WINDOW):
                windows.append((position, [first, *ids[start : start + _WINDOW], last]))
        sums = np.zeros((len(texts), LOCAL_DIMENSIONS), np.float32)
        for batch in _batches(windows):
            if deadline.remaining() <= 0:
                raise DeadlineError("The time ran out while embedding. Send less text at once.")
            for (position, _), total in zip(batch, self._token_sums([ids for _, ids in batch]), strict=True):
                sums[position] += total
        vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return Embedded(vectors.tolist(), sum(len(ids) for _, ids in windows))

    def _token_sums(self, batch: list[list[int]]) -> NDArray[np.float32]:
        ids = np.zeros((len(batch), len(batch[-1])), np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(batch):
            ids[row, : len(tokens)] = tokens
            mask[row, : len(tokens)] = 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
        sums: NDArray[np.float32] = np.einsum("btd,bt->bd", states, mask.astype(np.float32))
        return sums


def _batches(windows: list[tuple[int, list[int]]]) -> Iterator[list[tuple[int, list[int]]]]:
    """Shortest first, so that little of a batch is padding."""
    batch: list[tuple[int, list[int]]] = []
    for window in sorted(windows, key=lambda window: len(window[1])):
        if (len(batch) + 1) * len(window[1]) > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(window)
    if batch:
        yield batch
