"""Installing the functions' dependencies for Lambda's platform, from wheels, without Docker."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from memcroft.errors import ConfigurationError

# The runtime's own boto3 may be older than SearchVectors.
_NEEDED = ("aws-lambda-powertools", "boto3", "pydantic", "snowballstemmer")
_THEIRS = (
    *("botocore", "jmespath", "python-dateutil", "s3transfer", "six", "urllib3"),
    *("annotated-types", "pydantic-core", "typing-extensions", "typing-inspection"),
)
# Installed without their dependencies, which serve only to download and convert models.
_LOCAL_MODEL = ("numpy", "onnxruntime", "tokenizers")

_SERVICES = {"bedrock-agent-runtime", "bedrock-runtime", "dynamodb", "secretsmanager", "sts"}
_UNUSED = (
    *("bin", ".lock", "numpy/**/tests", "numpy/f2py", "numpy/_core/include"),
    *("onnxruntime/transformers", "onnxruntime/quantization", "onnxruntime/tools"),
    # The C API's copy of the library. Python's binding holds its own.
    "onnxruntime/capi/libonnxruntime.so*",
)


def pins(local_model: bool) -> list[str]:
    """The versions installed here, so that what is deployed is what was tested."""
    found = []
    for name in _NEEDED + _THEIRS + (_LOCAL_MODEL if local_model else ()):
        try:
            found.append(f"{name}=={metadata.version(name)}")
        except metadata.PackageNotFoundError:
            continue
    return found


def install(target: Path, python: str, machine: str, local_model: bool) -> bool:
    """False if the installed versions have no wheels for this runtime, so that others were taken."""
    # Up to Python 3.11, Lambda runs Amazon Linux 2, whose glibc is 2.26. Later runtimes have 2.34.
    glibc = "2_34" if int(python.split(".")[1]) >= 12 else "2_17"
    command = [*uv(), "pip", "install", "--quiet", "--target", str(target), "--only-binary", ":all:"]
    command += ["--python", sys.executable, "--python-version", python, "--link-mode", "copy"]
    command += ["--python-platform", f"{machine}-manylinux_{glibc}"]
    matched = _install(command, _NEEDED, local_model)
    if local_model:
        matched &= _install([*command, "--no-deps"], _LOCAL_MODEL, local_model)
    _prune(target)
    return matched


def uv() -> list[str]:
    return [sys.executable, "-m", "uv"]


def _install(command: list[str], names: tuple[str, ...], local_model: bool) -> bool:
    declared = (line.partition(";")[0].strip() for line in metadata.requires("memcroft") or ())
    wanted = [*names, *(line for line in declared if re.split(r"[^\w.-]", line)[0] in names)]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(pins(local_model)))
        for extra in (["--constraint", str(constraints)], []):
            done = subprocess.run([*command, *extra, *wanted], capture_output=True, text=True, check=False)
            if done.returncode == 0:
                return bool(extra)
    raise ConfigurationError(
        f"Could not install {', '.join(names)} for the Lambda runtime. "
        f"Check that uv can reach a package index, or choose another runtime.\n{done.stderr}"
    )


def _prune(target: Path) -> None:
    # It imports more than 30 languages, which every cold start would pay for.
    (target / "snowballstemmer/__init__.py").write_text("")
    models = (path for path in (target / "botocore/data").iterdir() if path.is_dir())
    unused = [path for path in models if path.name not in _SERVICES]
    for path in unused + [path for pattern in _UNUSED for path in target.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
