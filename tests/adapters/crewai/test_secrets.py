"""A crew reads masked records, and writes them back."""

import pytest

from tests.support.crews import X, record

EXACT = "The wifi password is Tr0ub4dor&3 and the bank password is Hunter2!x"
MASK = "[redacted password]"


@pytest.fixture
def read(storage):
    storage.save([record(EXACT, id="a", metadata={"password": "Tr0ub4dor&3", "room": 1})])
    return storage.get_record("a")


def stored(storage):
    return storage.client.space("crew").get("a")


@pytest.mark.parametrize("write", ["update", "save"])
def test_record_that_is_written_back_keeps_its_secrets(storage, read, write):
    assert "Tr0ub4dor" not in repr([read, storage.search(X), storage.list_records()])
    read.metadata["room"] = 2
    storage.update(read) if write == "update" else storage.save([read])
    assert (stored(storage).text, stored(storage).metadata) == (EXACT, {"password": "Tr0ub4dor&3", "room": 2})


def test_reworded_record_gets_each_secret_back_in_its_place(storage, read):
    read.content = f"Their bank password is {MASK} and their wifi password is {MASK}"
    storage.update(read)
    assert stored(storage).text == "Their bank password is Hunter2!x and their wifi password is Tr0ub4dor&3"


def test_secret_stays_in_its_old_sentence_if_the_new_one_would_show_it(storage, read):
    read.content = f"They get online with {MASK}"
    storage.update(read)
    assert stored(storage).text == f"{EXACT}\n{read.content}"
