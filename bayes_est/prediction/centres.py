"""Single values of the expected response: its posterior mean, and its value at the MLE."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.parameter_draws import Points
from bayes_est.estimators.lms.control_variates import DISAGREEMENT
from bayes_est.estimators.lms.means import Averager, Scatter
from bayes_est.estimators.mle.result import MLE
from bayes_est.formulas.records import Predictor
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runner.run import Run

HUGE = 1e100
PRECISE = 0.02
"""About the error of a plain mean, as a share of the sd."""


def at_the_lms(
    problem: FormulaProblem, run: Run, predictors: Sequence[Predictor]
) -> list[tuple[Floats, Floats]]:
    """Each linear predictor's posterior mean, and the most that the estimates' errors add up to.

    There are none where a predictor is not linear in the parameters.
    """
    estimates = run.estimates
    if any(each.nonlinear for each in predictors):
        return []
    sizes = [
        replace(
            each,
            matrix=np.abs(each.matrix),
            offset=None,
            effects=tuple(replace(term, values=np.abs(term.values)) for term in each.effects),
        )
        for each in predictors
    ]
    means = at_one_point(problem, estimates.lms).etas(predictors)
    errors = at_one_point(problem, estimates.mcse).etas(sizes)
    return [(mean[:, 0], error[:, 0]) for mean, error in zip(means, errors, strict=True)]


def sharpened(average: Averager, centre: Floats, bound: Floats) -> Averager:
    """The means `centre`, whose errors are at most `bound`, unless the draws contradict them.

    The parameters' errors need not cancel as their draws do, so in a combination of nearly
    collinear parameters they could add up to more than the error of the row's own average.
    """

    def checked(values: Floats, plain: Scatter) -> tuple[Floats, Floats]:
        mean, error = average(values, plain)
        gap = np.abs(centre - mean)
        kept = gap <= DISAGREEMENT * np.hypot(error, PRECISE * plain.sd)
        least = np.minimum(bound, np.hypot(gap, error))
        return np.where(kept, centre, mean), np.where(kept, least, error)

    return checked


def at_one_point(problem: FormulaProblem, values: Floats) -> Points:
    """One value of every quantity, with no effect for a new group."""
    points = Points.of(problem, values)
    return replace(points, unseen=[np.zeros((len(each), 1, 1)) for each in points.effects])


def at_the_mle(
    problem: FormulaProblem, mle: MLE, predictors: Sequence[Predictor]
) -> tuple[Points, list[Floats]]:
    """The MLE, and the rows' linear predictors there: NaN only in rows that use a NaN estimate."""
    effects = np.full(problem.effects, np.nan) if mle.effects is None else mle.effects
    values = np.concatenate([mle.table["mle"], effects])
    # A row uses an estimate if it moves with it. Unequal stand-ins cannot cancel each other.
    stand_ins = HUGE * np.random.default_rng(0).uniform(1, 2, len(values))
    with np.errstate(all="ignore"):
        still, moved = (
            at_one_point(problem, np.where(np.isnan(values), fill, values)).etas(predictors)
            for fill in (0.0, stand_ins)
        )
    etas = [np.where(a == b, a, np.nan) for a, b in zip(still, moved, strict=True)]
    return at_one_point(problem, values), etas
