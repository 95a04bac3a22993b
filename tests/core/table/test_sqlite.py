import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from memcroft.errors import ConfigurationError
from memcroft.table.port import Delete, Key, Put
from memcroft.table.schema import MEANING
from memcroft.table.sqlite.driver import SqliteTable


@pytest.mark.parametrize("seed", range(2))
def test_scrub_leaves_only_live_text_and_another_cache_keeps_up(tmp_path, seed):
    table, other = SqliteTable(tmp_path / "m.db"), SqliteTable(tmp_path / "m.db")
    rng, live = random.Random(seed), {}
    for step in range(40):
        writes = []
        for n in rng.sample(range(400), 60):
            if rng.random() < 0.3:
                live.pop(str(n), None)
                writes.append(Delete(Key("p", str(n))))
            else:
                live[str(n)] = f"<{step:03}:{n:03}>"
                text = live[str(n)] * rng.randint(2, rng.choice([5, 60, 400, 3000]))
                writes.append(Put({"pk": "p", "sk": str(n), "text": text, "v_meaning": [1.0, n / 400]}))
        table.transact(writes)
        table.scrub()
        # Reading the file here would drop this process's locks on it.
        stored = subprocess.check_output(["cat", *tmp_path.glob("m.db"), *tmp_path.glob("*-wal")])
        assert {mark.decode() for mark in set(re.findall(rb"<\d{3}:\d{3}>", stored))} == set(live.values())
        found = other.search(MEANING, "p", [0.0, 1.0], {}, 20)
        assert [match.item["sk"] for match in found] == sorted(live, key=int, reverse=True)[:20]


def test_processes_race_to_create_the_file_and_lose_no_write(tmp_path):
    code = (
        "import sys; from memcroft.table.sqlite.driver import SqliteTable, Put; t = SqliteTable(sys.argv[1]);"
        "[(t.transact([Put({'pk': 'p', 'sk': sys.argv[2] + str(n // 2)})]), t.scrub()) for n in range(20)]"
    )
    path = tmp_path / "new" / "m.db"
    racers = [subprocess.Popen([sys.executable, "-c", code, path, name]) for name in "abc"]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert len(SqliteTable(path).query("p", "a", "z", limit=99).items) == 30
    assert path.stat().st_mode & 0o777 == 0o600


def test_files_that_it_cannot_use_are_left_untouched(tmp_path):
    (tmp_path / "text").write_text("words " * 999)
    SqliteTable(tmp_path / "newer").close()
    for name, sql in (("foreign", "CREATE TABLE t (a)"), ("newer", "PRAGMA user_version = 99")):
        with closing(sqlite3.connect(tmp_path / name)) as db:
            db.execute(sql)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in (*before, tmp_path, tmp_path / "text" / "m.db"):
        with pytest.raises(ConfigurationError):
            SqliteTable(path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
