import pytest

from memcroft import AsyncMemcroft, InvalidRequestError, Memcroft
from tests.support.command import memcroft, memcroft_json
from tests.support.talk import assistant, call, calling, contents, result, texts, user

DIVORCE = [
    "My divorce is going badly.",
    "I am sorry to hear that.",
    "My ex-wife wants full custody of the kids.",
    "That must be hard. Do you have a lawyer?",
    "Yes, my lawyer says the custody hearing is in March.",
]
SMALL_TALK = [
    "Thanks!",
    "You're welcome.",
    "Nice weather today, isn't it?",
    "It is sunny.",
    "I need a pasta recipe.",
]


def talk(lines):
    return [(assistant if number % 2 else user)(line) for number, line in enumerate(lines)]


def test_it_changes_nothing_and_shows_what_the_forget_then_does(store, ann):
    ann.remember("Lives in Oslo", id="oslo", at="2020-01-01")
    said = talk(["I moved to Lima", "Welcome there", "I keep bees", "Nice"])
    moved, _, bees, _ = (one.turn for one in ann.persist(said, "s").receipts)
    ann.remember("Lives in Lima", id="lima", sources=[moved], supersedes="oslo")
    ann.remember("Needs a visa", sources=["lima"])
    for source in (moved, bees):
        ann.remember("Is busy", sources=[source])
    ann.wait()
    before, raw = {one.id for one in ann.memories(include_superseded=True)}, store.raw()

    found = ann.preview_forget(ids=[moved])
    assert store.raw() == raw and found.complete
    assert (texts(found.memories), texts(found.replies)) == (["I moved to Lima"], ["Welcome there"])
    assert texts(found.dependent_facts) == ["Lives in Lima", "Needs a visa"]
    assert texts(found.current_again) == ["Lives in Oslo"]
    assert texts(ann.preview_forget(about="bees").memories) == ["I keep bees"]

    ann.forget(ids=[moved])
    gone = before - {one.id for one in ann.memories(include_superseded=True)}
    assert gone == {one.id for one in found.memories + found.dependent_facts + found.replies}
    assert ann.get("oslo").superseded_by is None


async def test_filters_privacy_and_a_missing_filter(local_store):
    ann = AsyncMemcroft(local_store.client).space("ann")
    await ann.remember("Owes rent", scope="/money")
    await ann.remember("Rent fraud suspected", scope="/money", private=True, owner="staff")
    await ann.remember("Pays rent for a boat", scope="/boat")
    for topic in (None, "rent"):
        views = [{}, {"include_private": False}, {"include_private": False, "viewer": "staff"}]
        found = [await ann.preview_forget(about=topic, scope="/money", **view) for view in views]
        assert [len(one.memories) for one in found] == [2, 1, 2]
    with pytest.raises(InvalidRequestError, match="needs a filter"):
        await ann.preview_forget()


def test_a_large_topic_is_found_whole_and_a_preview_past_its_limit_says_so(local_store, monkeypatch):
    ann = local_store.client.space("ann")
    ann.remember_many([{"text": "I keep bees"}] * 130 + [{"text": "Likes tea"}])
    found = ann.preview_forget(about="bees")
    assert (len(found.memories), found.complete) == (130, True)
    monkeypatch.setattr("memcroft.limits.PAGE", 50)
    found = ann.preview_forget(scope="/")
    assert (len(found.memories), found.complete) == (50, False) and "Narrow it" in found.warnings[0]


def test_a_topic_takes_in_the_related_turns_nearby_and_no_small_talk(tmp_path):
    with Memcroft(f"sqlite:///{tmp_path}/memory.db", embedder="local") as client:
        ann = client.space("ann")
        ann.persist(talk(["Good morning", "Hello!", *DIVORCE, "Good luck.", *SMALL_TALK]), "monday")
        ann.persist(talk(["My sister's wedding is in June.", "Lovely."]), "friday")
        found = ann.preview_forget(about="my divorce")
        assert [one.text for one in found.memories if one.source.role == "user"] == DIVORCE[::2]
        assert sorted(texts(found.memories + found.replies)) == sorted([*DIVORCE, "Good luck."])
        assert ann.preview_forget(about="my motorbike").memories == []


def test_the_command_shows_then_asks_and_a_dry_run_only_shows(local_store):
    ann, forget = local_store.client.space("ann"), ("--url", local_store.url, "forget", "--space", "ann")
    ann.persist(talk(["I keep bees", "How sweet", "Tea please"]))
    assert len(memcroft_json(*forget, "--session", "default", "--dry-run")["memories"]) == 3
    declined = memcroft(*forget, "--about", "bees", stdin="n\n", status=1)
    assert "How sweet" in declined.stdout and "Forget 2 memories" in declined.stderr and ann.count() == 3
    assert memcroft_json(*forget, "--about", "bees", "--yes") == {"forgotten": 2}
    assert contents(ann.history()) == ["Tea please"]


def test_a_topic_is_found_in_the_name_of_a_scope_or_a_category(ann):
    ann.remember("Hearing on 3 March", scope="/legal/divorce-2024/court")
    ann.remember("Kim charges by the hour", categories=["divorce_costs"])
    ann.remember("Lease ends in May", scope="/legal/flat", categories=["costs"])
    found = ann.preview_forget(about="my divorce")
    assert texts(found.memories) == ["Hearing on 3 March", "Kim charges by the hour"]
    assert texts(ann.preview_forget(about="my divorce", scope="/legal").memories) == ["Hearing on 3 March"]
    assert ann.preview_forget(about="legal", scope="/legal").memories == []


def test_a_topic_that_only_a_tool_names_goes_with_its_exchange(ann):
    booking = [calling(call("a", "book", matter="divorce")), result("a", "Kim, Tuesday")]
    ann.persist(
        [*talk(["I keep bees", "Nice"]), user("Book what we spoke of"), *booking, assistant("Booked")]
    )
    found = ann.preview_forget(about="divorce")
    assert [one.seq for one in found.messages] == [4, 5]
    ann.forget(ids=[one.id for one in found.memories + found.replies])
    assert contents(ann.history()) == ["I keep bees", "Nice"] and ann.count() == 2
