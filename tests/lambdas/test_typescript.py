"""The HTTP guide's TypeScript client: generated as the guide says, compiled strictly, and run."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.support.node import node_modules

DOCS = Path(__file__).parents[2] / "docs"
VERSIONS = {
    "openapi-fetch": "0.17.0",
    "openapi-typescript": "7.13.0",
    "typescript": "5.9.3",
    "@types/node": "20.19.0",
}


def test_a_generated_client_compiles_under_strict_and_recalls_what_it_persisted(open_store, tmp_path):
    store, guide = open_store("http"), (DOCS / "http-api.md").read_text(encoding="utf-8")
    (tmp_path / "node_modules").symlink_to(node_modules("typescript", VERSIONS))
    (tmp_path / "main.mts").write_text(re.search(r"```ts\n(.*?)```", guide, re.DOTALL)[1])
    shutil.copy(DOCS / "openapi.json", tmp_path)

    def node(*arguments):
        environment = {**os.environ, "MEMCROFT_URL": store.url, "MEMCROFT_API_KEY": store.api_key}
        done = subprocess.run(
            ["node", *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    node(*shlex.split("node_modules/.bin/" + re.search(r"^npx (.*)", guide, re.MULTILINE)[1]))
    node("node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "main.mts")
    assert re.search(r"session trip\] I fly aisle\. \[\w+\] 0 0", node("main.mjs"))
