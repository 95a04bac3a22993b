"""Any embedder is calibrated once for a store. Here it is the local model, with all its cosines raised."""

import math
from functools import cache

import pytest

from memcroft import AccessDeniedError, Memcroft
from memcroft.engine.access import Keys
from memcroft.engine.dispatch import Engine
from memcroft.engine.upkeep import rebuild, reembed
from memcroft.providers import embedder_for
from memcroft.ranking import probes
from tests.support.faults import space_of
from tests.support.talk import texts, user

EMBEDDER = "openai:narrow"
OFF_TOPIC = "What is the capital of Peru?"
SAID = ["I love spicy ramen", "My sister is called Noor", "I work at a bakery"]


@cache
def narrow(text):
    """Unrelated texts get a cosine of about 0.7, as they do from e5."""
    vector = [*embedder_for("local").embed([text], "query").vectors[0], 1.5]
    return [number / math.hypot(1, 1.5) for number in vector]


def embedded(models):
    return [text for request in models.requests for text in request.texts]


@pytest.fixture
def opened(open_store, models):
    def filled(kind="sqlite", embedder=EMBEDDER):
        store = open_store(kind, embedder=embedder)
        store.client.space("ann").persist([user(text) for text in SAID])
        return store

    models.embed = lambda text, dimensions: narrow(text) + [0.0] * (dimensions - 385)
    return filled


def test_an_off_topic_question_is_refused_and_a_faint_match_is_not(opened):
    ann = opened().client.space("ann")
    assert ann.recall(OFF_TOPIC).context == "Nothing relevant is known."
    assert texts(ann.recall("What is my job?"))[0] == "I work at a bakery"


def test_a_second_process_reads_the_calibration_from_the_store(opened, models):
    store = opened()
    store.client.space("ann").recall(OFF_TOPIC)
    models.requests.clear()
    with Memcroft(store.url) as second:
        assert second.space("ann").recall(OFF_TOPIC).hits == []
    assert embedded(models) == [OFF_TOPIC]


def test_a_read_only_key_gets_titan_calibrated_one_text_at_a_time(opened):
    store = opened("http", "bedrock")
    with Memcroft(store.url, api_key=Keys(store.table).create(read_only=True)) as reader:
        assert reader.space("ann").recall(OFF_TOPIC).hits == []


def test_a_process_that_may_not_write_keeps_its_calibration_in_memory(opened, models):
    class ReadOnly:
        def __getattr__(self, name):
            return getattr(store.table, name)

        def transact(self, writes):
            raise AccessDeniedError("Not allowed.")

    store = opened()
    ann = space_of(Engine(ReadOnly()))
    assert ann.recall(OFF_TOPIC).hits == []
    models.requests.clear()
    assert ann.recall(OFF_TOPIC).hits == []
    assert embedded(models) == [OFF_TOPIC]


def test_an_outage_part_way_through_fails_no_recall_and_loses_no_progress(opened, models):
    ann, working = opened().client.space("ann"), models.embed
    models.embed = lambda text, dimensions: [] if text == probes.DOCUMENTS[0] else working(text, dimensions)
    found = ann.recall("What is my job?")
    assert (texts(found)[0], found.complete) == ("I work at a bakery", True)
    models.embed = working
    models.requests.clear()
    assert ann.recall(OFF_TOPIC).hits == []
    assert set(embedded(models)) == {OFF_TOPIC, *probes.DOCUMENTS}


def test_a_new_embedder_gets_a_calibration_of_its_own(opened):
    store = opened(embedder="local")
    assert store.client.space("ann").recall(OFF_TOPIC).hits == []
    engine = Engine(store.table)
    reembed.switch(engine.context, EMBEDDER)
    assert texts(space_of(engine).recall("What is my job?"))[0] == "I work at a bakery"
    rebuild.begin(engine.context.space("default", "ann"), "reembed")
    with Memcroft(store.url) as client:
        client.space("ann").wait()
        assert client.space("ann").recall(OFF_TOPIC).hits == []
        assert client.space("ann").recall("What is my job?").hits[0].similarity > 0.7


def test_an_embedder_that_only_counts_words_is_not_trusted_to_refuse(local_store):
    ann = local_store.client.space("ann")
    ann.remember("Peru is where the llamas are")
    assert len(ann.recall(OFF_TOPIC).hits) == 1


def test_a_speakers_name_is_kept_out_of_the_embedded_query(opened, models):
    store = opened()
    ann = store.client.space("ann")
    ann.persist([user("I keep a tortoise", name="Bo Lind"), user("I keep bees", name="Cy")], "group")
    ann.recall(OFF_TOPIC)
    models.requests.clear()
    for query in ("What is Bo's pet?", "Who is Noor?", "is cy ill?"):
        ann.recall(query)
    ann.remember("Has flu")
    ann.forget(session="group")
    ann.recall("Is Bo ill?")
    assert embedded(models) == [
        *("What is my pet?", "Who is Noor?"),
        *("is cy ill?", "is I ill?"),
        *("Has flu", "Is Bo ill?"),
    ]
    assert "Lind" not in store.raw()


@pytest.mark.parametrize("others", [0, 30], ids=["named in the head", "one of very many"])
def test_a_cold_process_and_a_warm_one_recall_alike(opened, models, others):
    store = opened()
    said = [user("Hello all", name=f"Guest {number}") for number in range(others)]
    said += [user("I keep a tortoise", name="Bartholomew Lind"), user("I keep bees", name="Cy")]
    store.client.space("ann").persist(said, "group")
    store.client.space("ann").recall(OFF_TOPIC)

    def recall(client):
        models.requests.clear()
        found = client.space("ann").recall("What is Bartholomew's pet?")
        return found.context, [hit.similarity for hit in found.hits], embedded(models)

    cold, warm = recall(store.client), recall(store.client)
    assert cold == warm and "tortoise" in cold[0]
    assert cold[2] == ["What is Bartholomew's pet?"] * bool(others) + ["What is my pet?"]
