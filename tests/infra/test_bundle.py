import os
import platform
import subprocess
import sys

import pytest
from aws_cdk import App, Stack
from aws_cdk import aws_lambda as lambda_
from aws_cdk.assertions import Annotations, Match

from memcroft.errors import ConfigurationError
from memcroft_infra import MemoryBackend, packages
from memcroft_infra.bundle import LAMBDA_BYTES, MODEL_FOLDER, Bundle, check_size


def test_the_local_model_fits_in_lambda_and_embeds_from_the_bundle_alone(tmp_path):
    bundle = Bundle("3.13", "x86_64", local_model=True)
    before = os.umask(0o077)
    try:
        bundle.build(tmp_path)
    finally:
        os.umask(before)
    assert all(path.stat().st_mode & 0o004 for path in tmp_path.rglob("*"))
    bundled = {path.name.partition("-")[0].replace("_", "-") for path in tmp_path.glob("*.dist-info")}
    assert bundled == {pin.partition("==")[0] for pin in packages.pins(local_model=True)}
    assert (tmp_path / MODEL_FOLDER / "model.onnx").stat().st_size > 80_000_000
    if not (bundle.compiler and sys.platform == "linux" and platform.machine() == "x86_64"):
        pytest.skip("It fits. Running it takes Python 3.13 on x86-64 Linux.")
    program = """
import sys
sys.path.insert(0, sys.argv[1])
import memcroft_lambdas.worker
from memcroft.providers import embedder_for
cat, kitten, tax = embedder_for("local").embed(["my cat", "a kitten", "tax law"], "query").vectors
assert sum(map(float.__mul__, cat, kitten)) > sum(map(float.__mul__, cat, tax)) + 0.2
"""
    variables = {**os.environ, "MEMCROFT_MODEL_DIR": str(tmp_path / MODEL_FOLDER)}
    subprocess.run([bundle.compiler, "-S", "-I", "-c", program, tmp_path], env=variables, check=True)


def test_a_bundle_past_lambdas_limit_is_refused(tmp_path):
    with (tmp_path / "model.onnx").open("wb") as sparse:
        sparse.truncate(LAMBDA_BYTES + 1)
    with pytest.raises(ConfigurationError, match="250 MB"):
        check_size(tmp_path)


def test_synthesis_warns_and_goes_on_without_the_runtimes_python(tmp_path, monkeypatch):
    stack = Stack(App(context={"aws:cdk:bundling-stacks": []}), "Mine")
    for name in ("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    other = lambda_.Runtime.PYTHON_3_12 if sys.version_info[1] == 13 else lambda_.Runtime.PYTHON_3_13
    MemoryBackend(stack, "Memory", runtime=other)
    Annotations.from_stack(stack).has_warning("*", Match.string_like_regexp("uv python install"))
