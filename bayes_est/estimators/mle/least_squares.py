"""The closed-form MLE of a normal linear model, with the classical errors and intervals."""

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.assembly.columns import Columns, columns_of, typical_response
from bayes_est.estimators.mle.result import ALIASED, MLE, mle_table, wald_interval
from bayes_est.formulas.records import INTERCEPT
from bayes_est.numerics.correlation import partials_of
from bayes_est.numerics.qr import find_basis
from bayes_est.tuned.model import TunedModel

EXACT = "the model fits exactly, so the residual sd is 0 and the likelihood has no bound"


def applies(problem: TunedModel) -> bool:
    """Fixing a parameter of one of several responses ties their regressions together."""
    separable = len(problem.layout.predictors) == 1 or not problem.choices.fixed
    return problem.is_normal_linear and not problem.layout.effect_blocks and separable


def least_squares(problem: TunedModel, interval: float) -> MLE:
    """By QR: ``beta = R⁻¹Qᵀy``, ``sigma² = RSS / n``, and errors with divisor n - p."""
    layout, fixed, ranges = problem.layout, problem.choices.fixed, problem.units.ranges
    columns, width = weighted_columns(problem), len(layout.predictors[0].columns)
    value, se = np.zeros((2, layout.size))
    value[list(fixed)] = list(fixed.values())
    free = np.array([at not in fixed for at in range(width)], dtype=bool)
    basis = columns.basis if free.all() else find_basis(columns.x, free)
    coefficients, residual = basis.regress(columns.y - columns.x @ value[:width, None])
    count, rank = columns.count, int(basis.kept.sum())
    sd, freedom = columns.without_rounding(residual), np.float64(count - rank)

    scales = layout.with_role("scale")
    estimated = bool(scales) and scales[0] not in fixed
    tail = (1 + interval) / 2
    with np.errstate(all="ignore"):
        noise = sd * np.sqrt(count / freedom) if estimated else value[scales] if scales else [1.0]
        for lp in layout.predictors:
            value[lp.at] += coefficients[:, lp.element]
            se[lp.at][basis.kept] = noise[lp.element] * np.linalg.norm(basis.inverse, axis=1)
        correlation = layout.with_role("correlation")
        between = residual.T @ residual / np.outer(sd, sd) / count
        ordinary = between[np.tril_indices(len(sd), -1)]
        value[correlation], se[correlation] = ordinary, (1 - ordinary**2) / np.sqrt(count)
        lower, upper = wald_interval(value, se, ranges.lower, ranges.upper, interval)
        mixing = _square_root(between)
        root = np.zeros((layout.size, rank * len(sd)))
        for lp in layout.predictors:
            root[lp.at][basis.kept] = np.kron(noise[lp.element] * mixing[lp.element], basis.inverse)
        if estimated:
            first = slice(layout.predictors[-1].at.stop)
            reach = special.stdtrit(freedom, tail) * se[first]
            lower[first], upper[first] = value[first] - reach, value[first] + reach
            value[scales], se[scales] = sd, sd / np.sqrt(2 * count)
            ends = np.sqrt(count / special.chdtri(freedom, [1 - tail, tail]))
            lower[scales], upper[scales] = np.outer(ends, sd)
            spread = np.zeros((layout.size, len(scales + correlation)))
            spread[scales + correlation] = _spread_root(sd, mixing) / np.sqrt(count)
            root = np.hstack([root, spread])
        loglik = np.inf if estimated and not sd.all() else _loglik(problem, value, correlation)

    aliased = [s.at.start + j for s in layout.predictors for j in np.flatnonzero(basis.aliased)]
    reasons = {layout.names[at]: ALIASED for at in aliased}
    if np.isinf(loglik):
        reasons |= dict.fromkeys((layout.names[at] for at in scales), EXACT)
    table = np.array([value, se, lower, upper])
    table[:, aliased] = np.nan
    parameters = rank * len(sd) + estimated * (len(scales) + len(correlation))
    method = "closed form (least squares)"
    return MLE(mle_table(layout.names, *table), loglik, method, parameters, reasons, root=root)


def _square_root(correlations: Floats) -> Floats:
    """A response that is fitted exactly is correlated with no other."""
    matrix = np.nan_to_num(correlations, posinf=0.0, neginf=0.0)
    np.fill_diagonal(matrix, 1.0)
    strength, axes = np.linalg.eigh(matrix)
    return axes * np.sqrt(strength.clip(min=0))


def _spread_root(sd: Floats, mixing: Floats) -> Floats:
    """A root of one row's covariance of the sds and then the correlations, by Wishart's law.

    The standardised covariance moves by ``M E Mᵀ``, where E is symmetric with independent elements
    of variance 2 on its diagonal and 1 off it.
    """
    (rows, columns), between, moves = np.tril_indices(len(sd), -1), mixing @ mixing.T, []
    for i, j in zip(*np.tril_indices(len(sd)), strict=True):
        move = np.outer(mixing[:, i], mixing[:, j])
        move = (move + move.T) / np.sqrt(1 + (i == j))
        half = np.diag(move) / 2
        moves.append([*sd * half, *(move - between * (half + half[:, None]))[rows, columns]])
    return np.transpose(moves)


def weighted_columns(problem: TunedModel) -> Columns:
    """The response's columns, with each row weighted by its known precision if it has one."""
    design = problem.design
    if design.se is None:
        return problem.units.columns[0]
    weights = (1.0 if design.weights is None else design.weights) / design.se**2
    predictor, y = design.predictors[0], typical_response(design, problem.observation)
    return columns_of(predictor.matrix, predictor.columns[:1] == (INTERCEPT,), y, weights)


def _loglik(problem: TunedModel, reported: Floats, correlation: list[int]) -> float:
    change = reported - problem.units.origin
    change[correlation] = partials_of(list(reported[correlation]))
    loglik = problem.rows.loglik(problem.working.kernel, change) + problem.loglik_constant
    # Responses that are linearly dependent have a singular covariance.
    return loglik if np.isfinite(loglik) else np.inf
