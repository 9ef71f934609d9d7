"""Bridge sampling: the ratio of two densities' integrals, from draws of both (Meng and Wong)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from bayes_est.arrays import Floats
from bayes_est.estimators.lms.chain_statistics import chain_statistics

LEAST_OVERLAP = 25
"""With fewer draws that could have come from either density, the error is itself a guess."""


@dataclass(frozen=True)
class Bridge:
    """``log(∫ p / ∫ q)``. Its error is that of the sum of the two series' means."""

    value: float
    at_p: Floats
    at_q: Floats
    overlap: float

    @property
    def mcse(self) -> float:
        return math.hypot(error_of_mean(self.at_p), error_of_mean(self.at_q))


@np.errstate(all="ignore")
def bridge(at_p: Floats, at_q: Floats) -> Bridge:
    """From ``log(p / q)`` at draws of p and at draws of q, each (chains, draws).

    The estimate is the one under which the draws' chances of being p's add up to p's count.
    """
    at_q = np.where(np.isnan(at_q), -np.inf, at_q)
    odds = math.log(at_p.size / at_q.size)

    def balance(value: float) -> float:
        strays = special.log_expit(at_q + odds - value), special.log_expit(value - odds - at_p)
        return float(special.logsumexp(strays[0]) - special.logsumexp(strays[1]))

    if not (np.isfinite(at_p).all() and np.isfinite(at_q.max())):
        return Bridge(math.nan, at_p * math.nan, at_q * math.nan, 0.0)
    ends = at_p.min(), at_p.max(), at_q.max()
    value = optimize.brentq(balance, min(ends) - 50, max(ends) + 50, xtol=1e-10, maxiter=500)
    of_p, of_q = special.expit(value - odds - at_p), special.expit(at_q + odds - value)
    overlap = float(np.sum(of_p * (1 - of_p)) + np.sum(of_q * (1 - of_q)))
    return Bridge(value, -of_p * of_p.size / overlap, of_q * of_q.size / overlap, overlap)


def error_of_mean(series: Floats) -> float:
    """The Monte Carlo error of the mean of (chains, draws)."""
    if not np.isfinite(series).all():
        return math.nan
    return float(chain_statistics(series[None]).mcse_mean[0]) if np.ptp(series) else 0.0
