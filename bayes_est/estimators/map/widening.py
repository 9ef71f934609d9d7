"""Default priors, widened where the data show effects larger than their units foresaw.

A link scale has no natural bound on an effect. Nor has a slope within groups, or among the rows
that heavy tails do not discount.
"""

from dataclasses import replace

import numpy as np

from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.priors import Stated
from bayes_est.declarations.family import PRIOR_WIDTH
from bayes_est.declarations.priors import Prior
from bayes_est.estimators.mle.result import MLE

PLENTY = 10
"""With so many rows for each parameter, the MLE is believed in full."""
CLEAR = 3.0
"""With fewer, it is believed as far as it exceeds this many standard errors."""


def widened_to(problem: FormulaModel, mle: MLE) -> dict[int, Stated]:
    """A coefficient's prior sd is at least 2.5 times the MLE's distance from the prior's mean.

    That is what least squares is sure to give. A group sd's prior scale is at least its MLE.
    """
    layout, stated = problem.layout, dict(problem.unwidened_priors)
    reported, errors = mle.table[["mle", "mle_se"]].to_numpy()[: layout.size].T
    with np.errstate(all="ignore"):
        values = problem.reporter.parameters(reported[:, None])[:, 0]
        clear = np.nan_to_num(1 - CLEAR * errors / np.abs(reported), nan=0.0, neginf=0.0)
    trials = problem.design.trials
    rows = problem.units.columns[0].count if trials is None else problem.design.repeats @ trials
    plenty = min(1.0, rows / (PLENTY * layout.size)) ** 2

    def distance(at: int) -> float:
        others = stated[at].centring
        value = values[at] + sum(weight * values[other] for other, weight in others.items())
        belief = max(plenty, *clear[list(others) or [at]])
        return float(belief * abs(value - stated[at].prior.arguments.get("mu", 0.0)))

    def widen(places: list[int], factor: float, growth: float = 1.0) -> float:
        """Returns the most that any of their priors grew."""
        places = [at for at in places if at in stated and stated[at].default]
        places = [at for at in places if "sigma" in stated[at].prior.arguments]
        least, most = factor * np.nan_to_num([*map(distance, places)]).max(initial=0.0), 1.0
        for at in places:
            prior = stated[at].prior
            if (grown := max(growth, least / prior.arguments["sigma"])) > 1:
                wider = {**prior.arguments, "sigma": grown * prior.arguments["sigma"]}
                stated[at] = replace(stated[at], prior=Prior(prior.name, **wider))
                most = max(most, grown)
        return most

    coefficients, thresholds = range(layout.predictors[-1].at.stop), layout.with_role("thresholds")
    growth = max((widen([at], PRIOR_WIDTH) for at in coefficients), default=1.0)
    widen(thresholds, PRIOR_WIDTH)
    # A coefficient that separates the data must be free to keep up with those that do not.
    lost = [at for at in (*coefficients, *thresholds) if at in stated and np.isnan(distance(at))]
    for at in lost:
        widen([at], PRIOR_WIDTH, growth)
    for block in layout.effect_blocks:
        for at in range(block.sds.start, block.sds.stop):
            widen([at], 1.0)
    return stated
