"""Writes a release's pickles and a LlamaIndex Context, which tests/release loads in every later one.

Run it with that release on the path: python scripts/freeze_pickles.py FOLDER
"""

import asyncio
import json
import os
import pickle
import sys
from pathlib import Path

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context

import memcroft_camel
import memcroft_crewai
import memcroft_llamaindex
from memcroft import ConflictError, Memcroft, NewMessage, NewNote, create_store
from tests.support.camel_model import agent_on
from tests.support.emulator import Emulator
from tests.support.llamaindex_llm import ScriptedLLM
from tests.support.models import ModelServer
from tests.support.stores import EMBEDDER

# A table's URL, unlike a file's or a server's, is the same on every machine.
URL = "dynamodb://pickles"


def results(client):
    space = client.space("bo")
    persisted = space.persist([{"role": "user", "content": "I keep bees.", "payload": b"\0"}])
    saved = space.remember_many([{"text": "The hive is blue.", "expires_at": "2999-01-01"}])
    space.wait()
    return [
        *(persisted, saved[0], space.recall("I keep bees."), space.page(), space.transcript()),
        *(space.scopes()[0], space.jobs()[0], client.info(), client.locate(saved[0].memory.id)[0]),
        client.space("copy").restore(list(space.export())),
        *(NewMessage(role="user", content="Hi"), NewNote(text="A note"), ConflictError("Old.", version=3)),
    ]


async def main(folder):
    options = {"user_id": "ann", "url": URL}
    memory = memcroft_llamaindex.MemcroftMemory.from_defaults("trip", k=3, **options)
    agent = FunctionAgent(llm=ScriptedLLM())
    await agent.run("Hello", ctx=(context := Context(agent)), memory=memory)
    (folder / "context.json").write_text(json.dumps(context.to_dict()) + "\n")
    camel = memcroft_camel.MemcroftMemory(session_id="trip", recall_timeout=30, **options)
    agent_on(camel)[0].step("Hello again")
    storage = memcroft_camel.MemcroftStorage(session_id="trip", **options)
    storage.load()
    with Memcroft(URL) as client:
        frozen = {
            "results": results(client),
            "llamaindex-memory": memory,
            "llamaindex-block": memcroft_llamaindex.MemcroftMemoryBlock(**options),
            "llamaindex-chat-store": memcroft_llamaindex.MemcroftChatStore(**options),
            "llamaindex-retriever": memcroft_llamaindex.MemcroftRetriever(**options),
            "camel-memory": camel,
            "camel-storage": storage,
            "crewai-storage": memcroft_crewai.MemcroftStorage(URL, space="ann", share=False),
            "crewai-factory": memcroft_crewai.storage_factory(URL, space="ann", share=False),
        }
        for name, value in frozen.items():
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))


if __name__ == "__main__":
    with Emulator() as emulator, ModelServer() as models:
        os.environ.update(models.env, AWS_ENDPOINT_URL=emulator.url)
        create_store(URL, embedder=EMBEDDER, own_dimensions=4)
        asyncio.run(main(Path(sys.argv[1])))
