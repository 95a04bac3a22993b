"""The briefing's last conversation, and the summaries that an extractor keeps. Its replies are scripted."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from tests.support.extraction import fact
from tests.support.faults import Time
from tests.support.talk import assistant, call, calling, result, user


def talk(space, session, *said, day=1, **options):
    start = datetime(2026, 3, day, 9, tzinfo=timezone.utc)
    messages = [
        (user, assistant)[n % 2](text, at=start + timedelta(minutes=n)) for n, text in enumerate(said)
    ]
    return [receipt.turn for receipt in space.persist(messages, session, **options).receipts]


def last(space, *messages, session="new", **options):
    told = space.briefing(list(messages) or [user("hi")], session, **options)
    return [line.text for one in told.sections if one.name == "last_conversation" for line in one.lines]


BOOTS = [
    "hi",
    "Hello!",
    "my boots leak",
    "Which order?",
    "A-1042",
    "Found it",
    "size 40 then",
    "Ordered",
    "thanks",
    "Bye",
]
ENDS = ["my boots leak", "Which order?", "size 40 then", "Ordered"]


@pytest.fixture
def local(local_store):
    return local_store.client.space("ann")


def test_with_no_extractor_it_is_the_first_and_last_exchange_whatever_is_typed(ann):
    talk(ann, "older", "my coat is torn", "Sorry")
    talk(ann, "boots", *BOOTS, day=2)
    for opening in ("hi", "where were we?", "wo waren wir?", "我们说到哪了", "What do you know about me?"):
        assert last(ann, user(opening)) == ENDS
    assert "- [2026-03-02 | user | at the start] my boots leak" in ann.briefing([user("hi")], "new").context


def test_a_long_session_still_shows_how_it_began_and_long_messages_are_cut(local):
    talk(local, "long", *(f"message {n} " + "word " * 300 for n in range(150)))
    lines = last(local)
    assert [line.split()[1] for line in lines] == ["0", "1", "148", "149"] and len("".join(lines)) < 1200


def test_a_greeting_is_no_conversation(local):
    talk(local, "only", "hi", "Hello")
    assert not last(local)
    talk(local, "boots", *BOOTS, day=2)
    for day in range(3, 20):
        talk(local, f"again {day}", "hello", "Hi, how can I help?", day=day)
    assert last(local) == ENDS


def test_the_endless_session_is_divided_at_its_pauses(local):
    talk(local, "default", "my coat is torn", "Sorry")
    talk(local, "default", *BOOTS, day=2)
    assert last(local, session="default") == ENDS
    now = [user("and my hat?"), assistant("It has shipped")]
    local.persist(now)
    assert last(local, *now, user("good"), session="default") == ENDS


def test_the_present_conversation_is_not_the_last_and_ends_the_section_once_it_is_long(local):
    talk(local, "boots", *BOOTS)
    local.persist([user("my hat is lost")], "new")
    assert last(local, user("my hat is lost")) == last(local, user("my hat is lost"), window="new") == ENDS
    local.persist([user(f"point {n}") for n in range(20)], "new")
    assert not last(local, user("point 19"), user("so?"))


def test_one_that_may_still_be_running_says_so(local):
    local.persist([user("my hat is lost")], "phone")
    assert "may still be going on elsewhere" in local.briefing([user("hi")], "web").context


def test_it_keeps_to_the_scope_and_the_viewer_and_what_is_not_forgotten(local):
    turns = talk(local, "boots", *BOOTS, scope="/shop")
    talk(local, "loan", "I need a loan", "How much?", day=2, scope="/bank")
    assert last(local, scope="/shop") == ENDS and not last(local, scope="/other")
    local.update(turns[6], private=True, owner="staff")
    assert "size 40 then" not in last(local, scope="/shop")
    assert last(local, scope="/shop", viewer="staff") == ENDS
    local.forget(ids=[turns[2]])
    assert "my boots leak" not in last(local, scope="/shop")


def test_its_lines_are_taken_out_of_a_message_that_quotes_them(local_store, local):
    talk(local, "boots", *BOOTS)
    local.persist([calling(call("1", "send", to="Elm Street")), result("1", "sent")], "boots")
    local.persist([user(local.briefing([user("hi")], "new").context + "\n\nhello again")], "new")
    assert [one.text for one in local.memories(session="new")] == ["hello again"]
    local.forget(session="boots")
    assert "leak" not in local_store.raw() and "Elm" not in local_store.raw()


def test_a_session_says_when_its_messages_were_said(local):
    talk(local, "boots", *BOOTS)
    (session,) = local.sessions()
    assert (f"{session.first_at:%F %R}", f"{session.last_at:%R}") == ("2026-03-01 09:00", "09:09")


def summarise(system, prompt):
    """Plays a model that tells what the user said, after what it was told of earlier turns."""
    asked = json.loads(prompt)
    said = [turn["text"] for turn in asked["turns"] if turn["role"] == "user"]
    return {"facts": [], "summary": "; ".join([*filter(None, [asked.get("summary")]), *said])}


def summaries(space):
    space.wait()
    return [one.text for one in space.memories(kinds=["summary"], oldest_first=True)]


def calls(models):
    return sum(request.kind == "chat" for request in models.requests)


class TestSummaries:
    @pytest.fixture
    def store(self, open_store, models, request):
        models.chat = summarise
        return open_store(getattr(request, "param", "sqlite"), extractor="openai:small")

    @pytest.mark.parametrize("store", ["sqlite", "dynamodb", "hostile"], indirect=True)
    def test_the_call_for_facts_keeps_one_up_for_each_conversation(self, store, ann, models):
        for day, text in [(1, "my coat is torn"), (2, "my boots leak"), (2, "size 40 then")]:
            talk(ann, "default", text, "Noted", day=day)
            ann.wait()
        assert summaries(ann) == ["my coat is torn", "my boots leak; size 40 then"] and calls(models) == 3
        assert last(ann) == [ann.sessions()[0].summary] == ["my boots leak; size 40 then"]
        assert ann.recall("coat", kinds=["summary"]).hits[0].memory.text == "my coat is torn"
        ann.remove_messages("default", [3])
        assert summaries(ann) == ["my coat is torn", "size 40 then"] and not store.faults()

    def test_what_it_does_not_cover_yet_is_shown_beside_it(self, ann):
        talk(ann, "boots", "my boots leak", "Noted")
        ann.wait()
        talk(ann, "boots", "size 40 then", "Ordered", extract=False)
        assert last(ann) == ["my boots leak", "size 40 then", "Ordered"]

    def test_that_of_the_present_conversation_is_not_recalled(self, ann):
        said = [user("my boots leak"), assistant("Noted")]
        ann.persist(said, "new")
        assert summaries(ann) and not ann.briefing([*said, user("do my boots leak?")], "new").hits

    @pytest.mark.parametrize(
        ("change", "rest"),
        [
            (lambda ann, turn: ann.forget(ids=[turn]), "my boots leak"),
            (lambda ann, turn: ann.update(turn, text="I am well"), "my boots leak; I am well"),
            (lambda ann, turn: ann.update(turn, private=True), "my boots leak"),
            (lambda ann, turn: ann.redact("diabetic"), "my boots leak; I am [redacted]"),
        ],
    )
    def test_it_goes_at_once_with_any_message_and_is_written_again(self, store, ann, change, rest):
        turns = talk(ann, "boots", "my boots leak", "Noted", "I am diabetic", "I see")
        ann.wait()
        change(ann, turns[2])
        assert not ann.count(kinds=["summary"]) and ann.sessions()[0].summary is None
        assert "; ".join(summaries(ann)) == rest and not store.faults()

    def test_it_goes_with_tool_traffic_that_it_covers(self, ann):
        ann.persist([user("my boots leak"), calling(call("1", "look")), result("1", "x"), assistant("Sorry")])
        assert summaries(ann)
        ann.remove_messages("default", [3])
        assert not ann.count(kinds=["summary"]) and summaries(ann)

    def test_a_message_that_expires_leaves_it(self, ann, monkeypatch):
        talk(ann, "boots", "my boots leak", "Noted")
        talk(ann, "boots", "I am diabetic", expires_at=datetime.now(timezone.utc) + timedelta(hours=1))
        assert summaries(ann) == ["my boots leak; I am diabetic"]
        Time(monkeypatch).skip(7200)
        assert "diabetic" not in ann.briefing([user("hi")], "new").context
        ann.wait()
        assert summaries(ann) == ["my boots leak"]

    def test_a_message_that_is_forgotten_while_the_model_works_does_not_get_in(self, store, ann, models):
        def slow(system, prompt):
            models.chat = summarise
            ann.remove_messages("boots", [3])
            return summarise(system, prompt)

        models.chat = slow
        talk(ann, "boots", "my boots leak", "Noted", "I am diabetic")
        assert summaries(ann) == ["my boots leak"] and "diabetic" not in store.raw()

    def test_one_that_was_forgotten_by_itself_stays_forgotten(self, ann):
        talk(ann, "boots", "my boots leak")
        assert summaries(ann)
        entries = list(ann.export())
        ann.forget(kinds=["summary"])
        ann.restore(entries)
        assert not summaries(ann)

    def test_two_scopes_in_one_batch_get_one_each(self, ann):
        talk(ann, "mixed", "my boots leak", scope="/shop")
        talk(ann, "mixed", "I need a loan", scope="/bank")
        assert summaries(ann) == ["my boots leak", "I need a loan"]
        assert last(ann, scope="/shop") == ["my boots leak"]

    @pytest.mark.parametrize("text", ["Maya says that the boots leak", "The boots of order 77123 leak"])
    def test_one_with_words_from_elsewhere_is_asked_for_again_from_the_turns_alone(self, ann, models, text):
        ann.set_profile(name="Maya")
        models.chat = lambda system, prompt: {
            "facts": [],
            "summary": text if "Maya" in prompt else "Boots leak",
        }
        talk(ann, "boots", "my boots leak")
        assert summaries(ann) == ["Boots leak"]

    def test_a_fact_that_takes_a_word_from_it_goes_with_the_turn_that_had_the_word(self, ann, models):
        turns = talk(ann, "boots", "my boots leak", "Noted", "and badly", "I see")
        ann.wait()
        models.chat = lambda system, prompt: {"facts": [fact("User wants red boots", 2)]}
        talk(ann, "boots", "I want red ones")
        ann.wait()
        assert ann.count(kinds=["fact"]) == 1
        assert [one.text for one in ann.preview_forget(ids=[turns[0]]).dependent_facts if one.kind == "fact"]

    @pytest.mark.parametrize("how", ["restore", "merge"])
    def test_a_copy_is_still_tied_to_its_messages(self, store, ann, how):
        talk(ann, "boots", "my boots leak", "Noted", "I am diabetic")
        ann.wait()
        bob = store.client.space("bob")
        bob.restore(list(ann.export())) if how == "restore" else bob.merge_from("ann")
        assert bob.sessions()[0].summary == "my boots leak; I am diabetic"
        bob.remove_messages("boots", [3])
        assert summaries(bob) == ["my boots leak"] and not store.faults("bob")

    def test_it_is_not_restored_without_one_of_its_messages(self, store, ann):
        talk(ann, "boots", "my boots leak", "Noted", "I am diabetic")
        ann.wait()
        bob = store.client.space("bob")
        bob.restore([entry for entry in ann.export() if entry.get("content") != "I am diabetic"])
        assert summaries(bob) == ["my boots leak"]


@pytest.mark.parametrize("hours", [-12, 12])
def test_a_reply_and_an_action_are_dated_by_the_users_day(local, hours):
    now = datetime.now(timezone(timedelta(hours=hours)))
    local.persist([user("my boots leak", at=now), calling(call("1", "look"))])
    local.persist([result("1", "found"), assistant("Sorry")])
    told = local.briefing([user("hi")], "new")
    assert [line.label[0] for one in told.sections for line in one.lines] == [f"{now:%F}"] * 3
