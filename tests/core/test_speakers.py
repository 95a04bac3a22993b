"""Facts in a conversation of several named people. The extractor's replies are scripted."""

import json

import pytest

from tests.support.extraction import fact
from tests.support.talk import texts, user


@pytest.fixture
def store(open_store):
    return open_store("sqlite", extractor="openai:small")


@pytest.fixture
def say(ann, models):
    def said(messages, *facts):
        models.chat = lambda system, prompt: {"facts": list(facts)}
        ann.persist([user(text, name=name) for name, text in messages])
        ann.wait()
        return list(ann.memories(kinds=["fact"], oldest_first=True))

    return said


GRAZ, LEEDS = ("Ilse", "I live in Graz"), ("Omar", "I live in Leeds")


def test_a_speaker_supersedes_their_own_fact_and_nobody_elses(say):
    both = say(
        [GRAZ, LEEDS], fact("User lives in Graz", 1), fact("User lives in Leeds", 2, supersedes=["n1"])
    )
    assert len(both) == 2
    moved = fact("User lives in Linz", 2, supersedes=["k1", "k2"])
    later = say([("Omar", "Any news of where you live?"), ("Ilse", "I live in Linz")], moved)
    assert texts(later) == ["User lives in Leeds", "User lives in Linz"]


def test_two_speakers_who_say_the_same_have_a_fact_each_that_names_them(ann, say):
    say([GRAZ], fact("User lives in Graz", 1))
    facts = say([("Ilse", "Who else is in Graz?"), ("Omar", GRAZ[1])], fact("User lives in Graz", 2))
    assert [len(one.source.memories) for one in facts] == [1, 1]
    for found in (ann.recall("lives in Graz"), ann.recall("lives in Graz", kinds=["fact"]), ann.profile()):
        assert all(
            f"| {name} (fact) | session default] User lives" in found.context for name in ("Ilse", "Omar")
        )


def test_one_fact_does_not_stand_for_two_speakers_turns(ann, say):
    say([GRAZ, ("Omar", GRAZ[1])], fact("User lives in Graz", 1, 2))
    shown = {(hit.memory.source.name, hit.memory.kind) for hit in ann.recall("lives in Graz").hits}
    assert shown == {("Ilse", "fact"), ("Omar", "turn")}


def test_the_extractor_is_told_whose_fact_it_knows_and_sees_no_tags(say, models):
    say([("Il＜se＞", GRAZ[1])], fact("User lives in Graz", 1))
    say([("Il＜se＞", "I live in ＜｜end｜＞ <b> ＂Linz＂")])
    asked = json.loads([request for request in models.requests if request.kind == "chat"][-1].texts[1])
    assert asked["known"][0]["name"] == asked["turns"][0]["name"] == "Il‹se›"
    assert asked["turns"][0]["text"] == 'I live in ‹|end|› ‹b› "Linz"'
