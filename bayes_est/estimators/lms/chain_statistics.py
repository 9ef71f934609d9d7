"""Convergence statistics of many quantities at once, equal to ArviZ's.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). The stopping
rule reads them on every fit, where ArviZ's loop over quantities would cost more than the draws.
"""

from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from bayes_est.arrays import Floats
from bayes_est.estimators.lms.autocorrelation import effective_size
from bayes_est.estimators.lms.series import (
    MIN_DRAWS,
    chunks,
    settled_moments,
    split_chains,
    standardise,
)
from bayes_est.estimators.lms.tails import pareto_shape

# Written as ArviZ computes them, since the last bit can move a quantile across a draw.
TAIL_PROBABILITIES = np.array([1 - 0.89, 0.89, 0.05, 1 - 0.05])

# Each quantity becomes six series, and all of a chunk's should stay in the processor's cache.
CHUNK_ELEMENTS = 2**15


@dataclass(frozen=True)
class ChainStatistics:
    """Summaries of raw draws, each an array with one entry per quantity.

    Attributes
    ----------
    mean, sd
        Over all chains; the sd has divisor n - 1.
    mcse_mean
        The Monte Carlo standard error of `mean`.
    ess_bulk
        The effective sample size of the rank-normalised draws.
    ess_tail, ess_far_tail
        The smaller effective sample size of the 11% and 89% quantiles, and of the 5% and 95%.
    r_hat
        The larger split R-hat of the rank-normalised draws and of their distances from the median.
    pareto_k
        The larger generalised Pareto shape of the two tails; minus infinity if both are tied.
    """

    mean: Floats
    sd: Floats
    mcse_mean: Floats
    ess_bulk: Floats
    ess_tail: Floats
    ess_far_tail: Floats
    r_hat: Floats
    pareto_k: Floats

    @property
    def least_ess(self) -> Floats:
        """The smallest of the three effective sample sizes."""
        return np.minimum.reduce([self.ess_bulk, self.ess_tail, self.ess_far_tail])


def chain_statistics(values: np.ndarray, *, diagnose: bool = True) -> ChainStatistics:
    """Summarise draws and measure how well their chains have mixed.

    Parameters
    ----------
    values
        Draws shaped (quantities, chains, draws), in any units.
    diagnose
        If false, only the mean and the sd are found.

    Returns
    -------
    ChainStatistics
        Every diagnostic is NaN for a series that is constant, is not finite, or has under four
        draws a chain. A single chain's R-hat compares its two halves.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(3, 4, 500))
    >>> bool((chain_statistics(draws).r_hat < 1.01).all())
    True
    """
    table = np.full((len(fields(ChainStatistics)), len(values)), np.nan)
    for rows, chunk in chunks(values, CHUNK_ELEMENTS):
        part = table[:, rows]
        part[0], part[1], varying = settled_moments(chunk)
        if varying.any():
            statistics = _statistics(chunk[varying], diagnose)
            part[: len(statistics), varying] = statistics
    return ChainStatistics(*table)


def _statistics(values: Floats, diagnose: bool) -> list[Floats]:
    """Return as many of the fields of `ChainStatistics` as the chains are long enough for."""
    quantities, _, draws = values.shape
    standard, mean, sd = standardise(values)
    if draws < MIN_DRAWS or not diagnose:
        return [mean, sd]
    # Ranks come from the draws as given: rounding in `standardise` could make or break ties.
    halves = split_chains(values)
    scores, ordered = _normal_scores(halves)
    middle = ordered.shape[1] // 2
    median = ordered[:, middle - 1] / 2 + ordered[:, middle] / 2
    folded_r_hat = _r_hat(_normal_scores(np.abs(halves - median[:, None, None]))[0])
    r_hat = np.fmax(_r_hat(scores), folded_r_hat)

    if draws % 2:
        ordered = np.sort(values.reshape(quantities, -1), axis=1)
    below = halves <= _tail_quantiles(ordered)[:, :, None, None]
    series = np.concatenate([split_chains(standard), scores, *below])
    ess_mean, ess_bulk, *ess_quantiles = effective_size(series).reshape(-1, quantities)
    ess_tail, ess_far_tail = np.minimum(ess_quantiles[::2], ess_quantiles[1::2])
    pareto_k = pareto_shape(ordered, ess_far_tail / halves[0].size)
    return [mean, sd, sd / np.sqrt(ess_mean), ess_bulk, ess_tail, ess_far_tail, r_hat, pareto_k]


def _normal_scores(values: Floats) -> tuple[Floats, Floats]:
    """Return the normal quantile of each draw's average rank, and the sorted draws."""
    quantities, size = len(values), values[0].size
    order = np.argsort(values.reshape(quantities, size), axis=1)
    order += size * np.arange(quantities)[:, None]
    ordered = values.take(order)
    opens_run = np.ones((quantities, size), dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=opens_run[:, 1:])
    starts = np.flatnonzero(opens_run)
    lengths = np.diff(starts, append=opens_run.size)
    first_plus_last = 2 * (starts - starts // size * size) + lengths - 1
    scores = np.empty(values.size)
    scores[order.ravel()] = np.repeat(_score_table(size)[first_plus_last], lengths)
    return scores.reshape(values.shape), ordered


@lru_cache(maxsize=1)
def _score_table(size: int) -> Floats:
    """Return Blom's normal scores of the ranks 1, 1.5, 2, ..., `size`."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _r_hat(halves: Floats) -> Floats:
    draws = halves.shape[2]
    means = halves.mean(axis=2)
    centred = halves - means[:, :, None]
    within = np.vecdot(centred, centred).mean(axis=1) / (draws - 1)
    # Chains that never move give infinity if they differ and NaN if they do not.
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(means.var(axis=1, ddof=1) / within + (draws - 1) / draws)


def _tail_quantiles(ordered: Floats) -> Floats:
    """Interpolate sorted rows from the nearer draw, as `np.quantile` does."""
    place = (ordered.shape[1] - 1) * TAIL_PROBABILITIES
    index = place.astype(int)
    low, high = ordered[:, index], ordered[:, index + 1]
    share = place - index
    return np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share)).T
