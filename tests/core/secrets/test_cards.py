"""By default a card number and its security code are never stored."""

import json

import pytest

from memcroft import create_store
from tests.support.talk import assistant, contents, user

CARD = "4111 1111 1111 1111"
GONE, CODE = "[redacted card number] ending 1111", "[redacted security code]"


@pytest.fixture
def stored(local_store):
    def after(*messages):
        ann = local_store.client.space("ann")
        for message in messages:
            ann.persist([message])
        return contents(ann.history())[-1]

    return after


def test_a_card_is_in_no_part_of_a_stored_message_and_the_reply_says_so(store, ann, models):
    text = f"Use {CARD}, exp 12/29, CVV 737"
    arguments = json.dumps({"number": int(CARD.replace(" ", "")), "cvc": "737", "amount": 129})
    said = [
        user(text, payload=b"app/1\n" + json.dumps({"text": text}).encode()),
        assistant(None, tool_calls=[{"id": "c1", "function": {"name": "pay", "arguments": arguments}}]),
    ]
    assert ann.persist(said, key="k").redacted == ["card_number", "security_code"]
    assert {one.status for one in ann.persist(said, key="k").receipts} == {"replayed"}
    first, second = ann.history()
    assert first.content == f"Use {GONE}, exp 12/29, CVV {CODE}" and b"737" not in first.payload
    called = json.loads(second.tool_calls[0]["function"]["arguments"])
    assert called == {"number": GONE, "cvc": CODE, "amount": 129}
    assert "4111 1111" not in store.raw() + repr(models.requests) and "41111111" not in store.raw()


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        (f"card for the order {CARD}", f"card for the order {GONE}"),
        (f"{CARD} 12/29 737", f"{GONE} 12/29 {CODE}"),
        (
            f"{CARD}, and the three digits on the back are 737",
            f"{GONE}, and the three digits on the back are {CODE}",
        ),
        ("３７８２８２２４６３１０００５ code 1234", f"[redacted card number] ending ０００５ code {CODE}"),
        ("The security code is 737", f"The security code is {CODE}"),
        (f"Charge {CARD} 250 euros", f"Charge {GONE} 250 euros"),
        (f"{CARD}, area code 415", f"{GONE}, area code 415"),
        ("Ann,12.50,4111111111111111,12/28,737", f"Ann,12.50,{GONE},12/28,{CODE}"),
        (f"Visa account number: {CARD}", f"Visa account number: {GONE}"),
        (f"zip 94107 {CARD}", f"zip 94107 {GONE}"),
        (f'{{"pan":"{CARD}","code":"737"}}', f'{{"pan":"{GONE}","code":"{CODE}"}}'),
        ("I'm taking CSC 316", None),
        (f"My order number is {CARD}", None),
        (f"I paid by card, and my order is {CARD}", None),
        ('{"orderId": "4111111111111111"}', None),
        ("The tin says 4222222222222", None),
        ("The gate's security code is 4821", None),
    ],
)
def test_only_cards_and_their_codes_lose_digits(stored, said, kept):
    assert stored(user(said)) == (kept or said)


@pytest.mark.parametrize("before", [assistant("And the CVV?"), user(CARD)])
def test_a_code_in_a_message_of_its_own_is_not_stored(stored, before):
    assert stored(before, user("12/29, 737")) == f"12/29, {CODE}"


def test_a_number_that_may_be_something_else_is_masked_and_keeps_its_digits(local_store, stored):
    assert stored(assistant("What is your order number?"), user(CARD)) == CARD
    assert stored(user(f"The chip number of my dog is {CARD}")).endswith(CARD)
    assert CARD not in local_store.client.space("ann").profile().context


def test_a_number_in_answer_to_another_question_is_stored(stored):
    assert stored(assistant("No need for the CVV. What is your flat number?"), user("214")) == "214"
    assert stored(user(CARD), assistant("That is paid."), user("Order 512 came")) == "Order 512 came"
    assert stored(user(CARD), assistant("How much shall I charge?"), user("250")) == "250"


def test_a_note_loses_its_card_unless_it_is_meant_to_be_shown(local_store):
    ann = local_store.client.space("ann")
    note = ann.remember(f"Pays with {CARD}")
    assert (note.text, note.redacted) == (f"Pays with {GONE}", ["card_number"])
    assert ann.update(note.id, text=f"Now {CARD}").text == f"Now {GONE}"
    assert ann.remember(f"Test with {CARD}", show_secrets=True).shown_text == f"Test with {CARD}"


def test_what_was_kept_stays_whole_in_the_store_in_a_retry_and_in_an_export(open_store):
    store = open_store("sqlite", secrets="keep")
    ann = store.client.space("ann")
    ann.persist([user(CARD)], key="k")
    create_store(store.url, secrets="hide")
    store.client.close()
    assert ann.persist([user(CARD)], key="k").receipts[0].status == "replayed"
    copy = store.client.space("copy")
    copy.restore(ann.export())
    assert contents(ann.history()) == contents(copy.history()) == [CARD]
    assert CARD not in copy.profile().context
