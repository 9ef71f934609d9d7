"""Stein terms, whose posterior means are zero, and their cross-fitted regression.

For a polynomial P of the unconstrained draw z with score s, the term is ΔP + ∇P · s
(Mira, Solgi and Imparato, 2013). Degree one gives s_i, and degree two gives z_i s_i + 1
and z_i s_j + z_j s_i.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from bayes_est.arrays import Floats

DRAWS_PER_TERM = 20

# Past this many terms the Gram matrices cost more than the draws that they save.
MAX_TERMS = 400

# Relative to a unit diagonal: enough to solve with collinear terms, and too little to leave a
# visible residual where the terms are exact.
RIDGE = 1e-12


@dataclass(frozen=True)
class Regression:
    """A set of Stein terms, built when first used, and the folds that it is cross-fitted on."""

    order: int
    build: Callable[[], list[Floats]]
    folds: list[slice]

    def corrected(self, series: Floats) -> Floats:
        """Subtract from each fold of (quantities, draws) the terms fitted on the other folds."""
        terms = self._terms
        moments = _sum_of_others([terms[:, fold] @ series[:, fold].T for fold in self.folds])
        slopes = np.linalg.solve(self._grams, moments)[:, 1:]
        fitted = [b.T @ terms[1:, fold] for b, fold in zip(slopes, self.folds, strict=True)]
        return series - np.concatenate(fitted, axis=1)

    @cached_property
    def _terms(self) -> Floats:
        """An intercept and then the terms, as rows of unit length."""
        terms = np.vstack([np.ones(self.folds[-1].stop), *self.build()])
        lengths = np.sqrt(np.vecdot(terms, terms))
        terms /= np.where(lengths > 0, lengths, 1.0)[:, None]
        return terms

    @cached_property
    def _grams(self) -> Floats:
        parts = [self._terms[:, fold] for fold in self.folds]
        return _sum_of_others([part @ part.T for part in parts]) + RIDGE * np.eye(len(self._terms))


def cut_folds(chains: int, draws: int) -> list[slice]:
    """Cut the chains, laid end to end, into whole chains, or four blocks if there are too few."""
    count = chains if chains > 2 else 4
    return [
        slice(*ends) for ends in pairwise(k * chains * draws // count for k in range(count + 1))
    ]


def regressions(position: Floats, score: Floats, lead: int, folds: list[slice]) -> list[Regression]:
    """List ever larger sets of terms that draws shaped (draws, coordinates) can support.

    The scores come first, then the squares, then the products of pairs. Each step takes every
    coordinate if it can, and the first `lead` otherwise.
    """
    draws, size = position.shape
    budget = min((draws - folds[0].stop) // DRAWS_PER_TERM, MAX_TERMS)

    def fitting(count: Callable[[int], int]) -> int:
        return next((width for width in (size, lead) if count(width) <= budget), 0)

    linear = fitting(lambda width: width)
    squared = min(linear, fitting(lambda width: linear + width + (width < size)))
    used = linear + squared + (squared < size)
    paired = min(squared, fitting(lambda width: used + width * (width - 1) // 2))
    if not linear or not np.isfinite(np.vdot(position, score)):
        return []

    def scores() -> list[Floats]:
        return [np.ascontiguousarray(score[:, :linear].T)]

    def centred(width: int) -> Floats:
        # A shift adds multiples of the scores, so it changes the conditioning and not the fit.
        z = np.ascontiguousarray(position[:, :width].T)
        return z - z.mean(axis=1, keepdims=True)

    def squares() -> list[Floats]:
        (s,) = scores()
        terms = [s, centred(squared) * s[:squared] + 1]
        if squared < size:
            # One term for all the group effects follows their spread, and so the group sds.
            terms.append(np.vecdot(position[:, squared:], score[:, squared:]) + size - squared)
        return terms

    def pairs() -> list[Floats]:
        terms = squares()
        z, s = centred(paired), terms[0]
        i, j = np.triu_indices(paired, 1)
        return [*terms, z[i] * s[j] + z[j] * s[i]]

    steps = [(1, scores, True), (2, squares, squared > 0), (2, pairs, paired > 1)]
    return [Regression(order, build, folds) for order, build, possible in steps if possible]


def _sum_of_others(parts: list[Floats]) -> Floats:
    stacked = np.stack(parts)
    return stacked.sum(axis=0) - stacked
