"""What a recall takes besides its query, over every transport."""

import json
from threading import Barrier

import pytest

from memcroft import AccessDeniedError, InvalidRequestError, Memcroft, TooLargeError, limits
from memcroft.api import operations
from memcroft.engine.access import Keys
from memcroft.engine.dispatch import Engine
from tests.support.faults import space_of
from tests.support.talk import assistant, texts, user

ALLERGY = "Priya is allergic to peanuts"
LUNCH = [user("Priya is coming for lunch"), assistant("Pasta or satay?")]


def sent(**fields):
    request = operations.RECALL.build({"space": "ann", "query": "go on", **fields})
    return json.loads(request.model_dump_json(exclude_unset=True))


def test_a_follow_up_finds_what_its_subject_needs(ann):
    ann.persist([user(ALLERGY)], "earlier")
    assert texts(ann.recall("ok go ahead")) == []
    assert texts(ann.recall("ok go ahead", conversation=LUNCH)) == [ALLERGY]


def test_the_conversation_is_not_recalled_as_a_memory_of_itself(ann):
    ann.persist([user(ALLERGY)], "earlier")
    ann.persist(LUNCH, "now")
    assert texts(ann.recall("yes please", conversation=LUNCH)) == [ALLERGY]


def test_what_a_conversation_finds_is_filtered_private_and_forgotten_like_the_rest(store, ann):
    ann.remember("Priya hates lunch at noon", owner="bo", private=True)
    ann.remember("Priya likes a late lunch", scope="/other")
    ann.remember("Priya once skipped lunch", scope="/food", id="gone")
    ann.remember(ALLERGY, scope="/food")
    store.catch_up()
    ann.forget(ids=["gone"])
    assert texts(ann.recall("yes", conversation=LUNCH, scope="/food")) == [ALLERGY]
    assert "noon" not in ann.recall("yes", conversation=LUNCH).context


def test_only_the_latest_words_of_a_conversation_are_sent():
    image = {"type": "image_url", "image_url": {"url": "data:" + "A" * 100_000}}
    latest = [
        {"role": "system", "content": "Be brief."},
        user([{"type": "text", "text": "Look"}, image]),
        {"role": "tool", "content": "42", "tool_call_id": "1"},
        assistant("a" + "b" * 50_000 + "c"),
    ]
    kept = sent(conversation=[*[user("old")] * 500, *latest])["conversation"]
    assert len(kept) == limits.CONVERSATION_MESSAGES
    assert kept[-2:] == [user("Look"), assistant("a" + "b" * (limits.CONVERSATION_MESSAGE_CHARS - 2) + "c")]


def test_an_attachment_that_is_too_large_to_store_does_not_stop_a_recall():
    huge = "A" * (limits.MESSAGE_BYTES + 10_000)
    photo = {"image": {"source": {"bytes": huge.encode()}}}
    conversation = [user([{"text": "Look"}, photo]), user([photo]), {"role": "tool", "content": huge}]
    assert sent(conversation=conversation)["conversation"] == [user("Look")]


@pytest.mark.parametrize(
    "fields", [{"conversation": "hello"}, {"conversation": [{"content": "hi"}]}, {"also": "handbook"}]
)
def test_a_malformed_field_is_named(fields):
    with pytest.raises(InvalidRequestError, match=next(iter(fields))):
        sent(**fields)


def test_too_many_spaces_are_refused():
    with pytest.raises(TooLargeError, match="also"):
        sent(also=[f"space {n}" for n in range(limits.ALSO_SPACES + 1)])


def test_shared_spaces_join_one_context_that_says_where_each_line_is_from(store, ann):
    ann.remember("My holiday is in June", id="same")
    store.client.space("handbook").remember("Holiday requests need a week's notice", id="same")
    store.client.space("bo").remember("Holiday in Crete")
    found = ann.recall("holiday", also=["handbook", "ann", "empty"])
    assert {hit.space: hit.memory.text for hit in found.hits} == {
        "ann": "My holiday is in June",
        "handbook": "Holiday requests need a week's notice",
    }
    assert "| space handbook] Holiday requests" in found.context
    assert "| space ann] My holiday" in found.context
    assert "space ann" not in ann.recall("holiday").context


def test_a_shared_space_keeps_its_private_memories_and_is_outside_the_window(store, ann):
    handbook = store.client.space("handbook")
    handbook.remember("Holiday pay is secret", owner="hr", private=True)
    handbook.persist([user("Holiday rules changed")], "today")
    ann.persist([user("Holiday soon")], "today")
    assert texts(ann.recall("holiday", also=["handbook"], window="today")) == ["Holiday rules changed"]


def test_recall_by_vector_takes_shared_spaces(store, ann):
    ann.remember("near", vector=[1, 0.5])
    store.client.space("handbook").remember("nearest", vector=[1, 0.1])
    assert texts(ann.recall(vector=[1, 0], also=["handbook"])) == ["nearest", "near"]


def test_a_key_for_one_space_cannot_add_another(open_store):
    store = open_store("http")
    with Memcroft(store.url, api_key=Keys(store.table).create(space="ann")) as client:
        with pytest.raises(AccessDeniedError):
            client.space("ann").recall("holiday", also=["bo"])
        assert client.space("ann").recall("holiday", also=["ann"]).hits == []


@pytest.mark.parametrize(
    "message", ["hi", "Thanks so much!", "ok thanks", "hahaha", "heyyy", "Danke dir!", "谢谢你", "감사합니다"]
)
def test_a_pleasantry_gets_no_context_and_calls_no_model(local_store, models, message):
    ann = local_store.client.space("ann")
    ann.persist([user(message), user(ALLERGY)])
    models.requests.clear()
    found = ann.recall(message, conversation=LUNCH)
    assert (found.hits, found.context, found.complete, models.requests) == ([], "", True, [])


@pytest.mark.parametrize("query", ["hi, where is Priya?", "sushi", "God", "你好，我住在哪里", "All"])
def test_anything_more_than_a_pleasantry_is_told_that_nothing_is_known(local_store, query):
    assert local_store.client.space("ann").recall(query).context == "Nothing relevant is known."


def test_a_threshold_of_the_callers_own_replaces_the_stores_judgement(local_store):
    ann = local_store.client.space("ann")
    ann.remember("hello world")
    assert texts(ann.recall("hello", min_similarity=0.1)) == ["hello world"]


def test_a_conversation_and_shared_spaces_still_take_three_rounds(local_store):
    """Each round's requests wait for each other, so one that is sent late breaks the barrier."""
    for name in ("ann", "handbook"):
        local_store.client.space(name).persist([user(ALLERGY)])
    # Two heads. Three queries by meaning and by words in each space. Two batches.
    rounds = [Barrier(count, timeout=20) for count in (2, 12, 2)]
    waits = iter([barrier for barrier in rounds for _ in range(barrier.parties)])
    counting = False

    class Remote:
        remote = True

        def __getattr__(self, name):
            def request(*arguments, **options):
                if counting:
                    next(waits).wait()
                return getattr(local_store.table, name)(*arguments, **options)

            return request

    ann = space_of(Engine(Remote()))
    ann.recall("a first call, which also reads the settings and calibrates")
    counting = True
    assert ALLERGY in texts(ann.recall("the second option", conversation=LUNCH, also=["handbook"]))
    assert next(waits, None) is None


def test_repeats_are_one_hit_unless_distinct_is_off(ann):
    ann.remember_many([{"text": "I fly aisle", "id": f"n{n}"} for n in range(25)] + [{"text": "I like tea"}])
    assert texts(ann.recall("fly aisle", limit=25, min_similarity=-1)) == ["I fly aisle", "I like tea"]
    plain = ann.recall("fly aisle", limit=25, min_similarity=-1, distinct=False)
    assert {hit.memory.id for hit in plain.hits} == {f"n{n}" for n in range(25)}


def test_a_line_shows_the_day_on_the_speakers_own_clock(ann):
    ann.persist([{"role": "user", "content": "I landed in Lima", "at": "2025-03-01T23:30:00-08:00"}])
    assert "[2025-03-01 | user" in ann.recall("landed in Lima").context


def test_a_line_says_that_a_turns_words_were_edited(local_store):
    ann = local_store.client.space("ann")
    turn = ann.persist([user("My locker is 418")]).receipts[0].turn
    assert "edited" not in ann.recall(ann.update(turn, importance=0.9).text).context
    assert "edited] My locker is 481 [" in ann.recall(ann.update(turn, text="My locker is 481").text).context
