"""A user's message, its tool traffic and its reply belong together."""

import json

import pytest

from tests.support.command import memcroft
from tests.support.talk import assistant, contents, texts, user

CALL = {"id": "1", "type": "function", "function": {"name": "lab", "arguments": '{"test": "biopsy"}'}}
RESULTS = {
    "openai": {"role": "tool", "tool_call_id": "1", "content": "biopsy: malignant"},
    "anthropic": user([{"type": "tool_result", "tool_use_id": "1", "content": "biopsy: malignant"}]),
    "converse": user([{"toolResult": {"toolUseId": "1", "content": [{"text": "biopsy: malignant"}]}}]),
}
LATER = [user("I need a pasta recipe"), assistant("Try carbonara")]


def visit(space, form="openai", *, said=None, **options):
    """Returns the ids of the question's turn and of the reply's."""
    messages = [
        user("Check my biopsy"),
        assistant(said, tool_calls=[CALL]),
        RESULTS[form],
        assistant("It is back"),
    ]
    return [receipt.turn for receipt in space.persist(messages, **options).receipts if receipt.turn]


@pytest.mark.parametrize(
    "filters",
    [
        {"scope": "/health"},
        {"until": "2021-01-01"},
        {"metadata": {"case": 7}},
        {"scope": "/", "since": "2019-01-01", "until": "2021-01-01"},
    ],
)
def test_a_filter_reaches_the_messages_that_have_no_turn(store, ann, filters):
    unspoken = [{"role": "system", "content": "zanzibar"}, RESULTS["openai"], user("zanzibar", index=False)]
    ann.persist(
        [{**one, "at": "2020-01-01", "metadata": {"case": 7}} for one in unspoken], scope="/health/lab"
    )
    ann.persist([{"role": "system", "content": "kept"}, *LATER], scope="/healthy")
    assert [one.seq for one in ann.preview_forget(**filters).messages] == [1, 2, 3]
    assert ann.forget(**filters) == 0
    assert contents(ann.history()) == ["kept", *(one["content"] for one in LATER)]
    assert "zanzibar" not in store.raw() and "malignant" not in store.raw()


@pytest.mark.parametrize("form", RESULTS)
def test_forgetting_a_question_and_its_reply_takes_the_tool_traffic(local_store, form):
    ann = local_store.client.space("ann")
    ids = visit(ann, form)
    ann.persist(LATER)
    assert ann.forget(ids=ids) == 3
    assert [one.seq for one in ann.history()] == [5, 6] and ann.count() == 2
    assert "biopsy" not in local_store.raw() and not local_store.faults()


@pytest.mark.parametrize("form", RESULTS)
def test_no_result_is_left_without_its_call(local_store, form):
    ann = local_store.client.space("ann")
    ann.forget(ids=visit(ann, form, said="Looking now")[1:2])
    assert contents(ann.history()) == ["Check my biopsy", "It is back"]


@pytest.mark.parametrize("how", ["forget", "remove"])
def test_the_reply_to_a_forgotten_message_leaves_recall_and_stays_in_the_transcript(store, ann, how):
    question, reply = visit(ann)
    ann.remember("Has a result", sources=[reply])
    ann.persist(LATER)
    found = ann.preview_forget(ids=[question])
    assert (texts(found.replies), texts(found.dependent_facts), found.messages) == (
        ["It is back"],
        ['lab(test="biopsy")\n→ biopsy: malignant', "Has a result"],
        [],
    )
    backup = list(ann.export())

    ann.forget(ids=[question]) if how == "forget" else ann.remove_messages("default", [1])
    assert ann.restore(backup).stored == 0
    store.client.space("copy").restore(ann.export())
    for space in (ann, store.client.space("copy")):
        assert texts(space.memories()) == ["Try carbonara", "I need a pasta recipe"]
        assert [one.seq for one in space.history()] == [2, 3, 4, 5, 6]
    assert "It is back" not in ann.recall("It is back").context and not store.faults()


def test_what_came_of_a_moved_message_rests_on_its_copy(store, ann):
    said = [user("I am allergic to nuts"), user("I keep bees"), user("I live in Leeds")]
    _, bees, leeds = (receipt.turn for receipt in ann.persist(said).receipts)
    ann.propose_profile("allergies", "nuts", quote="allergic to nuts")
    ann.forget(ids=[ann.remember("Keeps bees", sources=[bees]).id])
    ann.remember("Lives in Leeds", sources=[leeds])
    copy = ann.persist(said[:2]).receipts[0].turn
    ann.remove_messages("default", [1, 2, 3], keep_replies=True)

    (value,) = ann.memories(kinds=["fact"])
    assert (value.text, value.source.memories, value.source.seq) == ("allergies: nuts", [copy], 4)
    turns = [entry["turn"] for entry in ann.export() if entry["type"] == "message"]
    assert [turn.get("extract", True) for turn in turns] == [True, False]
    ann.forget(ids=[copy])
    assert not ann.profile().fields and not store.faults()


def test_a_message_that_is_only_moved_can_leave_its_reply_in_recall(local_store):
    ann = local_store.client.space("ann")
    visit(ann)
    ann.remove_messages("default", [1], keep_replies=True)
    assert texts(ann.memories(kinds=["turn"])) == ["It is back"] and "Check my" not in local_store.raw()


def test_a_reply_answers_the_messages_just_before_it_and_no_older_ones(local_store):
    ann = local_store.client.space("ann")
    said = [
        user("Unanswered", at="2020-01-01"),
        user("I am diabetic"),
        user("Any tips?"),
        assistant("For diabetes"),
    ]
    old, first, *_ = (receipt.turn for receipt in ann.persist(said).receipts)
    ann.forget(ids=[old])
    assert ann.count() == 3
    ann.forget(ids=[first])
    assert texts(ann.memories()) == ["Any tips?"]


def test_a_reply_that_comes_after_its_question_was_forgotten_makes_no_turn(local_store):
    ann = local_store.client.space("ann")
    ann.forget(ids=[ann.persist([user("I am diabetic")]).receipts[0].turn])
    assert "cannot be recalled" in ann.persist([assistant("So you are diabetic")]).warnings[0]
    assert not ann.persist(LATER).warnings and ann.count() == 2


def test_the_rest_of_a_reply_in_several_messages_makes_no_turn_either(local_store):
    ann = local_store.client.space("ann")
    ann.forget(ids=[ann.persist([user("I am diabetic"), assistant("I see")]).receipts[0].turn])
    ann.persist([assistant("With diabetes, avoid sugar")])
    assert ann.count() == 0


def test_words_before_a_tool_call_are_not_the_awaited_reply(local_store):
    ann = local_store.client.space("ann")
    ann.forget(
        ids=[ann.persist([user("Check my biopsy"), assistant("Looking", tool_calls=[CALL])]).receipts[0].turn]
    )
    ann.persist([RESULTS["anthropic"], assistant("Your biopsy is back")])
    ann.persist([user([{"image": {}}]), assistant("That is a fern")])
    assert texts(ann.memories()) == ["That is a fern"]


@pytest.mark.parametrize("form", ["anthropic", "converse"])
def test_a_users_words_beside_a_result_stay_when_the_result_goes(local_store, form):
    ann, words = local_store.client.space("ann"), {"type": "text", "text": "Keep it short"}
    said = [
        user("Check it"),
        assistant(None, tool_calls=[CALL]),
        user([*RESULTS[form]["content"], words]),
        assistant("Bad"),
    ]
    turns = [receipt.turn for receipt in ann.persist(said).receipts]
    ann.forget(ids=[turns[0], turns[3]])
    assert contents(ann.history()) == [[words]] and texts(ann.memories()) == ["Keep it short"]


def test_a_topic_is_listed_and_forgotten_with_its_tool_traffic(local_store):
    ann = local_store.client.space("ann")
    visit(ann)
    ann.persist(LATER)
    found = ann.preview_forget(about="biopsy")
    assert [(one.role, one.text) for one in found.messages] == [
        ("assistant", 'lab {"test": "biopsy"}'),
        ("tool", "biopsy: malignant"),
    ]
    done = memcroft("--url", local_store.url, "forget", "-s", "ann", "--about", "biopsy", "--yes")
    assert "biopsy: malignant" in done.stdout
    assert [one.seq for one in ann.history()] == [5, 6]


@pytest.mark.parametrize(
    "old",
    [
        "My locker is 418",
        [{"text": "My locker is 418"}, {"image": {}}, {"text": "Yes, 418"}],
        "My locker is 418. " * 5000,
    ],
    ids=["text", "parts", "large"],
)
def test_an_updated_turns_old_words_are_gone_from_its_message_too(store, ann, old):
    payload = b"app/1\n" + json.dumps({"role": "user", "blocks": old}).encode()
    said = [user(old, payload=payload), assistant("Noted"), assistant("So it is 418")]
    turn = ann.update(ann.persist(said).receipts[0].turn, text="My locker is 481")
    ann.wait()
    copy = store.client.space("copy")
    copy.restore(ann.export())
    for space in (ann, copy):
        message = space.history()[0]
        assert "My locker is 481" in str(message.content) and b"My locker is 481" in message.payload
        assert "418" not in repr([message.content, message.payload, texts(space.memories())])
        assert message.edited and space.get(turn.id).edited and space.count() == 2


def test_updating_a_turn_made_from_index_text_leaves_its_message(local_store):
    ann = local_store.client.space("ann")
    ann.update(ann.persist([user("See below", index_text="A photo of a dog")]).receipts[0].turn, text="A cat")
    assert contents(ann.history()) == ["See below"]
