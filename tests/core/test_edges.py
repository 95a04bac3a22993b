"""Input at the edges of what is accepted."""

import time
from datetime import datetime

import pytest

from memcroft import InvalidRequestError, TooLargeError, VectorLengthError, limits
from tests.support.extraction import extractor
from tests.support.talk import contents, texts, user


@pytest.fixture
def store(local_store):
    return local_store


@pytest.mark.parametrize("at", [datetime.min, datetime.max])
def test_the_first_and_the_last_moment_can_be_recalled(ann, at):
    ann.persist([user("tea time", at=at)])
    assert at.date().isoformat() in ann.recall("tea in May").context + ann.profile().context


def test_a_message_of_control_characters_is_kept_and_such_a_note_is_refused_before_any_write(ann):
    said = "first " + "\x01" * 300_000 + " last"
    ann.persist([user(said)])
    assert contents(ann.history()) == [said]
    assert next(ann.memories()).text.endswith("last")
    with pytest.raises(TooLargeError, match="control characters"):
        ann.remember_many([{"text": "fine"}, {"text": "\x01" * 100_000}])
    assert ann.count() == ann.count(kinds=["turn"]) == limits.MESSAGE_TURNS


def test_a_message_that_no_request_could_carry_is_refused_in_process_too(ann):
    with pytest.raises(TooLargeError):
        ann.persist([user("a" * 2_000_000, index_text="杭" * 1_000_000)])


def test_a_wrong_vector_in_a_later_batch_is_refused_before_the_first_is_written(ann):
    with pytest.raises(VectorLengthError, match=r"notes\[100\]"):
        ann.remember_many([{"text": "x", "vector": [1, 2]}] * 100 + [{"text": "x", "vector": [1]}])
    assert ann.count() == 0


def test_arguments_that_the_client_handles_itself_are_checked_too(store, ann):
    assert len(store.client.embed(text for text in "ab")) == 2
    for call in (lambda: ann.wait(None), lambda: ann.wait(float("nan")), lambda: store.client.embed(None)):
        with pytest.raises(InvalidRequestError):
            call()


def test_a_turn_that_the_model_chokes_on_parks_no_other_of_its_call(open_store, models):
    ann = open_store("sqlite", extractor="bedrock").client.space("ann")
    good = extractor({"I like tea": "Likes tea", "I like jazz": "Likes jazz"})
    models.chat = lambda system, asked: "{" if "poison" in asked else good(system, asked)
    ann.persist([user("I like tea"), user("poison"), user("I like jazz")])
    ends = time.monotonic() + 60
    while [job.state for job in ann.jobs()] != ["parked"] and time.monotonic() < ends:
        ann.retry_jobs([job.id for job in ann.jobs() if job.state == "retrying"])
        time.sleep(0.05)
    assert sorted(texts(ann.memories(kinds=["fact"]))) == ["Likes jazz", "Likes tea"]
