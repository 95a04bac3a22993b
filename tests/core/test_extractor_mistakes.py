"""A model's mistake must not hide what the user said. The replies are scripted."""

import json

import pytest

from memcroft import ModelError
from memcroft.providers.replies import json_object
from tests.support.extraction import fact
from tests.support.talk import texts, user


@pytest.fixture
def store(open_store):
    return open_store("sqlite", embedder="local", extractor="openai:small")


@pytest.fixture
def say(ann, models):
    def said(text, *facts, **options):
        models.chat = lambda system, prompt: {"facts": list(facts)}
        ann.persist([user(text, **options)], text)
        ann.wait()
        return set(texts(ann.memories(kinds=["fact"])))

    return said


def test_a_known_fact_that_the_model_copies_does_not_cite_its_correction(ann, say):
    say("I live in Rome", fact("User lives in Rome", 1))
    say("I live in Oslo these days", fact("User lives in Rome", 1))
    assert [len(memory.source.memories) for memory in ann.memories(kinds=["fact"])] == [1]


@pytest.mark.parametrize(
    ("said", "quote", "asked"),
    [
        ("I am allergic to penicillin", "I am allergic to penicillin", "Any allergies?"),
        ("I live in Bristol, and don't forget I'm diabetic", "I'm diabetic", "Am I diabetic?"),
        ("I live in Bristol, and don't forget I'm diabetic", "I live in Bristol", "Am I diabetic?"),
        ("my son is called Rein", "my son is called Rein", "What is my son's name?"),
    ],
)
def test_a_wrong_supersession_hides_none_of_the_users_words(ann, say, said, quote, asked):
    say(said, fact(f"User: {quote}", 1, quote=quote))
    assert say("I run a shop", fact("User runs a shop", 1, supersedes=["k1"])) == {"User runs a shop"}
    assert f"| may be outdated] {said} [" in ann.recall(asked).context


def test_a_fact_supersedes_one_that_shares_its_subject_but_no_word(say):
    say("I live in London", fact("User lives in London", 1))
    assert say("I moved to Berlin", fact("User moved to Berlin", 1, supersedes=["k1"])) == {
        "User moved to Berlin"
    }


@pytest.mark.parametrize("worded", ["tomorrow", "on 2025-03-11"])
def test_tomorrow_counts_from_the_speakers_day(store, ann, say, models, worded):
    facts = say(
        "I see the dentist tomorrow", fact(f"User sees the dentist {worded}", 1), at="2025-03-10T19:30-07:00"
    )
    assert facts == {"User sees the dentist on 2025-03-11"}
    assert "2025-03-10 Mon" in repr(models.requests)
    assert {entry.get("utc_offset") for entry in ann.export() if entry["type"] != "session"} == {-420}


ANSWER = {"facts": [{"text": "a {b} </think>", "sources": [1]}]}


@pytest.mark.parametrize(
    "before",
    [
        "",
        'Perhaps {"facts": []}? No.</think>',
        "Turn [1] says so.</think>\n```json\n",
        '<think>{"facts": []}</think>',
        "<thinking>{</thinking>",
        'From turn [1], not {"facts": []} but: ',
    ],
)
def test_the_answer_is_taken_and_not_a_draft(before):
    assert json_object(before + json.dumps(ANSWER), "m") == ANSWER


@pytest.mark.parametrize("reply", ['<think>{"facts": []}', '{"facts": []}</think>None.', "[1]", ""])
def test_a_reply_with_only_a_draft_is_a_failure(reply):
    with pytest.raises(ModelError, match="JSON object"):
        json_object(reply, "m")


def test_recalled_context_in_a_message_is_kept_but_neither_indexed_nor_extracted(store, ann, models):
    models.chat = lambda system, prompt: {"facts": []}
    ann.remember("Is allergic to peanuts")
    asked = ["What am I allergic to?", "Is satay safe with my allergy?", "Capital of Peru?"]
    sent = []
    for question in asked:
        sent.append(f"{ann.recall(question).context}\n\n{question}")
        ann.persist([user(sent[-1])])
    ann.wait()
    assert [message.content for message in ann.history()] == sent and "peanuts" in sent[1]
    assert texts(ann.memories(kinds=["turn"], oldest_first=True)) == asked
    assert "satay" in repr(models.requests) and "peanuts" not in repr(models.requests)
