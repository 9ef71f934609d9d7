"""The ends of posterior intervals and posterior sds, each with a Monte Carlo error of its own."""

from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.estimators.lms.control_variates import series_error
from bayes_est.estimators.lms.quantiles import sorted_quantiles
from bayes_est.sampling.draws import Draws


@dataclass(frozen=True)
class Intervals:
    """For each quantity. The median is that of the raw draws."""

    sd: Floats
    lower: Floats
    upper: Floats
    mcse_sd: Floats
    mcse_lower: Floats
    mcse_upper: Floats
    median: Floats


def estimate_intervals(draws: Draws, values: Floats, means: Floats, interval: float) -> Intervals:
    """The sd and the equal-tailed interval of `values`, (quantities, draws), chain after chain."""
    chains, tail = draws.values.shape[1], (1 - interval) / 2
    ordered, errors = np.sort(values, axis=1), []
    with np.errstate(all="ignore"):
        lower, median, upper = sorted_quantiles(ordered, tail, 0.5, 1 - tail)
        for end, share in ((lower, tail), (upper, 1 - tail)):
            error = np.nan_to_num(series_error(values <= end[:, None], chains))
            low, high = sorted_quantiles(ordered, share - error, share + error)
            errors.append((high - low) / 2)
        sd = values.std(axis=1, ddof=1)
        error = series_error((values - means[:, None]) ** 2, chains) / np.where(sd > 0, 2 * sd, 1)
    return Intervals(sd, lower, upper, error, errors[0], errors[1], median)
