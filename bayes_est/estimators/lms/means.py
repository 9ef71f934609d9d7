"""Every posterior mean that follows a fit: its estimate, its error, and whether it exists."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import ConvergenceWarning, listing
from bayes_est.estimators.lms.estimates import allowing_for_neglect, estimate_means
from bayes_est.estimators.lms.tails import lacks_mean
from bayes_est.sampling.draws import Draws

type Averager = Callable[[Floats, Scatter], tuple[Floats, Floats]]
"""From draws (quantities, draws) to their means and Monte Carlo errors."""

REMOTE_PROBABILITY = 1e-6
"""The posterior mass that lies beyond a remote point."""
MOST_REMOTE = 0.02
"""How many interquartile ranges the mass beyond a remote point may add to a mean."""
NO_MEAN = (
    "has such a heavy tail that its mean does not exist, or rests on values too rare for any draws"
)
USE_MEDIAN = (
    "Use the median and the interval, which exist; more data or firmer priors may give one."
)


@dataclass(frozen=True)
class Scatter:
    """The plain statistics of each quantity's draws."""

    mean: Floats
    sd: Floats
    least: Floats
    most: Floats

    @classmethod
    def of(cls, ordered: Floats) -> Scatter:
        """From sorted rows, which are overwritten."""
        count = ordered.shape[1]
        least, middle, most = ordered[:, [0, count // 2, -1]].T
        unit = np.maximum(most - least, np.finfo(float).tiny)
        ordered -= middle[:, None]
        if not 1e-100 < unit.min(initial=1) <= unit.max(initial=1) < 1e100:
            ordered /= unit[:, None]  # Squares would overflow or vanish.
        else:
            unit = np.ones_like(unit)
        shift = ordered.mean(axis=1)
        variance = (np.vecdot(ordered, ordered) - count * shift**2) / (count - 1)
        return cls(middle + unit * shift, unit * np.sqrt(variance), least, most)


@dataclass(frozen=True)
class Posteriors:
    """For each quantity. The mean, its error and the sd are NaN where `meanless` is true."""

    lms: Floats
    mcse: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    median: Floats
    meanless: Mask


def posterior_means(
    values: Floats,
    average: Averager,
    interval: float,
    *,
    remote: Floats | None = None,
    bounded: bool = False,
    smoothed: Floats | None = None,
) -> Posteriors:
    """Summarise functions of a fit's draws, giving a mean only where there is one.

    Parameters
    ----------
    values
        (quantities, draws), chain after chain.
    average
        `full_averager` for a few quantities, or a `BatchAverager` for very many.
    remote
        The same functions at the problem's `remote_points`, (quantities, points).
    bounded
        Whether they are known to be bounded, as probabilities are, so that each has a mean.
    smoothed
        Draws with the same means and less noise, to average in place of `values`. `remote` is then
        of these.
    """
    ordered = np.sort(values, axis=1)
    with np.errstate(all="ignore"):
        lower, median, upper = _quantiles(ordered, (1 - interval) / 2, 0.5, (1 + interval) / 2)
        averaged = ordered if smoothed is None else np.sort(smoothed, axis=1)
        meanless = np.zeros(len(values), dtype=bool) if bounded else without_mean(averaged, remote)
        scatter = Scatter.of(averaged)
        lms, mcse = average(values if smoothed is None else smoothed, scatter)
        sd = scatter.sd if smoothed is None else Scatter.of(ordered).sd
    lms, mcse, sd = (np.where(meanless, np.nan, each) for each in (lms, mcse, sd))
    return Posteriors(lms, mcse, sd, lower, upper, median, meanless)


def without_mean(ordered: Floats, remote: Floats | None) -> Mask:
    """Which sorted rows of draws have a heavy tail, or would be swamped by one beyond the draws.

    Under a prior with a polynomial tail exp(sd² / 2) never has a mean in the strict sense. What
    matters is whether the average settles long before the tail takes over.
    """
    lacking = lacks_mean(ordered)
    if remote is None or not remote.size:
        return lacking
    with np.errstate(all="ignore"):
        low, median, high = _quantiles(ordered, 0.25, 0.5, 0.75)
        pull = REMOTE_PROBABILITY * np.abs(remote - median[:, None])
    spread = (high - low)[:, None]
    return lacking | ((pull > MOST_REMOTE * spread) & (spread > 0)).any(axis=1)


def full_averager(draws: Draws, precision: float) -> Averager:
    """The parameters' own estimator, which chooses control variates for each quantity."""

    def average(values: Floats, _: Scatter) -> tuple[Floats, Floats]:
        estimates = estimate_means(draws, values.reshape(-1, *draws.values.shape[1:]), precision)
        return estimates.lms, allowing_for_neglect(estimates, draws.neglected).mcse

    return average


def explain_missing[T: (pd.DataFrame, pd.Series)](
    table: T, what: str, names: Iterable[object]
) -> T:
    """Warn that the means of `names` are NaN, and keep the reason in the table's ``attrs``."""
    if names := list(names):
        reason = f"The posterior of {what.format(listing(names, 5))} {NO_MEAN}, so it is NaN."
        table.attrs["reason"] = f"{reason} {USE_MEDIAN}"
        warnings.warn(table.attrs["reason"], ConvergenceWarning, stacklevel=4)
    return table


def _quantiles(ordered: Floats, *shares: float) -> list[Floats]:
    """NumPy's default quantiles of sorted rows."""
    found = []
    for share in shares:
        place = share * (ordered.shape[1] - 1)
        low, high = ordered[:, int(place)], ordered[:, int(np.ceil(place))]
        found.append(np.where(low == high, low, low + place % 1 * (high - low)))
    return found
