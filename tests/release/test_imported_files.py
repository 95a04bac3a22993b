"""`imported-1.0` has files, and the store that 1.0 made by importing each of them into the space `ann`."""

import gzip
from pathlib import Path

from tests.support.importing import imported

FOLDER = Path(__file__).parent / "imported-1.0"


def test_what_1_0_imported_is_not_imported_again(tmp_path):
    (tmp_path / "memory.db").write_bytes(gzip.decompress((FOLDER / "memory.db.gz").read_bytes()))
    files = [path for path in FOLDER.iterdir() if path.suffix != ".gz"]
    results = {path.name: imported(f"sqlite:///{tmp_path}/memory.db", path, "-s", "ann") for path in files}
    assert {name: (one["stored"] + one["replaced"], one["present"]) for name, one in results.items()} == {
        "camel.json": (0, 3),
        "converse.json": (0, 2),
        "desk.csv": (0, 3),
        "mem0.json": (0, 2),
        "offsets.jsonl": (0, 6),
        "store.json": (0, 2),
        "table.md": (0, 1),
        "talks.jsonl": (0, 3),
    }
