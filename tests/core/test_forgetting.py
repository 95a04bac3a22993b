import pytest

from memcroft import limits
from tests.support.extraction import extractor
from tests.support.talk import texts, user


@pytest.fixture
def store(local_store):
    return local_store


@pytest.mark.parametrize("by", ["ids", "kinds"])
def test_facts_that_are_forgotten_together_are_not_extracted_again(open_store, models, by):
    ann = open_store("sqlite", extractor="bedrock").client.space("ann")
    models.chat = extractor({"My sister paints": "Sister paints", "She sails boats": "Sister sails boats"})
    for said in ("My sister paints", "She sails boats"):
        ann.persist([user(said)])
        ann.wait()
    models.chat = extractor({"She sails boats": "Sails boats"})
    ids = [one.id for one in ann.memories(kinds=["fact"])]
    assert ann.forget(**{by: ids if by == "ids" else ["fact"]}) == 2
    ann.wait()
    assert ann.count(kinds=["fact"]) == 0


def test_a_filter_may_be_any_iterable(ann):
    notes = [ann.remember(text, categories=[text]) for text in "abc"]
    assert texts(ann.memories(categories=iter(["a"]))) == ["a"]
    assert ann.touch({note.id for note in notes}) == 3
    assert ann.forget(ids=(note.id for note in notes[:2])) == 2
    assert ann.forget(ids={notes[2].id, *map(str, range(limits.PAGE))}) == 1


def test_a_filter_cannot_name_another_space(store, ann):
    store.client.space("bob").remember("Bob's")
    assert list(ann.memories(space="bob")) == []


def test_a_profile_that_could_not_read_every_row_says_so(ann, monkeypatch):
    monkeypatch.setattr(limits, "EXACT_ROWS", 5)
    ann.remember_many([{"text": "mine", "owner": "me"}, *({"text": f"other {n}"} for n in range(6))])
    assert ann.profile(owner="me").complete and not ann.profile(surface="cli").complete
