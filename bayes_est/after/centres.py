"""Single values of the expected response: its posterior mean, and its value at the MLE."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayes_est.after.rows import Points
from bayes_est.arrays import Floats
from bayes_est.data.records import Predictor
from bayes_est.estimators.control import DISAGREEMENT
from bayes_est.problem.formula import FormulaProblem
from bayes_est.sampling.run import Run

if TYPE_CHECKING:
    from bayes_est.estimators.likelihood import MLE

DRAWS_A_TERM = 20
HUGE = 1e100


def draw_weights(problem: FormulaProblem, run: Run) -> Floats:
    """Weights under which the draws average to the variance-reduced estimates.

    They hand the precision of those estimates on to the linear part of any function of the draws,
    at no cost a row. They are equal where there are too few draws to find positive ones.
    """
    values = run.draws.values.reshape(len(problem.names), -1)
    count, raw = values.shape[1], run.estimates.raw
    for size in (len(values), len(problem.reporter.names)):
        used = np.flatnonzero((raw.sd[:size] > 0) & np.isfinite(run.estimates.lms[:size]))
        if 0 < len(used) * DRAWS_A_TERM <= count:
            scores = (values[used] - raw.mean[used, None]) / raw.sd[used, None]
            shift = (run.estimates.lms - raw.mean)[used] / raw.sd[used]
            weights = 1 / count + np.linalg.lstsq(scores, shift, rcond=1e-9)[0]
            if weights.min() > 0:
                return weights / weights.sum()
    return np.full(count, 1 / count)


def guarded_mean(sharp: Floats, draws: Floats, run: Run) -> Floats:
    """Each row's variance-reduced mean, or the plain one where the two disagree.

    The parameters' errors need not cancel as their draws do, so in a combination of nearly
    collinear parameters they could add up to more than the plain mean's error.
    """
    plain = draws.mean(axis=1)
    with np.errstate(all="ignore"):
        gaps = draws[:, :: max(1, draws.shape[1] // 200)] - plain[:, None]
        size = np.fmin.reduce(run.estimates.raw.ess_bulk)
        error = np.sqrt(np.mean(gaps**2, axis=1) / size)
        return np.where(np.abs(sharp - plain) > DISAGREEMENT * error, plain, sharp)


def at_one_point(problem: FormulaProblem, values: Floats, groups: bool) -> Points:
    """One value of every quantity, with no effect for a new group."""
    with np.errstate(all="ignore"):
        points = Points.of(problem, values, groups)
    return replace(points, unseen=[np.zeros((len(each), 1, 1)) for each in points.effects])


def at_the_mle(
    problem: FormulaProblem, mle: MLE, predictors: Sequence[Predictor], groups: bool
) -> tuple[Points, list[Floats]]:
    """The MLE, and the rows' linear predictors there: NaN only in rows that use a NaN estimate."""
    effects = np.full(problem.effects, np.nan) if mle.effects is None else mle.effects
    values = np.concatenate([mle.table["mle"], effects])
    # A row uses an estimate if it moves with it. Unequal stand-ins cannot cancel each other.
    stand_ins = HUGE * np.random.default_rng(0).uniform(1, 2, len(values))
    with np.errstate(all="ignore"):
        still, moved = (
            at_one_point(problem, np.where(np.isnan(values), fill, values), groups).etas(predictors)
            for fill in (0.0, stand_ins)
        )
    etas = [np.where(a == b, a, np.nan) for a, b in zip(still, moved, strict=True)]
    return at_one_point(problem, values, groups), etas
