"""Power-scaling sensitivity, after Kallioinen, Paananen, Bürkner and Vehtari (2024)."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from bayes_est.arrays import Floats
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.threads import one_blas_thread

POWERS = (0.99, 1.01)
THRESHOLD = 0.05
CONFLICT = "potential prior-data conflict"
WEAK_LIKELIHOOD = "potential strong prior / weak likelihood"
INSENSITIVE = "✓"


def sensitivity(fit: FitRecord) -> pd.DataFrame:
    """ArviZ's ``prior``, ``likelihood`` and ``diagnosis`` of each quantity but the group effects.

    The distribution of the group effects is part of the model, so it is not scaled.
    """
    names = fit.problem.names[: len(fit.problem.names) - fit.problem.effects]
    values, rows = fit.run.draws.values[: len(names)], fit.pointwise("Sensitivity")
    with one_blas_thread():
        totals = rows.map(lambda part, loglik: rows.weights[part] @ loglik, fit.threads)
        loglik = sum(totals, np.zeros(1))
        prior, likelihood = (
            _distances(values, fit.problem.log_prior(fit.run.draws.values)),
            _distances(values, loglik),
        )
    diagnosis = np.select(
        [prior < THRESHOLD, likelihood >= THRESHOLD], [INSENSITIVE, CONFLICT], WEAK_LIKELIHOOD
    )
    columns = {"prior": prior, "likelihood": likelihood, "diagnosis": diagnosis}
    return pd.DataFrame(columns, pd.Index(names, name="parameter"))


def _distances(values: Floats, log_density: Floats) -> Floats:
    """How fast each quantity's posterior moves as the density's power does."""
    distances = np.zeros(len(values))
    if np.ptp(log_density) > 0:
        weights = [_weights(log_density, power).reshape(values.shape[1:]) for power in POWERS]
        for at in np.flatnonzero(np.ptp(values, axis=(1, 2)) > 0):
            distances[at] = array_stats.power_scale_sense(values[at], *weights, *POWERS)
    return distances


def _weights(log_density: Floats, power: float) -> Floats:
    try:
        log_weights = array_stats.power_scale_lw(log_density, alpha=power)
    except ValueError:
        # ArviZ refuses a tail of equal weights, as discrete draws give. It needs no smoothing.
        log_weights = (power - 1) * (log_density - log_density.mean())
    return np.exp(log_weights)
