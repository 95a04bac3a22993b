import random
from dataclasses import replace

import pytest

from memcroft.ranking import duplicates
from memcroft.ranking.abstention import relevant
from memcroft.ranking.candidates import Candidate, Query, Ranked
from memcroft.ranking.dates import DAY
from memcroft.ranking.profile import profile
from memcroft.ranking.score import rank, shortlist

NOW = 1_700_000_000.0


def note(text, similarity=0.3, **rest):
    return replace(Candidate(text, text, "note", None, None, None, None, NOW, similarity), **rest)


def turn(text, position=0, similarity=0.3, **rest):
    return note(
        text, similarity, **{"kind": "turn", "role": "user", "thread": "s", "position": position, **rest}
    )


def ranked(query, *candidates):
    return rank(Query.parse(query, NOW), candidates)


def distinct(hits, limit):
    return list(duplicates.distinct(hits))[:limit]


def ids(hits):
    return [hit.candidate.id for hit in hits]


def as_given(*candidates):
    return [Ranked(candidate, -place, {"meaning": -place}) for place, candidate in enumerate(candidates)]


def test_a_rare_word_beats_a_slightly_better_cosine():
    assert (
        ids(ranked("marley floor", note("dancing", 0.42), note("Marley flooring", 0.4)))[0]
        == "Marley flooring"
    )


def test_the_answer_rises_with_the_question_before_it():
    hits = ranked(
        "What is my dog called?",
        turn("What is your dog called?", 1, 0.6, role="assistant"),
        turn("Biscuit", 2, 0.1),
        turn("Pancakes", 9, 0.2),
    )
    assert ids(hits).index("Biscuit") < ids(hits).index("Pancakes")


def test_the_user_beats_the_assistants_echo_unless_the_assistant_is_asked_about():
    said = turn("allergic to peanuts", 0, 0.5)
    echo = turn("Since you are allergic to peanuts, try hummus wraps", 1, 0.6, role="assistant")
    assert ids(ranked("What am I allergic to?", said, echo))[0] == said.id
    assert ids(ranked("What did you suggest for my peanut allergy?", said, echo))[0] == echo.id


def test_a_named_speaker_beats_one_who_is_only_addressed():
    pool = turn("I paint, Ann", 0, name="Bob"), turn("I paint", 5, name="Ann")
    assert ids(ranked("What does Ann paint?", *pool))[0] == "I paint"


def test_a_named_date_lifts_what_was_said_then():
    pool = note("saw a film", 0.4, at=NOW - 30 * DAY), note("saw a play", 0.3, at=NOW - 8 * DAY)
    assert ids(ranked("What did I see?", *pool))[0] == "saw a film"
    assert ids(ranked("What did I see last week?", *pool))[0] == "saw a play"


@pytest.mark.parametrize("kind", ["note", "fact"])
def test_having_no_neighbours_does_not_lose_to_a_turn(kind):
    talk = [turn("Which seat do you like on a flight?", 0, 0.5, role="assistant"), turn("aisle seat", 1, 0.5)]
    assert ids(ranked("flight seat", *talk, note("aisle seat on a flight", 0.5, kind=kind)))[0].endswith(
        "flight"
    )


@pytest.mark.parametrize("posted", [True, False])
def test_an_identifier_comes_first_with_or_without_its_posting(posted):
    pool = note("what happened to my order ZX-48214", 0.9), note("zx48213", 0.1, exact=posted)
    assert ids(ranked("what happened to my order ZX-48213", *pool))[0] == "zx48213"


def test_a_memory_with_no_vector_is_ranked_by_its_words():
    assert ids(ranked("beagle", note("taxes", 0.2), note("my beagle", None)))[0] == "my beagle"


@pytest.mark.parametrize("worse", [{"outdated": True}, {"importance": 0.1}, {"at": NOW - 90 * DAY}])
def test_of_two_equal_matches_the_current_important_or_newer_wins(worse):
    assert ids(ranked("live", note("I live in Bonn", **worse), note("I live in Oslo")))[0] == "I live in Oslo"


def crowd(count):
    chance = random.Random(1)
    return [turn(f"tea number {n}", n, chance.random(), thread=f"s{n % 3}") for n in range(count)]


def test_parts_sum_to_the_score_and_the_order_of_candidates_is_immaterial():
    hits = ranked("tea 7 last week", *crowd(50))
    assert all(hit.score == pytest.approx(sum(hit.parts.values())) for hit in hits)
    assert ids(hits) == ids(ranked("tea 7 last week", *reversed(crowd(50))))


@pytest.mark.parametrize("limit", [1, 10, 20])
def test_a_shortlist_and_its_neighbours_fit_one_batch_read(limit):
    chosen, around = shortlist(Query.parse("tea", NOW), crowd(300), limit)
    assert limit < len(chosen) < len(chosen) + len(around) <= 100
    assert ("", chosen[0].thread, chosen[0].position + 1) in around


def test_copies_do_not_use_up_the_shortlist():
    pool = [note("likes tea", 0.9, id=str(n)) for n in range(140)] + [note("likes green tea ice cream", 0.4)]
    assert pool[-1] in shortlist(Query.parse("tea", NOW), pool, 5)[0]


def test_nothing_ranks_as_nothing():
    query = Query.parse("", NOW)
    assert (rank(query, []), shortlist(query, [], 5), relevant(query, [], None)) == ([], ([], []), [])


@pytest.mark.parametrize("again", ["I like tea", "i really like tea!", "The user likes tea."])
def test_a_near_duplicate_appears_once(again):
    assert ids(distinct(as_given(note("I like tea", id="a"), note(again), note("jam")), 2)) == ["a", "jam"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (note("my order is ZX-48213"), note("my order is ZX-48214")),
        (note("take 5 mg"), note("take 10 mg")),
        (note("it is -5 outside"), note("it is 5 outside")),
        (note("I like tea"), note("I don't like tea")),
        (note("我喜欢茶"), note("我不喜欢茶")),
        (note("I owe you 20 euros."), note("You owe me 20 euros.")),
        (note("We cancelled the order"), note("They cancelled the order")),
        (note("I am for the merger"), note("I am against the merger")),
        (note("Some files are backed up"), note("All files are backed up")),
        (note("I eat fish"), note("I only eat fish")),
        (note("It is my car"), note("It is your car")),
        (note("tea and cake"), note("tea or cake")),
        (note("I can swim"), note("I must swim")),
        (note("Is the shop open?"), note("The shop is open")),
        (note("Kaffee für mich"), note("Kaffee von mir")),
        (note("我欠你二十元"), note("你欠我二十元")),
        (note("Ann owes Bob"), note("Bob owes Ann")),
        (note("I write C++"), note("I write C#")),
        (note("chose plan A"), note("chose plan D")),
        (note("my team is IT"), note("my team is US")),
        (note("wake me at 7 am"), note("wake me at 7 pm")),
        (turn("I like tea", name="Ann"), turn("I like tea", name="Bob")),
        (note("I ran today"), note("I ran today", at=NOW - 3 * DAY)),
        (turn("yes", 1), turn("yes", 7)),
    ],
)
def test_look_alikes_that_differ_in_a_value_are_both_kept(one, other):
    assert len(distinct(as_given(one, other), 5)) == 2


def test_of_true_repeats_the_newest_is_kept():
    older, newer = note("I like tea", id="older", at=NOW - DAY), note("i really like tea!", id="newer")
    assert ids(distinct(as_given(older, note("jam"), newer), 5)) == ["newer", "jam"]


def test_a_fact_takes_the_place_of_a_source_that_says_no_more():
    source = turn("I work at Acme", id="t")
    fact = note("The user works at Acme", id="f", kind="fact", sources=("t",), quote="I work at Acme")
    assert ids(distinct(as_given(source, note("jam"), fact), 5)) == ["f", "jam"]
    assert ids(distinct(as_given(fact, source), 5)) == ["f"]
    assert ids(distinct(as_given(replace(source, text="I work at Acme in Oslo"), fact), 5)) == ["t", "f"]
    assert ids(distinct(as_given(replace(source, text="Well, so I work at Acme"), fact), 5)) == ["f"]
    both, second = (
        replace(source, text="I work at Acme and keep bees"),
        replace(fact, id="g", text="Keeps bees", quote="keep bees"),
    )
    assert ids(distinct(as_given(both, fact), 5)) == ["t", "f"]
    assert ids(distinct(as_given(both, note("jam"), fact, second), 3)) == ["f", "g", "jam"]


def known(query, *candidates):
    parsed = Query.parse(query, NOW)
    return ids(relevant(parsed, rank(parsed, candidates), None))


def test_an_uncalibrated_embedder_drops_only_what_has_no_likeness_at_all():
    pool = note("tea", 0.06), note("jam", -0.01)
    assert known("Who wrote Macbeth?", *pool) == ["tea"]


def test_without_vectors_only_words_make_a_memory_relevant():
    assert known("beagle", note("my beagle", None), note("taxes", None)) == ["my beagle"]


def test_a_profile_puts_facts_and_statements_before_requests_and_leaves_out_chatter():
    pool = [
        turn("ok thanks"),
        turn("What time is it in Lima?"),
        turn("You could try lentils", role="assistant"),
        turn("convert this file"),
        turn("I'm vegetarian", at=NOW - 200 * DAY),
        note("Lives in Oslo", kind="fact", at=NOW - 400 * DAY),
        note("Allergic to nuts", importance=1.0, at=NOW - 400 * DAY),
    ]
    assert ids(profile(pool, {}, NOW)) == [
        "Allergic to nuts",
        "Lives in Oslo",
        "I'm vegetarian",
        "convert this file",
    ]
