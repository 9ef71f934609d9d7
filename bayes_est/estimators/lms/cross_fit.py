"""A regression on ever more terms, in which no draw is corrected by slopes fitted to it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.estimators.lms.stein import Step

DRAWS_PER_TERM = 20

# Relative to a unit diagonal: enough to solve with collinear terms, and too little to leave a
# visible residual where the terms are exact.
RIDGE = 1e-12


def cut_folds(chains: int, draws: int) -> list[slice]:
    """Cut the chains, laid end to end, into whole chains, or four blocks if there are too few."""
    count = chains if chains > 2 else 4
    return [
        slice(*ends) for ends in pairwise(k * chains * draws // count for k in range(count + 1))
    ]


def most_terms(folds: list[slice]) -> int:
    """How many terms the draws outside one fold can support."""
    return (folds[-1].stop - folds[0].stop) // DRAWS_PER_TERM


class Ladder:
    """Each rung adds one step's terms to an intercept and the rungs below, on first use."""

    def __init__(self, steps: Sequence[Step], folds: list[slice]) -> None:
        self.steps, self.folds = steps, folds
        self._blocks: list[Floats] = []
        self._grams = np.zeros((len(folds), 0, 0))
        self._add(np.ones((1, folds[-1].stop)))

    def corrected(self, series: Floats, rung: int) -> Floats:
        """Subtract from each fold of (quantities, draws) the terms fitted on the other folds."""
        while len(self._blocks) < rung + 2:
            self._add(self.steps[len(self._blocks) - 1].build())
        blocks = self._blocks[: rung + 2]
        ends = np.cumsum([len(block) for block in blocks])
        grams, moments = self._grams[:, : ends[-1], : ends[-1]], self._products(blocks, series)
        squares = np.diagonal(grams, axis1=1, axis2=2).sum(axis=0)
        scale = 1 / np.sqrt(np.where(squares > 0, squares, 1.0))[:, None]
        unit = sum_of_others(grams) * (scale * scale.T) + RIDGE * np.eye(len(scale))
        slopes = scale * np.linalg.solve(unit, scale * sum_of_others(moments))
        corrected = series.copy()
        for own, fold in zip(slopes, self.folds, strict=True):
            for block, (first, last) in zip(blocks[1:], pairwise(ends), strict=True):
                corrected[:, fold] -= own[first:last].T @ block[:, fold]
        return corrected

    def _products(self, blocks: list[Floats], rows: Floats) -> Floats:
        """(folds, terms, rows): the sums of products within each fold."""
        return np.stack(
            [np.vstack([each[:, fold] @ rows[:, fold].T for each in blocks]) for fold in self.folds]
        )

    def _add(self, block: Floats) -> None:
        self._blocks.append(block)
        new, old = self._products(self._blocks, block), self._grams.shape[1]
        grams = np.empty((len(new), old + len(block), old + len(block)))
        grams[:, :old, :old], grams[:, :, old:], grams[:, old:] = self._grams, new, new.mT
        self._grams = grams


def sum_of_others(parts: Floats) -> Floats:
    return parts.sum(axis=0) - parts


def corrected_by_own_terms(table: Floats, folds: list[slice]) -> Floats:
    """Cross-fit each series on terms of its own, all of order one.

    `table` is (series, rows, draws). Its rows are the series itself, ones, and then the terms.
    """
    parts = [table[..., fold] for fold in folds]
    grams = sum_of_others(np.stack([part @ part.mT for part in parts], dtype=float))
    moments, grams = grams[..., 1:, :1], grams[..., 1:, 1:]
    # The ridge is above the rounding of single precision, and silences a term that is only that.
    ridge = 1e-5 * np.diagonal(grams, axis1=2, axis2=3) + 1e-7 * table.shape[2]
    slopes = np.linalg.solve(grams + ridge[..., None] * np.eye(grams.shape[2]), moments)
    slopes = slopes[:, :, 1:].mT.astype(table.dtype)
    fitted = [(own @ part[:, 2:])[:, 0] for own, part in zip(slopes, parts, strict=True)]
    return table[:, 0] - np.hstack(fitted)
