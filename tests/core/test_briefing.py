"""One call that gives all that a model should be told."""

from datetime import datetime, timedelta, timezone

import pytest

from memcroft import AsyncMemcroft, InvalidRequestError, render_context
from memcroft.engine.dispatch import Engine
from tests.support.faults import space_of
from tests.support.tables import CountingTable, LaggingTable
from tests.support.talk import assistant, contents, texts, user


def known(store):
    ann = store.client.space("ann")
    ann.set_profile(name="Maya")
    ann.persist([user("does it have peanuts? im allergic"), user("my boots are size 39")], "march")
    ann.propose_profile("allergies", "peanuts", quote="Does it have peanuts?im allergic", session="march")
    ann.persist([user("my parcel is late")], "april")
    return ann


@pytest.fixture
def ann(local_store):
    return known(local_store)


async def test_it_opens_with_the_profile_and_ends_with_what_was_recalled(store):
    told = known(store).briefing([user("which size are my boots?")], session="today")
    profile, _, recalled = told.sections
    assert [(line.label[1], line.text) for line in profile.lines] == [
        ("set by the application", "name: Maya"),
        ("noted by the assistant", 'allergies: peanuts (their words: "does it have peanuts? im allergic")'),
    ]
    assert recalled.lines[0].text == "my boots are size 39" and told.context == render_context(told.sections)
    async with AsyncMemcroft(store.client) as client:
        again = await client.space("ann").briefing([user("which size are my boots?")], session="today")
    assert again.context == told.context


@pytest.mark.parametrize(
    "messages",
    [
        [user("hi")],
        [user("Who won the cup in 1966?")],
        [user("any allergies? peanuts? name Maya")],
        [],
        [assistant("Hello")],
    ],
)
def test_the_profile_is_the_same_whatever_is_asked_and_no_line_appears_twice(ann, messages):
    told = ann.briefing(messages)
    assert told.context.startswith(ann.briefing([user("thanks")]).context + "\n" * (len(told.sections) > 2))
    ids = [line.id for section in told.sections for line in section.lines]
    assert "Maya" in told.context and "Nothing" not in told.context and len(ids) == len(set(ids))


def test_a_user_of_whom_nothing_is_known_gets_what_a_recall_would_give(local_store):
    new = local_store.client.space("new")
    assert new.briefing([user("hi")]).context == ""
    assert new.briefing([user("Where do I live?")]).context == "Nothing relevant is known."


@pytest.mark.parametrize("asked", ["hi", "What do you remember about me?"])
def test_it_opens_with_the_users_date(ann, asked):
    def opening(hours, **more):
        day = datetime.now(timezone(timedelta(hours=hours)))
        told = ann.briefing([user(asked, **more)])
        return told.context.startswith(f"Today is {day:%A}, {day.date()}.\nAbout the user")

    assert opening(0)
    ann.persist([user("good morning", at=datetime.now(timezone(timedelta(hours=14))))])
    assert opening(14) and opening(-11, at=datetime.now(timezone(timedelta(hours=-11))))
    assert "Today" not in ann.recall("boots size").context


def test_one_budget_covers_all_and_never_says_that_nothing_is_known(ann):
    contexts = [
        (budget, ann.briefing([user("boots size?")], budget=budget).context) for budget in range(0, 700, 7)
    ]
    assert all(len(context) <= budget and "Nothing" not in context for budget, context in contexts)
    assert any("allergies: peanuts…" in context for _, context in contexts) and "39" in contexts[-1][1]


def test_only_what_the_prompt_holds_of_the_session_is_left_out(ann):
    said = [user("my coat is size 12"), assistant("Noted"), user("my hat is size 57")]
    ann.persist(said, "today")
    asked = user("which size is my coat, my hat?")
    assert {"my coat is size 12", "my hat is size 57"} <= set(texts(ann.briefing([asked], "today")))
    found = texts(ann.briefing([*said[1:], asked, {"role": "tool", "content": "x"}], "today"))
    assert "my coat is size 12" in found and "my hat is size 57" not in found


@pytest.mark.parametrize(
    "asked", ["What do you remember about me?", "what have u got on me", "Was weißt du über mich?"]
)
def test_asking_what_is_known_gets_the_profile_and_the_notes(ann, asked):
    ann.remember("Keeps bees")
    for told in (ann.briefing([user(asked)]), ann.recall(asked)):
        assert "name: Maya" in told.context and texts(told)[0] == "Keeps bees"
    assert "bees" not in ann.recall("Tell me about meerkats").context


def test_it_takes_a_query_for_each_list_more_than_a_recall_and_none_after_the_hits_are_read(local_store, ann):
    lagging, seen = LaggingTable(local_store.table), []

    class Watching(CountingTable):
        def get(self, keys):
            seen.append({key.sk[0] for key in keys})
            return self.inner.get(keys)

    reader = space_of(Engine(table := Watching(lagging)))
    reader.recall("warm-up")
    counts = []
    for call in (lambda: reader.recall("boots size"), lambda: reader.briefing([user("boots size")])):
        seen.clear()
        table.requests = 0
        call()
        counts.append((list(seen), table.requests))
    assert counts[0][0] == counts[1][0] == [{"h"}, {"m"}] and counts[1][1] == counts[0][1] + 2


def test_a_briefing_that_comes_back_in_a_message_loses_a_value_when_that_is_forgotten(local_store, ann):
    told = ann.briefing([user("hi")], kinds=[]).context
    ann.persist([{"role": "tool", "content": told}, user(f"{told}\n\nhello there")], "today")
    assert contents(ann.history("today"))[0] == told
    assert texts(ann.memories(session="today")) == ["hello there"]
    ann.set_profile(name=None)
    assert "Maya" not in local_store.raw()


def test_a_facts_quote_is_checked_and_shown_where_it_differs(ann):
    turn = ann.persist([user("No gluten for me, I’m  coeliac")]).receipts[0].turn
    fact = ann.remember("Avoids gluten", sources=[turn], quote="no gluten for me, i'm coeliac")
    assert fact.prompt_text == 'Avoids gluten (their words: "No gluten for me, I’m  coeliac")'
    assert ann.remember("no gluten", sources=[turn], quote="No gluten").prompt_text == "no gluten"
    for wrong in ({"sources": [turn], "quote": "o gluten"}, {"quote": "No gluten"}):
        with pytest.raises(InvalidRequestError, match="none of its sources"):
            ann.remember("x", **wrong)


def test_turn_that_only_opens_like_one_in_the_prompt_is_recalled(local_store):
    ann, form = local_store.client.space("ann"), "Sent from the help form of the shop. " * 8
    ann.persist([{"role": "user", "content": f"{form}My parrot is called Kiwi."}])
    assert "Kiwi" in ann.briefing([{"role": "user", "content": f"{form}What is my parrot called?"}]).context
