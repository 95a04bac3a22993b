import copy
import json
import pickle

import pytest
from camel.agents import ChatAgent
from camel.memories import ChatHistoryMemory, MemoryRecord, ScoreBasedContextCreator
from camel.messages import BaseMessage
from camel.models.anthropic_model import AnthropicModel
from camel.models.stub_model import StubTokenCounter
from camel.societies import RolePlaying
from camel.societies.workforce import Workforce
from camel.societies.workforce.single_agent_worker import SingleAgentWorker
from camel.tasks import Task
from camel.types import OpenAIBackendRole
from pydantic import BaseModel

from memcroft import InvalidRequestError
from memcroft_agents.recall import NOTHING_KNOWN
from memcroft_camel import MemcroftMemory, keep_memory_in_clones
from tests.support.agents import HOSTILE_TEXTS, ROOT, done, run_guide, run_python, texts
from tests.support.camel_model import ScriptedModel, StreamingModel, agent_on, call, weather

FACT, QUESTION = "My parrot is called Kiwi.", "What is my parrot called?"
RESUME = """
import runpy, sys
from memcroft_camel import MemcroftMemory
from tests.support.camel_model import ScriptedModel, agent_on
agent, model = agent_on(MemcroftMemory(user_id="ann"), prompt="New prompt.")
agent.step("Two")
print(model.prompts[0][1:-1], model.seen[0], sep="\\n")
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def contents(memory):
    return [one.memory_record.message.content for one in memory.retrieve()]


def test_two_messages_are_recalled_in_another_session_on_every_transport(store):
    options = {"user_id": "ann", "client": store.client, "recall_timeout": 30}
    agent_on(MemcroftMemory(session_id="monday", **options))[0].step(FACT)
    agent, model = agent_on(MemcroftMemory(**options))
    agent.step(QUESTION)
    assert f"| user] {FACT}" in model.seen[-1]


def test_new_process_resumes_tool_pairs_under_its_own_prompt_and_the_example_runs(ann, local_store):
    agent, _ = agent_on(MemcroftMemory(**ann.options), call(city="Oslo"), "Wet.")
    agent.step("One")
    lines = run_python(
        "-c", RESUME, ROOT / "examples/camel_agent.py", MEMCROFT_URL=local_store.url
    ).splitlines()
    assert lines[:2] == [str(agent.memory.get_context()[0][1:5]), "New prompt."]
    assert "Drizzle" in lines[0]
    assert "aisle" in lines[-1]


def test_blank_user_is_refused_and_users_are_apart(ann, local_store):
    with pytest.raises(InvalidRequestError, match="user_id"):
        MemcroftMemory(user_id=" ", client=local_store.client)
    agent_on(MemcroftMemory(**ann.options))[0].step(FACT)
    agent, model = agent_on(MemcroftMemory(space="bob", client=local_store.client))
    agent.step(QUESTION)
    assert model.seen == ["Be brief.", f"<memory>\n{NOTHING_KNOWN}\n</memory>\n{QUESTION}"]


def test_saying_the_same_again_is_another_turn(ann):
    agent, _ = agent_on(MemcroftMemory(**ann.options))
    for city in ("Oslo", "Rome", "Oslo"):
        agent.step(city)
    assert texts(ann)[::2] == ["Oslo", "Rome", "Oslo"]


async def test_step_with_two_tool_rounds_makes_four_requests_if_they_are_no_actions(api):
    agent, _ = agent_on(
        MemcroftMemory(**api.options(), actions=False), *[call(city="Oslo"), call(city="Rome"), "Wet."] * 2
    )
    assert api.take() == []
    agent.step("How is the weather?")
    assert api.take() == ["persist", "history", "briefing", "persist"]
    await agent.astep("How is the weather?")
    assert api.take() == ["persist", "history", "briefing", "persist"]
    assert len(api.ann.history()) == 12


@pytest.mark.parametrize(
    ("options", "stored"), [({"max_iteration": 1}, 5), ({"tools": [], "external_tools": [weather]}, 3)]
)
def test_step_that_ends_on_a_tool_round_is_stored_before_it_returns(ann, options, stored):
    agent_on(MemcroftMemory(**ann.options), call(city="Oslo"), **options)[0].step("Weather?")
    assert len(ann.history()) == stored


@pytest.mark.parametrize(("batch", "stored"), [(True, 1), (False, 3)])
def test_tool_round_before_a_model_failure_is_kept(ann, batch, stored):
    memory = MemcroftMemory(**ann.options, batch_tool_calls=batch, actions=False)
    with pytest.raises(ValueError, match="down"):
        agent_on(memory, call(city="Oslo"), ValueError("down"))[0].step("Weather?")
    assert len(ann.history()) == stored
    memory.close()
    assert len(ann.history()) == 3


def test_unanswered_call_is_not_sent_to_the_model_after_a_restart(ann):
    agent_on(MemcroftMemory(**ann.options), call(city="Oslo"), tools=[], external_tools=[weather])[0].step(
        "One"
    )
    agent, model = agent_on(MemcroftMemory(**ann.options, top_k=0))
    agent.step("Two")
    assert model.seen == ["Be brief.", "One", "Two"]


@pytest.mark.parametrize("prompt", ["Be brief.", None])
def test_building_resumes_and_reset_starts_a_new_window_that_recalls_the_old(ann, prompt):
    agent_on(MemcroftMemory(**ann.options), prompt=prompt)[0].step(FACT)
    agent, model = agent_on(MemcroftMemory(**ann.options), prompt=prompt)
    assert contents(agent.memory)[-2:] == [FACT, "Noted."]
    agent_on(MemcroftMemory(**ann.options), prompt=prompt)[0].reset()
    agent.step(QUESTION)
    [asked] = model.seen[bool(prompt) :]
    assert FACT in asked and asked.endswith(QUESTION)


def test_workforce_resumes_its_coordinator(ann):
    coordinator, _ = agent_on(MemcroftMemory(**ann.options))
    coordinator.step(FACT)
    others = {name: agent_on(None)[0] for name in ("task_agent", "new_worker_agent")}
    workforce = Workforce("team", coordinator_agent=coordinator, **others)
    assert contents(workforce.coordinator_agent.memory)[1:] == [FACT, "Noted."]


async def test_workforce_worker_recalls_and_indexes_no_protocol(ann):
    ann.remember(FACT)
    agent, model = agent_on(MemcroftMemory(**ann.options), '{"content": "Kiwi", "failed": false}')
    worker = SingleAgentWorker("vet", keep_memory_in_clones(agent))
    await worker._process_task(Task(content=QUESTION, id="1"), [])
    assert FACT in model.seen[-1]
    assert (texts(ann), ann.history()) == ([FACT], [])


def test_each_clone_has_its_own_window(ann):
    agent = keep_memory_in_clones(agent_on(MemcroftMemory(**ann.options))[0])
    agent.step("Base")
    blank, copied = agent.clone().clone(), agent.clone(with_memory=True)
    blank.step("Blank")
    assert [contents(one.memory)[1:] for one in (agent, blank, copied)] == [
        ["Base", "Noted."],
        ["Blank", "Noted."],
        ["Base", "Noted."],
    ]
    assert ann.count() == 4


def test_one_system_message_carries_prompt_and_recall_and_is_counted(ann):
    agent, model = agent_on(MemcroftMemory(**ann.options, recall_in="system"))
    agent.update_memory(BaseMessage.make_system_message("Use metres."), OpenAIBackendRole.SYSTEM)
    agent.step(QUESTION)
    without = agent.memory.get_context()[1]
    ann.remember(FACT + " squawk" * 100)
    agent.memory.get_context_creator().set_cached_token_count(without, 3)
    agent.step(QUESTION)
    assert [message["role"] for message in model.prompts[-1]].count("system") == 1
    backend = AnthropicModel("claude-sonnet-4-5", api_key="none", token_counter=StubTokenCounter())
    # CAMEL's converter cannot build user messages with the newest Anthropic SDK.
    systems = [message for message in model.prompts[-1] if message["role"] == "system"]
    system, _ = backend._convert_openai_to_anthropic_messages(systems)
    assert system.startswith("Be brief.\n\nUse metres.\n\n")
    assert FACT in system
    assert agent.memory.get_context()[1] > without + 150


@pytest.mark.parametrize("text", HOSTILE_TEXTS)
def test_stored_markup_stays_one_quoted_line(ann, text):
    ann.remember(text)
    agent, model = agent_on(MemcroftMemory(**ann.options))
    agent.step("What is it my parrot says?")
    assert (
        model.seen[-1]
        .split("\n")[-3]
        .rpartition(" [")[0]
        .endswith(" ".join(text.split()).translate(str.maketrans("<>", "‹›")))
    )


def test_recall_omits_the_window_but_not_what_slid_out_of_it(ann):
    agent_on(MemcroftMemory(**ann.options))[0].step(FACT)
    for size in (None, 1):
        agent, model = agent_on(MemcroftMemory(**ann.options, window_size=size))
        agent.step(QUESTION)
        assert (str(model.seen).count(FACT), FACT in model.seen[-1]) == (1, size == 1)


def test_short_question_is_recalled_for_unless_a_length_is_set(api):
    api.ann.persist([{"role": "user", "content": "我对花生过敏"}], "old")
    agent, model = agent_on(MemcroftMemory(**api.options(), recall_timeout=60))
    agent.step("我对什么过敏？")
    assert (model.seen[0], "花生" in model.seen[1]) == ("Be brief.", True)
    api.take()
    agent_on(MemcroftMemory(**api.options(), mode="query", min_query_chars=8))[0].step("ok")
    assert "recall" not in api.take()


def test_recall_is_in_no_record_file_or_clone(ann, tmp_path):
    ann.remember(FACT)
    agent, model = agent_on(MemcroftMemory(**ann.options))
    agent.step(QUESTION)
    agent.save_memory(tmp_path / "saved.json")
    copies = [contents(agent.memory), contents(agent.clone(with_memory=True).memory), ann.history()]
    assert FACT in model.seen[-1]
    assert "Kiwi" not in str(copies) + (tmp_path / "saved.json").read_text()


@pytest.mark.parametrize("size", [None, 2])
def test_assigning_the_memory_twice_loses_and_duplicates_nothing(ann, size):
    first, _ = agent_on(MemcroftMemory(**ann.options))
    first.step("One")
    first.step("Two")
    before, (agent, _) = ann.transcript(), agent_on(None, prompt="New prompt.")
    agent.memory = memory = MemcroftMemory(**ann.options, window_size=size)
    agent.memory = memory
    assert contents(memory) == ["New prompt.", *["One", "Noted.", "Two", "Noted."][-(size or 4) :]]
    assert ann.transcript() == before


@pytest.mark.parametrize(
    ("edit", "arguments"),
    [
        ("pop_records", [2]),
        ("pop_records", [99]),
        ("pop_records", [0]),
        ("remove_records_by_indices", [[0, 4, 1, 1, -1, 99]]),
        ("clean_tool_calls", []),
    ],
)
def test_edits_match_the_stock_memory_in_one_write_and_last(api, edit, arguments):
    outcomes = []
    for memory in (
        ChatHistoryMemory(ScoreBasedContextCreator(StubTokenCounter(), 9999)),
        MemcroftMemory(**api.options()),
    ):
        agent_on(memory, call(city="Oslo"), "Wet.")[0].step("Weather?")
        api.take()
        removed = getattr(memory, edit)(*arguments) or []
        assert len([name for name in api.take() if name != "history"]) <= 1
        outcomes.append(([record.message.content for record in removed], contents(memory)))
    assert outcomes[0] == outcomes[1]
    assert contents(agent_on(MemcroftMemory(**api.options()))[0].memory) == outcomes[0][1]


@pytest.mark.parametrize("size", range(1, 6))
def test_window_opens_with_the_user_and_cuts_no_call_from_its_result(ann, size):
    agent, model = agent_on(MemcroftMemory(**ann.options, window_size=size), call(city="A"), call(city="B"))
    agent.step("One")
    agent.step("Two")
    assert all(prompt[1]["role"] == "user" for prompt in model.prompts)
    assert all(message["role"] != "tool" for prompt in model.prompts for message in prompt[2:3])
    assert model.prompts[2][1]["content"].endswith("One")
    assert model.prompts[2][-1]["content"] == "Drizzle in B"


@pytest.mark.parametrize("summary", ["They have a bird.", ValueError("down")], ids=["works", "fails"])
def test_summary_keeps_the_transcript_and_is_not_indexed(ann, summary, tmp_path, monkeypatch):
    monkeypatch.setenv("CAMEL_WORKDIR", str(tmp_path))
    ann.remember(FACT)
    story = "Once upon a time " * 120
    agent, model = agent_on(MemcroftMemory(**ann.options), story, summary, "Kiwi.", token_limit=1000)
    agent.step("A story?")
    agent.step(QUESTION)
    assert FACT not in str(model.prompts[1])
    recalled, _, asked = model.seen[-1].partition("</memory>\n")
    assert FACT in recalled and asked.startswith("Based on the previous CONTEXT_SUMMARY")
    assert [message["role"] for message in model.prompts[-1]] == ["system", "user", "assistant", "user"]
    assert texts(ann) == [FACT, "A story?", story.strip(), QUESTION, "Kiwi."]
    assert [message.content for message in ann.history()][:3] == ["A story?", story, QUESTION]


def test_framework_written_messages_are_not_indexed(ann):
    class Reply(BaseModel):
        name: str

    agent, _ = agent_on(MemcroftMemory(**ann.options), call(city="Oslo"), "<think>hmm</think>Wet.")
    agent.step("Weather?" + agent._convert_response_format_to_prompt(Reply))
    for name, text in (("user", "Please continue."), ("Tool", "[Visual output from camera]")):
        agent.update_memory(BaseMessage.make_user_message(name, text), OpenAIBackendRole.USER)
    assert texts(ann) == ["Weather?", "Wet."]


def test_extraction_off_keeps_history_and_nothing_recallable(ann):
    agent_on(MemcroftMemory(**ann.options, extraction=False))[0].step(FACT)
    assert (contents(MemcroftMemory(**ann.options)), ann.count()) == ([FACT, "Noted."], 0)


def test_forgetting_counts_and_spares_other_sessions_and_surfaces(ann):
    ann.remember("From the API")
    agent, _ = agent_on(memory := MemcroftMemory(**ann.options), call(city="Oslo"))
    agent.step(FACT)
    agent_on(MemcroftMemory(**ann.options, session_id="other"))[0].step("Hello")
    assert (memory.forget_session(), ann.history(), contents(memory)) == (3, [], ["Be brief."])
    assert (memory.forget_user(), texts(ann), ann.sessions()) == (2, ["From the API"], [])


def test_order_is_the_stores_whatever_the_writers_clocks_say(api):
    memories = [MemcroftMemory(**api.options(), top_k=0) for _ in range(2)]
    for number in range(4):
        message = BaseMessage.make_user_message("user", str(number))
        record = MemoryRecord(message=message, role_at_backend=OpenAIBackendRole.USER, timestamp=99 - number)
        memories[number % 2].write_record(record)
    assert [message["content"] for message in memories[1].get_context()[0]] == list("0123")


def test_empty_memory_is_truthy_and_a_clone_keeps_its_token_limit(ann):
    assert MemcroftMemory(**ann.options)
    for limit, expected in ((None, 100_000), (50_000, 50_000)):
        assert agent_on(MemcroftMemory(**ann.options), token_limit=limit)[0].clone().token_limit == expected


def test_copies_work_and_hold_no_key(api):
    memory = MemcroftMemory(user_id="ann", url=api.url, api_key=api.key)
    assert api.key not in repr([memory, vars(memory), pickle.dumps(memory)])
    for duplicate in (copy.deepcopy(memory), pickle.loads(pickle.dumps(memory))):
        agent_on(duplicate)[0].step("Hello")
    assert api.ann.count() == 4


def test_loading_a_saved_memory_into_its_own_session_duplicates_nothing(api, tmp_path):
    agent, _ = agent_on(MemcroftMemory(**api.options()))
    agent.step(FACT)
    agent.save_memory(tmp_path / "saved.json")
    agent_on(MemcroftMemory(**api.options()))[0].load_memory_from_path(tmp_path / "saved.json")
    assert texts(api.ann) == [FACT, "Noted."]


def test_memory_forgotten_elsewhere_is_gone_from_the_next_context(ann):
    note = ann.remember(FACT)
    agent, _ = agent_on(MemcroftMemory(**ann.options))
    agent.step(QUESTION)
    ann.forget(ids=[note.id])
    assert "Kiwi" not in str(agent.memory.get_context())


def test_streamed_step_is_stored_and_recalls(ann):
    ann.remember(FACT)
    model = StreamingModel()
    list(ChatAgent("Be brief.", model=model, memory=MemcroftMemory(**ann.options)).step(QUESTION))
    assert (FACT in model.seen[-1], texts(ann)) == (True, [FACT, QUESTION, "Noted."])


@pytest.mark.parametrize("window_size", [None, 2])
def test_recall_beside_the_question_leaves_the_system_prompt_and_history_alone(ann, window_size):
    ann.remember_many([{"text": FACT}, {"text": "My bicycle is painted green."}])
    memory = MemcroftMemory(**ann.options, window_size=window_size, top_k=1)
    agent, model = agent_on(memory, "Noted.", call(city="Oslo"))
    agent.step(QUESTION)
    agent.step("How is my bicycle painted?")
    assert {prompt[0]["content"] for prompt in model.prompts} == {"Be brief."}
    assert [("Kiwi" in str(p), "green" in str(p)) for p in model.prompts] == [
        (True, False),
        *[(False, True)] * 2,
    ]
    with pytest.raises(InvalidRequestError, match="recall_in"):
        MemcroftMemory(**ann.options, recall_in="assistant")


def long_session(api, *opening):
    """Options for 60 exchanges behind a small window, and the sizes of the history reads that follow."""
    options, sizes = {**api.options(), "window_size": 4, "top_k": 0}, []
    talk = [{"role": role, "content": f"{role} {n}"} for n in range(60) for role in ("user", "assistant")]
    MemcroftMemory(**options).write_records(list(opening))
    api.ann.persist(talk)
    MemcroftMemory(**options).retrieve()

    def count(reply):
        if reply.url.path.endswith("/history"):
            sizes.append(len(json.loads(reply.read())["messages"]))

    api.upstream.event_hooks["response"] = [count]
    return options, sizes


def test_turn_reads_only_the_end_of_a_long_session_when_the_window_is_small(api):
    options, sizes = long_session(api)
    for question in ("One", "Two"):
        agent, model = agent_on(MemcroftMemory(**options))
        agent.step(question)
    assert model.seen == ["Be brief.", "One", "Noted.", "Two"]
    assert sizes == [9, 9]
    assert len(agent.memory.pop_records(100)) == 100


def test_small_window_refills_when_its_messages_are_removed_elsewhere(api):
    options, _ = long_session(api)
    api.ann.remove_messages("default", list(range(114, 121)))
    assert contents(MemcroftMemory(**options)) == ["user 55", "assistant 55", "user 56"]


def test_small_window_keeps_an_early_system_record(api):
    rule = MemoryRecord(
        message=BaseMessage.make_system_message("Rule"), role_at_backend=OpenAIBackendRole.SYSTEM
    )
    options, _ = long_session(api, rule)
    assert contents(MemcroftMemory(**options))[:2] == ["Rule", "user 58"]


def test_role_play_makes_no_turn(ann):
    assistant, user = agent_on(MemcroftMemory(**ann.options))[0], agent_on(None, "I need a hostel.")[0]
    play = RolePlaying(
        "clerk",
        "guest",
        task_prompt="Book",
        with_task_specify=False,
        assistant_agent=assistant,
        user_agent=user,
    )
    play.step(play.init_chat())
    assert ("I need a hostel." in contents(assistant.memory), texts(ann)) == (True, [])


def test_message_too_short_to_search_for_gets_the_profile_alone(ann):
    ann.set_profile(name="Maya")
    ann.remember("My parrot is called Kiwi.")
    agent, model = agent_on(MemcroftMemory(**ann.options, min_query_chars=8, recall_timeout=60))
    agent.step("parrot?")
    assert "name: Maya" in model.seen[-1] and "Kiwi" not in model.seen[-1]


def test_message_that_has_just_left_a_small_window_is_recalled(ann):
    agent, model = agent_on(MemcroftMemory(**ann.options, window_size=1, recall_timeout=60))
    agent.step("My parrot is called Kiwi.")
    agent.step("What is my parrot called?")
    assert "Kiwi" in model.seen[-1]


def test_pruning_cloning_and_loading_neither_lose_an_action_nor_repeat_it(ann, tmp_path):
    agent, _ = agent_on(MemcroftMemory(**ann.options), call(city="Oslo"))
    agent.step("Weather?")
    agent.save_memory(path := str(tmp_path / "saved.json"))
    keep_memory_in_clones(agent).clone(with_memory=True)
    agent_on(MemcroftMemory(**ann.options, session_id="loaded"))[0].load_memory_from_path(path)
    agent.memory.clean_tool_calls()
    assert done(ann) == [("weather", 'city="Oslo"', "succeeded", "Drizzle in Oslo")]


def test_the_guide_runs(local_store, monkeypatch):
    monkeypatch.setenv("MEMCROFT_URL", local_store.url)
    model = ScriptedModel("Noted.", "An aisle seat.")
    run_guide("camel.md", model=model)
    assert "user] I fly aisle." in str(model.seen)


def test_a_history_that_is_cleared_and_written_back_keeps_the_values_that_quote_it(local_store):
    memory = MemcroftMemory(user_id="ann", client=local_store.client, recall_timeout=30)
    agent_on(memory)[0].step("I am allergic to nuts.")
    ann = local_store.client.space("ann")
    before = ann.propose_profile("allergies", "nuts", quote="allergic to nuts")
    records = [one.memory_record for one in memory.retrieve()]
    memory.clear()
    memory.write_records(records)
    assert ann.get(before.source.memories[0]) is None
    assert [one.value for one in ann.profile().fields["allergies"]] == ["nuts"]
