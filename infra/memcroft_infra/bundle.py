"""The functions' code: Memcroft as it is installed here, its dependencies and, if asked, the local model."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jsii
from aws_cdk import Annotations, BundlingOptions, DockerImage, ILocalBundling
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from memcroft.errors import ConfigurationError
from memcroft.providers.local import model_files
from memcroft_infra import packages

MODEL_FOLDER = "model"
LAMBDA_BYTES = 250 * 1024 * 1024


@dataclass(frozen=True)
class Bundle:
    python: str
    machine: str
    local_model: bool

    def code(self, scope: Construct) -> lambda_.Code:
        if self.compiler is None:
            Annotations.of(scope).add_warning_v2(
                "memcroft:not-precompiled",
                f"Python {self.python} was not found, so the functions are not precompiled and will start "
                f"more slowly. To fix that, run: uv python install {self.python}",
            )
        return lambda_.Code.from_asset(
            str(Path(__file__).parent),
            asset_hash=self._fingerprint(),
            # The CDK insists on an image, which it never uses once local bundling has answered.
            bundling=BundlingOptions(image=DockerImage.from_registry("unused"), local=_Builder(self, scope)),
        )

    def build(self, target: Path) -> bool:
        """False if some dependency's version differs from the one installed here."""
        matched = packages.install(target, self.python, self.machine, self.local_model)
        for name, source in self._files():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target / name)
        if self.compiler:
            # Lambda's disk is read-only and zipping resets file times, so only unchecked bytecode is used.
            options = ["-q", "-f", "-j0", "--invalidation-mode", "unchecked-hash", "-s", str(target)]
            command = [self.compiler, "-I", "-m", "compileall", *options, "-p", "/var/task", str(target)]
            subprocess.run(command, check=True)
        # The zip keeps these modes, and Lambda reads the files as another user.
        for path in target.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        check_size(target)
        return matched

    @cached_property
    def compiler(self) -> str | None:
        """An interpreter of the runtime's version."""
        if sys.implementation.cache_tag == f"cpython-{self.python.replace('.', '')}":
            return sys.executable
        search = [*packages.uv(), "python", "find", "--no-project", "--no-python-downloads"]
        found = subprocess.run([*search, f"cpython@{self.python}"], capture_output=True, text=True)
        if found.returncode == 0:
            return found.stdout.strip()
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        return next(map(str, sorted(pyenv.glob(f"versions/{self.python}.*[0-9]/bin/python"))), None)

    def _files(self) -> Iterator[tuple[Path, Path]]:
        for package in ("memcroft", "memcroft_agents", "memcroft_lambdas"):
            spec = find_spec(package)
            assert spec and spec.origin
            root = Path(spec.origin).parent
            for path in sorted(root.rglob("*")):
                if path.is_file() and "__pycache__" not in path.parts:
                    yield package / path.relative_to(root), path
        if self.local_model:
            tokenizer, model = model_files()
            yield Path(MODEL_FOLDER, "tokenizer.json"), tokenizer
            yield Path(MODEL_FOLDER, "model.onnx"), model

    def _fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self, bool(self.compiler), packages.pins(self.local_model))).encode())
        recipe = [(Path(path.name), path) for path in (Path(__file__), Path(packages.__file__))]
        for name, source in (*recipe, *self._files()):
            digest.update(name.as_posix().encode() + hashlib.sha256(source.read_bytes()).digest())
        return digest.hexdigest()


def check_size(folder: Path) -> None:
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    if size > LAMBDA_BYTES:
        raise ConfigurationError(
            f"The functions' code comes to {size >> 20} MB, and Lambda takes {LAMBDA_BYTES >> 20} MB. "
            "Use a Bedrock or OpenAI embedder, or point MEMCROFT_MODEL_DIR at a smaller model."
        )


@jsii.implements(ILocalBundling)
class _Builder:
    def __init__(self, bundle: Bundle, scope: Construct) -> None:
        self._bundle, self._scope = bundle, scope

    def try_bundle(self, output_dir: str, *_: Any, **__: Any) -> bool:
        if not self._bundle.build(Path(output_dir)):
            Annotations.of(self._scope).add_warning_v2(
                "memcroft:other-versions",
                "Some packages installed here have no wheel for the runtime, so other versions were bundled.",
            )
        return True
