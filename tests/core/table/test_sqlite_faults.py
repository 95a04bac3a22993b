"""A local file that another program reads, or that has been damaged."""

import gzip
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from memcroft import ConfigurationError, Memcroft, MemcroftError
from memcroft.table.port import diagnosed
from tests.support.talk import user

READER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    db.execute(line)
    db.execute("SELECT count(*) FROM items").fetchall()
    print(flush=True)
"""


@contextmanager
def another_program(path):
    """It stays connected, so that SQLite never empties the log by itself."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", READER, path], **pipes) as program:

        def run(sql):
            print(sql, file=program.stdin, flush=True)
            assert program.stdout.readline()

        yield run


def on_disk(path):
    # Reading the file here would drop this process's locks on it.
    return subprocess.check_output(["cat", path, *path.parent.glob(f"{path.name}-wal")])


def test_a_reader_blocks_no_write_and_scrubbing_follows_when_it_ends(local_store):
    ann, path = local_store.client.with_options(timeout=10, retries=0).space("ann"), local_store.table.path
    for name in "abc":
        ann.remember("zanzibar", id=name)
    with another_program(path) as run:
        run("BEGIN")
        ann.update("a", text="other")
        ann.remember("another", id="b")
        assert ann.forget(ids=["c"]) == 1
        local_store.client.close()
        assert b"zanzibar" in on_disk(path)
        run("COMMIT")
        ends = time.monotonic() + 30
        while b"zanzibar" in on_disk(path) and time.monotonic() < ends:
            time.sleep(0.05)
        assert b"zanzibar" not in on_disk(path)


def test_scrubbing_that_a_process_left_undone_is_done_at_the_next_opening(local_store):
    path = local_store.table.path
    local_store.client.space("ann").remember("zanzibar", id="a")
    forget = "import sys, memcroft; memcroft.Memcroft(sys.argv[1], timeout=10).space('ann').forget(ids=['a'])"
    with another_program(path) as run:
        run("BEGIN")
        subprocess.run([sys.executable, "-c", forget, local_store.url], check=True, capture_output=True)
        run("COMMIT")
        assert b"zanzibar" in on_disk(path)
        with Memcroft(local_store.url) as client:
            assert client.space("ann").count() == 0
            assert b"zanzibar" not in on_disk(path)


def errors_of_use(path):
    found = []
    client = Memcroft(f"sqlite:///{path}", retries=0, timeout=20)
    ann = client.space("ann")
    for use in (
        lambda: list(ann.export()),
        lambda: ann.recall("work at Acme", kinds=["turn", "fact"]),
        lambda: ann.recall(vector=[1, -2]),
        ann.scopes,
        client.jobs,
        lambda: ann.remember("more", embed="never"),
        lambda: ann.forget(session="work"),
        client.close,
    ):
        try:
            use()
        except MemcroftError as error:
            found.append(str(error))
    return found


def sweep(sound, folder, rounds, seed=0):
    """Damages a few bytes each round, and returns the errors. Any that is not Memcroft's is raised."""
    chance, errors = random.Random(seed), []
    used = [place for place, byte in enumerate(sound) if byte]
    for number in range(rounds):
        damaged, start = bytearray(sound), chance.choice(used)
        for place in chance.sample(used, 4) if number % 2 else range(start, min(start + 3, len(sound))):
            damaged[place] ^= 1 << chance.randrange(8)
        path = folder / f"damaged-{number}.db"
        path.write_bytes(damaged)
        errors += errors_of_use(path)
        path.unlink()
    return errors


@pytest.fixture
def sound(local_store):
    ann = local_store.client.space("ann")
    turn = ann.persist([user("I work at Acme."), user("Since May.")], "work").receipts[0].turn
    ann.remember("Works at Acme", sources=[turn], vector=[0.5, 1], expires_at="2999-01-01")
    local_store.client.close()
    local_store.table.close()
    return on_disk(local_store.table.path)


@pytest.fixture
def first_release():
    return gzip.decompress((Path(__file__).parents[2] / "release/format-1/memory.db.gz").read_bytes())


@pytest.mark.parametrize("source", ["sound", "first_release"])
def test_damaged_bytes_never_give_a_raw_error(source, request, tmp_path, models):
    assert any("damaged" in error for error in sweep(request.getfixturevalue(source), tmp_path, 30))


def test_a_changed_letter_is_noticed(sound, tmp_path):
    (tmp_path / "changed.db").write_bytes(sound.replace(b"Since May", b"Since Mar"))
    with (
        Memcroft(f"sqlite:///{tmp_path}/changed.db") as client,
        pytest.raises(ConfigurationError, match="is damaged"),
    ):
        client.space("ann").history("work")


def test_a_bug_is_not_taken_for_damage_while_the_file_is_sound(sound, local_store):
    with pytest.raises(KeyError), diagnosed(local_store.table):
        raise KeyError("a bug")
    with closing(sqlite3.connect(local_store.table.path)) as db, db:
        db.execute("UPDATE items SET sk = CAST(sk || 'x' AS BLOB) WHERE slot = (SELECT max(slot) FROM items)")
    with pytest.raises(ConfigurationError, match="is damaged"), diagnosed(local_store.table):
        raise KeyError("a missing item")
