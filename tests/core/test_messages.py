"""Messages as model SDKs really give them."""

import httpx
import pytest
from pydantic import BaseModel

from memcroft import InvalidRequestError, limits
from tests.support.talk import assistant, texts, user

PEANUTS = "I am allergic to peanuts"


class TextBlock(BaseModel):
    type: str = "text"
    text: str
    citations: None = None


SPOKEN = [
    [{"text": PEANUTS}],
    [PEANUTS],
    [TextBlock(text=PEANUTS)],
    [{"image": {"format": "png", "source": {"bytes": b"\x89PNG"}}}, {"text": PEANUTS}, {"cachePoint": {}}],
    [{"guardContent": {"text": {"text": PEANUTS}}}],
    [{"citationsContent": {"content": [{"text": "I am allergic "}, {"text": "to peanuts"}]}}],
    [{"reasoningContent": {"reasoningText": {"text": "hidden"}}}, {"text": PEANUTS}],
    [{"text": "hidden", "thought": True}, {"text": PEANUTS}],
    [{"type": "reasoning", "text": "hidden"}, {"type": "text", "text": PEANUTS}],
    [{"text": PEANUTS}, {"toolUse": {"name": "hidden", "input": {}}}],
    {"type": "text", "text": PEANUTS},
    [{"type": "input_audio", "audio": "AAAA", "transcript": PEANUTS}],
    [{"type": "input_audio", "input_audio": {"data": "AAAA", "transcript": PEANUTS}}],
    [{"type": "voice_note", "text": PEANUTS}],
    f"<think>\nhidden</think>\n\n{PEANUTS}",
]


def test_the_words_of_every_form_are_recallable_and_the_workings_are_not(ann):
    persisted = ann.persist([assistant(content) for content in SPOKEN])
    assert persisted.warnings == []
    assert texts(ann.memories(kinds=["turn"])) == [PEANUTS] * len(SPOKEN)
    assert texts(ann.recall("peanuts"))[0] == PEANUTS
    assert ann.history()[0].content == [{"text": PEANUTS}]


@pytest.mark.parametrize(
    ("content", "warned"),
    [
        ([{"kind": "words", "value": PEANUTS}], True),
        ([{"type": "text", "text": {"value": PEANUTS}}], True),
        ([{"text": "see below"}, {"value": PEANUTS}], True),
        ([{"image": {}}], True),
        ([{"text": None, "inline_data": {"data": "x"}, "function_call": None}], True),
        ([{"content": PEANUTS, "cache_control": {"type": "ephemeral"}}], True),
        ([{"text": PEANUTS}, {"cachePoint": {"type": "default"}}], False),
        ([{"toolResult": {"content": [{"text": "42"}]}}], False),
        ([{"type": "tool_result", "content": "42"}], False),
    ],
)
def test_parts_that_cannot_be_read_get_a_warning(local_store, content, warned):
    ann = local_store.client.space("ann")
    assert bool(ann.persist([user(content)]).warnings) == warned
    assert not ann.persist([user(content, index=False), user(content, index_text="a picture")]).warnings


@pytest.mark.parametrize(
    ("members", "warned"),
    [
        ({"audio": {"id": "a"}, "finish_reason": "stop"}, True),
        ({"text": PEANUTS, "type": "message"}, True),
        ({"parts": [{"text": PEANUTS}]}, True),
        ({"id": "1", "function_call": {"name": "f"}}, False),
        ({"id": "1", "tool_calls": [{"id": "2"}]}, False),
        ({"reasoning_content": "hm"}, False),
        ({}, False),
    ],
)
def test_words_outside_the_content_get_a_warning(local_store, members, warned):
    ann = local_store.client.space("ann")
    assert bool(ann.persist([assistant(None, **members), assistant("", **members)]).warnings) == warned
    assert not ann.persist([assistant(PEANUTS, **members)]).warnings


def test_the_transcript_of_a_spoken_reply_is_its_turn(local_store):
    ann = local_store.client.space("ann")
    assert (
        ann.persist([assistant(None, audio={"id": "a", "data": "AAAA", "transcript": PEANUTS})]).warnings
        == []
    )
    assert texts(ann.memories()) == [PEANUTS]


def test_an_sdks_other_members_are_kept_and_exported_but_not_recallable(store, ann):
    extra = {"reasoning_content": "zanzibar " * 5000, "annotations": [{"url": "u"}], "tracking_id": "t1"}
    ann.persist([assistant("Noted.", refusal=None, metadata=None, context={"a": 1}, **extra)])
    assert texts(ann.memories()) == ["Noted."]
    copy = store.client.space("copy")
    copy.restore(ann.export())
    assert ann.history()[0].extra == copy.history()[0].extra == {**extra, "context": {"a": 1}}
    ann.erase(), copy.forget(session="default"), ann.wait()
    assert "zanzibar" not in store.raw()


def test_a_reply_object_is_a_message(local_store):
    class Reply(BaseModel):
        role: str = "assistant"
        content: str | None = None
        function_call: dict = {"name": "f"}

    ann = local_store.client.space("ann")
    ann.persist([Reply()])
    assert ann.history()[0].extra == {"function_call": {"name": "f"}}


@pytest.mark.parametrize(
    "members",
    [
        {"contnet": "x"},
        {"Content": "x"},
        {"text": "x"},
        {"parts": [{"text": "x"}]},
        {"content": "x", "indx": False},
        {"content": "x", "metdata": {"a": 1}},
        {"content": "x", "private": True},
        {"content": "x", "expires_at": "2030-01-01"},
    ],
    ids=lambda members: list(members)[-1],
)
def test_a_member_that_was_meant_as_a_field_is_refused(local_store, members):
    with pytest.raises(InvalidRequestError, match=f"{list(members)[-1]}' is not a known field"):
        local_store.client.space("ann").persist([{"role": "user", **members}])


def test_half_an_emoji_is_replaced_in_text_and_refused_in_names(store, ann):
    ann.persist([user("cut \ud83d"), assistant([{"text": "cut \ude00"}], reasoning="\ud83d")])
    assert texts(ann.memories()) == ["cut ?", "cut ?"]
    assert ann.recall("cut \ud83d").hits and store.client.embed(["cut \ud83d"])
    for message, session in (
        (user("x", name="\ud83d"), "s"),
        (user("x", key="\ud83d"), "s"),
        (user("x"), "\ud83d"),
    ):
        with pytest.raises(InvalidRequestError, match="surrogate"):
            ann.persist([message], session)


def test_over_plain_http_half_an_emoji_is_stored_and_a_dump_has_the_entries_of_an_export(open_store):
    store = open_store("http")
    with httpx.Client(base_url=store.url, headers={"Authorization": f"Bearer {store.api_key}"}) as http:
        body = rb'{"space": "ann", "messages": [{"role": "user", "content": "cut \ud83d", "tracking_id": 7}]}'
        http.post("/v1/persist", content=body).raise_for_status()
        dumped = http.post("/v1/dump", json={"space": "ann", "session": "default"}).json()
    assert dumped["entries"] == list(store.client.space("ann").export())
    assert (dumped["entries"][1]["content"], dumped["entries"][1]["extra"]) == ("cut ?", {"tracking_id": 7})


def long_message(kilobytes):
    padding = "The quarterly report discusses logistics. " * (kilobytes * 12)
    return f"{padding}My locker word is zanzibar. {padding}"


def test_every_part_of_a_long_message_is_recalled_copied_and_forgotten(store, ann):
    text = long_message(230)
    assert ann.persist([user(text), assistant("Read")]).warnings == []
    assert "".join(texts(ann.memories(oldest_first=True))[:-1]) == text
    assert "zanzibar" in ann.recall("zanzibar").context

    store.client.space("copy").restore(ann.export())
    merged = store.client.space("merged")
    merged.merge_from("copy")
    for space in (ann, merged):
        (middle,) = (one for one in space.memories() if "zanzibar" in one.text)
        assert space.forget(ids=[middle.id]) == 3
        assert space.count() == 0 and [one.seq for one in space.history()] == [2]
    assert not store.faults()


def test_a_message_too_long_for_its_turns_gets_a_warning(local_store):
    ann = local_store.client.space("ann")
    assert "start and its end" in ann.persist([user(long_message(1000))]).warnings[0]
    assert ann.count() == limits.MESSAGE_TURNS


def test_a_line_in_recalls_form_is_the_users_own_unless_it_quotes_a_memory(local_store):
    ann = local_store.client.space("ann")
    ann.remember("Takes aspirin")
    quoted, typed = ann.recall("aspirin").hits[0].line, "- [2026-03-04 | note] Started warfarin"
    ann.persist([user(f"{quoted}\n{typed}")])
    assert texts(ann.memories(kinds=["turn"])) == [typed]
