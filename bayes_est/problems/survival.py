"""Kaplan-Meier curves, and the censoring times that a table with an event column leaves unknown."""

import numpy as np

from bayes_est.arrays import Floats, Mask

STRATA = 5
FEWEST_IN_STRATUM = 30


def kaplan_meier(y: Floats, events: Mask) -> tuple[Floats, Floats]:
    """The distinct times, and the estimated share of rows that outlast each.

    Examples
    --------
    >>> kaplan_meier(np.array([1.0, 2, 3, 4]), np.array([True, False, True, False]))[1].tolist()
    [0.75, 0.75, 0.375, 0.375]
    """
    times, place = np.unique(y, return_inverse=True)
    leaving, failing = np.bincount(place), np.bincount(place, events)
    at_risk = len(y) - np.cumsum(leaving) + leaving
    return times, np.cumprod(1 - failing / at_risk)


def follow_up(
    y: Floats, censored: Mask, risk: Floats, draws: int, rng: np.random.Generator
) -> Floats:
    """(draws, rows): when each row would have been censored.

    A row whose event was seen only outlasted that time, so it is drawn from the Kaplan-Meier
    estimate of the later censoring times. Censoring may depend on the predictors, so each estimate
    is of rows with a like `risk`. Nobody is followed beyond the last time in the table.
    """
    ends = np.tile(y, (draws, 1))
    count = int(np.clip(len(y) // FEWEST_IN_STRATUM, 1, STRATA))
    strata = np.searchsorted(np.quantile(risk, np.arange(1, count) / count), risk)
    for stratum in np.unique(strata):
        rows = strata == stratum
        times, followed = kaplan_meier(y[rows], censored[rows])
        seen = rows & ~censored
        start = np.append(1.0, followed)[np.searchsorted(times, y[seen], side="right")]
        end = np.searchsorted(-followed, -start * rng.random((draws, len(start))))
        ends[:, seen] = np.append(times, np.nextafter(y.max(), np.inf))[end]
    return ends
