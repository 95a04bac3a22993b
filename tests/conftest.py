"""Keeps the suite off the network and out of the user's files, and offers the shared servers."""

import atexit
import gc
import inspect
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

OFFLINE = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:4566",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "ANONYMIZED_TELEMETRY": "False",
    "CDK_DISABLE_CLI_TELEMETRY": "true",
    "CDK_DISABLE_VERSION_CHECK": "1",
    "CDK_NOTICES": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "JSII_SILENCE_WARNING_DEPRECATED_NODE_VERSION": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MEMCROFT_DYNAMODB_READ_SECONDS": "60",
    "MEM0_TELEMETRY": "False",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "OTEL_SDK_DISABLED": "true",
    "POSTHOG_DISABLED": "1",
    "UV_PYTHON_DOWNLOADS": "never",
}


# Workers take files in this order, then the rest. A long file that starts late leaves a core idle at the end.
LONGEST = [
    "infra/test_deployed.py",
    "lambdas/test_console.py",
    "core/test_fault_sweep.py",
    "release/test_wheel.py",
    "core/test_interleaving.py",
    "infra/test_template.py",
    "release/test_stored_formats.py",
    "release/test_docs.py",
    "infra/test_bundle.py",
]


def _go_offline():
    for name in list(os.environ):
        if name.startswith(("MEMCROFT_", "AWS_", "OPENAI_")):
            del os.environ[name]
    data = _temporary_folder()
    os.environ.update(OFFLINE, XDG_DATA_HOME=data, CREWAI_STORAGE_DIR=os.path.join(data, "crewai"))


def _temporary_folder(parent=None):
    folder = tempfile.mkdtemp(prefix="memcroft-tests-", dir=parent)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _can_hold_the_tests(disk):
    if not os.access(disk, os.W_OK) or os.statvfs(disk).f_flag & os.ST_NOEXEC:
        return False
    return shutil.disk_usage(disk).free > 8 * 2**30


_go_offline()

pytest_plugins = ["tests.support.stores"]


def pytest_configure():
    """Savings for the tests alone. The benchmarks import this module, and must measure without them."""
    # In memory, SQLite does not wait for the disk.
    if "TMPDIR" not in os.environ and _can_hold_the_tests("/dev/shm"):
        tempfile.tempdir = os.environ["TMPDIR"] = _temporary_folder("/dev/shm")
    # The frameworks leave a great many objects, which each full collection would look through.
    gc.set_threshold(50_000, 10, 10)
    # CAMEL reads the stack at each step, and for a frame with no file `inspect` would search every module.
    inspect.modulesbyfile.update(dict.fromkeys(["<string>", "<frozen runpy>"], ""))


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def emulator():
    from tests.support.emulator import Emulator

    with Emulator() as running:
        yield running


@pytest.fixture(scope="session")
def model_server():
    from tests.support.models import ModelServer

    with ModelServer() as running:
        yield running


@pytest.fixture
def models(model_server, monkeypatch):
    model_server.reset()
    for name, value in model_server.env.items():
        monkeypatch.setenv(name, value)
    yield model_server
    assert not model_server.malformed


@pytest.fixture(autouse=True)
def _no_default_session():
    """A framework's `boto3.client` makes one, and it would lend its credentials to the tests that follow."""
    yield
    if boto3 := sys.modules.get("boto3"):
        boto3.DEFAULT_SESSION = None
