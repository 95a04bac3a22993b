"""An export that a release wrote imports whole: exported again, it has the same entries."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.command import memcroft

FROZEN = sorted(Path(__file__).parent.glob("format-*/export.jsonl.gz"))


def entries(text):
    """Without the header, which has the time of the export."""
    return [json.loads(line) for line in text.splitlines()[1:]]


@pytest.mark.parametrize("frozen", FROZEN, ids=lambda path: path.parent.name)
def test_every_field_of_every_entry_comes_back(frozen, local_store):
    written = gzip.decompress(frozen.read_bytes()).decode()
    assert '"vector"' in written and '"payload"' in written
    memcroft("--url", local_store.url, "import", "-", stdin=written)
    assert entries(memcroft("--url", local_store.url, "export").stdout) == entries(written)
