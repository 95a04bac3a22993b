"""What a private memory supersedes stays current for those who cannot see that it does."""

import pytest

from memcroft import Memcroft
from memcroft.engine.access import Keys
from tests.support.talk import assistant, texts, user

OLD, NEW = "Works at Acme", "Works at Birch"


def views(space, **viewer):
    return space.recall("Works at Acme?", **viewer), space.profile(**viewer)


def history(space):
    said = [user("I work at Acme", at="2024-01-01"), assistant("So you are with Acme.", at="2024-01-01")]
    return space.remember(OLD, sources=[space.persist(said).receipts[0].turn])


def test_others_see_exactly_what_they_saw_before(store, ann):
    old = history(ann)
    before = [([hit.memory for hit in found.hits], found.context) for found in views(ann)]
    ann.remember(NEW, supersedes=old.id, private=True, owner="bo")
    store.catch_up()
    for viewer in ({}, {"viewer": "cy"}):
        assert [([hit.memory for hit in one.hits], one.context) for one in views(ann, **viewer)] == before
    for viewer in ({"viewer": "bo"}, {"include_private": True}):
        assert all(NEW in texts(found) and OLD not in texts(found) for found in views(ann, **viewer))


@pytest.mark.parametrize("changed", ["fact", "its source"])
def test_it_follows_a_later_change_of_privacy(local_store, changed):
    ann = local_store.client.space("ann")
    old, turn = history(ann), ann.persist([user("I work at Birch")], "later").receipts[0].turn
    new = ann.remember(NEW, sources=[turn], supersedes=old.id)
    for private in (True, False):
        ann.update(new.id if changed == "fact" else turn, private=private, owner="bo")
        assert [OLD in texts(found) for found in views(ann)] == [private, private]


def test_a_later_public_version_supersedes_it_from_its_own_time(local_store):
    ann = local_store.client.space("ann")
    secret = ann.remember(NEW, supersedes=history(ann).id, private=True, owner="bo", at="2024-03-01")
    last = ann.remember("Works at Cedar", supersedes=secret.id, at="2024-09-01")
    assert texts(ann.recall("works", kinds=["fact", "note"])) == ["Works at Cedar"]
    (hit,) = ann.recall("works", kinds=["fact", "note"], as_of="2024-06-01").hits
    assert (hit.memory.text, hit.memory.superseded_by, hit.memory.superseded_at) == (OLD, last.id, last.at)


def test_an_end_user_lists_the_version_that_they_may_know(open_store):
    store = open_store("http")
    ann = store.client.space("ann")
    with Memcroft(store.url, api_key=Keys(store.table).create(space="ann", end_user=True)) as client:
        own, old = client.space("ann"), history(ann)
        note = own.remember("Likes tea")
        ann.remember("Likes gin", supersedes=note.id, private=True, owner="staff")
        assert own.update(note.id, importance=0.9).superseded_at is None

        def reads():
            found = client.locate(old.id)
            return list(own.memories()), own.count(), own.get(old.id), own.versions(old.id), found

        before = reads()
        new = ann.remember(NEW, supersedes=old.id, private=True, owner="staff")
        assert reads() == before and OLD in texts(before[0])
        ann.update(new.id, owner="ann")
        assert texts(own.memories(kinds=["fact", "note"])) == [NEW, "Likes tea"]
