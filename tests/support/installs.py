"""Memcroft as users install it: python -m tests.support.installs tries each way, extra and Python version."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from tests.support.node import put_node_on_path

ROOT = Path(__file__).parents[2]
EXTRAS = ("crewai", "llamaindex", "camel", "langgraph", "strands", "pydantic-ai", "mcp")
# It cannot be installed beside CrewAI or CAMEL.
APART = "openai-agents"

SYNTHESIS = """
from aws_cdk import App, Stack
from memcroft_infra import MemoryBackend
app = App(outdir="out")
MemoryBackend(Stack(app, "Mine"), "Memory")
app.synth()
"""


def importing(*extras):
    """Pydantic AI needs Python 3.11."""
    lines = (f"import memcroft_{extra.replace('-', '_')}" for extra in extras)
    return "\n".join(
        f"if __import__('sys').version_info >= (3, 11): {line}" if "pydantic" in line else line
        for line in lines
    )


def uv(*arguments):
    subprocess.run([find_uv_bin(), "-q", *map(str, arguments)], check=True)


def build_wheel(folder):
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(Path(folder).glob("*.whl"))


class Environment:
    def __init__(self, folder, requirement, python=sys.executable, pinned=True):
        self.folder = Path(folder)
        uv("venv", "--python", python, self.folder / "venv")
        pins = ["-c", ROOT / "constraints.txt"] if pinned else []
        uv("pip", "install", "--python", self.folder / "venv/bin/python", *pins, requirement)

    def run(self, program, *arguments, status=0, **environment):
        command = [self.folder / "venv/bin" / program, *arguments]
        settings = {**os.environ, "PYTHONPATH": "", **environment}
        done = subprocess.run(
            command, cwd=self.folder, env=settings, capture_output=True, text=True, input=""
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr


def check_bare(environment):
    assert "'local' extra" in environment.run("memcroft", "demo", status=1)
    assert "'mcp' extra" in environment.run(
        "memcroft", "--url", "sqlite:///m.db", "mcp", "--space", "a", status=1
    )
    for package, extra in {
        **{extra.replace("-", "_"): extra for extra in (*EXTRAS, APART)},
        "infra": "cdk",
    }.items():
        assert f"'{extra}' extra" in environment.run("python", "-c", f"import memcroft_{package}", status=1)


def check_demo(environment):
    assert "allergies: latex" in environment.run("memcroft", "demo")


def check_synthesis(environment):
    put_node_on_path()
    environment.run("python", "-c", SYNTHESIS)
    [bundle] = {
        file.parents[2] for file in environment.folder.glob("out/asset.*/memcroft_lambdas/console/app.js")
    }
    assert (bundle / "botocore").is_dir() and (bundle / "memcroft/engine/recall.py").exists()


def main(pythons):
    for python in pythons:
        with tempfile.TemporaryDirectory() as scratch:
            wheel = build_wheel(scratch)

            def fresh(requirement, python=python, scratch=scratch):
                shutil.rmtree(Path(scratch) / "try", ignore_errors=True)
                print(f"{python}: {requirement.replace(scratch, '')}", flush=True)
                # With no pins, as a user's own install has none.
                return Environment(Path(scratch) / "try", requirement, python, pinned=False)

            check_bare(fresh(str(wheel)))
            check_demo(fresh(f"memcroft[local] @ git+{ROOT.as_uri()}"))
            check_synthesis(fresh(f"{wheel}[cdk]"))
            for extra in (*EXTRAS, APART):
                fresh(f"{wheel}[{extra}]").run("python", "-c", importing(extra))
            together = fresh(f"{wheel}[{','.join(EXTRAS)}]")
            together.run("python", "-c", importing(*EXTRAS))


if __name__ == "__main__":
    import tests.conftest  # noqa: F401 (keeps the frameworks off the network)

    main(sys.argv[1:] or [sys.executable])
