import pytest

from memcroft.engine.extraction.grounding import Grounded, ground
from memcroft.engine.extraction.prompt import Claim
from memcroft.storage.record import Record

MAY_7 = 1_683_460_800_000_000


def grounded(said, text, cited=None, quote=None):
    """`said` is turns between bars, the assistant's marked with A:. The last is cited by default."""
    turns = [
        Record(f"t{n}", "turn", one.removeprefix("A:"), MAY_7, "api", 0, position=n)
        for n, one in enumerate(said.split("|"), 1)
    ]
    for turn, one in zip(turns, said.split("|"), strict=True):
        turn.role = "assistant" if one.startswith("A:") else "user"
    quote = turns[-1].text if quote is None else quote
    verdict = ground(Claim("n1", text, cited or [len(turns)], quote, []), turns, [], {})
    return verdict if isinstance(verdict, Grounded) else None


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("I'm vegan", "User follows a vegan diet"),
        ("im maya", "User's name is Maya"),
        ("no gluten for me, im coeliac", "User is coeliac"),
        ("dont ring me btw i work nights", "User works nights"),
        ("im vegitarian", "User is vegetarian"),
        ("i live in lodnon", "User lives in London"),
        ("vivo en nueva york", "User lives in New York"),
        ("rent is 1.5k", "User's rent is 1,500"),
        ("i can spend two hundred and fifty", "User can spend 250"),
        ("预算5万", "用户的预算是50000"),
        ("ميزانيتي ٧٥٠", "User's budget is 750"),
        ("ring 07700 900 123", "User's number is 07700900123"),
        ("its order a 1042", "User's order is A-1042"),
        ("born 12/3/88", "User was born on 1988-03-12"),
        ("llegué anteayer", "El usuario llegó el 2023-05-05"),
        ("booked it today, flying fri", "User flies on 2023-05-12"),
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
        ("A:¿Tienes perro?|sí", "User has a dog"),
        ("A:你吃素吗？|是的", "用户吃素"),
    ],
)
def test_a_short_answer_rests_on_itself_and_on_the_question(said, text, cited):
    found = grounded(said, text, cited)
    assert [one.id for one in (*found.sources, *found.borrowed)] == ["t2", "t1"]


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("A:You like tea.", "User likes tea"),
        ("My budget is 5000 euros", "User's budget is 6,000 euros"),
        ("My budget is 5000 euros", "User's budget is 500 euros"),
        ("My budget is 500 euros", "User's budget is 5000 euros"),
        ("I have a phone", "User's number is 5551234"),
        ("My order is A-1042", "User's order is B-1042"),
        ("Write to ann@example.com", "User's address is anne@example.com"),
        ("I ran a marathon yesterday", "User ran a marathon on 2026-12-24"),
        ("I ran a marathon yesterday", "User ran a marathon on 2023-05-01"),
        ("I fly to Rome next Friday", "User flies to Rome on 1 January 2027"),
        ("What is the capital of Peru?", "What is the capital of Peru?"),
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


@pytest.mark.parametrize(
    ("quote", "kept"),
    [
        ("i KEEP bees", "I keep  bees"),
        ("I keep bees.", "I keep  bees"),
        ("I keep … ‹3 hives›", "I keep  bees, <3 hives>"),
        ("I keep wasps", None),
        ("You keep bees", None),
        ("", None),
    ],
)
def test_the_quote_is_kept_as_the_user_spelt_it(quote, kept):
    found = grounded("A:You keep bees|Well I keep  bees, <3 hives>", "User keeps bees", quote=quote)
    assert (found and found.quote) == kept


@pytest.mark.parametrize(("cited", "source"), [([2], "t2"), ([3], "t4"), ([4], "t4"), ([9], "t4")])
def test_the_quoted_turn_is_the_one_nearest_to_what_is_cited(cited, source):
    assert grounded("A:Tea?|yes|A:Vegan?|yes", "User agrees", cited).sources[0].id == source
