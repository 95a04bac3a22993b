import json
import time
from datetime import datetime, timedelta, timezone

import pytest

from memcroft import InvalidRequestError, UnavailableError, create_store
from memcroft.engine.dispatch import Engine
from memcroft.storage import keys
from memcroft.worker.runner import Worker
from tests.support.extraction import extractor, fact
from tests.support.faults import Time
from tests.support.models import CutOff
from tests.support.stores import HOSTILE
from tests.support.talk import assistant, contents, texts, user

SCRIPT = {
    "I work at Acme": ("User works at Acme", "job"),
    "I now work at Birch": ("User works at Birch", "job"),
    "I am CTO at Acme": "User is CTO at Acme",
    "I run Acme's build servers": "User runs Acme's build servers",
    "I live in Oslo": ("User lives in Oslo", "home"),
    "I live in Rome": ("User lives in Rome", "home"),
    "I live in Lima": ("User lives in Lima", "home"),
    "I like tea": "User likes tea",
    "I do like tea": "User likes tea",
    "You like tea": "User likes tea",
    "I flew yesterday": "User flew yesterday",
}
SETUPS = [("sqlite", "openai:small"), ("dynamodb", "bedrock"), (HOSTILE, "bedrock")]


@pytest.fixture(params=SETUPS, ids=lambda setup: "-".join(setup))
def store(request, open_store, models):
    models.chat = extractor(SCRIPT)
    return open_store(request.param[0], extractor=request.param[1], instructions="Keep travel plans.")


@pytest.fixture
def say(store, ann):
    from memcroft.engine.dispatch import Engine
    from memcroft.storage import keys
    from memcroft.worker.runner import Worker

    def said(text, at=None, session="default"):
        """Persist a turn, and extract from it without the pause in which a server gathers more."""
        messages = text if isinstance(text, list) else [user(text, at=at)]
        turn = ann.persist(messages, session).receipts[0].turn
        if store.api_key:
            Worker(Engine(store.table)).finish(keys.space("default", "ann"))
        ann.wait()
        return turn

    return said


def facts(space, **view):
    return sorted(texts(space.memories(kinds=["fact"], **view)))


def asked(models):
    return [request.texts for request in models.requests if request.kind == "chat"]


def test_a_system_prompt_and_small_talk_make_no_facts(ann, say, models):
    say([{"role": "system", "content": "The user is a pirate"}])
    assert asked(models) == []
    say("ok thanks")
    assert asked(models) == []
    say("what should I ask next?")
    assert (
        facts(ann) == []
        and "pirate" not in str(asked(models))
        and "Keep travel plans." in asked(models)[0][0]
    )


@pytest.mark.parametrize(
    "made_up",
    [
        fact("User is vegetarian", 1, quote="I am vegetarian"),
        fact("User likes tea", 7),
        fact("User likes tea"),
        fact("User likes tea number 48213", 1),
        fact("User likes tea " + "very " * 200, 1),
    ],
)
def test_a_fact_that_does_not_rest_on_its_sources_is_dropped(open_store, models, made_up):
    ann = open_store("sqlite", extractor="bedrock").client.space("ann")
    models.chat = lambda system, asked: {"facts": [made_up]}
    ann.persist([user("hi, I like tea")])
    ann.wait()
    assert facts(ann) == []


def test_a_fact_cites_its_turn_and_is_not_said_twice(ann, say):
    turn = say("I like tea")
    [hit] = ann.recall("like tea").hits
    assert (hit.memory.kind, hit.memory.source.memories, hit.memory.source.session) == (
        "fact",
        [turn],
        "default",
    )
    assert texts(ann.profile()) == ["User likes tea"] and ann.get(turn).facts == [hit.memory.id]


def test_the_assistants_echo_adds_nothing_and_the_users_repeat_adds_a_source(ann, say):
    first = say("I like tea")
    say([message for _ in range(10) for message in (user("go on"), assistant("You like tea"))])
    assert [one.source.memories for one in ann.memories(kinds=["fact"])] == [[first]]
    second = say("I do like tea", session="later")
    assert [one.source.memories for one in ann.memories(kinds=["fact"])] == [[first, second]]
    assert ann.forget(ids=[first]) == 2
    ann.wait()
    assert [one.source.memories for one in ann.memories(kinds=["fact"])] == [[second]]


def test_a_new_value_supersedes_and_forgetting_it_restores_the_old(store, ann, say):
    acme = say("I work at Acme", "2023-01-10T00:00Z")
    birch = say("I now work at Birch", "2023-06-10T00:00Z", "later")
    found = ann.recall("where do I work?")
    assert texts(found)[0] == "User works at Birch"
    assert "| may be outdated] I work at Acme" in found.context and found.context.count("I now work") == 1
    assert texts(ann.versions(found.hits[0].memory.id)) == ["User works at Acme", "User works at Birch"]
    then = ann.recall("where do I work?", as_of="2023-03-01T00:00Z")
    assert texts(then)[0] == "User works at Acme" and "Birch" not in then.context
    assert ann.get(acme).outdated and (ann.count(), ann.count(include_superseded=True)) == (3, 4)
    assert ann.forget(ids=[birch]) == 2
    assert facts(ann) == ["User works at Acme"] and not ann.get(acme).outdated and "Birch" not in store.raw()


def test_facts_that_can_both_be_true_both_stay(ann, say):
    say("I am CTO at Acme")
    say("I run Acme's build servers")
    assert facts(ann) == ["User is CTO at Acme", "User runs Acme's build servers"]


def test_the_order_of_saying_decides_not_the_order_of_arrival(ann, say):
    say("I live in Oslo", "2023-06-01T00:00Z")
    say("I live in Rome", "2023-01-01T00:00Z")
    lima = say("I live in Lima", "2023-03-01T00:00Z")
    homes = [facts(ann, as_of=f"2023-{month}-15T00:00Z") for month in ("01", "04", "07")]
    assert homes == [["User lives in Rome"], ["User lives in Lima"], ["User lives in Oslo"]]
    ann.forget(ids=[lima])
    assert (facts(ann), facts(ann, as_of="2023-04-15T00:00Z")) == (
        ["User lives in Oslo"],
        ["User lives in Rome"],
    )


def test_a_move_there_and_back_in_one_batch_ends_where_it_ended(ann, say):
    say([user("I live in Oslo"), user("I live in Rome"), user("I live in Oslo")])
    assert facts(ann) == ["User lives in Oslo"] and len(facts(ann, include_superseded=True)) == 3


def test_a_word_borrowed_from_a_forgotten_message_goes_with_it(store, ann, say, models):
    models.chat = extractor({"My sister Zanzibar paints": "User's sister Zanzibar paints"})
    first = say("My sister Zanzibar paints")
    models.chat = lambda system, prompt: {
        "facts": [fact(f"User's sister {'Zanzibar ' * ('Zanzibar' in prompt)}also sails", 1)]
    }
    say("My sister also sails")
    assert len(facts(ann)) == 2
    ann.forget(ids=[first])
    ann.wait()
    assert facts(ann) == ["User's sister also sails"] and "Zanzibar" not in store.raw()


def test_a_relative_date_counts_from_when_it_was_said(ann, say, models):
    say("I flew yesterday", "2023-05-07T12:00Z")
    assert facts(ann) == ["User flew on 2023-05-06"]
    assert json.loads(asked(models)[0][1])["turns"][0]["said"] == "2023-05-07 Sun"


def test_a_forgotten_fact_is_not_extracted_again(ann, say):
    turn = say("I like tea")
    assert ann.forget(kinds=["fact"]) == 1
    ann.update(turn, text="I do like tea")
    ann.wait()
    assert facts(ann) == []


def test_a_turn_forgotten_while_the_model_reads_it_leaves_no_fact(store, ann, say, models):
    reply = models.chat

    def forgetting(system, prompt):
        ann.forget(session="default")
        return reply(system, prompt)

    models.chat = forgetting
    say("I work at Acme")
    assert ann.count() == 0 and "Acme" not in store.raw()


@pytest.mark.parametrize(
    "broken", ['{"facts": [', CutOff('{"facts": []}'), {"answer": "none"}, {"facts": ["tea"]}]
)
@pytest.mark.parametrize("model", ["bedrock", "openai:small"])
def test_a_broken_reply_is_retried_then_parked_and_can_be_retried(open_store, models, model, broken):
    client = open_store("sqlite", extractor=model).client
    ann = client.space("ann")
    models.chat = lambda system, prompt: broken
    ann.persist([user("I like tea")])
    seen = set()
    while (5, "parked") not in seen:
        with pytest.raises(UnavailableError):
            ann.wait(0.02)
        for job in ann.jobs():
            seen.add((job.attempts, job.state))
            if job.state == "retrying":
                ann.retry_jobs()
    calls = 10 if isinstance(broken, CutOff) else 5
    assert (1, "retrying") in seen and len(asked(models)) == calls and client.jobs()[0].error
    with pytest.raises(UnavailableError, match="is parked"):
        ann.wait()
    models.chat = extractor(SCRIPT)
    assert client.retry_jobs() == 1
    ann.wait()
    assert facts(ann) == ["User likes tea"] and client.jobs() == []


def test_extraction_can_be_switched_off_for_a_call(ann, models):
    ann.persist([user("I like tea")], extract=False)
    assert ann.jobs() == [] and asked(models) == [] and ann.recall("tea").hits


def test_a_burst_shares_its_model_calls_and_a_lone_turn_needs_no_waiting_caller(open_store, models):
    ann = open_store("sqlite", extractor="bedrock").client.space("ann")
    models.chat = extractor(SCRIPT)
    ann.persist([user("I like tea")])
    for _ in range(300):
        if not facts(ann):
            time.sleep(0.1)
    assert facts(ann) == ["User likes tea"]
    ann.persist([message for n in range(50) for message in (user(f"question {n}"), assistant("answer"))])
    ann.wait()
    assert len(asked(models)) == 1 + 5


def test_a_callers_own_facts_have_the_same_guarantees(open_store):
    ann = open_store("sqlite").client.space("ann")
    said = [user("I live in Oslo", at="2023-06-01T00:00Z"), user("I live in Rome", at="2023-01-01T00:00Z")]
    oslo, rome = (receipt.turn for receipt in ann.persist(said).receipts)
    current = ann.remember("Lives in Oslo", sources=[oslo])
    late = ann.remember("Lives in Rome", sources=[rome], supersedes=current.id)
    assert (
        late.superseded_by == current.id and ann.remember("lives in Oslo.", sources=[oslo]).id == current.id
    )
    with pytest.raises(InvalidRequestError, match="turn"):
        ann.remember("x", supersedes=oslo)
    ann.update(oslo, text="I holiday in Oslo")
    assert facts(ann) == ["Lives in Rome"]


def test_what_expires_is_invisible_at_once_and_purged_later(store, ann, monkeypatch):
    clock, soon = Time(monkeypatch), datetime.now(timezone.utc) + timedelta(hours=1)
    said = [user("zanzibar said"), {"role": "tool", "content": "zanzibar found"}]
    turn = ann.persist(said, expires_at=soon, extract=False).receipts[0].turn
    assert ann.remember("zanzibar derived", sources=[turn], scope="/z").expires_at == soon
    ann.persist([user("kept")], extract=False)
    clock.skip(3600)
    assert not ann.recall("zanzibar").hits and ann.get(turn) is None and contents(ann.history()) == ["kept"]
    assert ann.count() == 1 and [(one.scope, one.count) for one in ann.scopes()] == [("/", 1)]
    # A sleeping worker does not notice the skip.
    Worker(Engine(store.table)).finish(keys.space("default", "ann"))
    ann.wait()
    assert "zanzibar" not in store.raw() and ann.jobs() == []


def test_an_expired_memory_is_hidden_even_if_no_worker_runs(open_store):
    from memcroft.engine import settings

    store = open_store("sqlite")
    settings.configure(store.table, embedder="openai:bag@64", stack=True)
    ann = store.client.space("ann")
    ann.remember("zanzibar", scope="/z", expires_at="2020-01-01T00:00Z")
    assert "zanzibar" in store.raw()
    assert (ann.count(), ann.scopes(), list(ann.memories()), ann.recall("zanzibar").hits) == (0, [], [], [])


def test_a_retention_period_caps_every_expiry(local_store):
    create_store(local_store.url, retention_days=30)
    ann = local_store.client.space("ann")
    note = ann.remember("tea", expires_at="2999-01-01T00:00Z")
    ann.persist([{"role": "tool", "content": "x"}])
    assert (
        note.expires_at - note.at == ann.history()[0].expires_at - ann.history()[0].at == timedelta(days=30)
    )
    assert [job.state for job in ann.jobs()] == ["scheduled"]
