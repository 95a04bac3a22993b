"""What a model is shown of a user who corrects herself, follows up and chats. With the real local model."""

from datetime import datetime, timedelta, timezone

import pytest

from memcroft import Memcroft
from tests.support.talk import assistant, texts, user

START = datetime(2025, 1, 1, tzinfo=timezone.utc)
WEEKS = [
    ["I live in Cork", "I'm a vegetarian", "My friend Inés is allergic to sesame", "I play the oboe"],
    ["hello", "how do I clean a grill?", "I'm getting a divorce", "lol", "the bus was late", "thanks"],
    ["my card ends in 4411", "sorry typo, it's 4114", "what rhymes with moon?", "I fixed the gate"],
    ["we moved to Galway", "I eat fish now", "my neighbour practises the trumpet", "good night"],
]
DINNER = [user("Inés is coming for dinner"), assistant("Falafel or risotto?")]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Memcroft(f"sqlite:///{tmp_path_factory.mktemp('lived')}/memory.db", embedder="local") as client:
        yield client


@pytest.fixture(scope="module")
def ann(client):
    space = client.space("ann")
    for week, said in enumerate(WEEKS):
        at = START + timedelta(weeks=week)
        messages = [message for text in said for message in (user(text, at=at), assistant("Okay.", at=at))]
        space.persist(messages, f"week {week}")
    return space


@pytest.fixture
def bo(client, request):
    return client.space(request.node.name)


def lines(found):
    return [line.text for section in found.sections for line in section.lines]


@pytest.mark.parametrize(
    ("query", "old", "new"),
    [
        ("Where do I live?", "I live in Cork", "we moved to Galway"),
        ("Am I a vegetarian?", "I'm a vegetarian", "I eat fish now"),
        ("What does my card end in?", "my card ends in 4411", "sorry typo, it's 4114"),
    ],
)
def test_an_old_value_is_followed_by_what_was_said_later(ann, query, old, new):
    found = ann.recall(query, limit=2)
    assert lines(found) == [old, new]
    assert "| said later]" in found.context.splitlines()[2]
    assert [hit.score for hit in found.hits] == sorted((hit.score for hit in found.hits), reverse=True)
    assert all(hit.score == pytest.approx(sum(hit.explanation.values())) for hit in found.hits)


def test_with_one_hit_an_old_value_at_least_says_that_there_is_more(ann):
    (hit,) = ann.recall("Where do I live?", limit=1).hits
    assert "more was said later] I live in Cork" in hit.line


def test_a_statement_that_is_still_true_stays_first(ann):
    assert texts(ann.recall("What instrument do I play?", limit=3))[0] == "I play the oboe"


@pytest.mark.parametrize("limit", [3, 5, 10])
def test_a_profile_never_has_an_old_value_alone(ann, limit):
    shown = texts(ann.profile(limit=limit))
    assert len(shown) == limit
    assert "I live in Cork" not in shown or "we moved to Galway" in shown
    assert "my card ends in 4411" not in shown or "sorry typo, it's 4114" in shown
    assert "I'm a vegetarian" not in shown or "I eat fish now" in shown


@pytest.mark.parametrize(
    "options",
    [
        {"as_of": START + timedelta(1)},
        {"until": START + timedelta(1)},
        {"session": "week 0"},
        {"window": "week 3"},
    ],
)
def test_an_update_obeys_the_filters(ann, options):
    context = ann.recall("Where do I live?", **options).context
    assert "Cork" in context
    assert "Galway" not in context


def test_a_private_or_forgotten_update_leaves_no_trace(bo):
    bo.persist([user("I live in Cork", at=START)], "old")
    (moved,) = bo.persist([user("we moved to Galway")], "new").receipts
    bo.update(moved.turn, private=True, owner="bo")
    assert "Galway" in bo.recall("Where do I live?", viewer="bo").context
    assert "session old] I live in Cork [" in bo.recall("Where do I live?").context.splitlines()[-1]
    bo.forget(session="new")
    assert (
        "session old] I live in Cork [" in bo.recall("Where do I live?", viewer="bo").context.splitlines()[-1]
    )


def test_another_speakers_news_is_no_update(bo):
    bo.persist([user("I live in Cork", name="Ann", at=START)], "old")
    bo.persist([user("I moved to Galway", name="Bob")], "new")
    assert "said later" not in bo.recall("Where does Ann live?").context


def test_the_assistants_echo_of_a_superseded_value_follows_the_current_one(bo):
    said = bo.persist([user("Deliver to 9 Quay Lane, Cork", at=START)], "first").receipts[0]
    bo.persist([assistant("Your delivery address is 9 Quay Lane, Cork.", at=START)], "second")
    old = bo.remember(
        "Takes deliveries at 9 Quay Lane, Cork", sources=[said.turn], quote="Deliver to 9 Quay Lane, Cork"
    )
    bo.remember("Takes deliveries at 2 Mill St, Galway", supersedes=old.id)
    current, echo = bo.recall("What is the delivery address?").hits
    assert "Galway" in current.line
    assert echo.explanation["outdated"] < 0 and "outdated" not in echo.line
    then = bo.recall("What is the delivery address?", as_of=START + timedelta(1))
    assert not any("outdated" in hit.explanation for hit in then.hits)


@pytest.mark.parametrize(
    "reply", ["the first one", "ok go ahead", "what would she prefer?", "what should I cook?"]
)
def test_a_follow_up_finds_the_guests_allergy(ann, reply):
    assert "sesame" in ann.recall(reply, conversation=DINNER, limit=3).context


def test_a_change_of_subject_is_not_dragged_back(ann):
    context = ann.recall("What instrument do I play?", conversation=DINNER, limit=2).context
    assert "oboe" in context
    assert "sesame" not in context


@pytest.mark.parametrize("conversation", [None, [user("Inés is coming"), assistant("Lovely.")]])
@pytest.mark.parametrize("message", ["lol", "you're hilarious", "Tell me a joke", "Write a poem about snow"])
def test_a_message_that_needs_no_memory_gets_no_context(ann, message, conversation):
    found = ann.recall(message, conversation=conversation)
    assert (found.hits, found.context) == ([], "")


@pytest.mark.parametrize(
    "query", ["Who wrote Macbeth?", "This may sound odd, but what is the capital of Peru?"]
)
def test_a_real_question_with_no_answer_is_told_so(ann, query):
    assert ann.recall(query).context == "Nothing relevant is known."


@pytest.mark.parametrize(
    "asked", ["book me a table for Friday", "what should I cook tonight?", "Suggest a lunch"]
)
def test_a_request_finds_the_preference(ann, asked):
    assert "I eat fish now" in texts(ann.recall(asked))


def test_one_preference_said_in_five_ways_is_shown_once_or_twice(bo):
    ways = [
        "I prefer aisle seats",
        "Always book me an aisle seat",
        "I like to sit on the aisle when I fly",
        "Aisle seat for me, please",
        "My favourite seat on a plane is the aisle",
    ]
    for number, way in enumerate(ways):
        bo.persist([user(way)], str(number))
    assert 1 <= len(bo.recall("Which seat do I want?").hits) <= 2


@pytest.mark.parametrize(
    ("query", "said"),
    [
        (
            "What am I allergic to?",
            [
                "I'm allergic to nuts",
                "allergic to latex too",
                "I have a kiwi allergy",
                "I'm allergic to cats",
                "Penicillin gives me an allergic rash",
            ],
        ),
        (
            "What do I like to drink?",
            [
                "I like tea",
                "I love green tea",
                "I prefer iced tea",
                "I hate mint tea",
                "I don't like tea at night",
            ],
        ),
        ("Who owes what?", ["I owe you money", "You owe me money", "We owe them money", "They owe us money"]),
    ],
)
def test_like_statements_of_different_things_are_all_shown(bo, query, said):
    for number, text in enumerate(said):
        bo.persist([user(text)], str(number))
    assert sorted(texts(bo.recall(query))) == sorted(said)


def test_words_decide_in_a_script_that_the_embedder_cannot_read(bo):
    bo.persist([user(text) for text in ("我表弟在成都当厨师", "我的上司是什么都不管的人", "今天天气很好")])
    best = bo.recall("表弟是做什么工作的？").hits[0]
    assert best.memory.text == "我表弟在成都当厨师"
    assert best.explanation["words"] > 5 * best.explanation.get("meaning", 0)
    assert bo.recall("秘鲁的首都是哪里？").hits == []


def test_a_plain_correction_is_not_crowded_out_by_remarks_that_only_sound_like_changes(bo):
    things = ("kettle", "sofa", "dentist", "haircut", "boiler", "printer", "rug", "lamp")
    changes = [f"the {thing} is new" for thing in things]
    said = ["I drive a Honda Civic", *changes, "picked up the Tesla yesterday, the Civic is gone"]
    for week, text in enumerate(said):
        bo.persist([user(text, at=START + timedelta(weeks=week))], f"week {week}")
    hits = bo.recall("What car do I drive?", limit=5).hits
    assert said[-1] in [hit.memory.text for hit in hits if hit.memory.id in hits[0].updated_by]
