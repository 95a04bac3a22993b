import pytest

from memcroft.engine.extraction.grounding import Grounded, ground
from memcroft.engine.extraction.prompt import Claim
from memcroft.storage.record import Record

MAY_7 = 1_683_460_800_000_000


def grounded(said, text, cited=None):
    """`said` is turns between bars, the assistant's marked with A:. The last is cited by default."""
    turns = [
        Record(f"t{n}", "turn", one.removeprefix("A:"), MAY_7, "api", 0, position=n)
        for n, one in enumerate(said.split("|"), 1)
    ]
    for turn, one in zip(turns, said.split("|"), strict=True):
        turn.role = "assistant" if one.startswith("A:") else "user"
    verdict = ground(Claim("n1", text, cited or [len(turns)], "", []), turns, [])
    return verdict if isinstance(verdict, Grounded) else None


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("I'm vegan", "User follows a vegan diet"),
        ("I'm 34", "User is 34 years old"),
        ("My sister is Ana|She loves jazz", "User's sister Ana loves jazz"),
        ("I got promoted yesterday", "User received a promotion and got a raise on May 6th, 2023"),
        ("I moved yesterday", "User moved house on 6 May 2023"),
        ("My budget is 5000 euros", "User's budget is 5,000 euros"),
        ("My budget is $5,000", "User's budget is $5000"),
        ("My budget is 5k", "User's budget is 5,000"),
        ("Soy vegetariano", "El usuario es vegetariano"),
        ("Me casé ayer", "El usuario se casó el 6 de mayo de 2023"),
        ("Ich bin gestern umgezogen", "Der Benutzer ist am 6. Mai 2023 umgezogen"),
        ("Ich lebe vegan", "Der Benutzer ist Veganer"),
        ("Je suis végétarienne", "L'utilisatrice est végétarienne"),
        ("Я живу в Москве", "Пользователь живёт в Москве"),
        ("Обожаю кошек", "Пользователь обожает кошек"),
        ("Mieszkam w Warszawie", "Użytkownik mieszka w Warszawie"),
        ("我住在杭州", "用户住在杭州"),
        ("我昨天搬家了", "用户于2023年5月6日搬家"),
        ("猫が好きです", "ユーザーは猫が好きです"),
        ("I'm not allergic to shellfish, but I love prawns", "User loves prawns"),
        ("I don't eat meat", "User does not eat meat"),
        ("I can't stand olives", "User dislikes olives"),
        ("No I live in Oslo", "User lives in Oslo"),
        ("I've left Acme", "User no longer works at Acme"),
        ("I like tea, not coffee", "User likes tea but not coffee"),
        ("I not only paint, I sculpt", "User paints"),
        ("I fly to Rome next Friday", "User flies to Rome on 2023-05-12"),
        ("I was born in 1990", "User was born in 1990"),
        ("I moved here 3 years ago", "User moved here in 2020"),
        ("My config is in /etc/app/main.yaml", "User's config is in /etc/app/main.yaml"),
        ("Mi archivo está en /srv/datos/ventas.csv", "El archivo del usuario está en /srv/datos/ventas.csv"),
        ("서울에 살아요", "사용자는 서울에 산다"),
    ],
)
def test_what_a_good_model_would_write_is_kept(said, text):
    assert grounded(said, text)


@pytest.mark.parametrize("cited", [[2], [1, 2]])
@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("A:Noted. Are you vegetarian?|Yes", "User is vegetarian"),
        ("A:Do you have children?|No, none.", "User has no children"),
        (
            "A:What is your favourite programming language?|Rust",
            "User's favourite programming language is Rust",
        ),
        ("A:你吃素吗？|是的", "用户吃素"),
    ],
)
def test_a_short_answer_rests_on_itself_and_on_the_question(said, text, cited):
    found = grounded(said, text, cited)
    assert [one.id for one in (*found.sources, *found.borrowed)] == ["t2", "t1"]


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("A:You like tea. Anything else?|Yes", "User likes tea"),
        ("A:Are you vegetarian?|Why do you ask?", "User is vegetarian"),
        (
            "A:Are you vegetarian?|Book me a flight to Oslo for early next week, and a hotel",
            "User is vegetarian",
        ),
        ("I live in a big city", "User lives in the big city of Örebro"),
        ("Я живу в большом городе", "Пользователь живёт в большом городе Казань"),
        ("I have a dog", 'User has a dog ("Rex")'),
        ("My budget is 5000 euros", "User's budget is 6,000 euros"),
        ("I am not allergic to shellfish", "User is allergic to shellfish"),
        ("I am allergic to shellfish", "User is not allergic to shellfish"),
        ("I love tea but I don't drink coffee", "User drinks coffee"),
        ("A:Are you vegetarian?|No", "User is vegetarian"),
        ("A:Do you have children?|Yes", "User has no children"),
        ("Ich esse kein Fleisch", "Der Benutzer isst Fleisch"),
        ("我不吃辣", "用户吃辣"),
        ("I ran a marathon yesterday", "User ran a marathon on 2026-12-24"),
        ("I ran a marathon yesterday", "User ran a marathon on 2023-05-01"),
        ("Me casé ayer", "El usuario se casó el 2023-04-06"),
        ("I fly to Rome next Friday", "User flies to Rome on 1 January 2027"),
        (
            "My notes are in /home/ann/projects/garden/notes.txt",
            "Las notas están en /home/ann/projects/garden/notes.txt",
        ),
        ("I live in San Francisco Bay", "El usuario vive en San Francisco Bay"),
        ("The key is in ~/keys/prod/deploy.pem", "用户的密钥在 ~/keys/prod/deploy.pem"),
        ("What is the capital of Peru?", "What is the capital of Peru?"),
        ("My friend is Martin", "User's friend is Martina"),
    ],
)
def test_what_the_user_did_not_say_is_dropped(said, text):
    assert grounded(said, text) is None


def test_a_name_that_is_also_a_month_is_borrowed_like_any_other():
    found = grounded("I call her April|My daughter paints", "User's daughter April paints")
    assert [one.id for one in found.borrowed] == ["t1"]


def test_a_resolved_day_keeps_its_own_preposition():
    assert (
        grounded("Ill since yesterday", "User is ill since yesterday").text == "User is ill since 2023-05-06"
    )
