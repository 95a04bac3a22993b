import os
import re
import socket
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


def alike(text):
    """Less what differs from run to run: today's date, and the tags."""
    return re.sub(r"\w+day, |\d{4}-\d\d-\d\d|\[m\d+\]", "", text).strip()


def check_examples(page, folder):
    """They run in order, and each prints what the text block after it shows."""
    found = re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", page.read_text("utf-8"), re.DOTALL)
    program = "".join(f"{code}\nprint(end='\\0')\n" for code, _ in found)
    done = subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert list(map(alike, done.stdout.split("\0")[:-1])) == [alike(shown) for _, shown in found]
    assert found[0][1]


RUNNABLE = "getting-started briefing client facts recall secrets retention consistency"


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in RUNNABLE.split())])
def test_a_pages_examples_print_what_it_shows(page, tmp_path):
    check_examples(ROOT / page, tmp_path)


def test_the_guide_to_data_requests_runs_in_order_and_offboards_a_tenant(tmp_path):
    page, url = ROOT / "docs/data-requests.md", f"sqlite:///{tmp_path}/memory.db?tenant=acme"
    with Memcroft(url) as acme:
        acme.space("bo").remember("Keeps bees")
    memcroft("--url", url, "keys", "create")
    path = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", blocks(page, "sh")[-1]], cwd=tmp_path, env=path, check=True)
    check_examples(page, tmp_path)
    assert (
        "Keeps bees" in (tmp_path / "acme.jsonl").read_text()
        and memcroft_json("--url", url, "keys", "list") == []
    )
    assert b"Keeps bees" not in (tmp_path / "memory.db").read_bytes()


def test_the_production_pages_example_goes_on_without_the_store():
    (example,) = blocks(ROOT / "docs/production.md", "python")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        exec(example.replace("https://HOST", f"http://127.0.0.1:{closed.getsockname()[1]}"), names := {})
    assert names["briefing"] == "Memory is unavailable right now."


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
