import pytest
from camel.memories import ChatHistoryMemory, ScoreBasedContextCreator
from camel.models.stub_model import StubTokenCounter

from memcroft_camel import MemcroftMemory, MemcroftStorage
from memcroft_camel.context import DefaultContextCreator
from tests.support.agents import done, texts
from tests.support.camel_model import agent_on, call


def history_on(options, window_size=None, **more):
    creator = ScoreBasedContextCreator(StubTokenCounter(), 9999)
    return ChatHistoryMemory(creator, MemcroftStorage(**options, **more), window_size)


def contents(memory):
    return [one.memory_record.message.content for one in memory.retrieve()]


def test_new_agent_resumes_unless_told_not_to_and_reset_keeps_long_term_memory(ann):
    agent_on(history_on(ann.options), call(city="Oslo"), "Wet.")[0].step("One")
    for memory in (history_on(ann.options), MemcroftMemory(**ann.options, top_k=0)):
        messages, _ = agent_on(memory, prompt="New.")[0].memory.get_context()
        assert [one["content"] for one in messages] == ["New.", "One", "", "Drizzle in Oslo", "Wet."]
    assert contents(agent_on(history_on(ann.options, resume=False))[0].memory) == ["Be brief."]
    assert texts(ann) == ["One", "Wet."]


def test_step_with_two_tool_rounds_makes_three_requests_and_two_for_each_action(api):
    agent_on(history_on(api.options()), call(city="Oslo"), call(city="Rome"))[0].step("Weather?")
    assert api.take() == ["persist", "history", *["persist"] * 5]


def test_pruning_and_popping_write_no_turn_again(ann, models):
    script = [call(city="Oslo"), "Wet.", call(city="Rome"), "Dry."]
    agent, _ = agent_on(history_on(ann.options), *script, prune_tool_calls_from_memory=True)
    agent.step("One")
    agent.step("Two")
    models.requests.clear()
    agent.memory.pop_records(1)
    assert contents(history_on(ann.options)) == texts(ann) == ["One", "Wet.", "Two"]
    assert models.requests == []


def test_popping_everything_lasts(ann):
    agent, _ = agent_on(history_on(ann.options), prompt=None)
    agent.step("One")
    agent.memory.pop_records(9)
    assert contents(history_on(ann.options)) == []


def test_load_clear_save_by_hand_leaves_each_turn_once(ann):
    agent_on(history_on(ann.options))[0].step("One")
    storage = MemcroftStorage(**ann.options)
    for _ in range(2):
        records = storage.load()
        storage.clear()
        storage.save(records)
    assert (MemcroftStorage(**ann.options).load(), texts(ann)) == (records, ["One", "Noted."])


@pytest.mark.filterwarnings("ignore:Chat history window")
def test_assigning_a_windowed_memory_loses_nothing(ann):
    agent, _ = agent_on(history_on(ann.options))
    agent.step("One")
    agent.step("Two")
    before = ann.transcript()
    agent.memory = history_on(ann.options, window_size=2)
    agent.memory = agent.memory
    assert (ann.transcript(), contents(agent.memory)) == (before, ["Be brief.", "Two", "Noted."])


def test_pruning_after_a_failed_read_deletes_nothing_unseen(api):
    agent_on(history_on(api.options()))[0].step("One")
    api.refused = {"history"}
    agent_on(history_on(api.options()), call(city="Oslo"), prune_tool_calls_from_memory=True)[0].step("Two")
    kept = [message.content for message in api.ann.history(active=True)]
    assert kept == ["One", "Noted.", "Two", "", "Drizzle in Oslo", "Noted."] and len(done(api.ann)) == 1


def test_snapshot_cleaning_keeps_the_order_and_each_turn_once(ann):
    def page(number: int) -> str:
        """A browser's snapshot."""
        return f'- button "Go {number}" [ref=e{number}]'

    outcomes = []
    for memory in (None, history_on(ann.options)):
        script = [call("page", number=1), "Seen.", call("page", number=2)]
        agent, model = agent_on(memory, *script, tools=[page], enable_snapshot_clean=True)
        agent.step("One")
        agent.step("Two")
        outcomes.append(model.seen)
    assert outcomes[0] == outcomes[1]
    assert str(outcomes[1]).count("[ref=") == 1
    assert texts(ann) == ["One", "Seen.", "Two", "Noted."]


def test_call_that_a_kill_left_unanswered_is_an_action_and_is_not_sent_again(ann):
    def weather(city: str):
        """The weather in a city."""
        raise SystemExit

    def resumed(*script, **options):
        storage = MemcroftStorage(**ann.options)
        return agent_on(ChatHistoryMemory(DefaultContextCreator(), storage=storage), *script, **options)

    with pytest.raises(SystemExit):
        resumed(call(city="Oslo"), tools=[weather], step_timeout=None)[0].step("Weather?")
    agent, model = resumed()
    agent.step("Well?")
    assert model.seen == ["Be brief.", "Weather?", "Well?"] and done(ann)[0][2] == "unknown"
