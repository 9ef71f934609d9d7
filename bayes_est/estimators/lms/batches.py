"""Means of very many functions of the same draws, at the cost of one matrix product.

With the control variates fixed in advance, the cross-fitted mean of each batch of draws is linear
in the function's values. The weights are found once, and the batches' scatter gives the error.
"""

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.estimators.lms.control_variates import DISAGREEMENT, finest_error
from bayes_est.estimators.lms.cross_fit import RIDGE, cut_folds, most_terms
from bayes_est.estimators.lms.estimates import UNSURE_MASS
from bayes_est.estimators.lms.means import Scatter
from bayes_est.estimators.lms.stein import steps
from bayes_est.sampling.draws import Draws

BATCHES = 32
MOST_TERMS = 150


class BatchAverager:
    """Means and their errors, each of which depends on its own row of values alone."""

    def __init__(self, draws: Draws) -> None:
        folds = cut_folds(*draws.values.shape[1:])
        total, terms = folds[-1].stop, _terms(draws, min(most_terms(folds), MOST_TERMS))
        count = max(1, min(BATCHES // len(folds), folds[0].stop))
        blocks, sizes = [], list[int]()
        for fold in (each for each in folds if each.stop > each.start):
            batches = np.array_split(np.arange(fold.start, fold.stop), count)
            block = np.zeros((total, count))
            for column, batch in zip(block.T, batches, strict=True):
                column[batch] = 1 / len(batch)
            if len(terms):
                others = np.r_[: fold.start, fold.stop : total]
                block[others] = -_regression(terms[:, others]).T @ (terms @ block)
            blocks.append(block)
            sizes += map(len, batches)
        self._weights, self._shares = np.hstack(blocks), np.array(sizes) / total
        self._neglected = UNSURE_MASS * draws.neglected

    def __call__(self, values: Floats, plain: Scatter) -> tuple[Floats, Floats]:
        batches, count = values @ self._weights - plain.mean[:, None], len(self._shares)
        shift, unit = batches @ self._shares, np.maximum(plain.sd, np.finfo(float).tiny)
        # The error is widened by twice its own relative error, as the parameters' errors are.
        error = unit * (batches / unit[:, None]).std(axis=1) / np.sqrt(count - 1)
        error = np.maximum(error * (1 + np.sqrt(2 / count)), finest_error(plain.sd, plain.mean))
        # A correction may not leave the draws' range, nor exceed what chance could call for.
        mean = plain.mean + shift
        wild = np.abs(shift) > DISAGREEMENT * np.hypot(error, plain.sd / np.sqrt(count))
        wild |= (mean < plain.least) | (mean > plain.most)
        error = np.hypot(np.where(wild, np.hypot(error, shift), error), self._neglected * plain.sd)
        return np.where(wild, plain.mean, mean), np.where(plain.sd == 0, 0.0, error)


def _terms(draws: Draws, most: int) -> Floats:
    """(terms, draws): the control variates up to the second order; none after a divergence."""
    total, size = draws.values[0].size, 0 if draws.divergences else draws.position.shape[2]
    position, score = (x[..., :size].reshape(total, size) for x in (draws.position, draws.score))
    ladder = steps(position, score, min(draws.lead, size), most)
    return np.vstack([np.empty((0, total)), *(step.build() for step in ladder if step.order <= 2)])


def _regression(terms: Floats) -> Floats:
    """(terms, draws): the map from a function's values to its slopes on the terms."""
    centred = terms - terms.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    norms[norms == 0] = 1.0
    unit = centred / norms
    return np.linalg.solve(unit @ unit.T + RIDGE * np.eye(len(unit)), unit) / norms
