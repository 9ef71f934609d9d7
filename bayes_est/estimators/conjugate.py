"""Posterior means in closed form, as a check on the sampled ones."""

import math

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.declarations.links import IDENTITY
from bayes_est.declarations.priors import Prior
from bayes_est.estimators.llms.noise import counting_law
from bayes_est.estimators.llms.prior_moments import beta_shapes, gamma_shape_rate, normal_mean_sd
from bayes_est.estimators.mle.least_squares import weighted_columns
from bayes_est.numerics.qr import find_basis
from bayes_est.tuned.model import TunedModel

FLAT, RECIPROCAL = Prior("Flat"), Prior("Reciprocal")


def exact_means(problem: TunedModel) -> Floats:
    """The posterior mean of each reported quantity; NaN unless it exists and has a closed form."""
    layout, means = problem.layout, np.full(len(problem.reporter.names), np.nan)
    has_blocks = layout.effect_blocks or layout.parameter_blocks
    if has_blocks or len(layout.predictors) > 1 or problem.observation.censor is not None:
        return means
    found = _normal(problem) if problem.is_normal_linear else _counts(problem)
    if found is not None:
        means[: layout.size] = found
        means[list(problem.choices.fixed)] = list(problem.choices.fixed.values())
    return means


def _normal(problem: TunedModel) -> Floats | None:
    """Each normal prior is one more row of a least-squares problem, in units of its own sd."""
    layout, fixed = problem.layout, problem.choices.fixed
    width, columns = layout.predictors[0].at.stop, weighted_columns(problem)
    sigma = fixed.get(width) if layout.scalars else 1.0
    known = np.array([fixed.get(at, 0.0) for at in range(width)])
    rows = [np.column_stack([columns.x, columns.y[:, 0] - columns.x @ known]) / (sigma or 1.0)]
    for at, stated in problem.priors.items():
        if stated.prior == (FLAT if at < width else RECIPROCAL):
            continue
        if sigma is None or (normal := normal_mean_sd(stated.prior)) is None:
            return None
        row = np.zeros(width + 1)
        row[[at, *stated.centring]] = [1.0, *stated.centring.values()]
        row[width] = normal[0] - row[:width] @ known
        rows.append(row[None] / normal[1])

    stacked, free = np.vstack(rows), np.array([at not in fixed for at in range(width)], dtype=bool)
    basis = find_basis(stacked[:, :width], free)
    if basis.aliased.any():
        return None
    coefficients, residual = basis.regress(stacked[:, width:])
    if sigma is not None:
        return np.append(coefficients, [sigma] * len(layout.scalars))
    # The coefficients are Student's t and sigma² is RSS / chi², with the same degrees of freedom.
    freedom = columns.count - free.sum()
    if freedom <= 1:
        return None
    ratio = 1 / special.poch((freedom - 1) / 2, 0.5)
    return np.append(coefficients, ratio * np.linalg.norm(residual) / math.sqrt(2))


def _counts(problem: TunedModel) -> Floats | None:
    """Beta-binomial or gamma-Poisson, where each row depends on one coefficient alone."""
    design, predictor = problem.design, problem.design.predictors[0]
    x, y = predictor.matrix, design.y[:, 0]
    if problem.layout.link is not IDENTITY or predictor.offset is not None:
        return None
    law = counting_law(problem.observation)
    if law is None or (x < 0).any() or (np.count_nonzero(x, axis=1) != 1).any():
        return None
    if law == "binomial" and (x.sum(axis=1) != 1).any():
        return None
    weights = design.repeats
    events = (weights * y) @ (x > 0)
    exposure = (weights if design.trials is None else weights * design.trials) @ x

    means = np.full(len(events), np.nan)
    for at, stated in problem.priors.items():
        if law == "binomial" and (shapes := beta_shapes(stated.prior)):
            means[at] = (shapes[0] + events[at]) / (sum(shapes) + exposure[at])
        elif law == "poisson" and (gamma := gamma_shape_rate(stated.prior)):
            shape, rate = gamma[0] + events[at], gamma[1] + exposure[at]
            means[at] = shape / rate if shape > 0 and rate > 0 else np.nan
    return means
