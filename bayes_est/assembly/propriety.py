"""Data that leave no residual, for which the posterior of the residual sd is improper."""

from collections.abc import Sequence

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.columns import columns_of, typical_response
from bayes_est.assembly.layout import Scalar
from bayes_est.assembly.model import FormulaModel
from bayes_est.declarations.term import Effects, distinct_groupings
from bayes_est.errors import BayesEstError
from bayes_est.models import is_shipped
from bayes_est.numerics.qr import DEPENDENT, ROUNDING, project, upper_factor

DENSE_WORK = 1e8
"""The most rows × columns² for which further groupings are written out as columns."""


def refuse_exact_fit(problem: FormulaModel) -> None:
    """With r residual degrees of freedom and no residual, the likelihood grows as sigma⁻ʳ."""
    columns = problem.units.columns[0]
    # With no rows to spare, any response is met exactly, and the priors decide.
    shape = unbounded_shape(problem) if columns.count > columns.basis.kept.sum() else None
    if shape is not None and problem.unwidened_priors[shape.at].default:
        raise BayesEstError(
            f"The model fits {problem.design.responses[0]!r} exactly, or it is constant, so the "
            f"data put no upper bound on {shape.name!r}. Fix it, as in "
            f"priors={{{shape.name!r}: 100}}, or give it a prior of your own."
        )
    for scalar in problem.layout.scalars:
        stated = problem.unwidened_priors.get(scalar.at)
        if scalar.parameter.role != "scale" or stated is None:
            continue
        if not columns.scales or problem.observation.censor:
            continue
        freedom = _exact_freedom(problem, scalar.element)
        # One row fits exactly too. Its posterior is proper, but it gives a default prior no scale.
        if freedom < 1 and not (stated.default and columns.count < 2):
            continue
        near, nearer = stated.prior.log_density(np.array([1e-50, 1e-100]))
        if np.isfinite(nearer) and (near - nearer) / np.log(1e50) <= max(freedom, 1) - 1 + 1e-9:
            raise _improper(problem, scalar)


def unbounded_shape(problem: FormulaModel) -> Scalar | None:
    """The shape that grows for ever when a continuous response is met exactly on its link's scale.

    What a shape does in a user's own family is not known.
    """
    layout, design, observation = problem.layout, problem.design, problem.observation
    shapes = [scalar for scalar in layout.scalars if scalar.at not in problem.choices.fixed]
    others = observation.support.discrete or observation.censor or design.event is not None
    if others or layout.known or layout.with_role("scale") or not is_shipped(layout.family):
        return None
    if len(shapes) != 1 or len(design.predictors) > 1 or len(problem.choices.fixed):
        return None
    predictor = design.predictors[0]
    offset = 0.0 if predictor.offset is None else predictor.offset[:, None]
    y = layout.link.forward(design.y) - offset
    columns = columns_of(predictor.matrix, layout.predictors[0].has_intercept, y, design.weights)
    return None if columns.scales[0].residual else shapes[0]


def _improper(problem: FormulaModel, scale: Scalar) -> BayesEstError:
    response, grouped = (
        problem.design.responses[scale.element],
        problem.design.predictors[0].effects,
    )
    within = " within each group" if grouped else ""
    other_way = "Check the response and the terms" if grouped else "be.mle gives the coefficients"
    return BayesEstError(
        f"The model fits {response!r} exactly, or {response!r} is constant{within}, so the "
        f"posterior of {scale.name!r} is improper. {other_way}. To sample this model, fix it at "
        f"the measurement error, as in priors={{{scale.name!r}: 0.1}}."
    )


def _exact_freedom(problem: FormulaModel, element: int) -> float:
    """The residual degrees of freedom of one response if it is fitted exactly, and else 0."""
    units, columns = problem.units, problem.units.columns[0]
    linear = units.is_linear(problem.layout.predictors[0])
    if not linear and np.any(columns.without_rounding(columns.y[1:])):
        return 0
    if columns.scales[element].residual == 0:
        return columns.count - columns.basis.kept.sum()
    predictor = problem.design.predictors[0]
    y = typical_response(problem.design, problem.observation)[:, element]
    for group in distinct_groupings(predictor.effects):
        own = [term for term in predictor.effects if term.groups_like(group)]
        others = [term for term in predictor.effects if not term.groups_like(group)]
        rank = _rank_if_exact(y, np.column_stack([predictor.matrix, *_written_out(others)]), own)
        if rank is not None:
            return columns.count - rank
    return 0


def _written_out(terms: Sequence[Effects]) -> list[Floats]:
    """A column for each effect, or none where that would take long."""
    width = sum(len(term.columns) * len(term.levels) for term in terms)
    return [
        each.toarray()
        for term in terms
        if len(term.codes) * width**2 <= DENSE_WORK
        for each in term.matrices
    ]


def _rank_if_exact(y: Floats, x: Floats, terms: Sequence[Effects]) -> int | None:
    """The rank of x together with one grouping's effects, if they span y."""
    codes, groups = terms[0].codes, len(terms[0].levels)
    work = np.vstack([*(term.values.T for term in terms), x.T, y])
    size = np.linalg.norm(work, axis=1, keepdims=True)
    work /= np.where(size > 0, size, 1.0)
    width, rank = len(work) - x.shape[1] - 1, 0
    whole = [np.bincount(codes, column**2, groups) for column in work[:width]]
    for k in range(width):
        independent = np.bincount(codes, work[k] ** 2, groups) > DEPENDENT**2 * whole[k]
        work[k] *= independent[codes]
        rank += int(independent.sum())
        # A group's sum is rounded as many times as it has rows. A second pass takes that out.
        column = work[k].copy()
        project(work, k, codes, groups)
        work[k] = column
        project(work, k, codes, groups)
    factor = upper_factor(work[width:].T)
    directions, lengths, _ = np.linalg.svd(factor[:, :-1])
    within = int(np.sum(lengths > DEPENDENT))
    residual = np.linalg.norm(directions[:, within:].T @ factor[:, -1])
    return rank + within if residual <= 2 * ROUNDING else None
