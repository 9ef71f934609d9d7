"""How the k levels of a factor are compared in k - 1 columns, as by R's ``contr.*``."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.formulas.transforms import TRANSFORMS
from bayes_est.tables import limits


class Contrasts(NamedTuple):
    """Both functions give one item for each column."""

    names: Callable[[tuple[str, ...]], list[str]]
    matrix: Callable[[int], Floats]
    """From the number of levels to a row for each."""
    words: str


def _sum(count: int) -> Floats:
    """Each coefficient is a level less the mean of all levels. The last level has none."""
    return np.vstack([np.eye(count - 1), -np.ones(count - 1)])


def _helmert(count: int) -> Floats:
    """Coefficient j is level j + 1 less the mean of those before it, divided by j + 1."""
    return np.diag(np.arange(1.0, count), -1)[:, :-1] - np.triu(np.ones((count, count - 1)))


def _polynomial(count: int) -> Floats:
    """Orthonormal polynomials in the ranks of the levels."""
    remedy = "Use the column as a number, in poly() or ns()."
    limits.check_limit(count, limits.DEGREE + 1, "Levels with polynomial contrasts", remedy)
    ranks, poly = np.arange(float(count)), TRANSFORMS["poly"]
    return poly.apply(ranks, poly.learn(ranks, np.ones(count), count - 1), count - 1)


def _degrees(levels: tuple[str, ...]) -> list[str]:
    return [f".{'LQC'[k - 1]}" if k <= 3 else f"^{k}" for k in range(1, len(levels))]


CONTRASTS = {
    "Sum": Contrasts(lambda levels: [f"S.{x}" for x in levels[:-1]], _sum, "sum"),
    "Helmert": Contrasts(lambda levels: [f"H.{x}" for x in levels[1:]], _helmert, "Helmert"),
    "Poly": Contrasts(_degrees, _polynomial, "polynomial"),
}
"""Treatment coding, the default, needs no matrix."""
