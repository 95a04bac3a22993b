"""The TypeScript package, with the Node and the npm packages that it is tested with."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from tests.support.node import pinned_node
from tests.support.tools import installing

PACKAGE = Path(__file__).parents[2] / "adapters/typescript"
QUIET = {"npm_config_audit": "false", "npm_config_fund": "false", "npm_config_update_notifier": "false"}


def run(*command, cwd=PACKAGE, **environment):
    """Run `node` or `npm`, and give what it printed."""
    path = f"{pinned_node()}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, **QUIET, "PATH": path, **environment}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@cache
@installing("typescript")
def install():
    wanted, installed = PACKAGE / "package.json", PACKAGE / "node_modules/.installed.json"
    if not (installed.exists() and installed.read_bytes() == wanted.read_bytes()):
        run("npm", "install")
        shutil.copy(wanted, installed)
