"""In a stack, a session's turns share one model call, and nobody who waits is kept waiting."""

import pytest

from memcroft.engine import settings
from memcroft.engine.dispatch import Engine
from memcroft.storage import keys
from memcroft.storage.job import jobs_in
from memcroft.worker.runner import Worker
from tests.support import faults
from tests.support.extraction import extractor
from tests.support.faults import space_of
from tests.support.talk import assistant, texts, user


class Stack:
    """The worker, woken as the stream and the schedule wake it."""

    def __init__(self, engine, clock, models):
        self.engine, self.clock, self._models, self._seen = engine, clock, models, set()
        self.ann, self._worker = space_of(engine), Worker(engine, in_stack=True)

    def stream(self, name="ann"):
        new = {job.key for job in jobs_in(self.engine.table, keys.space("default", name))} - self._seen
        self._seen |= new
        self._worker.run(sorted(new))

    def minutes_pass(self, minutes):
        for _ in range(minutes):
            self.clock.skip(60)
            assert self._worker.sweep().oldest_seconds < 60

    def exchange(self, text):
        self.ann.persist([user(text), assistant("I see")], "s")
        self.stream()

    @property
    def calls(self):
        return sum(request.kind == "chat" for request in self._models.requests)


@pytest.fixture
def stack(open_store, models, monkeypatch):
    table = open_store("sqlite", embedder="bedrock@256", extractor="openai:small").table
    settings.configure(table, embedder="bedrock@256", stack=True)
    models.chat = extractor({"I keep bees": "User keeps bees"})
    return Stack(Engine(table), faults.Time(monkeypatch), models)


def test_five_exchanges_a_minute_apart_share_one_call(stack):
    for text in ("I keep bees", "They swarmed", "What now?", "And the queen?", "Where is she?"):
        stack.exchange(text)
        stack.minutes_pass(1)
    assert stack.calls == 0
    stack.minutes_pass(1)
    assert stack.calls == 1 and texts(stack.ann.memories(kinds=["fact"])) == ["User keeps bees"]
    assert stack.ann.jobs() == []


def test_a_session_that_never_pauses_is_read_after_ten_minutes(stack):
    for minute in range(10):
        assert stack.calls == 0
        stack.ann.persist([user(f"It is minute {minute}")], "s")
        stack.minutes_pass(1)
    assert stack.calls == 1


def test_a_turn_from_a_clock_that_is_far_ahead_does_not_wait_for_that_time(stack):
    stack.clock.skip(86_400)
    stack.ann.persist([user("I keep bees")], "s")
    stack.clock.reset()
    stack.stream()
    assert texts(stack.ann.memories(kinds=["fact"])) == ["User keeps bees"]


def test_a_full_batch_does_not_wait(stack):
    for number in range(10):
        assert stack.calls == 0
        stack.exchange(f"Hive {number} is well")
    assert stack.calls == 1


def test_asking_for_a_spaces_jobs_as_wait_does_ends_the_wait(stack):
    stack.exchange("I keep bees")
    assert [job.state for job in stack.ann.jobs()] == [job.state for job in stack.ann.jobs()] == ["pending"]
    stack.stream()
    assert stack.calls == 1 and not list(jobs_in(stack.engine.table, keys.space("default", "ann")))


def test_a_crowded_sweep_leaves_the_model_calls_to_the_stream(stack):
    names = [f"user {number}" for number in range(201)]
    for name in names:
        space_of(stack.engine, name).persist([user("Thanks" if name != names[0] else "I keep bees")], "s")
    stack.stream(names[0])
    stack.minutes_pass(2)
    assert stack.calls == 0
    stack.stream(names[0])
    assert stack.calls == 1


@pytest.mark.parametrize(("said", "calls"), [("Thanks, bye!", 0), ("Yes", 1), ("Hi, I keep bees", 1)])
def test_only_small_talk_costs_no_call(stack, said, calls):
    stack.exchange(said)
    stack.minutes_pass(2)
    assert stack.calls == calls and stack.ann.jobs() == []
