"""What the probe sentences show of an embedder, so that one set of thresholds serves every embedder."""

from __future__ import annotations

import math
import operator
import sys
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, pstdev

from memcroft.ranking import probes

Vector = Sequence[float]

# MiniLM's mean and deviation for unrelated texts, as in Calibration. Thresholds are set on its scale.
_TO_QUERY, _BETWEEN = (0.05, 0.07), (0.08, 0.08)
# By how many deviations texts of one meaning stand out, with an embedder that understands them.
_UNDERSTOOD = 1.5
_RIDGE = 0.5


@dataclass(frozen=True)
class Calibration:
    # The mean and deviation of cosines between unrelated texts: a query and a memory, then two memories.
    to_query: list[float]
    between: list[float]
    # Whether it finds answers that share no word with their question. If not, little else here can be used.
    understands: bool
    # Of the probed scripts, those whose sentences it does not place near their translations.
    unread_scripts: list[str]
    # For each kind of message, a linear model over its vector, with the constant last. It gives about 1
    # for that kind and 0 for the others.
    kinds: dict[str, list[float]]
    # It is of the embedder with which the thresholds were chosen.
    reference: bool

    def scaled(self, cosine: float) -> float:
        return _scaled(cosine, self.to_query, _TO_QUERY)

    def scaled_between(self, cosine: float) -> float:
        return _scaled(cosine, self.between, _BETWEEN)

    def kinds_of(self, vector: Vector) -> dict[str, float]:
        return {kind: dot(vector, model[:-1]) + model[-1] for kind, model in self.kinds.items()}

    def reads(self, text: str) -> bool:
        """Whether the embedder can read the script that most of a text is in."""
        if text.isascii() or not self.unread_scripts:
            return True
        scripts: Counter[str] = Counter()
        for letter in filter(str.isalpha, text[:500]):
            # A character of these scripts says as much as a few letters.
            wide = unicodedata.east_asian_width(letter) == "W"
            scripts[unicodedata.name(letter, "?").split()[0]] += 3 if wide else 1
        script = max(scripts, key=scripts.__getitem__, default="LATIN")
        if script in probes.TRANSLATIONS:
            return script not in self.unread_scripts
        return script == "LATIN" or 2 * len(self.unread_scripts) < len(probes.TRANSLATIONS)


def fit(queries: Mapping[str, Vector], documents: Mapping[str, Vector], *, reference: bool) -> Calibration:
    """From the unit vectors of `probes.QUERIES` and `probes.DOCUMENTS`, by text."""
    statements = [documents[text] for text in probes.STATEMENTS]
    to_query = _spread([dot(queries[q], said) for q in probes.MESSAGES["knowledge"] for said in statements])
    between = _spread([dot(*pair) for pair in combinations(statements, 2)])

    def stands_out(sought: Sequence[Vector], spread: list[float]) -> bool:
        """Whether each is nearer to the statement in its own place than to the other statements."""
        leads = [dot(v, statements[n]) - fmean(dot(v, s) for s in statements) for n, v in enumerate(sought)]
        return fmean(leads) >= _UNDERSTOOD * spread[1]

    kinds = [kind for kind, texts in probes.MESSAGES.items() for _ in texts]
    targets = [[float(kind == each) for each in kinds] for kind in probes.MESSAGES]
    return Calibration(
        to_query,
        between,
        reference=reference,
        understands=stands_out([queries[text] for text in probes.QUESTIONS], to_query),
        unread_scripts=[
            script
            for script, texts in probes.TRANSLATIONS.items()
            if not stands_out([documents[text] for text in texts], between)
        ],
        kinds=dict(zip(probes.MESSAGES, _ridge([queries[q] for q in probes.QUERIES], targets), strict=True)),
    )


def dot(left: Vector, right: Vector) -> float:
    if sys.version_info >= (3, 12):
        return math.sumprod(left, right)
    return float(sum(map(operator.mul, left, right)))


def _spread(cosines: list[float]) -> list[float]:
    return [fmean(cosines), pstdev(cosines) or 1.0]


def _scaled(cosine: float, own: Sequence[float], wanted: Sequence[float]) -> float:
    return wanted[0] + wanted[1] * (cosine - own[0]) / own[1]


def _ridge(vectors: list[Vector], targets: list[list[float]]) -> list[list[float]]:
    """Ridge regression for each list of targets, in its dual form. The Lambda has no numpy."""
    mean = [fmean(column) for column in zip(*vectors, strict=True)]
    centred = [tuple(map(operator.sub, vector, mean)) for vector in vectors]
    squares = [dot(row, row) for row in centred]
    penalty = _RIDGE * fmean(squares) or 1.0
    # The Cholesky factor of the rows' dot products, with the penalty on its diagonal.
    lower: list[list[float]] = []
    for row, square in zip(centred, squares, strict=True):
        # Before Python 3.12, a distance is far quicker to take than a dot product.
        products = [(square + squares[n] - math.dist(row, centred[n]) ** 2) / 2 for n in range(len(lower))]
        factors = _substituted(lower, products)
        lower.append([*factors, math.sqrt(square + penalty - dot(factors, factors))])
    # Its transpose is a lower triangle too, when read from the end.
    upper = [[row[n] for row in reversed(lower[n:])] for n in reversed(range(len(lower)))]
    models, columns = [], list(zip(*centred, strict=True))
    for target in targets:
        average = fmean(target)
        halfway = _substituted(lower, [value - average for value in target])
        shares = _substituted(upper, halfway[::-1])[::-1]
        weights = [round(dot(shares, column), 5) for column in columns]
        models.append([*weights, average - dot(weights, mean)])
    return models


def _substituted(triangle: list[list[float]], values: list[float]) -> list[float]:
    """The solution of a lower triangular system."""
    solved: list[float] = []
    for row, value in zip(triangle, values, strict=True):
        solved.append((value - dot(row[:-1], solved)) / row[-1])
    return solved
