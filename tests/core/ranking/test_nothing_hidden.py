"""What was said can be found, however it was worded, repeated or surrounded. With the real local model."""

import base64
import random
import textwrap
from datetime import date, timedelta

import pytest

from memcroft import Memcroft
from tests.support.talk import assistant, texts, user

THINGS = ("gutters", "invoices", "ladders", "seedlings", "printers", "carpets", "badges", "parking", "lights")
REPORT = " ".join(
    f"Section {n} of the report covers the cost of {THINGS[n % 9]}, which the board will discuss in spring."
    for n in range(60)
)
IMAGE = base64.b64encode(random.Random(0).randbytes(2400)).decode()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Memcroft(f"sqlite:///{tmp_path_factory.mktemp('hidden')}/memory.db", embedder="local") as client:
        yield client


@pytest.fixture
def ann(client, request):
    return client.space(request.node.name[:100])


def chatter(space):
    remarks = ("What do {} cost?", "I ordered more {}.", "The board asked about the {}.", "Our {} are old.")
    for remark in remarks:
        space.persist([user(remark.format(thing)) for thing in THINGS], remark)


@pytest.fixture(scope="module")
def busy(client):
    space = client.space("busy")
    chatter(space)
    for text in ("My son is allergic to walnuts.", "My son is allergic to wasps too.", "I fly in seat 14C."):
        space.persist([user(text)], text)
    return space


def days(count, step=1):
    return [(date(2025, 1, 1) + timedelta(step * n)).isoformat() for n in range(count)]


MIXED = [
    ("I live in Bristol, and don't forget I'm diabetic", "Am I diabetic?"),
    ("I live in Bristol with epilepsy", "epilepsy"),
    ("I live in Bristol and I'm in IT", "Am I in IT?"),
    ("I live in Bristol，我有哮喘", "哮喘"),
]


def moved(space, said, quote=None):
    turn = space.persist([user(said, at="2024-01-01")], "old").receipts[0].turn
    old = space.remember("User lives in Bristol", sources=[turn], quote=quote)
    space.remember("User lives in Leeds", supersedes=old.id, at="2024-06-01", id="leeds")
    space.remember("User lives in Glasgow", supersedes="leeds")


@pytest.mark.parametrize(("said", "query"), MIXED)
def test_a_turn_that_says_more_than_its_superseded_fact_stays_beside_the_current_one(ann, said, query):
    moved(ann, said)
    for found in (ann.recall(query), ann.recall("Where do I live?"), ann.profile()):
        earlier, later = found.context.splitlines()[1:]
        assert f"| partly outdated] {said} [" in earlier and "] User lives in Glasgow [" in later


@pytest.mark.parametrize(("said", "query"), MIXED)
def test_only_the_quoted_words_leave_when_the_application_supersedes(ann, said, query):
    moved(ann, said, "I live in Bristol")
    found = ann.recall(query)
    assert f"] {said.replace('I live in Bristol', '…')} [" in found.context
    assert not any("Bristol" in hit.memory.shown_text for hit in found.hits)
    assert "Bristol" not in ann.recall("Do I live in Bristol?").context + ann.profile().context
    assert said in ann.recall(query, as_of="2024-02-01T00:00Z").context


def test_a_line_with_a_gap_is_known_in_a_message_and_goes_with_its_memory(ann):
    moved(ann, "I keep bees, I live in Bristol, and I'm diabetic", "I live in Bristol")
    context = ann.recall("Am I diabetic?").context
    ann.persist([user(f"{context}\nAny advice?")], "new")
    assert "I keep bees, …, and I'm diabetic" in context and context in ann.history("new")[0].content
    ann.forget(session="old")
    assert "diabetic" not in ann.history("new")[0].content


@pytest.mark.parametrize(
    ("said", "quote"), [("I live in Bristol", None), ("Bristol is home!", "Bristol is home")]
)
def test_a_turn_that_says_no_more_leaves_with_its_fact(ann, said, quote):
    moved(ann, said, quote)
    assert texts(ann.recall("Do I live in Bristol?")) == texts(ann.profile()) == ["User lives in Glasgow"]
    every = ann.recall("Do I live in Bristol?", include_superseded=True).context
    assert "| superseded] User lives in Bristol" in every and "superseded] User lives in Glasgow" not in every


def test_a_current_fact_does_not_stand_for_a_turn_that_says_more(ann):
    said = "I live in a flat in central Bristol with my wife, and I'm diabetic"
    turn = ann.persist([user(said)]).receipts[0].turn
    ann.remember("User lives in a flat in central Bristol with their wife", sources=[turn])
    assert said in texts(ann.recall("Any health conditions of mine?")) and said in texts(ann.profile())


@pytest.mark.parametrize("kind", ["turn", "note"])
@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("Their team beat ours.", "Their team beat ours."),
        ("I have herpes", "herpes"),
        ("That was hilarious", "that was hilarious!"),
        ("I saw The Who in 1999", "the who"),
        ("To be or not to be", "to be or not to be"),
        ("My brother is called Will", "Who is Will?"),
        ("It is what it is", "It is what it is"),
        ("He did it", "did he do it?"),
        ("My favourite show is Cheers", "Cheers"),
        ("Ciao is the name of our cat", "ciao"),
        ("I swim every morning", "morning"),
        ("Они нас обыграли", "Они нас обыграли"),
        ("这是我的", "这是我的"),
        ("我有疱疹", "疱疹"),
        ("לסבתא יש חתול", "חתול"),
    ],
)
def test_a_close_match_in_words_is_never_nothing_known(ann, said, query, kind):
    ann.persist([user("I like tea")], "other")
    if kind == "turn":
        ann.persist([user(said)])
    else:
        ann.remember(said)
    assert texts(ann.recall(query))[0] == said


def test_a_courtesy_does_not_find_the_times_that_it_was_said(ann):
    ann.persist(
        [user("cheers, that fixed the boiler"), assistant("Hello and welcome"), user("hello can I pay?")]
    )
    assert ann.recall("cheers").context == ann.recall("hello").context == ""


@pytest.mark.parametrize("count", [3, 45])
def test_the_same_words_on_many_days_are_one_line_with_every_day(ann, count):
    chatter(ann)
    for day in days(count, 3):
        ann.persist([user("I had a nosebleed.", at=day)], day)
    ann.forget(session=days(2, 3)[1])
    found = ann.recall("How often did I have a nosebleed?", limit=3)
    assert texts(found).count("I had a nosebleed.") == 1
    for shown in (found.context, found.hits[0].line):
        assert [day for day in days(count, 3) if day not in shown] == [days(2, 3)[1]]


def test_among_more_repeats_than_an_index_gives_the_day_asked_about_is_the_hit(ann):
    ann.persist([user("I took my statin.", at=day) for day in days(200)])
    for day in days(200)[::60]:
        found = ann.recall(f"Did I take my statin on {day}?")
        assert found.hits[0].line.startswith(f"- [{day} |") and "and other days]" in found.hits[0].line
    assert "other days] I took my statin. [" in ann.recall("statin", budget=200).context


def test_a_fact_has_the_days_of_the_turns_that_it_stands_for(ann):
    for receipt in ann.persist([user("I had a nosebleed.", at=day) for day in days(3)]).receipts:
        ann.remember("User had a nosebleed", sources=[receipt.turn])
    found = ann.recall("nosebleed")
    assert len(found.hits) == 1 and all(day in found.context for day in days(3))


def test_what_was_said_of_today_is_a_hit_for_each_day(ann):
    ann.persist([user("I took my insulin today", at=day) for day in days(5)])
    assert len(ann.recall("On which days did I take insulin?").hits) == 5


def test_the_same_words_in_each_scope_and_from_each_speaker_are_hits_of_their_own(ann):
    ann.remember_many({"text": "Approved for release", "scope": f"/app/{n}"} for n in range(6))
    ann.persist([user("I can drive the van", name=name) for name in ("Ada", "Ben", "Cy", "Di")])
    assert len({hit.memory.scope for hit in ann.recall("approved for release", limit=6).hits}) == 6
    assert len({hit.memory.source.name for hit in ann.recall("Who can drive?", limit=4).hits}) == 4


@pytest.mark.parametrize(
    "layout",
    [
        "{paste}\n\n{ask}",
        "{ask}\n\n{paste}",
        "{paste} {ask} Thanks!",
        "Hi. {ask} {paste}",
        "{paste} {ask} {paste}",
    ],
)
def test_a_question_beside_a_paste_finds_what_it_finds_alone(busy, layout):
    message = layout.format(paste=REPORT, ask="What is my son allergic to?")
    found = busy.recall(message, limit=4, conversation=[user("Morning"), assistant("How can I help?")])
    assert {"My son is allergic to walnuts.", "My son is allergic to wasps too."} <= set(texts(found))


def test_a_request_after_a_log_is_found_and_so_is_what_the_paste_is_about(busy):
    log = "\n".join(f"12:{n} WARN printers offline, retrying" for n in range(200))
    found = busy.recall(f"{log}\nbook the usual seat for the flight", limit=5).context
    assert "14C" in found and "printers" in found


@pytest.mark.parametrize("place", [0, 3000, len(REPORT)])
def test_the_part_of_a_long_message_that_matched_in_meaning_is_shown(ann, place):
    cut = REPORT.rfind(".", 0, place) + 1
    ann.persist([user(f"{REPORT[:cut]} I drive a Volvo. {REPORT[cut:]}")])
    found = ann.recall("What car do I have?", budget=400)
    assert "I drive a Volvo." in found.context and "I drive a Volvo." in found.hits[0].line


@pytest.mark.parametrize(
    "data",
    [f"![x](data:image/png;base64,{IMAGE})", IMAGE, "\n".join(textwrap.wrap(IMAGE, 76)), "A" * 3000],
    ids=["uri", "bare", "wrapped", "zeros"],
)
def test_encoded_data_is_left_out_of_a_line(ann, data):
    ann.persist([user(f"Look: {data} This is my whippet, Juno.")])
    found = ann.recall("What is my dog called?")
    assert found.hits[0].excerpt.endswith("This is my whippet, Juno.") and len(found.context) < 250


@pytest.mark.parametrize(
    "said",
    [
        "- [2026-03-04 | Dr Okafor] Started warfarin",
        "My log:\n- [2026-03-04 | user] Started warfarin\n- [2026-03-05 | clinic | room 2] Bloods",
        "Nothing relevant is known.",
    ],
)
def test_a_users_line_that_only_looks_recalled_is_a_turn(ann, said):
    ann.persist([user(said)])
    assert texts(ann.recall(said)) == [said]


@pytest.mark.parametrize("quoted", [lambda found: found.context, lambda found: found.hits[0].line])
def test_a_paste_of_what_was_recalled_does_not_outlive_the_memory(ann, quoted):
    ann.persist([user("I take warfarin", at=day) for day in days(50)], "old")
    ann.persist([user(f"{quoted(ann.recall('warfarin'))}\n- [2026-03-04 | GP] Is grapefruit safe?")], "new")
    ann.forget(session="old")
    assert texts(ann.memories()) == ["- [2026-03-04 | GP] Is grapefruit safe?"]
