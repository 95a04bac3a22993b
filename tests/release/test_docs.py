import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from memcroft import Memcroft, limits
from scripts import public_names, reference
from tests.support.command import memcroft, memcroft_json
from tests.support.node import put_node_on_path

put_node_on_path()

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    ["docs/getting-started.md", "docs/client.md", "docs/facts.md", "docs/secrets.md", "docs/briefing.md"],
)
def test_a_guides_examples_run_in_order(page, tmp_path):
    subprocess.run([sys.executable, "-c", "\n".join(blocks(ROOT / page, "python"))], cwd=tmp_path, check=True)


def test_the_guide_to_data_requests_runs_in_order_and_offboards_a_tenant(tmp_path):
    page, url = ROOT / "docs/data-requests.md", f"sqlite:///{tmp_path}/memory.db?tenant=acme"
    with Memcroft(url) as acme:
        acme.space("bo").remember("Keeps bees")
    memcroft("--url", url, "keys", "create")
    path = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", blocks(page, "sh")[-1]], cwd=tmp_path, env=path, check=True)
    subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=tmp_path, check=True)
    assert (
        "Keeps bees" in (tmp_path / "acme.jsonl").read_text()
        and memcroft_json("--url", url, "keys", "list") == []
    )
    assert b"Keeps bees" not in (tmp_path / "memory.db").read_bytes()


def test_the_readmes_examples_run(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "OPENAI_API_KEY": "unused"}
    examples = blocks(ROOT / "README.md", "python")
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(examples)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert len(examples) == 6 and "user] I fly aisle." in done.stdout


def test_every_command_in_the_docs_exists():
    known = {path for path, _ in public_names.commands()}
    targets = set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        code = "\n".join([*blocks(page, "sh"), *re.findall(r"(?<!`)`([^`\n]+)`", text)])
        commands = re.findall(r"memcroft (?:--url \S+ |--iam )*([a-z][a-z-]+)\b", code)
        assert {f"memcroft {name}" for name in commands} <= known, page
        assert set(re.findall(r"\bmake ([a-z-]+)", code)) <= targets, page


def sections(page):
    """The text under each heading, by the heading's anchor."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    _, *parts = re.split(r"^#+ (.*)$", prose, flags=re.MULTILINE)
    anchors = (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in parts[::2])
    return dict(zip(anchors, parts[1::2], strict=True))


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for link, anchor in re.findall(
            r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / link if link else page
            assert target.exists() and (not anchor or anchor in sections(target)), (
                f"{page.name}: {link}#{anchor}"
            )


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if f"{page.relative_to(ROOT)})" not in readme] == ["README.md"]


def test_the_readmes_figures_are_those_of_the_benchmarks_page():
    def numbers(text):
        return set(re.findall(r"(?<![\w.])\d[\d,]*(?:\.\d+)?(?<!,)", text))

    measured = sections(ROOT / "docs/benchmarks.md")
    rows = sections(ROOT / "README.md")["figures"].strip().splitlines()[2:]
    assert len(rows) >= 3
    for row in rows:
        (anchor,) = re.findall(r"benchmarks\.md#([\w-]+)", row)
        assert numbers(row) and numbers(row) <= numbers(measured[anchor]), row


def test_the_stated_limits_are_the_real_ones():
    rows = re.findall(r"\| ([\d,]+) \| `(\w+)` \|", (ROOT / "docs/limits.md").read_text(encoding="utf-8"))
    real = {
        name: value for name, value in vars(limits).items() if name.isupper() and name not in ("KB", "MB")
    }
    assert {name: int(value.replace(",", "")) for value, name in rows} == real


def test_the_references_are_current():
    for path, text in reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "Run: make reference"
