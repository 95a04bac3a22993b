import subprocess
from importlib.util import find_spec

import pytest

from tests.support import typescript
from tests.support.agents import ROOT, run_python
from tests.support.drivers import DRIVERS, PATIENT, asked
from tests.support.tools import installing

pytestmark = pytest.mark.skipif(find_spec("crewai") is None, reason="CrewAI is not installed.")

FACT, QUESTION = "I always want an aisle seat when I fly.", "Which seat do I want when I fly?"
OPENAI_AGENTS = f"""
import asyncio
from tests.support.drivers import DRIVERS, PATIENT
[app] = [driver(**PATIENT) for driver in DRIVERS if driver.__name__ == "OpenAIAgents"]
asyncio.run(app.turn({QUESTION!r}, session="openai-agents"))
print(app.prompts[-1])
"""
AI_SDK = f"""
import {{ generateText }} from "ai";
import {{ MemcroftMemory }} from "./src/ai/index.ts";
import {{ briefingsOf, scripted }} from "./test/support.ts";
const model = scripted(), memory = new MemcroftMemory({{ userId: "ann", recallTimeoutMs: 60000 }});
await generateText({{ ...memory.wrap({{ model }}), prompt: {QUESTION!r} }});
console.log(briefingsOf(model)[0]);
"""


def test_the_example_tells_camel_and_asks_a_crew_and_llamaindex(local_store):
    printed = run_python(ROOT / "examples/three_frameworks.py", MEMCROFT_URL=local_store.url).splitlines()
    assert [line.partition(":")[0] for line in printed if "aisle seat" in line] == ["CrewAI", "LlamaIndex"]


async def test_what_one_frameworks_agent_is_told_an_agent_of_each_other_one_knows(open_store, monkeypatch):
    store, (*others, told) = open_store("http"), DRIVERS
    connection = {"MEMCROFT_URL": store.url, "MEMCROFT_API_KEY": store.api_key}
    for name, value in connection.items():
        monkeypatch.setenv(name, value)
    await told(**PATIENT).turn(FACT, session="monday")

    monkeypatch.syspath_prepend(ROOT / "examples")
    from three_frameworks import ask_crew

    known = {"CrewAI": await told().in_thread(ask_crew, "ann")}
    for driver in others:
        await (app := driver(**PATIENT)).turn(QUESTION, session=driver.__name__)
        known[driver.__name__] = asked(app.prompts[-1])
    with installing("openai-agents"):
        subprocess.run(["make", "-s", "install-openai"], cwd=ROOT, check=True)
    known["OpenAI Agents"] = run_python("-c", OPENAI_AGENTS, python=ROOT / ".venv-openai/bin/python")
    typescript.install()
    known["AI SDK"] = typescript.run("node", "-e", AI_SDK)
    assert len(known) >= 6 and [name for name, prompt in known.items() if FACT not in prompt] == []
