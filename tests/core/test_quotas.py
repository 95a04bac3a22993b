"""A model's quota slows the work down, and loses none of it."""

import pytest

from memcroft.engine.dispatch import Engine
from memcroft.worker.runner import Worker
from tests.support import faults
from tests.support.extraction import extractor
from tests.support.faults import space_of
from tests.support.models import CutOff
from tests.support.talk import texts, user


@pytest.fixture
def engine(open_store):
    return Engine(open_store("sqlite", embedder="bedrock@256", extractor="openai:small").table)


@pytest.mark.parametrize("embed", ["now", "later"])
def test_a_backlog_is_embedded_as_fast_as_the_quota_allows(engine, models, monkeypatch, embed):
    clock, ann = faults.Time(monkeypatch), space_of(engine)
    models.quota = 15
    ann.remember_many([{"text": f"note {number}"} for number in range(150)], embed=embed)
    minutes = 0
    while ann.jobs():
        assert {job.attempts for job in ann.jobs()} == {0} and minutes < 11
        clock.skip(60)
        models.quota, minutes = 15, minutes + 1
        assert not Worker(engine).sweep().failed
    models.quota = None
    assert minutes >= 9 and ann.recall("note 7").complete


def test_a_throttled_extraction_says_why_it_waits_and_is_never_parked(engine, models, monkeypatch):
    clock, ann = faults.Time(monkeypatch), space_of(engine)
    ann.persist([user("I keep bees")])
    models.chat, models.throttled = extractor({"I keep bees": "User keeps bees"}), True
    for _ in range(10):
        clock.skip(60)
        Worker(engine).sweep()
    assert [(job.state, "throttling" in job.error) for job in ann.jobs()] == [("retrying", True)]
    models.throttled = False
    clock.skip(60)
    Worker(engine).sweep()
    assert texts(ann.memories(kinds=["fact"])) == ["User keeps bees"]


def test_a_reply_that_reasoning_cut_off_is_asked_for_again_with_more_room(engine, models):
    chat, ann = extractor({"I keep bees": "User keeps bees"}), space_of(engine)
    models.chat = lambda *prompts: (
        chat(*prompts) if models.requests[-1].body["max_tokens"] > 3000 else CutOff("")
    )
    ann.persist([user("I keep bees")])
    assert Worker(engine).drain().done == 1 and ann.count(kinds=["fact"]) == 1
