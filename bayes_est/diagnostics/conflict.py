"""Priors that give almost no weight to the values that the data point to.

The check is Box's: how far the MLE lies in the tail of the prior, blurred by the MLE's own error.
It needs no pass over the rows.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.diagnostics.findings import Finding
from bayes_est.estimators.lms.estimates import Estimates
from bayes_est.estimators.mle.result import MLE
from bayes_est.problems.answers import Marginals
from bayes_est.problems.protocol import Problem

LEVEL = 0.002
"""The chance of a finding when the parameters are drawn from their priors, shared among them."""
PULL = 0.2
"""A prior matters if doubling its log density would move the estimate by so many sds."""
OVERRULED = 2.5
"""It also matters if it holds the estimate so many standard errors from the MLE."""
_STEPS = np.sinh(np.linspace(-12, 12, 801))
"""Posterior sds from the estimate: close together where a narrow prior lies, and far-reaching."""
DRAWS = 1000


def prior_conflict(
    problem: Problem, values: Floats, estimates: Estimates, mle: MLE
) -> Iterator[Finding]:
    """The finding, if a prior both disagrees with the data and moves the estimate."""
    tails: dict[int, float] = {}
    with np.errstate(all="ignore"):
        for each in problem.prior_marginals():
            tails.update(zip(each.places, _tails(each, values, estimates, mle), strict=True))
    places = [at for at in tails if tails[at] < LEVEL / 2 / len(tails)]
    places.sort(key=tails.__getitem__)
    if not places:
        return
    names, worst = tuple(problem.names[at] for at in places), places[0]
    alone = mle.table["mle"].iloc[worst]
    numbers = f": {names[0]} is estimated at {estimates.lms[worst]:.4g}"
    numbers += f", against {alone:.4g} from the data alone" if np.isfinite(alone) else ""
    yield Finding(
        "prior_conflict",
        "warning",
        names,
        f"The prior of {', '.join(names[:6])} conflicts with the data, which point to values that "
        f"it all but rules out{numbers}.",
        "Check the prior's centre and units, and widen it if you are less sure than it says. "
        "sensitivity() shows how much each estimate depends on the priors.",
    )


def _tails(priors: Marginals, values: Floats, estimates: Estimates, mle: MLE) -> Floats:
    """The prior probability of an estimate as far out as the data's; 1 if it does not matter."""
    at = priors.places
    mean, sd = estimates.lms[at, None], estimates.raw.sd[at, None]
    alone, se = mle.table.to_numpy()[at, :2].T[..., None]
    # Without an MLE, the posterior stands for the data. It lies nearer the prior, so that is safe.
    known = np.isfinite(alone) & (se > 0)
    alone, se = np.where(known, alone, mean), np.where(known, se, sd)

    draws = values[at].reshape(len(at), -1)
    draws = draws[:, :: max(1, draws.shape[1] // DRAWS)]
    log_prior = priors.log_density(draws)
    log_prior -= log_prior.mean(axis=1, keepdims=True)
    pull = np.mean((draws - mean) / sd * log_prior, axis=1, keepdims=True)
    overruled = (np.abs(alone - mean) > OVERRULED * se) & (sd < se)
    side = np.where(overruled, np.sign(alone - mean), -np.sign(pull))

    grid = mean + sd * _STEPS
    density = np.nan_to_num(np.exp(priors.log_density(grid)), posinf=0.0)
    tails = np.trapezoid(density * special.ndtr(side * (grid - alone) / se), grid)
    return np.where((overruled | (np.abs(pull) > PULL))[:, 0], tails, 1.0)
