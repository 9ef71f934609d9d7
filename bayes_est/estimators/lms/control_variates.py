"""Posterior means sharpened by control variates, with Monte Carlo errors that stay honest."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.estimators.lms.autocorrelation import effective_size
from bayes_est.estimators.lms.cross_fit import Ladder, cut_folds, most_terms
from bayes_est.estimators.lms.series import (
    MIN_DRAWS,
    chunks,
    settled_moments,
    split_chains,
    standardise,
)
from bayes_est.estimators.lms.stein import steps

# An order is enough if the other folds put its error below this share of the goal. The rest is
# room for the noise of that forecast and for the widening of the final error.
HEADROOM = 0.7

# A higher order has heavier-tailed residuals, so it must cut the variance to this share.
REQUIRED_GAIN = 0.8

# A correction of this many standard errors means that the terms do not have mean zero.
DISAGREEMENT = 4.0

# On a Gaussian posterior the terms are exact, and only rounding is left.
FLOOR_SD, FLOOR_ULPS = 1e-6, 4

CHUNK_ELEMENTS = 2**18

# Sums of consecutive draws have the same error as the draws, and a chain needs only so many.
BLOCKS = 80


@dataclass(frozen=True)
class Means:
    """Estimates of posterior means, each an array with one entry per quantity.

    Attributes
    ----------
    mean, mcse
        The estimate and its Monte Carlo standard error.
    order
        The highest order of the control variates in the estimate; 0 is the plain mean.
    """

    mean: Floats
    mcse: Floats
    order: Integers


def controlled_means(
    values: np.ndarray, position: Floats, score: Floats, goal: Floats, lead: int
) -> Means:
    """Estimate posterior means with Stein control variates.

    The score of a continuous density has mean zero, and so have certain products of the score
    and the position. Each chain is corrected by a regression on these terms that was chosen and
    fitted on the other chains.

    Parameters
    ----------
    values
        Draws of any functions of the position, shaped (quantities, chains, draws).
    position, score
        The unconstrained draws and the gradient of the log density at them, shaped
        (chains, draws, coordinates). With no coordinates the means are plain.
    goal
        The Monte Carlo error wanted for each quantity. The lowest order that meets it is used.
    lead
        How many of the first coordinates are global parameters. The rest are group effects,
        which get terms of their own only if there are draws to spare.

    Returns
    -------
    Means
        A constant series has an error of zero, and one that is not finite has NaN throughout.
        A boolean series that never changes may yet be a rare event, and has the error that one
        exception would give it.

    Examples
    --------
    >>> z = np.random.default_rng(0).normal(size=(4, 400, 1))
    >>> means = controlled_means(3 + z[None, :, :, 0], z, -z, goal=np.array([0.01]), lead=1)
    >>> means.mean.round(6), means.order
    (array([3.]), array([1]))
    """
    quantities, chains, draws = values.shape
    flat = (chains * draws, position.shape[2])
    folds = cut_folds(chains, draws)
    terms = steps(position.reshape(flat), score.reshape(flat), lead, most_terms(folds))
    ladder = Ladder(terms, folds)
    mean, mcse, order = np.empty(quantities), np.empty(quantities), np.zeros(quantities, dtype=int)
    for rows, chunk in chunks(values, CHUNK_ELEMENTS):
        mean[rows], mcse[rows], varying = settled_moments(chunk)
        if not varying.any():
            continue
        live = rows.start + np.flatnonzero(varying)
        standard, centre, sd = standardise(chunk[varying])
        shift, error, order[live] = _estimate(standard, ladder, goal[live] / sd)
        mean[live] = centre + shift * sd
        floor = finest_error(sd, mean[live])
        mcse[live] = np.maximum(error * sd, floor)
    if values.dtype == bool:
        mcse[mcse == 0] = 2 / (chains * draws)
    return Means(mean, mcse, order)


def finest_error(sd: Floats | float, mean: Floats) -> Floats:
    """The least error to claim for a mean: a small share of the sd, and a few of its last bits."""
    return np.maximum(FLOOR_SD * sd, FLOOR_ULPS * np.spacing(np.abs(mean)))


def series_error(series: Floats, chains: int, caution: Floats | float = 1.0) -> Floats:
    """The Monte Carlo error of the mean of each row of (quantities, draws), chain after chain."""
    draws = series.shape[1] // chains
    length = max(1, draws // BLOCKS)
    kept = series.reshape(len(series), chains, draws)[..., : draws // length * length]
    blocks = kept.reshape(len(series), chains, -1, length) @ np.ones(length, series.dtype)
    blocks = blocks.astype(float) / length
    centred = blocks - blocks.mean(axis=(1, 2), keepdims=True)
    return _guarded_error(centred, caution, squares_alike=True)


def _estimate(standard: Floats, ladder: Ladder, goal: Floats) -> tuple[Floats, Floats, Integers]:
    """Return the mean, error and order of series whose plain mean is 0 and whose sd is 1."""
    if not ladder.steps:
        return np.zeros(len(standard)), _guarded_error(standard), np.zeros(len(standard), dtype=int)
    corrected, order = _climb(standard.reshape(len(standard), -1), ladder, goal)
    shift = corrected.mean(axis=1)
    centred = (corrected - shift[:, None]).reshape(standard.shape)
    plain_error, error = _guarded_error(np.concatenate([standard, centred])).reshape(2, -1)
    kept = (error < plain_error) & (np.abs(shift) <= DISAGREEMENT * np.hypot(error, plain_error))
    return shift * kept, np.where(kept, error, plain_error), order * kept


def _climb(series: Floats, ladder: Ladder, goal: Floats) -> tuple[Floats, Integers]:
    """Correct each fold by the first regression that meets the goal on the other folds."""
    folds = ladder.folds
    corrected, order = series.copy(), np.zeros(len(series), dtype=int)
    variance = _variance_elsewhere(series, folds)
    for rung, step in enumerate(ladder.steps):
        unmet = np.sqrt(variance) > HEADROOM * goal[:, None]
        rows = np.flatnonzero(unmet.any(axis=1))
        if not len(rows):
            break
        candidate = ladder.corrected(series[rows], rung)
        candidate_variance = _variance_elsewhere(candidate, folds)
        better = unmet[rows] & (candidate_variance < REQUIRED_GAIN * variance[rows])
        variance[rows] = np.where(better, candidate_variance, variance[rows])
        order[rows[better.any(axis=1)]] = step.order
        for fold, taken in zip(folds, better.T, strict=True):
            corrected[rows[taken], fold] = candidate[taken, fold]
    return corrected, order


def _variance_elsewhere(series: Floats, folds: list[slice]) -> Floats:
    """For each fold, the variance of the whole series' mean, by batch means of the other folds."""
    length = folds[0].stop
    batches = isqrt(length)
    batch = length // batches
    means = np.stack([series[:, fold][:, : batches * batch] for fold in folds], axis=1)
    means = means.reshape(len(series), len(folds), batches, batch).mean(axis=3)
    others = np.nonzero(1 - np.eye(len(folds)))[1].reshape(len(folds), -1)
    # The final error credits antithetic draws with no more than this, so neither may the forecast.
    least = series.var(axis=1, keepdims=True) / np.log10(series.shape[1])
    return np.maximum(means[:, others].var(axis=(2, 3), ddof=1) * batch, least) / series.shape[1]


def _guarded_error(
    centred: Floats, caution: Floats | float = 1.0, squares_alike: bool = False
) -> Floats:
    """Return the standard error of the mean, widened by the relative error of the variance.

    That takes the sd about two of its own standard errors up: a few percent for light tails, and
    up to double when one excursion holds all the variance, since a run that has seen too few
    excursions has both a shifted mean and too small a variance. It also covers the correlation
    of cross-fitted folds, which at most repeats the variance due to the fitted slopes: for light
    tails, one part in `DRAWS_PER_TERM`. The widening is applied `caution` times.
    `squares_alike` takes the squares to mix as the series does, as those of block means do.
    """
    quantities, chains, draws = centred.shape
    if draws < MIN_DRAWS:
        return np.full(quantities, np.nan)
    squares = centred**2
    variance = squares.sum(axis=(1, 2)) / (chains * draws - 1)
    series = centred if squares_alike else np.concatenate([centred, squares])
    sizes = effective_size(split_chains(series))
    size, size_of_squares = sizes[:quantities], sizes[-quantities:]
    spread = squares.std(axis=(1, 2)) / np.maximum(variance, np.finfo(float).tiny)
    return np.sqrt(variance / size) * (1 + spread / np.sqrt(size_of_squares)) ** caution
