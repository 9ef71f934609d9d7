"""Pareto-smoothed importance sampling of many rows at once, equal to ArviZ's row by row.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024). ArviZ loops over the rows in
Python and sorts every draw, where only the tail needs sorting.
"""

import math

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.estimators.lms.tails import MIN_TAIL, fit_pareto


def tail_length(draws: int, efficiency: float) -> int:
    length = 3 * math.sqrt(draws / efficiency) if draws * efficiency > 225 else draws / 5
    return min(max(int(length), MIN_TAIL), draws - 1)


def leave_one_out(loglik: Floats, length: int) -> Floats:
    """(3, rows): the log predictive density without the row and with it, and the Pareto shape.

    `loglik` is (rows, draws), and is overwritten. A tail with no spread to fit is left as it is,
    and its shape is NaN.
    """
    draws = loglik.shape[1]
    loglik.partition(length, axis=1)
    lowest = np.sort(loglik[:, : length + 1], axis=1)
    least, most = lowest[:, :1], loglik.max(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        within = most[:, 0] + np.log(np.exp(loglik - most).mean(axis=1))
        # The importance ratios are 1 / likelihood, here in units of the largest and ascending.
        log_ratios = (least - lowest)[:, ::-1]
        cutoff, tail = np.exp(log_ratios[:, :1]), np.exp(log_ratios[:, 1:])
        shape, smoothed = _smooth(tail - cutoff)
        smoothed = np.log(np.minimum(cutoff + smoothed, 1))
        smoothed = np.where(np.isfinite(shape)[:, None], smoothed, log_ratios[:, 1:])
        total = np.exp(least - loglik[:, length:]).sum(axis=1) + np.exp(smoothed).sum(axis=1)
        # Outside the tail, ratio times likelihood is the same at every draw.
        in_tail = special.logsumexp(smoothed - log_ratios[:, 1:], axis=1)
        without = least[:, 0] + np.logaddexp(math.log(draws - length), in_tail) - np.log(total)
    return np.array([without, within, shape])


@np.errstate(all="ignore")
def influence(loglik: Floats, weights: Floats) -> Floats:
    """A series over the draws, whose mean has the Monte Carlo error of the rows' weighted total."""
    ratios = np.exp(loglik.min(axis=1, keepdims=True) - loglik)
    return -(weights / ratios.mean(axis=1)) @ ratios


def _smooth(excess: Floats) -> tuple[Floats, Floats]:
    """The Pareto shape of each row of ascending excesses, and the fitted quantiles."""
    length = excess.shape[1]
    quartile = excess[:, (length + 2) // 4 - 1, None]
    shape, scale = fit_pareto(excess[:, ::-1] / quartile, np.full(len(excess), length))
    shape = np.where(np.isnan(shape), np.inf, shape)[:, None]
    shape[quartile <= excess[:, :1]] = np.nan
    reach = -np.log1p(-(np.arange(length) + 0.5) / length)
    return shape[:, 0], quartile * scale[:, None] * np.expm1(shape * reach) / shape
