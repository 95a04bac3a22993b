"""What each format changes in a local file itself. Its items are migrated as a table's are."""

from __future__ import annotations

import sqlite3

from memcroft.table.schema import FORMAT_VERSION
from memcroft.table.sqlite import slots


def migrate(db: sqlite3.Connection) -> None:
    """In one transaction, whose new version number also keeps earlier releases from opening the file."""
    db.execute("BEGIN IMMEDIATE")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    for format_, step in _STEPS:
        if format_ > version:
            step(db)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    db.execute("COMMIT")


def _add_checksums(db: sqlite3.Connection) -> None:
    """Release 1.0 wrote none. The trigger stops a process of that release which still has the file open."""
    mark = f"substr(body, -{len(slots.MARK)}) != x'{slots.MARK.hex()}'"
    db.execute("CREATE TABLE moved (old INTEGER PRIMARY KEY, new INTEGER, size INTEGER)")
    db.execute(f"INSERT INTO moved (old) SELECT slot FROM items JOIN slots USING (slot) WHERE {mark}")
    for (old,) in db.execute("SELECT old FROM moved").fetchall():
        (body,) = db.execute("SELECT body FROM slots WHERE slot = ?", (old,)).fetchone()
        packed = slots.pack(slots.unpack(slots.sealed(body)))
        slots.wipe(db, old, len(body))
        db.execute("REPLACE INTO moved VALUES (?, ?, ?)", (old, slots.fill(db, packed), len(packed)))
    where = "WHERE slot IN (SELECT old FROM moved)"
    db.execute(f"UPDATE items SET (slot, size) = (SELECT new, size FROM moved WHERE old = slot) {where}")
    keys = f"SELECT name, part, sort, (SELECT new FROM moved WHERE old = slot) FROM index_keys {where}"
    renumbered = db.execute(keys).fetchall()
    db.execute(f"DELETE FROM index_keys {where}")
    db.executemany("INSERT INTO index_keys VALUES (?, ?, ?, ?)", renumbered)
    db.execute("DROP TABLE moved")
    # Release 1.0 passes on an error that says "readonly", and reports any other as damage.
    db.execute(
        "CREATE TRIGGER checksummed BEFORE INSERT ON items"
        f" WHEN (SELECT {mark} FROM slots WHERE slot = NEW.slot)"
        " BEGIN SELECT RAISE(ABORT, 'It has been migrated, and is readonly to 1.0. Upgrade Memcroft'); END"
    )


_STEPS = [(2, _add_checksums)]
