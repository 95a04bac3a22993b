"""Release 1.0 wrote these two files, each beside another version of snowballstemmer. They never change."""

import gzip
from contextlib import closing
from pathlib import Path

import pytest

from memcroft import Memcroft
from memcroft.engine.opening import Address
from memcroft.engine.upkeep.verify import verify
from memcroft.storage.reads import walk
from memcroft.table.schema import WORDS
from memcroft.text.words import word_query, word_vector

NOTES = {"international": "Books international flights", "skis": "Owns skis", "tea": "Drinks tea"}


@pytest.mark.parametrize("version", ["3.0.1", "3.2.1"])
def test_words_stored_under_either_stemmer_are_found_and_accounted_for(version, tmp_path, models):
    frozen = Path(__file__).parent / f"stemmers/snowball-{version}.db.gz"
    (tmp_path / "memory.db").write_bytes(gzip.decompress(frozen.read_bytes()))
    url = f"sqlite:///{tmp_path}/memory.db"
    engine = Address.parse(url).engine(None)
    with closing(engine.table) as table, Memcroft(url) as client:
        partition = engine.context.space("default", "ann").head().partition
        stored = {item["sk"]: item[WORDS.attribute] for item in walk(table, partition.passages())}
        assert not verify(engine.context.space("default", "ann")).faults
        for word, text in NOTES.items():
            assert client.space("ann").recall(word).hits[0].memory.text == text
            (match,) = table.search(WORDS, partition.pk, word_query(word), {}, 1)
            assert match.cosine > 0.1
            assert stored[match.item["sk"]] == pytest.approx(word_vector(text), abs=1e-4)
