import copy
import json
import pickle

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import StaticMemoryBlock
from llama_index.core.workflow import Context

from memcroft import ConfigurationError
from memcroft_llamaindex import MemcroftChatStore, MemcroftMemory, MemcroftMemoryBlock, MemcroftRetriever
from tests.support.agents import ROOT, run_python, texts
from tests.support.llamaindex_llm import ScriptedLLM, ask, call

RESUME = """
import asyncio, json, pickle, sys
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context
from memcroft_llamaindex import MemcroftMemory
from tests.support.llamaindex_llm import ScriptedLLM, ask

async def main():
    llm = await ask(MemcroftMemory.from_defaults(user_id="ann", recall=False), "Two")
    print([(m.role.value, m.content, m.additional_kwargs.get("tool_call_id")) for m in llm.prompts[0]])
    agent = FunctionAgent(llm=ScriptedLLM())
    await agent.run("Three", ctx=Context.from_dict(agent, json.load(open(sys.argv[1]))))
    await ask(pickle.load(open(sys.argv[2], "rb")), "Four")

asyncio.run(main())
"""


async def test_new_process_resumes_by_name_by_context_and_by_pickle(api, tmp_path):
    memory = MemcroftMemory.from_defaults(user_id="ann", url=api.url, api_key=api.key)
    await ask(memory, "Zero", call(city="Oslo"), "Wet.")
    agent = FunctionAgent(llm=ScriptedLLM())
    await agent.run("One", ctx=(ctx := Context(agent)), memory=memory)
    saved = {tmp_path / "ctx": json.dumps(ctx.to_dict()).encode(), tmp_path / "pickle": pickle.dumps(memory)}
    for path, data in saved.items():
        assert api.key.encode() not in data
        path.write_bytes(data)
    printed = run_python("-c", RESUME, *saved, MEMCROFT_URL=api.url, MEMCROFT_API_KEY=api.key)
    opening = [("user", "Zero", None), ("assistant", "", None), ("tool", "Drizzle in Oslo", "weather-Oslo")]
    assert printed.startswith(str([*opening, ("assistant", "Wet.", None)])[:-1])
    assert texts(api.ann)[::2] == ["Zero", "One", "Two", "Three", "Four"]


async def test_reused_context_keeps_the_memory_and_its_other_blocks(ann):
    agent = FunctionAgent(llm=(llm := ScriptedLLM()))
    ctx, blocks = Context(agent), [StaticMemoryBlock(name="rules", static_content="Speak Norwegian.")]
    await agent.run("One", ctx=ctx, memory=MemcroftMemory.from_defaults(**ann.options, memory_blocks=blocks))
    await agent.run("Two", ctx=ctx)
    assert "Norwegian" in llm.seen
    assert texts(ann) == ["One", "Noted.", "Two", "Noted."]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda memory: pickle.loads(pickle.dumps(memory))])
async def test_copy_is_a_working_memory(ann, duplicate):
    ann.remember("My parrot is called Kiwi.")
    memory = MemcroftMemory.from_defaults(**ann.options)
    await ask(memory, "One")
    llm = await ask(duplicate(memory), "What is my parrot called?")
    assert (llm.prompts[0][0].content, "Kiwi" in llm.seen, ann.count()) == ("One", True, 5)


def test_restoring_fails_loudly_without_what_json_cannot_hold(api, monkeypatch):
    blocks = [StaticMemoryBlock(name="rules", static_content="Speak Norwegian.")]
    elsewhere = {**MemcroftMemory(**api.options(), memory_blocks=blocks, k=3).to_dict(), "ticket": "gone"}
    with pytest.raises(ConfigurationError, match="memory_blocks"):
        MemcroftMemory.from_dict(elsewhere)
    assert MemcroftMemory.from_dict(elsewhere, memory_blocks=blocks).memory_blocks[-1].k == 3
    elsewhere["connection"]["handle"] = "of another key"
    monkeypatch.setenv("MEMCROFT_API_KEY", api.key)
    with pytest.raises(ConfigurationError, match="without its credential"):
        MemcroftMemory.from_dict(elsewhere, memory_blocks=blocks)


@pytest.mark.parametrize("kind", [MemcroftMemory, MemcroftMemoryBlock, MemcroftChatStore, MemcroftRetriever])
def test_construction_sends_nothing_and_no_dump_holds_the_key(api, kind):
    made = kind(user_id="ann", url=api.url, api_key=api.key)
    dumps = [made, vars(made), pickle.dumps(made), getattr(made, "model_dump", dict)()]
    assert api.key not in repr(dumps)
    assert api.calls == []


OFFLINE = """
import pickle, sys, tiktoken.load

def no_internet(url):
    raise OSError(f"Tried to download {url}")

tiktoken.load.read_file = no_internet
memory = pickle.load(open(sys.argv[1], "rb"))
print(len(memory.tokenizer_fn("two words")), "tokenizer_fn" in memory.to_dict()["needs"])
"""


def test_pickle_loads_in_a_new_process_without_a_download():
    frozen = ROOT / "tests/release/pickles-1.0/llamaindex-memory.pickle"
    assert run_python("-c", OFFLINE, frozen, DATA_GYM_CACHE_DIR="") == "2 False\n"
