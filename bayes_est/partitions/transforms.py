"""A few weighted values from which a transform learns the same constants as from a whole column."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import eigh_tridiagonal

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError
from bayes_est.formulas.expressions import function_name, label_of, settings
from bayes_est.formulas.transforms import TRANSFORMS, Constants, checked_degree, recurrence

MOST_QUANTILE_VALUES = 1_000_000


@dataclass(frozen=True)
class Points:
    """What one call of a transform, such as ``scale`` or ``ns``, needs to know of its argument."""

    call: ast.Call
    x: Floats
    weights: Floats

    def condensed(self) -> Points:
        x, position = np.unique(self.x, return_inverse=True)
        weights = np.bincount(position, self.weights)
        name = function_name(self.call)
        condense = partial(_for_spline, name) if name in ("bs", "ns") else _for_moments
        try:
            return Points(self.call, *condense(x, weights, **settings(self.call)))
        except BayesEstError as error:
            raise self._named(error) from None

    def merged(self, other: Points) -> Points:
        x, weights = np.append(self.x, other.x), np.append(self.weights, other.weights)
        return Points(self.call, x, weights).condensed()

    def constants(self) -> Constants:
        learn = TRANSFORMS[function_name(self.call)].learn
        try:
            return learn(self.x, self.weights, **settings(self.call))
        except BayesEstError as error:
            raise self._named(error) from None

    def _named(self, error: BayesEstError) -> BayesEstError:
        return BayesEstError(f"In {label_of(self.call)}, {error}")


def _for_moments(
    x: Floats, weights: Floats, degree: int = 1, raw: bool = False
) -> tuple[Floats, Floats]:
    """Gauss quadrature, whose d + 1 nodes keep every moment up to the power 2d + 1.

    The nodes are the eigenvalues of the recurrence of the column's orthogonal polynomials.
    """
    if len(x) <= checked_degree(degree) + 1:
        return x, weights
    mean, sd, *steps = recurrence(x, weights, degree + 1)
    nodes, vectors = eigh_tridiagonal(steps[1::2], steps[2:-1:2])
    return mean + sd * nodes, weights.sum() * vectors[0] ** 2


def _for_spline(
    name: str, x: Floats, weights: Floats, df: int | None = None, degree: int = 3, **others: object
) -> tuple[Floats, Floats]:
    """The two ends; or every distinct value, if the knots are to be quantiles."""
    if others.get("knots") is not None or df in (None, degree if name == "bs" else 1):
        return x[[0, -1]], np.ones(2)
    if len(x) > MOST_QUANTILE_VALUES:
        raise BayesEstError(
            f"df puts the knots at quantiles, which cannot be found exactly among more than "
            f"{MOST_QUANTILE_VALUES:,} distinct values in partitions. State the knots, as in "
            f"{name}(x, knots=[1, 2])."
        )
    return x, weights
