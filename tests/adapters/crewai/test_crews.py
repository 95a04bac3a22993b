import copy
import logging
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

import pytest
from crewai import Agent, Crew
from crewai.events.event_bus import crewai_event_bus
from crewai.flow.flow import Flow, start
from crewai.memory import Memory
from crewai.memory.storage.factory import set_memory_storage_factory
from crewai.state.checkpoint_config import CheckpointConfig
from crewai.state.runtime import RuntimeState

from memcroft import ConfigurationError
from memcroft_crewai import MemcroftStorage, current_space, storage_factory, use_space
from tests.support.agents import run_guide
from tests.support.crews import ScriptedLLM, ask, crew, embedder, embedder_config, record

# CrewAI warns of its own deprecated fields, and of its own copying, on every kickoff.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Pydantic serializer warnings")

ROOT = Path(__file__).parents[3]
LESSON, QUESTION = "LEARN: The Acme invoice is due in March.", "When is the Acme invoice due?"
SECOND_PROCESS = """
import sys
from crewai.memory.storage.factory import set_memory_storage_factory
from memcroft_crewai import storage_factory
from tests.support.crews import ask, crew, embedder_config
for url, key in zip(sys.argv[2::2], sys.argv[3::2]):
    set_memory_storage_factory(storage_factory(url, api_key=key or None, space="support"))
    print("RECALLED", "March" in ask(crew(embedder=embedder_config(3072)), sys.argv[1]))
"""


def serve(store, **options):
    factory = storage_factory(**{"client": store.client, "space": "support", **options})
    set_memory_storage_factory(factory)
    return factory


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_second_process_recalls_what_a_crew_learned_at_the_default_3072_dimensions(open_store):
    stores = [open_store(kind) for kind in ("sqlite", "dynamodb", "http")]
    for store in stores:
        serve(store)
        team = crew(embedder=embedder_config(3072))
        assert "March" not in ask(team, QUESTION)
        ask(team, LESSON)
    arguments = [part for store in stores for part in (store.url, store.api_key or "")]
    assert python("-c", SECOND_PROCESS, QUESTION, *arguments).count("RECALLED True") == 3


def test_crew_with_the_stores_embedder_recalls_its_own_and_other_surfaces_public_memories(local_store):
    factory, space = serve(local_store, store_embedder=True), local_store.client.space("support")
    space.persist([{"role": "user", "content": "Send the Acme invoice to Bergen."}])
    space.remember("The Acme invoice is disputed.", owner="ann", private=True)
    team = crew(embedder=factory.embedder)
    assert "Bergen" in ask(team, LESSON)
    prompt = ask(team, QUESTION)
    assert "March" in prompt and "Bergen" in prompt and "disputed" not in prompt


def test_a_crew_is_shown_no_secret_from_the_text_or_the_metadata_of_a_turn(local_store):
    factory, space = serve(local_store, store_embedder=True), local_store.client.space("support")
    said = "Send the Acme invoice to Bergen. My card is 4111 1111 1111 1111"
    space.persist([{"role": "user", "content": said, "metadata": {"password": "Tr0ub4dor&3"}}])
    prompt = ask(crew(embedder=factory.embedder), QUESTION)
    assert "[redacted card number]" in prompt and "[redacted password]" in prompt
    assert "4111" not in prompt and "Tr0ub4dor" not in prompt
    assert next(space.memories(kinds=["turn"])).metadata == {"password": "Tr0ub4dor&3"}


def test_one_crew_serves_many_end_users_at_once(local_store):
    serve(local_store, space=current_space)
    team = crew(embedder=embedder_config())

    def turn(name, question):
        with use_space(name):
            return ask(team.copy(), question)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(turn, ["ann", "bob"], ["LEARN: My city is Oslo.", "LEARN: My city is Rome."]))
        ann, bob = pool.map(turn, ["ann", "bob"], ["Which is my city?"] * 2)
    assert "Oslo" in ann and "Rome" not in ann and "Rome" in bob and "Oslo" not in bob


def test_request_with_no_user_on_a_pooled_thread_gets_nothing_of_the_last_one(local_store, caplog):
    serve(local_store, space=current_space)
    team = crew(embedder=embedder_config())

    def failing_request():
        with use_space("ann"):
            ask(team.copy(), LESSON)
            assert "March" in ask(team.copy(), QUESTION)
            raise KeyError

    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(failing_request).exception(), KeyError)
        assert "March" not in pool.submit(ask, team.copy(), f"{QUESTION} LEARN: I am nobody.").result()
    assert "No space is set" in caplog.text
    assert local_store.client.space("ann").count() == 1


async def test_space_reaches_async_tasks_and_saves_that_outlast_the_block(local_store):
    factory, block_ended = serve(local_store, space=current_space), threading.Event()
    team = crew(embedder=embedder_config())
    team.tasks[0].async_execution = True
    memory = Memory(embedder=lambda texts: block_ended.wait() and embedder()(texts), llm=ScriptedLLM())
    with use_space("ann"):
        await team.kickoff_async(inputs={"ask": LESSON})
    with use_space("bob"):
        memory.remember_many(["Bob pays in May."])
    block_ended.set()
    memory.drain_writes()
    stored = [factory.storage.for_space(name).list_records()[0].content for name in ("ann", "bob")]
    assert stored == ["The Acme invoice is due in March.", "Bob pays in May."]


def test_call_with_no_end_user_set_is_refused(local_store, caplog):
    with pytest.raises(ConfigurationError, match="No space is set"):
        serve(local_store, space=ContextVar("user").get).storage.count()
    assert "pooled thread" in caplog.text


def test_factory_gives_crews_agents_and_flows_one_backend_that_survives_close(local_store):
    class Errand(Flow):
        @start()
        def begin(self):
            pass

    factory = serve(local_store)
    agent = Agent(role="a", goal="b", backstory="c", llm=ScriptedLLM(), memory=True)
    memories = [crew()._memory, crew().copy()._memory, agent.memory, agent.copy().memory, Errand().memory]
    assert all(memory._storage is factory.storage for memory in memories)
    memories[0].close()
    factory.storage.save([record()])
    assert memories[1]._storage.count() == 1


def test_factory_reads_storage_strings(local_store):
    factory = serve(local_store)
    assert factory("memcroft") is factory(local_store.url) is factory.storage
    assert factory("memcroft:ann").space == "ann"
    assert factory("./folder") is factory("qdrant-edge") is None
    with pytest.raises(ConfigurationError, match="another store"):
        factory("dynamodb://elsewhere")


def test_crew_restored_from_a_checkpoint_remembers(local_store, models, tmp_path):
    serve(local_store)
    openai = {"provider": "openai", "config": {"api_key": "none", "api_base": f"{models.url}/v1"}}
    team = crew(embedder=openai)
    ask(team, LESSON)
    saved = RuntimeState([team]).checkpoint(str(tmp_path / "saved"))
    restored = Crew.from_checkpoint(CheckpointConfig(restore_from=saved))
    crewai_event_bus.reset_runtime_state()
    assert "March" in restored._memory.recall(QUESTION, depth="shallow")[0].record.content


def test_memory_of_another_space_survives_json(local_store):
    serve(local_store)
    restored = Memory.model_validate_json(Memory(storage="memcroft:ann").model_dump_json())
    assert restored._storage.space == "ann"


def test_storage_is_copied_and_pickled_but_never_with_its_key(open_store):
    local, remote = open_store("sqlite"), open_store("http")
    storage = MemcroftStorage(local.url, space="crew", share=False)
    storage.save([record()])
    assert copy.deepcopy(storage).count() == pickle.loads(pickle.dumps(storage)).count() == 1
    keyed = MemcroftStorage(remote.url, api_key=remote.api_key, space="crew")
    assert remote.api_key not in repr(keyed)
    with pytest.raises(TypeError, match="credential"):
        pickle.dumps(keyed)


@pytest.mark.parametrize("source", ["ann", None])
def test_private_record_stays_private_through_consolidation(any_storage, source):
    llm = ScriptedLLM(consolidate="update", merged="my salary is ninety now")
    memory = Memory(storage=any_storage, embedder=embedder(), llm=llm)
    secret = memory.remember("my salary is eighty", source=source, private=True)
    memory.remember("my salary is eighty", source="bob")
    kept = any_storage.get_record(secret.id)
    assert (kept.content, kept.private, kept.source) == (llm.merged, True, source)
    assert memory.recall("my salary", depth="shallow") == []


def test_failure_that_a_kickoff_swallows_is_logged_without_the_text(local_store, caplog):
    serve(local_store).storage.save([record()])
    ask(crew(embedder=embedder_config()), LESSON)
    ours = [line for line in caplog.records if line.name == "memcroft.crewai"]
    assert {line.levelno for line in ours} == {logging.ERROR}
    said = " ".join(line.getMessage() for line in ours)
    assert "save failed" in said and "search failed" in said and "Acme" not in said


def test_example_runs_with_no_model_key(local_store, monkeypatch):
    monkeypatch.setenv("MEMCROFT_URL", local_store.url)
    ann, bob = python("examples/crewai_support.py").strip().splitlines()[-2:]
    assert "aisle" in ann and "vegetarian" in ann and "aisle" not in bob


def test_the_guide_runs(local_store, monkeypatch):
    monkeypatch.setenv("MEMCROFT_URL", local_store.url)

    class Desk(ScriptedLLM):
        def call(self, messages, *args, **kwargs):
            if messages[0]["content"].startswith("You extract discrete"):
                return '{"memories": ["Flies aisle."]}'
            reply = super().call(messages)
            return "Final Answer: An aisle seat." if "Flies aisle." in reply else reply

    run_guide("crewai.md", model=Desk())["factory"].close()
    assert {one.text for one in local_store.client.space("ann").memories()} == {"Flies aisle."}
