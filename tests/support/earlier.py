"""Stores as earlier releases left them."""

import gzip
import json
import os
import subprocess
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from memcroft.table.port import Key, Put
from memcroft.table.sqlite.driver import SqliteTable
from tests.support.tables import dump

FOLDER = Path(__file__).parents[1] / "release/to-migrate"
RELEASES = {"1.0": "b3041aa", "1.1": "0f14bc7"}


def checked_out(release, folder):
    """Takes the release from git's history, and gives the environment in which Python runs it."""
    archive = subprocess.check_output(["git", "archive", RELEASES[release]], cwd=FOLDER.parents[2])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return {"PYTHONPATH": os.pathsep.join(str(folder / part) for part in ("core", "lambdas", "infra"))}


def file_of(release, folder):
    path = Path(folder) / f"{release}.db"
    path.write_bytes(gzip.decompress((FOLDER / f"{release}.db.gz").read_bytes()))
    return path


def reading_of(release):
    """What the release itself read back."""
    return json.loads(gzip.decompress((FOLDER / f"{release}.json.gz").read_bytes()))


def changed(release, old, new):
    """What differs between two readings of `filling`, other than as a migration must change them."""
    old = {name: dict(fields) for name, fields in old.items()}
    echo = old["ann message login 2"]["turn"]
    old[f"ann memory {echo}"]["masked_text"] = "[redacted password] is a weak choice"
    if release == "1.0":
        for fact in ("ill", "care"):
            old[f"ann memory {fact}"] |= {"private": True, "owner": "ann"}
        for message in ("ann message converse 1", "ann message converse 3"):
            turn = old[message]["turn"] = new[message]["turn"]
            old[f"ann memory {turn}"] = {"text": old[message]["content"][0]["text"], "scope": "/shop"}
    return [name for name in old | new if not (name in old and name in new and _holds(new[name], old[name]))]


def _holds(new, old):
    """Whether everything in `old` is in `new`, which may have more fields."""
    if isinstance(old, dict) and old:
        return all(name in new and _holds(new[name], value) for name, value in old.items())
    return new == old


@cache
def items_of(release):
    """The driver migrates the file itself, and leaves its items as they are."""
    with tempfile.TemporaryDirectory() as folder, closing(SqliteTable(file_of(release, folder))) as table:
        return {Key.of(item): item for item in dump(table)}


def load(table, items):
    puts = list(map(Put, items))
    for start in range(0, len(puts), 25):
        table.transact(puts[start : start + 25])


def with_data(item, **members):
    """The item with other members in its `data`. None takes one out."""
    data = {name: value for name, value in (json.loads(item["data"]) | members).items() if value is not None}
    return {**item, "data": json.dumps(data)}
