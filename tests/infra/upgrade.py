"""Deploys each release from git into the emulator, fills it, and upgrades it: `make test-upgrade`."""

import json
import os
import subprocess
import sys

import pytest

from memcroft import ConfigurationError, Memcroft
from tests.release import filling
from tests.support import earlier
from tests.support.deployment import Deployment, eventually
from tests.support.extraction import extractor
from tests.support.node import put_node_on_path
from tests.support.talk import contents, texts, user

put_node_on_path()

COUNT = "import sys, memcroft; memcroft.Memcroft(sys.argv[1]).space('ann').count()"


def refusal(release, url):
    done = subprocess.run([sys.executable, "-c", COUNT, url], env=release, capture_output=True, text=True)
    return done.stderr.splitlines()[-1]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", earlier.RELEASES)
def test_a_filled_stack_keeps_its_table_url_keys_and_memories(name, tmp_path, monkeypatch):
    release = earlier.checked_out(name, tmp_path)
    with Deployment(release, extractor="bedrock") as stack:
        assert not list(stack.assembly.glob("asset.*/memcroft/engine/migrations")), "It is not the release."
        stack.models.chat = extractor({"I keep bees": "User keeps bees"})
        key, outputs = stack.keys.create(), stack.outputs
        monkeypatch.setenv("AWS_ENDPOINT_URL", stack.emulator.url)
        direct, release = f"dynamodb://{outputs['TableName']}", {**os.environ, **release}
        old = json.loads(
            subprocess.check_output([sys.executable, filling.__file__, stack.url, key], env=release)
        )
        with Memcroft(stack.url, api_key=key) as client:
            ann = client.space("ann")
            for too_new in (ann, Memcroft(direct).space("ann")):
                with pytest.raises(ConfigurationError, match="cdk deploy"):
                    too_new.erase()

            stack.redeploy()

            assert stack.outputs == outputs
            # No space has been used since, so this is the worker's doing.
            eventually(lambda: client.info().migration is None)
            assert earlier.changed(name, old, filling.reading(client)) == []
            assert set(filling.keyed_writes(client)) == {"replayed", "forgotten"}
            assert texts(ann.recall("violin", scope="/shop"))[0] == "My violin needs strings"
            assert "User keeps bees" in texts(ann.memories(kinds=["fact"]))
            ann.persist([user("I keep hens")], "chat")
            assert contents(ann.history("chat"))[-1] == "I keep hens"
            assert "Upgrade Memcroft" in refusal(release, direct)


@pytest.mark.parametrize("name", earlier.RELEASES)
def test_a_release_refuses_its_file_once_that_is_migrated(name, tmp_path, models):
    url = f"sqlite:///{earlier.file_of(name, tmp_path)}"
    with Memcroft(url) as client:
        client.info()
    assert "Upgrade Memcroft" in refusal({**os.environ, **earlier.checked_out(name, tmp_path)}, url)
