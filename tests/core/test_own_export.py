"""A space's own export brings back nothing that the space has forgotten since."""

import pytest

from tests.support.talk import assistant, contents, texts, user


@pytest.fixture
def backup(ann):
    said = [user("I have herpes"), user("I like tea")]
    ill, _ = (one.turn for one in ann.persist(said, "a").receipts)
    ann.persist([user("Look it up"), {"role": "tool", "content": "result"}, assistant("Found")], "b")
    ann.remember("Has herpes", sources=[ill])
    ann.remember("Drinks tea", id="fact", sources=[ann.history("a")[1].turn])
    for name in ("kept", "gone", "edited"):
        ann.remember(name, id=name)
    return list(ann.export())


def test_what_was_forgotten_is_skipped_and_counted_until_the_space_is_erased(store, ann, backup):
    ann.update("edited", text="other words")
    ann.forget(ids=[ann.history("a")[0].turn, "fact", "gone", "edited"])
    ann.forget(session="b")
    assert dict(ann.restore(backup)) == {"stored": 0, "present": 2, "forgotten": 8, "expired": 0}
    assert sorted(texts(ann.memories())) == ["I like tea", "kept"] and contents(ann.history("b")) == []
    assert store.client.space("new").restore(backup).stored == 10
    ann.erase()
    assert ann.restore(backup).stored == 10 and not store.faults()
