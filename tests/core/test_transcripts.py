import os
from datetime import datetime, timezone

import pytest

from memcroft import ConflictError, InvalidRequestError, limits
from tests.support.talk import assistant, contents, texts, user


def test_a_later_conversation_recalls_a_turn_with_where_it_came_from(store, ann):
    said = user("I fly aisle.", name="Ann", at="2023-05-07T10:00:00+02:00", metadata={"channel": "web"})
    ann.persist([said, assistant("Noted.")], session="trip")
    found = store.client.space("ann").recall("do I fly aisle or window?", limit=5)
    memory = found.hits[0].memory
    assert (memory.text, memory.kind, memory.metadata) == ("I fly aisle.", "turn", {"channel": "web"})
    assert memory.at == datetime(2023, 5, 7, 8, tzinfo=timezone.utc)
    source = memory.source
    assert (source.surface, source.session, source.seq, source.role, source.name) == (
        "api",
        "trip",
        1,
        "user",
        "Ann",
    )
    assert found.complete and 0 < found.hits[0].similarity <= 1
    assert "2023-05-07" in found.context and "trip" in found.context and "I fly aisle." in found.context


def test_a_transcript_keeps_everything_but_only_what_was_said_is_recallable(ann):
    call = [{"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}]
    parts = [{"type": "text", "text": "see this"}, {"type": "image_url", "image_url": {"url": "data:x"}}]
    ann.persist(
        [
            {"role": "system", "content": "be brief"},
            user(parts),
            assistant(None, tool_calls=call, refusal=None, annotations=[]),
            {"role": "tool", "content": "secret result", "tool_call_id": "c1"},
            assistant("Thought: hm\nAnswer: a cat", index_text="a cat", payload=b"\x00\n\xff"),
            user("off the record", index=False, payload=b""),
        ]
    )
    history = ann.history()
    assert [message.seq for message in history] == [1, 2, 3, 4, 5, 6]
    assert (history[1].content, history[2].tool_calls, history[3].tool_call_id) == (parts, call, "c1")
    assert [message.payload for message in history[3:]] == [None, b"\x00\n\xff", b""]
    assert texts(ann.memories(kinds=["turn"])) == ["a cat", "see this"]


def test_twenty_quick_messages_are_kept_in_order(ann):
    for number in range(20):
        ann.persist([user(f"line {number}")], "quick")
    assert contents(ann.history("quick")) == [f"line {number}" for number in range(20)]
    assert texts(ann.memories(oldest_first=True)) == contents(ann.history("quick"))


def test_a_list_longer_than_one_request_is_split_and_kept_in_order(ann):
    lines = [f"line {number}" for number in range(130)]
    assert len(ann.persist(map(user, lines), key="import").receipts) == 130
    assert {receipt.status for receipt in ann.persist(map(user, lines), key="import").receipts} == {
        "replayed"
    }
    assert contents(ann.history()) == lines


def test_large_messages_come_back_exactly_and_leave_nothing_when_forgotten(store, ann):
    text = 'start "é" ' + "filler words " * 80_000 + "the island is zanzibar"
    image = os.urandom(3_000_000)
    ann.persist([user(text), user("a picture", payload=image), assistant("thanks")])
    assert [(one.content, one.payload) for one in ann.history()] == [
        (text, None),
        ("a picture", image),
        ("thanks", None),
    ]
    found = ann.recall("island zanzibar")
    assert found.hits[0].memory.source.seq == 1 and "zanzibar" in found.context
    assert ann.forget(session="default") == limits.MESSAGE_TURNS + 2
    ann.wait()
    assert "filler" not in store.raw() and "'b#" not in store.raw()


def test_archiving_empties_the_window_and_keeps_history_and_recall(ann):
    state = ann.persist([user("I keep bees"), assistant("lovely"), user("and hens")]).session
    assert ann.archive(through=2, if_version=state.version).archived_through == 2
    assert contents(ann.history(active=True)) == ["and hens"]
    assert [message.archived for message in ann.history()] == [True, True, False]
    assert texts(ann.recall("bees hens", window="default"))[0] == "I keep bees"
    assert "and hens" not in ann.recall("bees hens", window="default").context
    ann.persist([user("fresh start")], mode="new_window")
    assert contents(ann.history(active=True)) == ["fresh start"] and ann.count() == 4


def test_an_edit_against_an_old_version_changes_nothing(ann):
    old = ann.persist([user("one")], if_version=0).session.version
    ann.persist([user("two")], if_version=old)
    for edit in (
        lambda: ann.persist([user("three")], if_version=old),
        lambda: ann.persist([], mode="replace", if_version=old),
        lambda: ann.archive(if_version=old),
        lambda: ann.remove_messages("default", [1], if_version=old),
    ):
        with pytest.raises(ConflictError, match="version"):
            edit()
    assert contents(ann.history(active=True)) == ["one", "two"]


def test_replacing_and_removing_forget_the_turns_and_never_reuse_a_number(store, ann):
    ann.persist([user(f"marker {number}", key=f"k{number}") for number in range(30)])
    ann.persist([user("kept", key="k0"), assistant("doomed"), user("also kept")], mode="replace")
    assert ann.remove_messages("default", [32, 32, 99]).count == 2
    assert [(one.seq, one.content) for one in ann.history()] == [(31, "kept"), (33, "also kept")]
    assert texts(ann.memories()) == ["also kept", "kept"]
    assert "marker" not in store.raw() and "doomed" not in store.raw()
    ann.persist([], mode="replace")
    assert ann.sessions() == [] and ann.persist([user("again")]).receipts[0].seq == 34


def test_sessions_are_listed_latest_first(ann):
    for name in ("a", "b/c#d", "a"):
        ann.persist([user("hello")], name)
    assert [(one.name, one.count, one.surfaces) for one in ann.sessions()] == [
        ("a", 2, ["api"]),
        ("b/c#d", 1, ["api"]),
    ]
    assert ann.history("unknown") == [] and ann.transcript("unknown").session.version == 0


def test_a_short_timeout_is_enough_to_remove_messages(open_store):
    client = open_store("sqlite").client
    client.space("ann").persist([user("one"), user("two")])
    assert client.with_options(timeout=4.9).space("ann").remove_messages("default", [1]).count == 1


def test_last_gives_the_newest_messages_that_are_left(ann):
    ann.persist([user(str(n), index=False) for n in range(1, 9)])
    ann.remove_messages("default", [7])
    ann.archive(through=5)
    assert contents(ann.history(last=3)) == ["5", "6", "8"]
    assert contents(ann.history(last=3, active=True)) == contents(ann.history(last=3, after=5)) == ["6", "8"]
    assert len(ann.history(last=1000)) == 7 and ann.history("other", last=1) == []
    with pytest.raises(InvalidRequestError, match="last"):
        ann.history(last=0)


def test_last_goes_on_past_one_page(local_store):
    ann = local_store.client.space("ann")
    ann.persist([user(str(n), index=False, payload=bytes(1_200_000)) for n in range(7)])
    assert contents(ann.history(last=6)) == list("123456")
