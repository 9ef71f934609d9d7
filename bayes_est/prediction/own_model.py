"""The table and the draws of a prediction, for a user's own ``pm.Model``."""

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.estimators.lms.batches import BatchAverager
from bayes_est.estimators.lms.means import posterior_means
from bayes_est.estimators.lms.quantiles import central_interval
from bayes_est.problems.answers import Predictions
from bayes_est.runner.record import FitRecord

MOST_NUMBERS = 2**23
"""Rows times draws that are held at a time."""


def own_columns(fit: FitRecord, rows: Predictions, table: dict[str, Floats]) -> Mask:
    """Fill in each statistic, (rows, columns), and say which rows have no mean."""
    values = fit.run.draws.values.reshape(len(fit.problem.names), -1)
    (size, width), interval = table["mean"].shape, fit.settings.interval
    average, seed = BatchAverager(fit.run.draws), fit.generator("noise").integers(2**63)
    meanless, step = np.zeros(size, dtype=bool), max(1, MOST_NUMBERS // (width * values.shape[1]))
    for part in (slice(first, first + step) for first in range(0, size, step)):
        if rows.is_observed and not rows.has_levels:
            y = rows.simulate(values, part, seed, False)
            for k in range(width):
                method = "inverted_cdf" if rows.is_discrete else "hazen"
                ends = central_interval(y[..., k].copy(), interval, method)
                table["pred_lower"][part, k], table["pred_upper"][part, k] = ends
        # A new observation has the same posterior mean as its expected value.
        means = rows.expected(values, part) if rows.has_mean else y
        for k in range(width):
            found = posterior_means(means[..., k], average, interval, bounded=rows.is_bounded)
            table["mean"][part, k], table["mcse"][part, k] = found.lms, found.mcse
            for name in ("median", "lower", "upper") * rows.has_mean:
                table[name][part, k] = getattr(found, name)
            meanless[part] |= found.meanless
    point = fit.mle.table[["mle"]].to_numpy()
    if rows.has_mean and not np.isnan(point[~fit.problem.constant]).all():
        table["mle"] = rows.expected(point, slice(None))[:, 0]
    return meanless


def own_draws(fit: FitRecord, rows: Predictions) -> dict[str, Floats]:
    """The expected values and new observations, each (rows, draws, columns), where they exist."""
    values, arrays = fit.run.draws.values.reshape(len(fit.problem.names), -1), {}
    if rows.has_mean:
        arrays["mean"] = rows.expected(values, slice(None))
    if rows.is_observed:
        arrays["prediction"] = rows.simulate(values, slice(None), fit.generator("draws"), True)
    return arrays
