"""Runs schemathesis against a local server: `python -m tests.lambdas.fuzz [its options]`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from memcroft import create_store
from memcroft.engine.access import Keys
from memcroft.engine.dispatch import Engine
from memcroft.table.sqlite.driver import SqliteTable
from memcroft_lambdas.telemetry import logger
from tests.conftest import OFFLINE
from tests.support.models import ModelServer
from tests.support.server import Server

SCHEMA = Path(__file__).parents[2] / "docs" / "openapi.json"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def main():
    logger.setLevel("ERROR")
    with ModelServer() as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update({**OFFLINE, **models.env})
        path = Path(folder, "memory.db")
        create_store(f"sqlite:///{path}", embedder="bedrock@256", extractor="bedrock")
        engine = Engine(SqliteTable(path))
        with Server(engine, require_key=True) as server:
            # In an environment of its own, as its requirements would constrain the frameworks'.
            command = [sys.executable, "-m", "uv", "tool", "run", "schemathesis@4.32.5", "run", SCHEMA]
            command += ["--url", server.url, "-H", f"Authorization: Bearer {Keys(engine.table).create()}"]
            command += ["--checks", CHECKS, "--phases", "coverage,fuzzing", "--seed", "1"]
            return subprocess.run([*command, *(sys.argv[1:] or ["-n", "50"])], cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main())
