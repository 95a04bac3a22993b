"""`if_shown`, which only the HTTP API has."""

import httpx
import pytest

from memcroft.engine.access import Keys
from tests.support.talk import assistant, call, calling, result, texts, user


@pytest.fixture
def store(open_store):
    return open_store("http")


def post(store, operation, credential=None, **fields):
    headers = {"Authorization": f"Bearer {credential or store.api_key}"}
    return httpx.post(f"{store.url}/v1/{operation}", json={"space": "ann", **fields}, headers=headers)


def shown(memories):
    return {one.id: one.version for one in memories}


@pytest.mark.parametrize("change", ["edit", "add"])
@pytest.mark.parametrize("operation", ["forget", "update", "remember"])
def test_a_memory_that_was_not_shown_as_it_is_stops_the_change(store, ann, operation, change):
    turn = ann.persist([user("I work at Acme")]).receipts[0].turn
    ann.remember("Works at Acme", id="job", sources=[turn])
    fields = {
        "forget": {"ids": [turn]},
        "update": {"id": turn, "text": "I work at Elm"},
        "remember": {"notes": [{"text": "Works at Elm", "supersedes": "job"}]},
    }[operation]
    earlier = shown(ann.memories())
    if change == "edit":
        ann.update("job", text="Works at Birch")
    else:
        ann.remember("Works at Birch", sources=[turn], supersedes="job")
    assert post(store, operation, **fields, if_shown=earlier).status_code == 409
    assert sorted(texts(ann.memories())) == ["I work at Acme", "Works at Birch"]
    now = shown(ann.memories(include_superseded=True))
    assert post(store, operation, **fields, if_shown=now).status_code == 200
    assert "Works at Birch" not in texts(ann.memories())


@pytest.mark.parametrize("theirs", [["nuts", "eggs", "soy"], ["nuts"], None])
@pytest.mark.parametrize("ours", [["nuts", "eggs", "fish"], None])
def test_a_field_is_set_only_against_the_values_that_were_shown(store, ann, theirs, ours):
    ann.set_profile(allergies=["nuts", "eggs"])
    earlier = shown(ann.memories())
    ann.set_profile(allergies=theirs)
    now = shown(ann.memories())
    assert post(store, "set-profile", fields={"allergies": ours}, if_shown=earlier).status_code == 409
    assert shown(ann.memories()) == now
    assert post(store, "set-profile", fields={"allergies": ours}, if_shown=now).status_code == 200
    assert ann.count() == len(ours or ())


def test_what_an_end_user_cannot_see_causes_no_conflict(store, ann):
    said = [user("Refund me"), calling(call("a", "refund")), result("a", "ok"), assistant("Done")]
    turn = ann.persist(said).receipts[0].turn
    ann.remember("Asks for many refunds", sources=[turn], private=True, owner="staff")
    key = Keys(store.table).create(space="ann", end_user=True)
    found = post(store, "preview-forget", key, ids=[turn]).json()
    seen = {one["id"]: one["version"] for one in found["memories"] + found["replies"]}
    assert post(store, "forget", key, ids=[turn], if_shown=seen).status_code == 200
    assert [one.kind for one in ann.memories()] == ["action"]


def test_a_space_is_erased_only_at_the_version_that_was_shown(store, ann):
    ann.remember("Prefers email")
    earlier = post(store, "sessions").json()["version"]
    ann.remember("Prefers mornings")
    assert post(store, "erase", if_version=earlier).status_code == 409
    again = {"key": "once", "if_version": post(store, "sessions").json()["version"]}
    assert [post(store, "erase", **again).json()["count"] for _ in range(2)] == [2, 2]


def test_a_redaction_is_counted_first_and_begins_only_at_the_version_that_was_counted(store, ann):
    turn = ann.persist([user("I work at Acme")]).receipts[0].turn
    ann.remember("Works at Acme", sources=[turn])
    earlier, raw = post(store, "sessions").json()["version"], store.raw()
    counted = post(store, "redact", text="Acme", dry_run=True).json()
    assert (counted["memories"], counted["messages"]) == (2, 1) and store.raw() == raw
    ann.remember("Acme pays late")
    assert post(store, "redact", text="Acme", if_version=earlier).status_code == 409
    assert post(store, "redact", text="Acme", if_version=earlier + 1).json()["memories"] == 3


def test_a_forget_of_many_transactions_does_not_conflict_with_itself(store, ann):
    rounds = ([user(f"Order {n}"), calling(call("a", "order")), result("a", "ok")] for n in range(40))
    turns = [one.turn for one in ann.persist([m for said in rounds for m in said], "s").receipts if one.turn]
    for number, turn in enumerate(turns):
        older = f"order-{number - 1}" if number else None
        ann.remember(f"Last ordered {number}", id=f"order-{number}", sources=[turn], supersedes=older)
        if number % 10 == 0:
            ann.remember("Orders often", sources=[turn])
    for filters in ({"ids": turns[:35]}, {"session": "s"}):
        found = ann.preview_forget(**filters)
        seen = shown(found.memories + found.dependent_facts + found.replies)
        assert post(store, "forget", **filters, if_shown=seen).status_code == 200
    assert ann.count(include_superseded=True) == 0
