import random
from datetime import datetime, timedelta, timezone

import pytest
from langgraph.store.base import (
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    PutOp,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from benchmarks import langgraph_store
from memcroft import InvalidRequestError, Memcroft, TooLargeError, UnavailableError
from memcroft.engine.access import Keys
from memcroft_langgraph import IncompleteSearchWarning, MemcroftStore
from tests.support.talk import user

ANN, BOB = ("memories", "ann"), ("memories", "bob")
LABELS = ["a", "ab", "A", "a/b", "%2F", "a:b", "é "]
SCALARS = [0, 1, 1.0, 0.5, True, None, "1", "x", "", "\ud800"]
NESTED = [[], [1, "x"], {}, {"p": 1}, {"p": 1, "q": {"r": None}}]


@pytest.fixture
def items(ann):
    return MemcroftStore(**ann.options)


def keys(found):
    return [item.key for item in found]


def random_op(rng):
    def labels(least, among=LABELS):
        return tuple(rng.choice(among[: rng.choice([2, 9])]) for _ in range(rng.randint(least, 2)))

    kind, anything, key = rng.random(), rng.choice(SCALARS + NESTED), rng.choice(["k", "K", "", "a/b"])
    if kind < 0.4:
        value = {"n": rng.choice([0, 1, 2.5, "3"]), rng.choice("vw"): anything}
        return PutOp(labels(1), key, None if kind < 0.1 else value, rng.choice([None, False, ["v"]]))
    if kind < 0.55:
        return GetOp(labels(1), key)
    if kind < 0.85:
        bounds = {
            name: rng.randint(0, 3) for name in rng.sample(["$gt", "$gte", "$lt", "$lte", "$eq", "$ne"], 2)
        }
        wanted = [None, {"v": anything}, {"w": {"$ne": anything}}, {"n": bounds}, {"v": anything, "n": 1}]
        return SearchOp(labels(0)[: rng.randint(0, 2)], rng.choice(wanted), limit=1000)
    ends = rng.sample(["prefix", "suffix"], rng.randint(0, 2))
    conditions = tuple(MatchCondition(end, labels(1, ["*", *LABELS])) for end in ends)
    return ListNamespacesOp(conditions, rng.choice([None, 1, 2]), rng.choice([2, 100]), rng.randint(0, 1))


def comparable(op, result):
    if isinstance(op, ListNamespacesOp) or result is None:
        return result
    return sorted(
        repr((one.namespace, one.key, one.value))
        for one in (result if isinstance(result, list) else [result])
    )


@pytest.mark.parametrize(
    ("kind", "batches", "options"),
    [
        ("sqlite", 150, {"space": "app"}),
        ("sqlite", 100, {"space_label": 0, "cross_spaces": True, "scope": "/my app"}),
        ("http", 50, {"space_label": 0, "cross_spaces": True}),
        ("dynamodb", 25, {"space": "app"}),
    ],
)
async def test_random_batches_agree_with_the_in_memory_store(open_store, kind, batches, options):
    store, held, rng = MemcroftStore(client=open_store(kind).client, **options), {}, random.Random(batches)
    for number in range(batches):
        ops = [random_op(rng) for _ in range(rng.randint(1, 4))]
        found = store.batch(ops) if number % 2 else await store.abatch(ops)
        for op, result in zip(ops, found, strict=True):
            # Made anew, since even a get leaves an empty namespace in it.
            reference = InMemoryStore()
            reference.batch([put for put in held.values() if put.value is not None])
            assert comparable(op, result) == comparable(op, reference.batch([op])[0]), (number, op)
        held |= {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}


def test_the_nine_cases_pass_and_the_published_table_is_current(emulator, models):
    table = langgraph_store.table(emulator.url, embedder="openai:bag@64")
    assert [row.split(" | ")[1] for row in table.splitlines()[2:]] == ["right"] * 9
    assert table in (langgraph_store.ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")


def test_pages_give_each_item_once_newest_first_and_are_short_only_at_the_end(items):
    items.batch([PutOp(ANN, str(n), {"n": n, "even": n % 2 == 0}, index=False) for n in range(250)])
    for wanted, numbers in ((None, range(249, -1, -1)), ({"even": True}, range(248, -1, -2))):
        pages = [keys(items.search(ANN, filter=wanted, limit=100, offset=start)) for start in (0, 100, 200)]
        assert pages == [list(map(str, numbers[start : start + 100])) for start in (0, 100, 200)]
    items.put(ANN, "0", {})
    assert keys(items.search(ANN, query=" ", limit=1)) == ["0"] and items.search(ANN, limit=0) == []


def test_keys_with_the_same_text_are_separate_hits_whose_scores_fall(items):
    items.batch([PutOp(ANN, key, {"text": "I fly aisle"}) for key in "abcde"])
    items.put(ANN, "tea", {"text": "Green tea only"})
    found = items.search(ANN, query="fly aisle")
    scores = [item.score for item in found]
    assert sorted(keys(found[:5])) == list("abcde") and keys(found[5:]) == ["tea"]
    assert scores == sorted(scores, reverse=True) and 0 <= scores[-1] < scores[0] <= 1
    assert keys(items.search(ANN, query="fly aisle", offset=5)) == ["tea"]


def test_query_finds_the_one_item_in_500_that_passes_and_says_when_it_is_incomplete(items, models):
    puts = [
        PutOp(ANN, str(n), {"text": "I fly aisle" if n < 499 else "Tea", "n": n}, ["text"])
        for n in range(500)
    ]
    items.batch(puts[::-1])
    assert keys(items.search(ANN, query="fly aisle", filter={"n": {"$gt": 498}})) == ["499"]
    pages = [items.search(ANN, query="fly aisle", limit=100, offset=start) for start in (0, 100, 200)]
    assert len({item.key for page in pages for item in page}) == 300
    models.down = True
    with pytest.warns(IncompleteSearchWarning):
        assert keys(items.search(ANN, query="tea", limit=1)) == ["499"]


def test_unindexed_item_is_never_ranked_or_put_in_a_prompt(items, ann):
    items.put(ANN, "seat", {"seat": "aisle", "note": {"content": "when I fly"}})
    assert "seat: aisle note: when I fly" in ann.recall("which seat when I fly?").context
    items.put(ANN, "seat", {"seat": "aisle"}, index=False)
    assert items.get(ANN, "seat").value == items.search(ANN)[0].value == {"seat": "aisle"}
    assert (
        items.search(ANN, query="seat aisle")
        == ann.recall("seat aisle item").hits
        == ann.profile().hits
        == []
    )
    assert "aisle" not in next(ann.memories()).text


def test_read_renews_an_item_by_its_own_ttl_and_an_expired_one_is_gone(open_store):
    api = open_store("http")
    ann, items = (
        api.client.space("ann"),
        MemcroftStore(client=api.client, space="ann", ttl={"default_ttl": 60}),
    )
    items.put(ANN, "k", {"text": "I fly aisle"}, ttl=600)
    items.put(BOB, "k", {"text": "Tea"})
    note = next(ann.memories(scope="/memories/ann"))

    def minutes_left_after(read, before=1):
        ann.update(note.id, expires_at=datetime.now(timezone.utc) + timedelta(minutes=before))
        assert read()
        return round((ann.get(note.id).expires_at - datetime.now(timezone.utc)) / timedelta(minutes=10)) * 10

    assert (
        minutes_left_after(lambda: items.get(ANN, "k"))
        == minutes_left_after(lambda: items.search(ANN))
        == 600
    )
    assert minutes_left_after(lambda: items.get(ANN, "k", refresh_ttl=False)) == 0
    assert minutes_left_after(lambda: items.get(ANN, "k"), before=590) == 590
    with Memcroft(api.url, api_key=Keys(api.table).create(read_only=True)) as reader:
        assert minutes_left_after(lambda: MemcroftStore(client=reader, space="ann").get(ANN, "k")) == 0
    assert items.get(ANN, "k").updated_at == note.at
    ann.update(note.id, expires_at=datetime.now(timezone.utc))
    assert items.get(ANN, "k") is None and items.search(ANN) == items.search(ANN, query="aisle") == []
    assert items.list_namespaces() == [BOB] and next(ann.memories()).expires_at is not None


@pytest.mark.parametrize("label", [1, lambda namespace: namespace[1]])
def test_space_label_keeps_users_apart_unless_crossing_is_asked_for(local_store, label):
    client = local_store.client
    items, across = (MemcroftStore(client=client, space_label=label, cross_spaces=c) for c in (False, True))
    MemcroftStore(client=client, space="other").put(ANN, "another store's", {"text": "I fly"})
    items.batch([PutOp(ANN, "a", {"text": "I fly aisle"}), PutOp(BOB, "b", {"text": "I fly at the window"})])
    for refused in (
        lambda: items.search(("memories",)),
        lambda: items.list_namespaces(prefix=("memories", "*")),
        lambda: across.put(("memories",), "k", {}),
    ):
        with pytest.raises(InvalidNamespaceError, match="space"):
            refused()
    assert items.list_namespaces(prefix=("*", "bob")) == [BOB]
    assert keys(across.search((), query="fly aisle")) == ["a", "b"]
    client.space("ann").erase()
    assert keys(across.search(())) == ["b"] and across.list_namespaces() == [BOB]


def test_search_gives_only_the_stores_own_items(items, ann):
    ann.persist([user("I fly aisle")], scope="/memories/ann/turns")
    ann.remember("I fly aisle", scope="/memories/ann", payload=b"opaque")
    items.put(ANN, "k", {"kind": "Memory", "content": "I fly aisle"})
    assert keys(items.search(ANN, query="fly aisle")) == keys(items.search(())) == ["k"]
    assert items.list_namespaces() == [ANN]


def test_large_file_comes_back_and_a_batch_with_a_bad_value_writes_nothing(open_store):
    items = MemcroftStore(client=open_store("sqlite", embedder="openai:bag@3072").client, space="ann")
    file = {"content": [f"line {n} of the notes" for n in range(10_000)]}
    items.put(ANN, "/notes.md", file)
    assert items.get(ANN, "/notes.md").value == file
    for error, put in (
        (TooLargeError, PutOp(ANN, "k", {"content": "x" * 300_000})),
        (InvalidRequestError, PutOp(ANN, "k", {"when": object()})),
        (InvalidRequestError, PutOp(ANN, "k", {}, ttl=-1)),
        (InvalidNamespaceError, PutOp(("a", ""), "k", {})),
        (InvalidNamespaceError, PutOp(("\ud800",), "k", {})),
        (TooLargeError, PutOp(("a",) * 40, "k", {}, index=False)),
    ):
        with pytest.raises(error):
            items.batch([PutOp(ANN, "first", {"text": "x"}), put])
    assert keys(items.search(())) == ["/notes.md"]


def test_a_redacting_store_keeps_a_password_out_of_the_indexed_fields_too(open_store):
    store = open_store("sqlite", secrets="redact")
    items = MemcroftStore(client=store.client, space="ann", index=["site", "logins[*].password"])
    items.put(ANN, "k", {"site": "router", "logins": [{"password": "Tr0ub4dor&3"}]})
    assert keys(items.search(ANN, query="router")) == ["k"] and "Tr0ub4dor" not in store.raw()


@pytest.mark.parametrize("search", [{"query": 5}, {"filter": "aisle"}])
def test_a_search_of_the_wrong_type_is_refused(items, search):
    with pytest.raises(InvalidRequestError, match="must be"):
        items.search(ANN, **search)


def test_bad_options_filters_and_outages_raise(api):
    client = api.options()["client"]
    for options in (
        {},
        {"space": "a", "space_label": 1},
        {"space_label": -1},
        {"space": "a", "index": {"dims": 3}},
    ):
        with pytest.raises(InvalidRequestError):
            MemcroftStore(client=client, **options)
    items = MemcroftStore(client=client, space="ann", timeout=2)
    with pytest.raises(InvalidRequestError, match="operators"):
        items.search(ANN, filter={"n": {"$in": [1]}})
    items.batch([PutOp(ANN, "dated", {"day": "2026-02-01"}), PutOp(ANN, "undated", {})])
    assert keys(items.search(ANN, filter={"day": {"$gt": "2026-01-01"}})) == ["dated"]
    api.refused = {"*"}
    with pytest.raises(UnavailableError):
        items.get(ANN, "dated")


def test_before_save_and_a_redacting_store_change_the_value_and_keep_the_key(open_store):
    def hook(text):
        return None if "diagnosis" in text else text.replace("Oslo", "[city]")

    store = open_store("sqlite", secrets="redact")
    items = MemcroftStore(client=store.client, space="ann", before_save=hook)
    items.put(ANN, "Home", {"type": "Oslo", "password": "Tr0ub4dor&3"}, ttl=60)
    [item] = items.search(ANN, query="city")
    assert (item.key, item.value) == ("Home", {"type": "[city]", "password": "[redacted password]"})
    assert "Oslo" not in store.raw() and "Tr0ub4dor" not in store.raw()
    items.put(ANN, "Home", {"text": "My diagnosis"})
    assert items.get(ANN, "Home") is None


def test_after_a_merge_a_key_that_both_spaces_had_keeps_the_accounts_value(local_store):
    stores = {name: MemcroftStore(client=local_store.client, space=name) for name in ("ann", "visitor")}
    for name, store in stores.items():
        store.put(ANN, "seat", {"by": name})
    stores["visitor"].put(ANN, "meal", {"by": "visitor"})
    local_store.client.space("ann").merge_from("visitor")
    found = {item.key: item.value["by"] for item in stores["ann"].search(ANN)}
    assert found == {"seat": "ann", "meal": "visitor"}
    stores["ann"].delete(ANN, "seat")
    assert [item.key for item in stores["ann"].search(ANN)] == ["meal"]


def test_secret_comes_back_exact_from_the_store_and_masked_in_a_prompt(ann):
    value, store = {"password": "Tr0ub4dor&3", "card": "4111 1111 1111 1111"}, MemcroftStore(**ann.options)
    store.put(("logins",), "wifi", value)
    assert store.get(("logins",), "wifi").value == value
    context = ann.recall("my password and card").context
    assert "[redacted" in context and "Tr0ub4dor" not in context and "4111 1111" not in context
