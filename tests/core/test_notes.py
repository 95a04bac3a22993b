import math
import random
from datetime import datetime, timedelta, timezone

import pytest

from memcroft import AsyncMemcroft, ConflictError, InvalidRequestError, NotFoundError, create_store
from tests.support.stores import HOSTILE
from tests.support.talk import texts, user

JAN = datetime(2024, 1, 1, tzinfo=timezone.utc)


def test_a_note_comes_back_as_it_was_saved(ann):
    metadata = {
        "one": 1.0,
        "big": 10**41,
        "huge": 1e300,
        "nested": {"a": [None, True]},
        "when": JAN,
        5: (1, 2),
    }
    fields = {"categories": ["x", "y"], "importance": 0.9, "owner": "u1", "private": True}
    note = ann.remember(
        "nul \0 é 🐝", scope="a//b /", metadata=metadata, at=JAN.replace(microsecond=7), **fields
    )
    assert ann.get(note.id) == note and ann.get("unknown") is None
    assert (note.text, note.scope, note.kind, note.version, note.at.microsecond) == (
        "nul \0 é 🐝",
        "/a/b ",
        "note",
        1,
        7,
    )
    assert repr(note.metadata) == repr(
        {
            "one": 1.0,
            "big": 10**41,
            "huge": 1e300,
            "nested": {"a": [None, True]},
            "when": JAN.isoformat(),
            "5": [1, 2],
        }
    )
    assert {name: getattr(note, name) for name in fields} == fields


def test_saving_an_id_again_replaces_it_everywhere(store, ann):
    ann.remember("drinks coffee", id="drink", scope="/old", categories=["then"])
    store.catch_up()
    assert ann.remember("drinks tea", id="drink", scope="/new", categories=["now"]).version == 2
    assert texts(ann.recall("drinks coffee")) == ["drinks tea"]
    assert [(one.scope, one.count, one.categories) for one in ann.scopes()] == [("/new", 1, {"now": 1})]
    assert "coffee" not in store.raw() and ann.count(categories=["then"]) == 0


def test_update_changes_only_what_is_named(ann):
    note = ann.remember("Prefers email", scope="/contact", owner="crm", vector=[0.1, 0.2, 0.3])
    changed = ann.update(note.id, text="Prefers phone", scope="/moved", if_version=1)
    assert (changed.text, changed.owner, changed.at, changed.version) == ("Prefers phone", "crm", note.at, 2)
    assert texts(ann.recall(vector=[0.1, 0.2, 0.3], scope="/moved")) == ["Prefers phone"]
    assert ann.get(note.id, detailed=True).vector == pytest.approx([0.1, 0.2, 0.3], rel=1e-7)
    assert ann.update(note.id, owner=None).owner is None
    with pytest.raises(ConflictError):
        ann.update(note.id, text="lost", if_version=1)
    with pytest.raises(NotFoundError):
        ann.update("unknown", text="revived")
    assert texts(ann.memories()) == ["Prefers phone"]


def test_filters_intersect_and_mean_the_same_to_every_operation(store, ann):
    crowded = {f"k{number}": number for number in range(40)}
    deep = "/a/" + "/".join("bcdefghijkl")
    notes = {
        "top": {"scope": "/a", "categories": ["x"], "metadata": {"n": 1}},
        "child": {"scope": "/a/b", "categories": ["y"], "metadata": {"n": True, "gone": None}, "owner": "bo"},
        "sibling": {"scope": "/ab", "categories": ["x", "y"], "metadata": {"n": 1.0}},
        "deep": {"scope": deep, "categories": list("cdefghijx"), "metadata": crowded},
    }
    ann.remember_many(
        {"id": name, "text": f"thing {name}", "at": JAN + timedelta(days=day), **fields}
        for day, (name, fields) in enumerate(notes.items())
    )
    store.client.space("ann", surface="cli").persist([user("thing turn")], "chat")
    cases = [
        ({"scope": "/a"}, "deep child top"),
        ({"scope": deep}, "deep"),
        ({"scope": deep + "/m"}, ""),
        ({"categories": ["x"]}, "deep sibling top"),
        ({"categories": ["x", "y"], "scope": "/a"}, "deep child top"),
        ({"metadata": {"n": 1}}, "sibling top"),
        ({"metadata": {"n": True}}, "child"),
        ({"metadata": {"gone": None}}, "child"),
        ({"metadata": {"k39": 39}}, "deep"),
        ({"metadata": {"k39": 38}}, ""),
        ({"kinds": ["turn"]}, "turn"),
        ({"session": "chat"}, "turn"),
        ({"surface": "cli"}, "turn"),
        ({"owner": "bo"}, "child"),
        ({"since": JAN + timedelta(days=1), "until": JAN + timedelta(days=3)}, "sibling child"),
        ({"ids": ["top", "sibling", "top"], "scope": "/a"}, "top"),
        ({"ids": []}, ""),
        ({"categories": []}, ""),
        ({"kinds": []}, ""),
    ]
    for filters, names in cases:
        expected = [f"thing {name}" for name in names.split()]
        assert texts(ann.memories(**filters)) == expected, filters
        assert ann.count(**filters) == len(expected), filters
        assert sorted(texts(ann.recall("thing", **filters))) == sorted(expected), filters
    assert [ann.forget(**filters) for filters, names in cases if not names] == [0] * 5
    assert ann.forget(categories=["x"], scope="/a") == 2
    assert [one.scope for one in ann.scopes()] == ["/", "/a/b", "/ab"]


def test_a_narrow_filter_or_a_large_limit_loses_nothing(open_store, store):
    space, chance = store.client.space("crew"), random.Random(1)
    vectors = [[chance.gauss(0, 1) for _ in range(8)] for _ in range(260)]
    notes = [
        {"id": str(n), "text": "", "vector": v, "categories": ["rare"] * (n % 50 == 0)}
        for n, v in enumerate(vectors)
    ]
    space.remember_many(notes, embed="never")
    store.catch_up()
    query = [1.0] + [0.0] * 7
    order = sorted(range(260), key=lambda n: -vectors[n][0] / math.hypot(*vectors[n]))
    rare = space.recall(vector=query, categories=["rare"], limit=10)
    assert [hit.memory.id for hit in rare.hits] == [str(n) for n in order if n % 50 == 0] and rare.complete
    many = space.recall(vector=[3 * value for value in query], limit=150)
    assert [hit.memory.id for hit in many.hits] == [str(n) for n in order[:150]]
    assert many.hits[0].similarity == pytest.approx(
        vectors[order[0]][0] / math.hypot(*vectors[order[0]]), abs=1e-4
    )


def test_pages_cover_every_memory_once(ann):
    ann.remember_many({"text": f"note {number}", "at": JAN, "categories": ["a", "b"]} for number in range(25))
    seen, cursor = [], None
    while True:
        page = ann.page(limit=10, cursor=cursor, categories=["a", "b"])
        seen += texts(page.memories)
        if not (cursor := page.cursor):
            break
    assert seen == [f"note {number}" for number in reversed(range(25))]


def test_a_private_memory_is_recalled_only_for_its_owner(ann):
    ann.remember("salary is high", owner="bo", private=True)
    assert (
        not ann.recall("salary").hits
        and not ann.recall("salary", viewer="cy").hits
        and not ann.profile().hits
    )
    assert ann.recall("salary", viewer="bo").hits and ann.recall("salary", include_private=True).hits


def test_a_touch_notes_the_time_and_revives_nothing(store, ann):
    note, gone = ann.remember("kept"), ann.remember("gone")
    ann.forget(ids=[gone.id])
    assert ann.touch([note.id, gone.id]) == 1
    touched = ann.get(note.id, detailed=True)
    assert touched.read_at >= note.at and touched.version == 1 and ann.count() == 1


def test_long_text_is_kept_whole_and_found_by_its_end(ann):
    text = ("Nothing much happened that day. " * 3200)[:102_300] + " The locker code is in the blue teapot."
    ann.remember_many([{"text": f"a day with the number {n} in it"} for n in range(5)])
    note = ann.remember(text, id="long", at=JAN)
    found = ann.recall("where is the locker code?")
    assert found.hits[0].memory.text == text and "blue teapot" in found.context and len(found.context) <= 4000
    assert ann.remember(text.upper(), id=note.id).text == text.upper()


def test_a_memory_is_found_from_its_id_alone_and_spaces_are_listed(store, ann):
    note = ann.remember("findable")
    store.client.space("bo").remember("other")
    store.catch_up()
    assert [(one.space, one.memory) for one in store.client.locate(note.id)] == [("ann", note)]
    assert list(store.client.spaces()) == ["ann", "bo"] and list(store.client.spaces("b")) == ["bo"]
    ann.erase()
    assert store.client.locate(note.id) == [] and list(store.client.spaces()) == ["bo"]


def test_the_stores_own_vectors_can_be_asked_with(store, ann):
    ann.remember("keeps bees")
    [vector] = store.client.embed(["keeps bees"])
    assert ann.recall(vector=vector, vector_from="store").hits[0].similarity == pytest.approx(1, abs=1e-4)


async def test_the_async_client_does_the_same(store):
    async with AsyncMemcroft(store.url, api_key=store.api_key) as client:
        ann = client.space("ann")
        await ann.persist([user("I fly aisle.")], session="trip")
        assert (
            texts(await ann.recall("aisle"))
            == [memory.text async for memory in ann.memories()]
            == ["I fly aisle."]
        )
        with pytest.raises(NotFoundError):
            await ann.update("unknown", text="x")


def test_facts_cannot_rest_on_each_other_in_a_circle(local_store):
    ann = local_store.client.space("ann")
    first = ann.remember("keeps bees")
    second = ann.remember("has honey", sources=[first.id])
    with pytest.raises(InvalidRequestError, match="derived from it"):
        ann.remember("keeps bees", id=first.id, sources=[second.id])
    assert ann.get(first.id).kind == "note"


def test_a_recall_that_is_won_by_words_still_reads_its_shortlist_only_once(open_store, models):
    store = open_store(HOSTILE)
    ann, reads = store.client.space("ann"), []
    models.embed = lambda text, size: (
        [float("zebra note" in text), float("zebra note" not in text)] + [0.0] * (size - 2)
    )
    ann.remember_many({"text": f"{'zebra note' if n < 50 else 'other'} {'x' * (n + 2)}"} for n in range(160))
    store.catch_up()
    get = store.table.inner.get
    store.table.get = lambda keys: (
        reads.append([key for key in keys if key.sk.startswith("m#")]),
        get(keys),
    )[1]
    create_store(store.direct_url, index_lag_seconds=0)
    store.client.info()
    assert "zebra" in texts(ann.recall("zebra"))[0]
    assert [len(keys) for keys in reads if keys] == [30]


@pytest.mark.parametrize("erased", [False, True])
def test_a_version_of_a_deleted_note_does_not_fit_a_new_one_with_its_id(ann, erased):
    olds = [ann.remember("Prefers email", id="contact"), ann.update("contact", text="Prefers post")]
    assert ann.erase() if erased else ann.forget(ids=["contact"])
    for text, replaced in (("Prefers phone", False), ("Prefers texts", True)):
        assert ann.remember_many([{"text": text, "id": "contact"}])[0].replaced is replaced
        for old in olds:
            with pytest.raises(ConflictError):
                ann.update("contact", text="From an old editor", if_version=old.version)
    assert ann.update("contact", text="Prefers fax", if_version=ann.get("contact").version)
