"""The LMS estimate of each quantity: its posterior mean, with the Monte Carlo error."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bayes_est.arrays import Floats, Mask
from bayes_est.estimators.lms.chain_statistics import ChainStatistics, chain_statistics
from bayes_est.estimators.lms.control_variates import controlled_means, finest_error
from bayes_est.sampling.draws import Draws

AT_ONCE = 2**21
"""How many numbers to copy at a time."""
SMOOTHING_SHIFT = 6.0
"""Smoothing that moves a mean by more errors than this does not have mean zero. Chance stays
below it even among many thousands of quantities."""
UNSURE_MASS = 2.0
"""A mode that was left out may have this many times the mass that its curvature suggests."""


@dataclass(frozen=True)
class Estimates:
    """For each quantity: the variance-reduced mean, its error, and the raw draws' statistics."""

    lms: Floats
    mcse: Floats
    raw: ChainStatistics


def estimate_means(
    draws: Draws,
    values: Floats,
    precision: float,
    smoothing: NDArray[np.float32] | None = None,
    *,
    diagnose: bool = True,
) -> Estimates:
    """Estimate the means of `values`, which are any functions of the draws.

    Control variates and smoothing both rest on the score having mean zero. A divergence shows a
    region that the chains may not reach, so after one the means are plain.
    """
    raw = chain_statistics(values, diagnose=diagnose or smoothing is not None)
    trusted = slice(0 if draws.divergences else None)
    position, score = draws.position[..., trusted], draws.score[..., trusted]
    lms, mcse = np.empty((2, len(values)))
    step = max(64, AT_ONCE // values[0].size)
    for part in (slice(first, first + step) for first in range(0, len(values), step)):
        series = values[part]
        if smoothing is not None and position.size:
            smoothed = series + smoothing[part]
            calmer = smoothed.std(axis=(1, 2)) < 0.9 * raw.sd[part]
            shift = np.abs(smoothed.mean(axis=(1, 2)) - raw.mean[part])
            calmer &= shift <= SMOOTHING_SHIFT * raw.mcse_mean[part]
            series = np.where(calmer[:, None, None], smoothed, series)
        lead = min(draws.lead, position.shape[2])
        means = controlled_means(series, position, score, precision * raw.sd[part], lead)
        lms[part], mcse[part] = means.mean, means.mcse
    # A smoothed series has a smaller sd than the draws, so its own floor is too low.
    floor = finest_error(raw.sd, lms)
    return Estimates(lms, np.where(raw.sd > 0, np.maximum(mcse, floor), mcse), raw)


def allowing_for_jumps(estimates: Estimates, kinked: Mask | bool, draws: int) -> Estimates:
    """Control variates can fit every draw of a quantity exactly, if none has crossed its jump.

    Its error is then at least what one such draw would give it.
    """
    least = np.maximum(estimates.mcse, 2 * estimates.raw.sd / draws)
    return replace(estimates, mcse=np.where(kinked, least, estimates.mcse))


def allowing_for_neglect(estimates: Estimates, neglected: float) -> Estimates:
    """Add to each error what the modes left out could do, `neglected` sds."""
    extra = UNSURE_MASS * neglected * estimates.raw.sd
    return replace(estimates, mcse=np.hypot(estimates.mcse, extra)) if neglected else estimates
