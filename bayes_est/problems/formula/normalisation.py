"""The constants that sampling can do without, and that the marginal likelihood cannot."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.prior_draws import require_own_priors
from bayes_est.assembly.priors import prior_terms
from bayes_est.declarations.priors import Prior
from bayes_est.errors import BayesEstError
from bayes_est.tuned.model import TunedModel

REACH = np.concatenate([np.geomspace(1e-250, 1e-12, 4000), np.geomspace(1e-12, 1e12, 20_000)])
"""A prior is integrated at these distances from each of its arguments and ends."""


def tuned_log_constant(problem: TunedModel, size: int) -> float:
    """What the target's density, which has so many coordinates, lacks of likelihood times prior.

    That is the Jacobians of a transformed response, of the coefficients' linear map and of the
    partial correlations' priors; and the 2π of each effect that is not integrated out.
    """
    terms = prior_terms(problem.layout, problem.priors)
    stretch = sum(math.log(term.weights[at]) for at, term in terms.items())
    stretch += np.linalg.slogdet(problem.coordinates.mix)[1]
    sampled = size - int(problem.ranges.free.sum())
    return problem.loglik_constant + stretch - sampled * math.log(2 * math.pi) / 2


def formula_log_prior_mass(problem: FormulaModel, task: str) -> float:
    """The log of the priors' probability of values within their ranges, and in order."""
    require_own_priors(problem, task, hierarchies=True)
    ranges, priors = problem.ranges, {at: each.prior for at, each in problem.priors.items()}
    thresholds, lower, total = problem.layout.with_role("thresholds"), ranges.lower.copy(), 0.0
    lower[thresholds] = np.maximum.accumulate(lower[thresholds])
    for block in [thresholds, *([at] for at in priors if at not in thresholds)]:
        free = [at for at in block if at in priors and priors[at].name != "LKJ"]
        ends = [(lower[at], ranges.upper[at]) for at in free]
        if len(free) > 1 or (free and ends[0] != priors[free[0]].support()):
            total += _log_mass([priors[at] for at in free], ends)
    return total


@np.errstate(all="ignore")
def _log_mass(priors: Sequence[Prior], ends: Sequence[tuple[float, float]]) -> float:
    """The chance that independent draws increase, each between its ends, by the midpoint rule."""
    marks = [(*prior.arguments.values(), *prior.support()) for prior in priors]
    anchors = np.unique(np.concatenate([[0.0], *marks, *ends]))
    steps = np.concatenate([-REACH, [0.0], REACH])
    edges = np.unique(anchors[np.isfinite(anchors), None] + steps)
    x, log_widths = (edges[1:] + edges[:-1]) / 2, np.log(np.diff(edges))
    below: Floats = np.zeros(len(x))
    for prior, (low, high) in zip(priors, ends, strict=True):
        cells = prior.log_density(x) + log_widths
        cells[~np.isfinite(cells)] = -np.inf
        if not abs(whole := special.logsumexp(cells)) < 2e-3:
            raise BayesEstError(
                f"The mass of the prior {prior} between {low:g} and {high:g} cannot be found. Use "
                "a prior that lies within the parameter's range."
            )
        cells = np.where((x > low) & (x < high), cells - whole + below, -np.inf)
        running = np.logaddexp.accumulate(cells)
        below = np.logaddexp(running, np.append(-np.inf, running[:-1])) - math.log(2)
    return float(running[-1])
