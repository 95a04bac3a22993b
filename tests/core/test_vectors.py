import math
import random

import pytest

from memcroft.storage.vectors import Cosines, compact, expand


@pytest.mark.parametrize(("asked", "stored"), [(2, 2), (384, 384), (3072, 3072), (5, 9), (9, 5)])
def test_cosines_agree_with_the_dot_product_and_pad_the_shorter_vector(asked, stored):
    chance = random.Random(asked)
    query, data = (
        [chance.gauss(0, 9) for _ in range(asked)],
        compact([chance.gauss(0, 1) for _ in range(stored)]),
    )
    dot = math.fsum(left * right for left, right in zip(query, expand(data), strict=False))
    assert Cosines(query).to(data) == pytest.approx(
        dot / math.hypot(*query) / math.hypot(*expand(data)), abs=1e-11
    )


def test_plain_angles_are_exact():
    assert [Cosines([2, 0]).to(compact(other)) for other in ([5, 0], [0, 3], [-1, 0], [0, 0])] == [
        1,
        0,
        -1,
        0,
    ]
    assert Cosines([0, 0]).to(compact([1, 2])) == 0
