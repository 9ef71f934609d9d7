"""Every posterior mean that follows a fit: its estimate, its error, and whether it exists."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import ConvergenceWarning, listing
from bayes_est.estimators.lms.estimates import allowing_for_neglect, estimate_means
from bayes_est.estimators.lms.intervals import estimate_intervals, estimate_probabilities
from bayes_est.estimators.lms.quantiles import sorted_quantiles
from bayes_est.estimators.lms.tails import lacks_mean
from bayes_est.sampling.draws import Draws

type Averager = Callable[[Floats, Scatter], tuple[Floats, Floats]]
"""From draws (quantities, draws) to their means and Monte Carlo errors."""

OWN_CODE = (f"{Path(__file__).parents[2]}{os.sep}",)
"""A warning names the first line outside this package."""
REMOTE_PROBABILITY = 1e-6
"""The posterior mass that lies beyond a remote point."""
MOST_REMOTE = 0.02
"""How many interquartile ranges the mass beyond a remote point may add to a mean."""
SCREENED = 16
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
    """For each quantity. The mean, the sd and their errors are NaN where `meanless` is true.

    The errors of the sd and of the interval's ends are NaN without a `FullAverager`.
    """

    lms: Floats
    mcse: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    median: Floats
    meanless: Mask
    mcse_lower: Floats
    mcse_upper: Floats
    mcse_sd: Floats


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
        `FullAverager` for a few quantities, or a `BatchAverager` for very many. Only the first
        sharpens the sd and the interval, and the probability that a parameter passes a bound.
    remote
        The same functions at the problem's `remote_points`, (quantities, points).
    bounded
        Whether they are known to be bounded, as probabilities are, so that each has a mean.
    smoothed
        Draws with the same means and less noise, to average in place of `values`. `remote` is then
        of these.
    """
    found = _summarised(values, average, interval, remote, bounded, smoothed)
    if isinstance(average, FullAverager):
        return _with_probabilities(found, *_thresholds(values, average))
    return found


def _summarised(
    values: Floats,
    average: Averager,
    interval: float,
    remote: Floats | None,
    bounded: bool,
    smoothed: Floats | None,
) -> Posteriors:
    ordered = np.sort(values, axis=1)
    with np.errstate(all="ignore"):
        lower, median, upper = sorted_quantiles(
            ordered, (1 - interval) / 2, 0.5, (1 + interval) / 2
        )
        averaged = ordered if smoothed is None else np.sort(smoothed, axis=1)
        meanless = np.zeros(len(values), dtype=bool) if bounded else without_mean(averaged, remote)
        scatter = Scatter.of(averaged)
        lms, mcse = average(values if smoothed is None else smoothed, scatter)
        sd = scatter.sd if smoothed is None else Scatter.of(ordered).sd
    mcse_lower, mcse_upper, mcse_sd = np.full((3, len(values)), np.nan)
    if isinstance(average, FullAverager):
        found = estimate_intervals(average.draws, average.by_chain(values), lms, interval)
        sd, lower, upper = found.sd, found.lower, found.upper
        mcse_sd, mcse_lower, mcse_upper = found.mcse_sd, found.mcse_lower, found.mcse_upper
    lms, mcse, sd, mcse_sd = (np.where(meanless, np.nan, x) for x in (lms, mcse, sd, mcse_sd))
    return Posteriors(
        lms, mcse, sd, lower, upper, median, meanless, mcse_lower, mcse_upper, mcse_sd
    )


def without_mean(ordered: Floats, remote: Floats | None) -> Mask:
    """Which sorted rows of draws have a heavy tail, or would be swamped by one beyond the draws.

    Under a prior with a polynomial tail exp(sd² / 2) never has a mean in the strict sense. What
    matters is whether the average settles long before the tail takes over.
    """
    lacking = lacks_mean(ordered)
    if remote is None or not remote.size:
        return lacking
    with np.errstate(all="ignore"):
        low, median, high = sorted_quantiles(ordered, 0.25, 0.5, 0.75)
        pull = REMOTE_PROBABILITY * np.abs(remote - median[:, None])
    spread = (high - low)[:, None]
    return lacking | ((pull > MOST_REMOTE * spread) & (spread > 0)).any(axis=1)


@dataclass(frozen=True)
class FullAverager:
    """The parameters' own estimator, which chooses control variates for each quantity."""

    draws: Draws
    precision: float

    def __call__(self, values: Floats, _: Scatter) -> tuple[Floats, Floats]:
        estimates = estimate_means(
            self.draws, self.by_chain(values), self.precision, diagnose=False
        )
        return estimates.lms, allowing_for_neglect(estimates, self.draws.neglected).mcse

    def by_chain(self, values: Floats) -> Floats:
        return values.reshape(-1, *self.draws.values.shape[1:])


def probability(margins: Floats, average: FullAverager, interval: float = 0.95) -> Posteriors:
    """Summarise the events g > 0, from draws of each margin g, (events, draws).

    ``lms`` is the probability. The margin shows how near each draw came to the boundary, which
    gives better control variates than the event's zeros and ones do.
    """
    events = np.where(np.isnan(margins), np.nan, margins > 0)
    found = _summarised(events, average, interval, None, True, None)
    # An event that every draw or none has seen has the error that one exception would give it.
    moving = margins.min(axis=1) < margins.max(axis=1)
    mcse = np.where(moving & (found.sd == 0), 2 / margins.shape[1], found.mcse)
    lms, sharper = estimate_probabilities(average.draws, average.by_chain(margins))
    return _with_probabilities(replace(found, lms=found.lms.clip(0, 1), mcse=mcse), lms, sharper)


def _with_probabilities(found: Posteriors, lms: Floats, mcse: Floats) -> Posteriors:
    """Take these probabilities where their errors are smaller. An event's sd follows from them."""
    better = mcse < found.mcse
    with np.errstate(all="ignore"):
        sd = np.sqrt(lms * (1 - lms))
        mcse_sd = mcse * (abs(0.5 - lms) + mcse) / sd
    new = {"lms": lms, "mcse": mcse, "sd": sd, "mcse_sd": mcse_sd}
    return replace(found, **{k: np.where(better, new[k], getattr(found, k)) for k in new})


def _thresholds(values: Floats, average: FullAverager) -> tuple[Floats, Floats]:
    """The probability and its error, of each row that only says if a parameter passes a bound."""
    lms, mcse = np.full((2, len(values)), np.nan)
    parameters = average.draws.values.reshape(-1, values.shape[1])
    for at in np.flatnonzero(((values == 0) | (values == 1)).all(axis=1)):
        if (margin := _margin(values[at] == 1, parameters)) is not None:
            (lms[at],), (mcse[at],) = estimate_probabilities(
                average.draws, average.by_chain(margin)
            )
    # The bound is known only to lie between two draws.
    return lms, np.hypot(mcse, 1.5 / values.shape[1])


def _margin(event: Mask, parameters: Floats) -> Floats | None:
    inside, outside = np.flatnonzero(event), np.flatnonzero(~event)
    if not len(inside) or not len(outside):
        return None
    for sign in (1, -1):
        # A few draws rule out nearly all of the parameters.
        some_in, some_out = (sign * parameters[:, each[:SCREENED]] for each in (inside, outside))
        for at in np.flatnonzero(some_in.min(axis=1) > some_out.max(axis=1)):
            signed = sign * parameters[at]
            if (low := signed[outside].max()) < (high := signed[inside].min()):
                return signed - (low + high) / 2
    return None


def explain_missing[T: (pd.DataFrame, pd.Series)](
    table: T, what: str, names: Iterable[object]
) -> T:
    """Warn that the means of `names` are NaN, and keep the reason in the table's ``attrs``."""
    if names := list(names):
        reason = f"The posterior of {what.format(listing(names, 5))} {NO_MEAN}, so it is NaN."
        table.attrs["reason"] = f"{reason} {USE_MEDIAN}"
        warnings.warn(table.attrs["reason"], ConvergenceWarning, skip_file_prefixes=OWN_CODE)
    return table
