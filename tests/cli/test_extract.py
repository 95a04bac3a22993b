import pytest

from memcroft import ConfigurationError, create_store
from tests.support.command import memcroft, memcroft_json
from tests.support.extraction import extractor, fact
from tests.support.talk import assistant, texts, user

SCRIPT = {
    "I live in Oslo": ("User lives in Oslo", "home"),
    "I live in Lima": ("User lives in Lima", "home"),
    "I keep bees": "User keeps bees",
}


def fill(store):
    ann = store.client.space("ann")
    ann.persist([user("I live in Lima", at="2024-06-01"), assistant("Noted", at="2024-06-01")], "later")
    ann.persist([user("I live in Oslo", at="2024-01-01")], "earlier")
    ann.persist([user("I keep bees")], "opted out", extract=False)
    with pytest.raises(ConfigurationError, match="init --extractor"):
        ann.extract()
    create_store(store.direct_url, extractor="openai:small")
    return ann


def test_earlier_turns_are_read_once_and_a_stopped_run_resumes(store, models):
    models.chat = extractor(SCRIPT)
    ann = fill(store)
    estimate = ann.extract(estimate=True)
    assert estimate.turns == 3 and 1000 < estimate.tokens < 4000 and not ann.jobs()
    assert ann.extract(limit=1).turns == 1
    done = memcroft("--url", store.url, f"--api-key={store.api_key}", "extract", "--space", "ann")
    assert "2 turns have not been read" in done.stderr and "Read 2 of 2" in done.stderr
    assert texts(ann.memories(kinds=["fact"])) == ["User lives in Lima"]
    assert ann.count(kinds=["fact"], include_superseded=True) == 2
    ann.persist([user("hello")], "later")
    assert ann.extract().turns == 0


def test_a_dry_run_shows_each_proposal_and_why_it_was_rejected_and_stores_nothing(local_store, models):
    fill(local_store)
    proposals = [
        fact("User lives in Lima", 1),
        fact("User lives in Lima", 1, quote="in lima", field="location", value="Lima"),
        fact("User has 12345 cats\x1b", 1),
        fact("Owns a yacht", 9),
    ]
    models.chat = lambda system, prompt: {"facts": proposals}
    before = local_store.raw()
    shown = memcroft("--url", local_store.url, "extract", "--space", "ann", "--dry-run").stdout
    assert "kept     User lives in Lima\n         Quote: I live in Lima" in shown
    assert "field    location: Lima\n         Quote: in Lima\n         From: I live in Lima" in shown
    assert "nobody said" in shown and "no quote" in shown and "\x1b" not in shown
    assert local_store.raw() == before


def test_refused_facts_are_counted_in_the_log_and_by_the_doctor(local_store, models, caplog):
    ann = fill(local_store)
    made_up = [fact(f"User owns yacht {n}", 1, quote="my yacht") for n in range(3)]
    models.chat = lambda system, prompt: {"facts": [fact("User lives somewhere", 1), *made_up]}
    ann.extract()
    ann.wait()
    assert "refused facts: 3 of 4" in caplog.text and "yacht" not in caplog.text
    (check,) = (one for one in memcroft_json("--url", local_store.url, "doctor") if one["check"] == "facts")
    assert check["state"] == "warning" and "6 of 8" in check["detail"]
