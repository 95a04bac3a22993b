"""A file is known by what it holds, whatever it is called and wherever its space has been merged to."""

import json
import zipfile

import pytest

from tests.support.importing import imported, recallable, said

ROWS = ["Hello", "I have herpes", "I like tea"]


@pytest.fixture
def load(local_store, tmp_path):
    def run(name, rows=ROWS, *options, space="ann", timed=False):
        lines = [f"{f'2025-01-01 10:{len(row):02d}' if timed else ''},user,{row}" for row in rows]
        text, path = "\n".join(["time,role,text", *lines]), tmp_path / name
        if name.endswith(".zip"):
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("inner.csv", text)
        else:
            path.write_text(text)
        done = imported(local_store.url, path, "-s", space, *options)
        return done["stored"], done["present"], done["forgotten"]

    return run


def forget_herpes(space):
    assert space.forget(ids=[one.id for one in space.memories() if "herpes" in one.text])


@pytest.mark.parametrize("timed", [False, True])
def test_under_another_name_nothing_returns_or_doubles(local_store, load, timed):
    ann = local_store.client.space("ann")
    load("chat.csv", timed=timed)
    forget_herpes(ann)
    assert load("chat (1).csv", timed=timed) == load("chat.zip", timed=timed) == (0, 2, 1)
    assert load("older.csv", ROWS[:2], timed=timed) == (0, 1, 1)
    assert load("grown.csv", [*ROWS, "Bye"], timed=timed) == (1, 2, 1)
    assert load("grown again.csv", [*ROWS, "Bye"], timed=timed) == (0, 3, 1)
    assert [text for _, text in said(ann, "chat")] == ["Hello", "I like tea", "Bye"] and ann.count() == 3


def test_a_session_that_was_forgotten_whole_stays_so_until_the_space_is_erased(local_store, load):
    ann = local_store.client.space("ann")
    load("diagnosis.csv")
    ann.forget(session="diagnosis")
    assert load("copy.csv") == (0, 0, 3) and "diagnosis" not in local_store.raw()
    ann.erase()
    assert load("copy.csv") == (3, 0, 0)


@pytest.mark.parametrize("timed", [False, True])
def test_files_that_only_begin_alike_are_both_whole(local_store, load, timed):
    other = ["Hello", "I have herpes", "I like coffee too"]
    assert load("monday.csv", timed=timed) == load("tuesday.csv", other, timed=timed) == (3, 0, 0)
    assert load("tuesday (1).csv", [*other, "Bye"], timed=timed) == (1, 3, 0)
    assert [text for _, text in said(local_store.client.space("ann"), "tuesday")] == [*other, "Bye"]
    assert load("monday.csv", ROWS, "--session", "wanted", timed=timed) == (3, 0, 0)


def test_a_long_file_with_another_end_is_the_same_up_to_there(load):
    rows = [f"Remark {number}" for number in range(120)]
    load("a.csv", [*rows, "one end"])
    assert load("b.csv", [*rows, "another end"]) == (1, 120, 0)


@pytest.mark.parametrize("name_is_taken", [False, True])
def test_after_a_merge_nothing_returns_or_doubles(local_store, load, tmp_path, name_is_taken):
    ann, visitor = map(local_store.client.space, ("ann", "visitor"))
    own = ["Mine", "Mine too"] * name_is_taken
    for session, text in zip(("chat", "named"), own, strict=False):
        ann.persist([{"role": "user", "content": text}], session)
    (named := tmp_path / "named.json").write_text(
        json.dumps([{"role": "user", "content": text, "session": "named"} for text in ("herpes?", "No")])
    )
    (notes := tmp_path / "notes.md").write_text("- Has herpes\n- Rows\n")
    load("chat.csv", space="visitor")
    for path in (named, notes):
        imported(local_store.url, path, "-s", "visitor")
    forget_herpes(visitor)
    ann.merge_from("visitor")
    assert load("chat.csv", [*ROWS, "Bye"]) == (1, 2, 1)
    assert [imported(local_store.url, path, "-s", "ann")["stored"] for path in (named, notes)] == [0, 0]
    assert recallable(ann) == sorted([*own, "Hello", "I like tea", "Bye", "No", "Rows"])
    assert said(ann, "chat-2" if name_is_taken else "chat")[-1] == ("user", "Bye")


def test_an_import_whose_space_is_erased_meanwhile_stores_no_more(local_store, load, models):
    ann, rows = local_store.client.space("ann"), [f"Remark {number}" for number in range(110)]
    models.fail = lambda text: text == rows[0] and ann.erase() and None
    assert load("chat.csv", rows) == (0, 0, 110) and ann.count() == 0
    models.fail = None
    assert load("chat.csv", rows) == (110, 0, 0)
