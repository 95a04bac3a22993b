import hashlib
import json
import math
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memcroft.table.schema import WORD_DIMENSIONS
from memcroft.text.stems import stem
from memcroft.text.words import _normalised, identifiers, terms, word_query, word_vector


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("She was RUNNING", "runs"),
        ("I flew home", "flying"),
        ("a café in Zürich", "zurich"),
        ("Hauptstraße", "HAUPTSTRASSE"),
        ("sống ở Hà Nội", "noi"),
        ("İstanbul", "istanbul"),
        ("ｆｕｌｌ width", "full"),
        ("Mia’s dog 🐕", "mia"),
        ("我住在杭州", "杭州"),
        ("有只猫叫豆豆", "猫"),
        ("我用Python写代码", "python"),
        ("名前はコタロウです", "コタロウ"),
        ("서울에서 살아요", "서울"),
        ("ฉันอยู่ที่เชียงใหม่", "เชียงใหม่"),
        ("живу в Москве", "Москва"),
        ("ΑΘΉΝΑ", "αθηνα"),
        ("मैं दिल्ली में रहता हूँ", "दिल्ली"),
        ("أسكن في القَاهِرَة", "القاهرة"),
    ],
)
def test_a_word_is_found_in_any_script_and_form(stored, asked):
    assert terms(asked)
    assert set(terms(asked)) <= set(terms(stored))


def test_stop_words_are_dropped():
    assert terms("What is the name of my dog?") == ["name", "dog"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my order is ZX-48213.", ["zx48213"]),
        ("ｚｘ‑４８２１３ or zx48213", ["zx48213"]),
        ("订单ZX-48213到了", ["zx48213"]),
        ("see https://shop.example/orders/48213", ["48213"]),
        ("max_size, #48213, Ann.Lee@Example.com", ["ann.lee@example.com", "48213", "max_size"]),
        ("on the 21st, 2023-05-07 at 10:30am, in the 1990s, 500mg, a 10-minute walk, 3.80", []),
    ],
)
def test_identifiers_are_normalised_and_the_most_distinctive_comes_first(text, expected):
    assert identifiers(text) == expected


def cosine(query, text):
    return sum(a * b for a, b in zip(word_query(query), word_vector(text), strict=True))


def test_a_text_with_more_of_the_query_beats_a_short_one_with_less():
    full = "Ann: I adopted a beagle from the shelter near the old harbour after months of looking at puppies"
    assert (
        cosine("Ann beagle", full) > cosine("Ann beagle", "Ann: thanks") > cosine("Ann beagle", "tax forms")
    )


def test_a_text_with_no_terms_has_no_vector():
    assert word_vector("it is... ?") is None
    assert word_query("") is None


def test_the_stored_format_does_not_change():
    vector = json.dumps(word_vector("Ann flew to 杭州 for order ZX-48213"))
    assert hashlib.sha256(vector.encode()).hexdigest()[:16] == "8ef12a42ab820d16"


# A word and its stem.
STEMS = """
    international:internat internal:internal interval:interval intern:intern
    interested:interest interfered:interfer internet:internet skis:ski skiing:ski skies:sky
    generously:generous universities:universiti organization:organiz pasted:paste laterally:lateral
    evening:evening biologist:biolog emergency:emergenc hoping:hope hopping:hop added:add dying:die
    bought:buy книгами:книг красивая:красив ανθρωποι:ανθρωπ μιλησετε:μιλ المكتبات:مكتب लड़कियों:लड़क
"""


@pytest.mark.parametrize("row", STEMS.split())
def test_stems_do_not_change(row):
    word, current = row.split(":")
    assert stem(word) == current


MADE_UP = (
    (
        "inter intern interv later gener commun past organ univers hop tr sk agre cr nation",
        "s es is ies ed eed ing ingly y ly al ally ational "
        "ization ator ive iveness ful ness ement ence ogist e ll",
    ),
    ("книг говор красив", "а ами ого ившись ость ейший ться ешь ующая ь"),
    ("ανθρωπ μιλ αγαπ", "οι ων ησετε ηστε ουσαμε ιζω ματα οτερο ακια"),
    ("كتب المكتب وبالعلم سيعمل", "ات ة ى ون ها كم ي ت ن"),
    ("लड़क कर", "ा ियों ता ेंगे ना"),
)


def test_stems_of_many_made_up_words_do_not_change():
    found = [
        stem(root + ending)
        for roots, endings in MADE_UP
        for root in roots.split()
        for ending in endings.split()
    ]
    assert hashlib.sha256(" ".join(found).encode()).hexdigest()[:16] == "55625f62069e7083"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("\u0301\u0316\u0344\u0f73\uff9e\u093c\u094d\u0bc6\u0bbe\u2122\U0001f600", min_size=32))
def test_long_runs_of_marks_give_the_words_of_their_normal_form(marks):
    for base in "a\u1e69\uff76\u0915":
        normal = unicodedata.normalize("NFKC", base + marks)
        assert _normalised(base + marks) == normal


def test_half_a_megabyte_of_marks_is_read():
    """Normalising these as they stand takes minutes, in C code that only a process's end can stop."""
    script = (
        "from memcroft.text.words import identifiers, terms\n"
        "for high, low in ('\\u0301\\u0316', '\\u0344\\uff9e', '\\u0f73\\u0f73'):\n"
        "    text = 'a' + high * 120_000 + low * 120_000 + ' cats zx-48213'\n"
        "    assert 'cat' in terms(text)\n"
        "assert identifiers(text) == ['zx48213']"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_threads_do_not_mix_their_words():
    roots = [f"zorb{a}{b}k" for a in "bcdfgkmp" for b in "aeiou"]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(terms, [f"{root}ings" for root in roots])) == [terms(f"{r}ing") for r in roots]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_terms_and_a_unit_vector_or_none(text):
    assert all(terms(text))
    assert len(set(identifiers(text))) == len(identifiers(text))
    vector = word_vector(text)
    assert (vector is None) == (not terms(text))
    if vector:
        assert len(vector) == WORD_DIMENSIONS
        assert math.hypot(*vector) == pytest.approx(1, abs=0.01)
