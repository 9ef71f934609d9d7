"""Estimates from draws that each chose one of several modes at random."""

from dataclasses import replace

import numpy as np

from bayes_est.estimators.lms.chain_statistics import chain_statistics
from bayes_est.estimators.lms.control_variates import finest_error
from bayes_est.estimators.lms.estimates import Estimates, estimate_means
from bayes_est.estimators.lms.tails import HEAVY_TAIL
from bayes_est.sampling.draws import Draws

WELL_SEEN = 4000
"""A light, distant mode looks like a heavy tail, though it is bounded. Once so many effective
draws have measured it, the tails are judged within a mode."""


def means_across_modes(draws: Draws, precision: float) -> Estimates:
    """The mean and the sd average over each draw's choice, so a mode counts even if none chose it.

    The choice hides how slowly the chains move, so the averaged series must pass the checks too.
    """
    assert draws.smoothing is not None and draws.unchosen is not None
    excess, in_the_heaviest = draws.unchosen
    averaged = estimate_means(draws, draws.values + draws.smoothing, precision)
    raw = chain_statistics(draws.values)
    varies = (raw.sd > 0) & (averaged.raw.sd > 1e-3 * raw.sd)
    variance = np.maximum(raw.sd**2 + excess.mean(axis=(1, 2)), averaged.raw.sd**2)
    shapes = np.minimum(raw.pareto_k, averaged.raw.pareto_k)
    if (seen := (shapes > HEAVY_TAIL) & (averaged.raw.least_ess > WELL_SEEN)).any():
        shapes[seen] = chain_statistics(in_the_heaviest[seen]).pareto_k
    raw = replace(
        raw,
        sd=np.where(raw.sd > 0, np.sqrt(variance), raw.sd),
        r_hat=np.where(varies, np.maximum(raw.r_hat, averaged.raw.r_hat), raw.r_hat),
        ess_bulk=np.where(varies, np.minimum(raw.ess_bulk, averaged.raw.ess_bulk), raw.ess_bulk),
        pareto_k=shapes,
    )
    mcse = np.maximum(averaged.mcse, finest_error(raw.sd, averaged.lms))
    lms = np.where(raw.sd > 0, averaged.lms, raw.mean)
    return replace(averaged, lms=lms, mcse=np.where(raw.sd > 0, mcse, 0.0), raw=raw)
