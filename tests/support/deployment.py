"""The stack, deployed by the real CDK into the emulator with IAM enforced."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import boto3

from memcroft.engine.access import Keys
from memcroft.table.dynamodb.driver import DynamoTable
from tests.support.emulator import Emulator
from tests.support.models import ModelServer
from tests.support.node import cdk_command

ROOT = Path(__file__).parents[2]


class DeployError(Exception):
    pass


class Deployment:
    """`with Deployment(extractor="bedrock") as stack:` takes the app's settings.

    It gives `url`, `table`, `keys`, and `models`, the stub that stands for Bedrock.
    """

    def __init__(self, first_environment=None, /, **settings):
        """`first_environment` is for the first deploy's app, such as an earlier release's PYTHONPATH."""
        self._environment = first_environment or {}
        self._settings = settings

    def __enter__(self):
        with ExitStack() as held:
            self._folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="memcroft-deploy-")))
            self.assembly = self._folder / "cdk.out"
            self.models = held.enter_context(ModelServer())
            self.emulator = held.enter_context(Emulator(iam=True))
            self.session = boto3.Session("testing", "testing", region_name="us-east-1")
            # The emulator runs every function on its own interpreter, whatever the template says.
            self._settings = {
                "runtime": f"python3.{sys.version_info.minor}",
                "architecture": "x86_64" if platform.machine() == "x86_64" else "arm64",
                "environment": json.dumps({**self.models.env, "MEMCROFT_DYNAMODB_READ_SECONDS": "60"}),
                **self._settings,
            }
            self._cdk("bootstrap", "aws://000000000000/us-east-1", cwd=self._folder)
            self._deploy_as_a_user()
            self._held = held.pop_all()
        return self

    def __exit__(self, *_):
        self._held.close()

    def redeploy(self, **changes):
        """Deploy the first settings with `changes`. Synthesising in this process saves ten seconds."""
        from aws_cdk import App

        from memcroft_infra.app import add_stack

        app = App(outdir=str(self.assembly), context={"aws:cdk:enable-path-metadata": True})
        add_stack(app, {**self._settings, **changes})
        app.synth()
        self._deploy("--app", self.assembly, "--method", "direct")

    def destroy(self):
        self._cdk("destroy", "--force", "--app", self.assembly, cwd=self._folder)

    def client(self, service):
        return self.session.client(service, endpoint_url=self.emulator.url)

    def _deploy_as_a_user(self):
        options = [part for name, value in self._settings.items() for part in ("-c", f"{name}={value}")]
        if Path(sys.prefix) != ROOT / ".venv":
            options += ["--app", f'"{sys.executable}" -m memcroft_infra.app']
        self._deploy("--output", self.assembly, *options)

    def _deploy(self, *options):
        written = self._folder / "outputs.json"
        self._cdk("deploy", "--require-approval", "never", "--outputs-file", written, *options, cwd=ROOT)
        self.outputs = json.loads(written.read_text())["Memcroft"]
        # The Url output may be a real AWS host name, so only the API's id is taken from it.
        self.api_id = self.outputs["Url"].partition("//")[2].partition(".")[0]
        self.url = f"{self.emulator.url}/_aws/execute-api/{self.api_id}/$default"
        self.table = DynamoTable(
            self.outputs["TableName"], session=self.session, endpoint_url=self.emulator.url
        )
        self.keys = Keys(self.table)

    def _cdk(self, *arguments, cwd):
        command = [*cdk_command(), *arguments, "--no-notices", "--no-color"]
        environment = {**os.environ, **self.emulator.env, **self._environment, "CDK_HOME": str(self._folder)}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
        if done.returncode:
            raise DeployError(done.stdout + done.stderr)


def eventually(check, seconds=90):
    """The first truthy result of `check`."""
    give_up = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < give_up, f"Still not so after {seconds} seconds."
        time.sleep(0.25)
    return result
