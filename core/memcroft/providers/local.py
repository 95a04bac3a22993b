"""all-MiniLM-L6-v2 on this machine's CPU."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from memcroft.errors import ConfigurationError, MissingExtraError, ModelError
from memcroft.providers.base import Embedded, Purpose
from memcroft.providers.specs import LOCAL_DIMENSIONS
from memcroft.runtime import deadline
from memcroft.runtime.process import PerProcess, no_fork

if TYPE_CHECKING:
    from memcroft.providers.onnx_model import OnnxModel

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Stored vectors are comparable only with those of the same weights.
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"

_lock = PerProcess(threading.Lock)
# A model has threads, so a forked child loads its own.
_loaded: PerProcess[dict[str, OnnxModel]] = PerProcess(dict)
_announced: set[str] = set()


class LocalEmbedder:
    spec = "local"
    dimensions = LOCAL_DIMENSIONS

    def embed(self, texts: Sequence[str], purpose: Purpose) -> Embedded:
        if not texts:
            return Embedded([], 0)
        # The first call may download the model, which must not make it fail once the model is there.
        allowed, model = deadline.remaining(), _model()
        with deadline.within(allowed, afresh=True):
            return model.embed(texts)


def _model() -> OnnxModel:
    folder, loaded = os.environ.get("MEMCROFT_MODEL_DIR", ""), _loaded.value
    if folder not in loaded:
        with _lock.value:
            if folder not in loaded:
                loaded[folder] = _load()
    return loaded[folder]


def model_files() -> list[Path]:
    """The tokenizer and the weights, downloaded if need be."""
    if folder := os.environ.get("MEMCROFT_MODEL_DIR"):
        return _files_in(Path(folder))
    try:
        return [_fetch("tokenizer.json"), _fetch("onnx/model.onnx")]
    except ImportError as error:
        raise MissingExtraError.naming("local", "The local embedder") from error


def _load() -> OnnxModel:
    # Read when onnxruntime is imported. Its uploader's thread would also keep a forked child from exiting.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        with no_fork:
            from memcroft.providers.onnx_model import OnnxModel
    except ImportError as error:
        raise MissingExtraError.naming("local", "The local embedder") from error
    files = model_files()
    with no_fork:
        return OnnxModel(*files)


def _files_in(folder: Path) -> list[Path]:
    files = [folder.expanduser() / name for name in ("tokenizer.json", "model.onnx")]
    for file in files:
        if not file.is_file():
            raise ConfigurationError(
                f"{file} is missing. MEMCROFT_MODEL_DIR must name a folder that holds tokenizer.json and "
                f"model.onnx from {REPOSITORY}."
            )
    return files


def _fetch(name: str) -> Path:
    with no_fork:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, name, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)
    if name not in _announced:
        _announced.add(name)
        print(f"Memcroft is downloading {name} of {REPOSITORY}, once.", file=sys.stderr)
    try:
        return Path(hf_hub_download(REPOSITORY, name, revision=REVISION))
    except Exception as error:  # What it raises depends on its version and its HTTP library.
        raise ModelError(
            f"Could not download {REPOSITORY} from Hugging Face ({type(error).__name__}). Check the network, "
            "or set MEMCROFT_MODEL_DIR to a folder that holds its tokenizer.json and model.onnx."
        ) from error
