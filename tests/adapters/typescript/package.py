"""The TypeScript package against a real `memcroft serve`: `make typescript`."""

import json
import re
import shutil

import pytest

from memcroft import Memcroft
from tests.support.command import memcroft, serving
from tests.support.typescript import PACKAGE, install, run

GUIDE = PACKAGE.parents[1] / "docs/typescript.md"
# What the guide's examples leave to the reader.
GIVEN = """
import type { LanguageModel, ModelMessage, Tool } from "ai";
declare global {
  const model: Exclude<LanguageModel, string>, tools: { book: Tool<{ city: string }, string> };
  const messages: ModelMessage[], signedInUser: (request: Request) => Promise<string>;
  const memory: import("memcroft/ai").MemcroftMemory;
}
"""
KNOWING = """
import { MockLanguageModelV4 } from "ai/test";
const model = new MockLanguageModelV4({
  doGenerate: async ({ prompt }) => {
    const text = JSON.stringify(prompt).includes("user] I fly aisle.") ? "An aisle seat." : "Noted.";
    const usage = { inputTokens: {}, outputTokens: {} };
    return { content: [{ type: "text", text }], finishReason: { unified: "stop" }, usage, warnings: [] };
  },
});
"""


@pytest.fixture(scope="module", autouse=True)
def _installed():
    install()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The variables that name it."""
    url = f"sqlite:///{tmp_path_factory.mktemp('store')}/memory.db"
    key, read_only = (memcroft("--url", url, "keys", "create", *how).stdout for how in ([], ["--read-only"]))
    with serving(url) as process:
        with Memcroft(process.url, api_key=key) as client:
            client.space("warm-up").remember("Loads the embedding model")
            client.space("warm-up").recall("Which model is loaded?")
        yield {"MEMCROFT_URL": process.url, "MEMCROFT_API_KEY": key, "MEMCROFT_READ_ONLY_KEY": read_only}


@pytest.fixture(scope="module")
def application(tmp_path_factory):
    """A project outside the checkout, with the tarball installed."""
    folder = tmp_path_factory.mktemp("application")
    (folder / "package.json").write_text('{"type": "module"}')
    run("npm", "pack", "--pack-destination", folder)
    run("npm", "install", *folder.glob("*.tgz"), cwd=folder)
    assert [path.name for path in folder.glob("node_modules/[!.]*")] == ["memcroft"]
    run("node", "-e", 'await import("memcroft"); await import("memcroft/ai")', cwd=folder)
    pins = json.loads((PACKAGE / "package.json").read_text())["devDependencies"]
    wanted = [f"{name}@{pins[name]}" for name in ("ai", "zod", "@types/node")]
    run("npm", "install", "--prefer-offline", *wanted, cwd=folder)
    shutil.copy(PACKAGE / "example.ts", folder)
    shutil.copy(PACKAGE / "test/edge.mjs", folder)
    return folder


def test_it_compiles_under_strict_and_passes_the_linter():
    run("npm", "run", "check")


def test_its_own_tests_pass(server):
    assert run("node", "--test", "--test-reporter=dot", "test/*.test.ts", **server).count(".") > 50


def test_the_example_runs_from_the_tarball(application, server):
    printed = run("node", "example.ts", cwd=application, **server)
    assert re.search(r"friday> .*\nI remember .*\] I always want an aisle seat", printed)


def test_the_guide_and_the_example_compile_under_strict_against_the_tarball(application):
    examples = re.findall(r"```ts\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)
    for number, code in enumerate([GIVEN, *examples]):
        assert not re.search(r"\bany\b| as ", code)
        (application / f"guide{number}.ts").write_text(f"{code}\nexport {{}};")
    options = ["--strict", "--skipLibCheck", "--noEmit", "--module", "nodenext", "--types", "node"]
    run("node", PACKAGE / "node_modules/.bin/tsc", *options, *application.glob("*.ts"), cwd=application)
    declared = "".join(path.read_text() for path in application.glob("node_modules/memcroft/**/*.d.ts"))
    assert examples and not re.search(r"[:<,|] ?any\b", re.sub(r"/\*.*?\*/", "", declared, flags=re.DOTALL))


def test_the_guides_first_example_prints_what_it_shows(application, server):
    code, shown = re.findall(r"```ts\n(.*?)```\n\n```text\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)[0]
    (application / "first.mts").write_text(re.sub(r"^const model = .*", KNOWING, code, flags=re.MULTILINE))
    assert run("node", "first.mts", cwd=application, **server) == shown
    with Memcroft(server["MEMCROFT_URL"], api_key=server["MEMCROFT_API_KEY"]) as client:
        client.space("ann").erase()


def test_at_the_edge_an_agent_shares_its_memory_with_python(application, server):
    with Memcroft(server["MEMCROFT_URL"], api_key=server["MEMCROFT_API_KEY"]) as client:
        ann, question = client.space("ann"), "Which seat do I want when I fly?"
        ann.persist([{"role": "user", "content": "I fly aisle."}], "trip")
        prompt = run(
            "node", "--experimental-vm-modules", "edge.mjs", "ann", question, cwd=application, **server
        )
        assert "I fly aisle." in prompt
        assert [message.content for message in ann.history("ai-sdk")] == [question, "Noted."]


def test_a_held_write_gets_a_last_try_when_the_process_ends(application, server):
    script = """
        import { MemcroftMemory } from "memcroft/ai";
        let isDown = true;
        const flaky = (url, init) => (isDown ? Promise.reject(new Error()) : fetch(url, init));
        const memory = new MemcroftMemory({ userId: "bo", fetch: flaky });
        await memory.save({ messages: [{ role: "user", content: "I keep bees." }] });
        isDown = false;
    """
    run("node", "-e", script, cwd=application, **server)
    with Memcroft(server["MEMCROFT_URL"], api_key=server["MEMCROFT_API_KEY"]) as client:
        assert [message.content for message in client.space("bo").history("ai-sdk")] == ["I keep bees."]
