"""The Kullback-Leibler divergence from the true distribution of a row to a fitted one."""

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declarations.links import POSITIVE, find_link
from bayes_est.formulas.encoding import take_rows
from bayes_est.studies.scenario import Scenario

NEW_ROWS = 1000
"""They leave an error of about 5% in one divergence, far below its sd over data sets."""


def divergences(
    scenario: Scenario, truth: Floats, fitted: Floats, rng: np.random.Generator
) -> Floats:
    """``E[log p(y | x, truth) - log p(y | x, fitted)]`` over new rows, for each column of `fitted`.

    The log ratio is of first order in the estimate's error and its mean of second order, so a
    plain average would be mostly noise. The score times that error has mean zero, and cancels the
    first order. For a canonical link it leaves each row's divergence exactly.
    """
    problem, responder = scenario.template, scenario.responder
    design = take_rows(scenario.pool, scenario.resample(NEW_ROWS, rng))
    with np.errstate(all="ignore"):
        values, effects = problem.unpack(np.column_stack([truth, fitted]))
        y = responder.draw(design, values[:, :1], [each[..., :1] for each in effects], rng)
        etas, scalars = responder.arguments(design, values, effects)
        kernel = problem.observation.kernel
        data = kernel.prepare([*np.moveaxis(y, 2, 0), *responder.extras(design)])
        own, scores = kernel.scores([e[:, :1] for e in etas], [s[0] for s in scalars], data)
        ratio = own - kernel.log_density([e[:, 1:] for e in etas], [s[1:] for s in scalars], data)

        errors = [eta[:, 1:] - eta[:, :1] for eta in etas]
        for scalar, value in zip(problem.layout.scalars, scalars, strict=True):
            positive = find_link(scalar.parameter.link).bounds == POSITIVE
            true, estimate = value[0], value[1:]
            errors.append(true * np.log(estimate / true) if positive else estimate - true)
        controlled = ratio + sum(s * error for s, error in zip(scores, errors, strict=True))
        # Far from the truth the first order can overshoot, and add more noise than it removes.
        calmer = controlled.var(axis=0) <= ratio.var(axis=0) + 1e-20
        means = np.where(calmer, controlled.mean(axis=0), ratio.mean(axis=0))
    # An estimate outside the parameters' range gives the data no probability.
    return np.where(np.isnan(means), np.inf, means)
