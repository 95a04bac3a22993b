"""A period that a question names is searched, and hides nothing."""

from datetime import datetime, timedelta, timezone

import pytest

from memcroft.engine.dispatch import Engine
from tests.support.faults import space_of
from tests.support.tables import CountingTable, LaggingTable
from tests.support.talk import assistant, call, calling, result, texts, user

BOILER = "The boiler makes a knocking noise when it fires up."
TOPICS = ["seedlings", "bike chain", "tax return", "piano scales", "sourdough", "tiles", "verbs", "insurance"]


def days_ago(days):
    return datetime.now(timezone.utc).replace(hour=12) - timedelta(days=days)


def add_older_chat(space, count=160):
    said = [f"We should talk about the {TOPICS[n % 8]} again, I tell you, part {n}." for n in range(count)]
    for first in range(0, count, 20):
        space.persist(
            [user(text, at=days_ago(20 + first)) for text in said[first : first + 20]], f"old-{first}"
        )


def test_a_question_with_only_a_time_finds_that_conversation(store, ann):
    add_older_chat(ann)
    ann.persist([user(BOILER, at=days_ago(1))], "heating")
    store.catch_up()
    for question in ("Recap yesterday's conversation", "What did we talk about yesterday?"):
        assert texts(ann.recall(question))[0] == BOILER
    assert (
        texts(ann.briefing([user("Tiles?"), assistant("Yes."), user("What did I tell you yesterday?")]))[0]
        == BOILER
    )


def test_the_day_before_yesterday_is_not_yesterday(ann):
    for days, dish in enumerate(["tacos", "soup", "curry"]):
        ann.persist([user(f"I had {dish} for dinner.", at=days_ago(days))], session=dish)
    assert "curry" in texts(ann.recall("What did I have for dinner the day before yesterday?"))[0]


def test_each_conversation_of_the_period_is_shown(local_store):
    ann = local_store.client.space("ann")
    ann.persist([user(f"{BOILER} It did so {n} times in a row.", at=days_ago(1)) for n in range(150)], "long")
    for topic in TOPICS[:4]:
        ann.persist([user(f"About the {topic}", at=days_ago(1) - timedelta(hours=1))], topic)
    found = ann.recall("What did we discuss yesterday?", limit=5)
    assert {hit.memory.source.session for hit in found.hits} == {"long", *TOPICS[:4]}


def test_a_periods_summaries_come_first_and_its_actions_are_found(open_store, models):
    models.chat = lambda system, prompt: {"facts": [], "summary": "The boiler makes a noise."}
    ann = open_store("sqlite", extractor="openai:small").client.space("ann")
    booked = [calling(call("1", "book_engineer", slot=9)), result("1", "booked")]
    ann.persist([one | {"at": days_ago(1)} for one in (user(BOILER), *booked)], "heating")
    ann.wait()
    found = [hit.memory.kind for hit in ann.recall("What did we talk about yesterday?").hits]
    assert found[0] == "summary" and set(found) == {"summary", "turn", "action"}


def test_it_keeps_to_every_filter_viewer_and_window(store, ann):
    add_older_chat(ann, 120)
    ann.persist([user(BOILER, at=days_ago(1))], "heating", scope="/home")
    ann.persist([user("The printer is out of toner.", at=days_ago(1))], "office", scope="/work")
    ann.remember("Owes Bob a tenner", at=days_ago(1), owner="ann", private=True)
    store.catch_up()

    def shown(**options):
        context = ann.recall("What did we talk about yesterday?", **options).context
        return {word for word in ("boiler", "printer", "tenner") if word in context}

    assert shown() == {"boiler", "printer"} and shown(viewer="ann") == {"boiler", "printer", "tenner"}
    assert shown(scope="/home") == shown(session="heating") == shown(window="office") == {"boiler"}
    assert shown(kinds=["note"], viewer="ann") == {"tenner"}
    assert shown(until=days_ago(3)) == shown(as_of=days_ago(3)) == set()


def test_it_is_found_where_an_index_cannot_search_by_time(open_store):
    store = open_store("dynamodb")
    add_older_chat(ann := store.client.space("ann"))
    ann.persist([user(BOILER, at=days_ago(1))], "heating")
    add_older_chat(ann, 20)
    store.table.equality_only = True
    engine = Engine(store.table)
    assert texts(space_of(engine).recall("What did we talk about yesterday?"))[0] == BOILER


@pytest.mark.parametrize("question", ["Did I like the song Yesterday?", "What did I say about yesterday?"])
def test_words_that_only_look_like_a_period_hide_nothing(local_store, question):
    ann = local_store.client.space("ann")
    ann.persist([user("Yesterday is a song that I like", at=days_ago(90))], "music")
    for n, topic in enumerate(TOPICS * 2):
        said = f"I did like what the {topic} man had to say in part {n}, and the song on his van's radio too"
        ann.persist([user(said, at=days_ago(1))], f"chat-{n}")
    assert "Yesterday is a song that I like" in texts(ann.recall(question, limit=3))


def test_yesterday_is_the_users_own(local_store):
    ann, tokyo = local_store.client.space("ann"), timezone(timedelta(hours=9))
    today = datetime.now(tokyo).replace(hour=0, minute=0, second=0)
    for hours, dish in ((-47, "curry"), (-25, "soup"), (-23, "tacos"), (0, "toast")):
        ann.persist([user(f"I ate {dish}.", at=today + timedelta(hours=hours))], dish)
    assert texts(ann.recall("What did I eat yesterday?"))[0] == "I ate tacos."
    assert texts(ann.recall("What did I eat yesterday?", asked_at=today + timedelta(1)))[0] == "I ate toast."
    assert (
        texts(ann.briefing([user("What did I eat yesterday?", at=today + timedelta(1))]))[0] == "I ate toast."
    )
    ann.forget(scope="/")
    assert "last_offset" not in local_store.raw()


@pytest.mark.parametrize(
    "asked_at", ["0001-01-01T00:00Z", "0001-01-09T00:00-12:00", "9999-12-31T23:59+14:00"]
)
def test_it_may_be_asked_at_any_time(ann, asked_at):
    ann.persist([user(BOILER)])
    for when in ("yesterday", "today", "last summer", "before 3 May", "since Monday", "from May to March"):
        assert BOILER in texts(ann.recall(f"What noise did the boiler make {when}?", asked_at=asked_at))


def test_it_adds_no_round_and_nothing_to_a_question_that_names_no_period(local_store):
    ann, calls = local_store.client.space("ann"), []
    add_older_chat(ann)
    ann.persist([user(BOILER, at=days_ago(1))], "heating")

    class Watching(CountingTable):
        def __getattr__(self, name):
            calls.extend([name] if name in ("get", "query", "search") else [])
            return super().__getattr__(name)

    reader = space_of(Engine(Watching(LaggingTable(local_store.table))))
    reader.recall("warm-up")
    made = []
    for question in (
        "What about the boiler?",
        "What should I do about the boiler today?",
        "Boiler, yesterday?",
    ):
        calls.clear()
        reader.recall(question)
        made.append(list(calls))
    assert made[0] == made[1] and made[2][0] == made[2][-1] == "get"
    assert made[2].count("get") == made[0].count("get") and len(made[2]) == len(made[0]) + 3
