import pytest

from memcroft import DeadlineError, UnavailableError
from memcroft_camel import MemcroftMemory
from tests.support.agents import texts
from tests.support.camel_model import agent_on, call


def test_slow_recall_is_reported_once_and_the_turn_has_history_alone(api):
    api.dripping, errors = {"briefing"}, []
    memory = MemcroftMemory(**api.options(), recall_timeout=0.1, on_error=errors.append)
    agent, model = agent_on(memory, call(city="Oslo"), call(city="Rome"))
    agent.step("How is the weather?")
    assert ([type(error) for error in errors], model.seen[0]) == ([DeadlineError], "Be brief.")


async def test_every_call_of_a_step_returns_while_the_store_hangs(api):
    api.dripping, stages = {"*"}, []
    options = {"timeout": 0.1, "recall_timeout": 0.1, "on_error": lambda stage, _: stages.append(stage)}
    agent, model = agent_on(memory := MemcroftMemory(**api.options(), **options), call(city="Oslo"), "Wet.")
    assert (await agent.astep("How is the weather?")).msg.content == "Wet."
    assert (api.take(), stages, len(model.seen)) == (
        ["persist", "briefing", "persist"],
        ["persist", "recall"],
        4,
    )
    api.dripping = set()
    memory.forget_session()


@pytest.mark.parametrize("fault", ["refused", "unanswered"])
def test_failed_writes_and_resets_follow_in_order_and_once(api, fault):
    agent, model = agent_on(MemcroftMemory(**api.options(), top_k=0))
    setattr(api, fault, {"persist"})
    agent.step("One")
    agent.reset()
    setattr(api, fault, set())
    agent.step("Two")
    assert (texts(api.ann), model.seen[1:]) == (["One", "Noted.", "Two", "Noted."], ["Two"])


def test_failed_history_read_overwrites_nothing(api):
    agent_on(MemcroftMemory(**api.options()))[0].step("One")
    api.refused, (agent, model) = {"history"}, agent_on(None)
    agent.memory = MemcroftMemory(**api.options(), top_k=0)
    agent.memory.pop_records(5)
    api.refused = set()
    agent.step("Two")
    assert model.seen[1:] == ["One", "Noted.", "Two"]


def test_forgetting_raises_on_failure(api):
    api.refused, memory = {"*"}, MemcroftMemory(**api.options())
    for forget in (memory.forget_session, memory.forget_user):
        with pytest.raises(UnavailableError):
            forget()
