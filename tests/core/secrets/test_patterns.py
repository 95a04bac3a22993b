import base64
import json
import random

import pytest

from benchmarks.secret_patterns import HOSTILE, cases, mistakes
from memcroft.secrets.masking import Masker, find, masked

CARD = "4111 1111 1111 1111"


def test_each_secret_of_the_tuning_cases_is_masked_and_nothing_harmless_is():
    missed, with_secret, alarms, harmless = mistakes("tuning", seeds=2)
    assert (missed, alarms) == ([], []) and min(with_secret, harmless) > 100


@pytest.mark.parametrize(
    ("name", "setting", "misses", "alarms"), [("chats", "redact", 5, 6), ("cards", "hide", 5, 0)]
)
def test_the_tuning_conversations_have_no_more_mistakes_than_are_known(name, setting, misses, alarms):
    missed, _, false_alarms, _ = mistakes(f"{name}-tuning", 1, setting, part=0)
    assert len(missed) <= misses and len(false_alarms) <= alarms


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("My password is Tr0ub4dor&3, keep it safe.", "My password is [redacted password], keep it safe."),
        (f"Use {CARD} 12/29", "Use [redacted card number] 12/29"),
        ("to GB82 WEST 1234 5698 7654 32 today", "to [redacted iban] today"),
        ("账号GB82WEST12345698765432谢谢", "账号[redacted iban]谢谢"),
        ("postgres://app:hunter2@db/shop", "postgres://app:[redacted url credential]@db/shop"),
        (f"token={'a1B2' * 500} next", "token=[redacted api token] next"),
        ("my password is $unshine", "my password is [redacted password]"),
    ],
)
def test_only_the_secret_is_replaced_and_by_the_name_of_its_kind(text, shown):
    assert masked(text) == shown


def test_masking_twice_changes_nothing_more():
    for ((_, text, _),) in cases("tuning"):
        assert masked(masked(text)) == masked(text), text


def test_any_mixture_of_fragments_gives_spans_that_are_in_order_and_inside_the_text():
    chance = random.Random(0)
    pieces = [
        *HOSTILE,
        *(word for ((_, text, _),) in cases("tuning") for word in text.split(" ")),
        "\n",
        "٤",
        "İ",
    ]
    for _ in range(1500):
        text = chance.choice(["", " "]).join(chance.choices(pieces, k=6))
        edges = [edge for secret in find(text) for edge in secret[:2]]
        assert [0, *edges, len(text)] == sorted([0, *edges, len(text)]), text


def test_it_reaches_into_nested_json_and_base64_and_leaves_them_usable():
    file = base64.b64encode(f"my card is {CARD}".encode()).decode()
    arguments = json.dumps({"password": "swordfish", "card": 4111111111111111, "file": file, "n": 3})
    masker = Masker()
    (call,) = masker.value([{"id": "call_1", "function": {"arguments": arguments}}], framed=True)
    read = json.loads(call["function"]["arguments"])
    assert base64.b64decode(read.pop("file")) == b"my card is [redacted card number]"
    assert read == {"password": "[redacted password]", "card": "[redacted card number]", "n": 3}
    assert masker.kinds == {"password", "card_number"}


@pytest.mark.parametrize(
    "payload", [b'form/1\n{"a": 1.50, "b": NaN}', b"\x80\x04" + CARD.encode(), b"[" * 5000]
)
def test_a_payload_that_has_no_secret_or_cannot_be_read_keeps_its_bytes(payload):
    assert Masker().payload(payload) == payload
