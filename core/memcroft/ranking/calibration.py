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
    centred = [list(map(operator.sub, vector, mean)) for vector in vectors]
    penalty = _RIDGE * fmean(dot(row, row) for row in centred) or 1.0
    lower = [[dot(row, other) for other in centred[: n + 1]] for n, row in enumerate(centred)]
    rows = [
        [
            *row[:n],
            row[n] + penalty,
            *(later[n] for later in lower[n + 1 :]),
            *(t[n] - fmean(t) for t in targets),
        ]
        for n, row in enumerate(lower)
    ]
    # Gauss-Jordan elimination, which needs no pivoting since the matrix is positive definite.
    for n in range(len(rows)):
        pivot = [value / rows[n][n] for value in rows[n]]
        rows = [[a - row[n] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[n] = pivot
    models, columns = [], list(zip(*centred, strict=True))
    for number, target in enumerate(targets):
        shares = [row[len(rows) + number] for row in rows]
        weights = [round(dot(shares, column), 5) for column in columns]
        models.append([*weights, fmean(target) - dot(weights, mean)])
    return models
