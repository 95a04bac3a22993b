"""What 1.0 pickled, or put in a LlamaIndex Context, loads and goes on working. These files never change."""

import json
import pickle
from pathlib import Path

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context

import memcroft
from tests.support.agents import texts
from tests.support.camel_model import agent_on
from tests.support.crews import record
from tests.support.llamaindex_llm import ScriptedLLM, ask, contents, user
from tests.support.stores import EMBEDDER

FROZEN = Path(__file__).parent / "pickles-1.0"
URL = "dynamodb://pickles"
FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"


def load(name):
    return pickle.loads((FROZEN / f"{name}.pickle").read_bytes())


@pytest.fixture
def ann(emulator, models, monkeypatch):
    """The space that the frozen objects name, with one note and one earlier message."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
    memcroft.create_store(URL, embedder=EMBEDDER, own_dimensions=4)
    with memcroft.Memcroft(URL) as client:
        space = client.space("ann")
        space.erase()
        space.remember(FACT)
        space.persist([{"role": "user", "content": "Earlier"}], "trip")
        yield space


def test_results_load_as_the_public_classes_with_all_their_fields():
    results = {type(result).__name__: result for result in load("results")}
    assert len(results) == 13
    assert all(type(result) is getattr(memcroft, name) for name, result in results.items())
    assert results.pop("ConflictError").details == {"version": 3}
    recalled = results["Recalled"]
    assert recalled.hits[0].memory.text == "I keep bees."
    assert results["Transcript"].messages[0].payload == b"\0"
    for result in (*results.values(), recalled.hits[0], recalled.hits[0].memory):
        for field in getattr(type(result), "model_fields", ()):
            getattr(result, field)
    assert memcroft.Recalled.model_validate_json(recalled.model_dump_json()).context == recalled.context


async def test_llamaindex_memory_resumes_recalls_and_saves(ann):
    llm = await ask(load("llamaindex-memory"), QUESTION)
    assert llm.prompts[0][0].content == "Earlier"
    assert FACT in llm.seen
    assert texts(ann, session="trip") == ["Earlier", QUESTION, "Noted."]


async def test_llamaindex_context_resumes_recalls_and_saves(ann):
    agent = FunctionAgent(llm=(llm := ScriptedLLM()))
    await agent.run(QUESTION, ctx=Context.from_dict(agent, json.loads((FROZEN / "context.json").read_text())))
    assert FACT in llm.seen
    assert texts(ann, session="trip") == ["Earlier", QUESTION, "Noted."]


async def test_llamaindex_block_chat_store_and_retriever_work(ann):
    assert FACT in await load("llamaindex-block").aget([user(QUESTION)])
    assert contents(await load("llamaindex-chat-store").get_messages("trip")) == ["Earlier"]
    assert (await load("llamaindex-retriever").aretrieve(QUESTION))[0].text == FACT


def test_camel_memory_and_storage_resume_recall_and_save(ann):
    agent, model = agent_on(load("camel-memory"))
    agent.step(QUESTION)
    assert FACT in model.seen[0]
    stored = [one["message"]["content"] for one in load("camel-storage").load()]
    assert stored == ["Earlier", QUESTION, "Noted."]


def test_crewai_storage_and_factory_share_their_space(ann):
    load("crewai-storage").save([record("Acme pays in March")])
    assert [one.content for one in load("crewai-factory")("memcroft").list_records()] == [
        "Acme pays in March"
    ]
