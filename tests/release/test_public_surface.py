"""What a release's user docs showed is still there. A line goes only with an upgrade step."""

from pathlib import Path

import pytest

from scripts import promises
from tests.support.node import put_node_on_path

put_node_on_path()


@pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("promised-*.txt")), ids=lambda path: path.stem
)
def test_all_that_a_releases_docs_showed_is_still_there(release):
    promised = release.read_text(encoding="utf-8").splitlines()
    assert len(promised) > 500 and sorted(set(promised) - set(promises.lines())) == []
