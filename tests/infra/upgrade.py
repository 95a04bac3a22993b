"""Deploys 1.0 from git's history into the emulator, fills it, and upgrades it: `make test-upgrade`."""

import json
import os
import subprocess
import sys

import pytest

from memcroft import ConfigurationError, Memcroft
from tests.support.deployment import ROOT, Deployment
from tests.support.extraction import extractor
from tests.support.node import put_node_on_path
from tests.support.talk import contents, texts, user

put_node_on_path()

RELEASE = "b3041aa"
OLD_WRITER = """
import json, sys
from memcroft import Memcroft
with Memcroft(sys.argv[1], api_key=sys.argv[2]) as client:
    ann = client.space("ann")
    ann.persist([{"role": "user", "content": "I keep bees"}], "chat")
    ann.remember("Prefers email", id="note")
    ann.wait()
    print(json.dumps(list(ann.export())))
"""


def test_a_1_0_stack_keeps_its_table_url_keys_and_memories(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive, check=True)
    release = {"PYTHONPATH": os.pathsep.join(str(tmp_path / part) for part in ("core", "lambdas", "infra"))}
    with Deployment(release, extractor="bedrock") as stack:
        assert list(stack.assembly.glob("asset.*/memcroft/pool.py")), "The first deploy is not of 1.0."
        stack.models.chat = extractor({"I keep bees": "User keeps bees"})
        key, outputs = stack.keys.create(), stack.outputs
        with Memcroft(stack.url, api_key=key) as client:
            ann = client.space("ann")
            command = [sys.executable, "-c", OLD_WRITER, stack.url, key]
            before = json.loads(subprocess.check_output(command, env={**os.environ, **release}))
            with pytest.raises(ConfigurationError, match="cdk deploy"):
                ann.erase()

            stack.redeploy(log_retention_days=90)

            assert stack.outputs == outputs and list(ann.export()) == before
            assert texts(ann.recall("bees", kinds=["fact"])) == ["User keeps bees"]
            assert ann.extract(estimate=True).turns == 0
            ann.persist([user("I keep hens")], "chat")
            assert contents(ann.history("chat")) == ["I keep bees", "I keep hens"]
            assert ann.forget(session="chat") == 3
