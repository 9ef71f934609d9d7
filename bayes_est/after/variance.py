"""How much of the response's variance the predictors and the groups account for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_est.after.prior_draws import scaled_effects
from bayes_est.after.rows import Points, column_at, expected, group_terms, some_draws
from bayes_est.arrays import Floats
from bayes_est.estimators.summary import interval_ends
from bayes_est.problem.formula import FormulaProblem
from bayes_est.threads import one_blas_thread

if TYPE_CHECKING:
    from bayes_est.result import Fit

DRAWS = 1000
"""Enough for R² and its interval to the two decimals that they are read to."""
LATENT_VARIANCE = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}
"""The variance of the noise whose distribution function is each inverse link."""


@dataclass(frozen=True)
class RSquared:
    """The posterior mean of R², and its equal-tailed interval."""

    mean: float
    lower: float
    upper: float


def r_squared(fit: Fit) -> RSquared | None:
    """Bayesian R²: at each draw, ``var(μ) / (var(μ) + var(y - μ))`` over the rows.

    The expected response μ includes the group effects. There is none for a ``pm.Model``, a plain
    sample, or a response that is censored or has several columns or more than two levels.
    """
    problem = fit.problem
    if not isinstance(problem, FormulaProblem) or not _has_r_squared(problem):
        return None
    design, shares = problem.design, problem.design.repeats / problem.design.repeats.sum()
    draws, y = Points.of(problem, some_draws(fit.run.draws.values, DRAWS)), design.y
    centre, moments = shares @ y, np.zeros((2, 2, draws.count))
    with one_blas_thread():
        for part in draws.chunks(len(y)):
            known = column_at(design.trials, part, 1.0), column_at(design.se, part, 0.0)
            etas = draws.etas(design.predictors, part)
            (mean,) = expected(problem.observation, etas, draws, *known)
            for sums, values in zip(moments, (mean - centre, y[part] - mean), strict=True):
                sums += shares[part] @ values, shares[part] @ values**2
    explained, residual = moments[:, 1] - moments[:, 0] ** 2
    values = explained / (explained + residual)
    lower, upper = interval_ends(values[None], fit.settings.interval)[:, 0]
    return RSquared(float(values.mean()), float(lower), float(upper))


def _has_r_squared(problem: FormulaProblem) -> bool:
    first, observation = problem.design.predictors[0], problem.observation
    varies = first.groups or first.offset is not None or np.ptp(first.matrix, axis=0).any()
    single = observation.support.kind in ("number", "binary") and observation.censor is None
    return bool(problem.has_rows and single and varies)


def group_shares(fit: Fit) -> pd.DataFrame | None:
    """``share lower upper`` of each grouping and the residual, in what the predictors leave.

    The variances are on the linear predictor's scale, and a varying slope's is averaged over the
    rows. There is none without group terms, or where that scale has no residual variance.
    """
    problem = fit.problem
    if not isinstance(problem, FormulaProblem) or not problem.has_rows:
        return None
    layout, draws = problem.layout, Points.of(problem, fit.run.draws.values)
    shares = problem.design.repeats / problem.design.repeats.sum()
    residual = _residual_variance(problem, draws, shares)
    if residual is None or not layout.spreads:
        return None
    between: dict[str, Floats] = {}
    terms = group_terms(layout, problem.design.predictors)
    for spread, term in zip(layout.spreads, terms, strict=True):
        factor = scaled_effects(
            spread, draws.parameters, np.eye(len(spread.columns))[..., None] * np.ones(draws.count)
        )
        moments = np.einsum("r,ri,rj->ij", shares, term.values, term.values)
        variance = np.einsum("ij,ikm,jkm->m", moments, factor, factor)
        between[spread.group] = between.get(spread.group, 0.0) + variance
    values = np.array([*between.values(), np.broadcast_to(residual, draws.count)])
    values /= values.sum(axis=0)
    table = np.column_stack([values.mean(axis=1), *interval_ends(values, fit.settings.interval)])
    index = pd.Index([*between, "residual"], name="group")
    return pd.DataFrame(table, index, ["share", "lower", "upper"])


def _residual_variance(
    problem: FormulaProblem, draws: Points, shares: Floats
) -> Floats | float | None:
    layout, family, se = problem.layout, problem.family, problem.design.se
    if len(layout.slots) > 1:
        return None
    if problem.observation.support.kind in ("binary", "ordered") or "trials" in family.keywords:
        return LATENT_VARIANCE.get(layout.link.name)
    normal = family.transformed[0] if family.transformed else family
    if not normal.least_squares or layout.link.name != "identity":
        return None
    if se is not None:
        return float(shares @ se**2)
    return draws.parameters[layout.with_role("scale")[0]] ** 2
