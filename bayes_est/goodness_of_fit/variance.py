"""How much of the response's variance the predictors and the groups account for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg

from bayes_est.arrays import Floats, evenly
from bayes_est.assembly.parameter_draws import Points, expected
from bayes_est.errors import BayesEstError
from bayes_est.estimators.lms.chain_statistics import chain_statistics
from bayes_est.estimators.lms.means import FullAverager, posterior_means
from bayes_est.formulas.records import options_at
from bayes_est.prediction.answers import answers
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.threads import one_blas_thread

FEWEST_DRAWS, MOST_DRAWS, MOST_NUMBERS = 400, 4000, 40_000_000
"""R² takes as many draws as cost little. That of a large table is narrow, and needs few."""
LATENT_VARIANCE = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}
"""The variance of the noise whose distribution function is each inverse link."""


@dataclass(frozen=True)
class RSquared:
    """The posterior mean of R², its Monte Carlo error, and its equal-tailed interval."""

    mean: float
    mcse: float
    lower: float
    upper: float
    of: str
    """What it is a share of the variance of, in words."""


def r_squared(fit: FitRecord) -> RSquared | None:
    """Bayesian R²: at each draw, ``var(μ) / (var(μ) + var(y - μ))`` over the rows.

    The expected response μ includes the group effects. There is none for a plain
    sample, or a response that is censored or has several columns or more than two levels.
    """
    if not _has_r_squared(problem := fit.problem.formula("R²")):
        return None
    values, (chains, length) = fit.run.draws.values, fit.run.draws.values.shape[1:]
    most = int(np.clip(MOST_NUMBERS // len(problem.design.y), FEWEST_DRAWS, MOST_DRAWS))
    with one_blas_thread():
        shares = _share_explained(problem, values[..., evenly(length, math.ceil(most / chains))])
    ((share, mcse, lower, upper),) = _summarise(fit, shares).tolist()
    return RSquared(share, mcse, lower, upper, _explained_response(problem)[2][0])


def r2(fit: FitRecord) -> pd.DataFrame:
    """The table behind `Fit.r2`."""
    problem = fit.problem.formula("R²")
    problem.require_rows("R²")
    if problem.observation.censor is not None or len(problem.design.levels) > 2:
        why = "censored" if problem.observation.censor else "one of several levels"
        raise BayesEstError(
            f"R² needs a response with a variance, and {problem.design.responses[0]!r} is {why}. "
            "Compare fits by loo() instead."
        )
    of, kinds = _explained_response(problem)[2], ["R2", "R2 marginal"]
    kinds = kinds[: 1 + any(not block.is_basis for block in problem.effect_blocks)]
    responses = problem.design.responses
    names = [f"{kind}[{y}]" if responses[1:] else kind for kind in kinds for y in responses]
    question = partial(_share_explained, problem, marginal=len(kinds) > 1)
    table = answers(fit, question, pd.Index(names, name="quantity"), bounded=True)
    table.attrs["scale"] = f"a share of the variance of {' and '.join(of)}"
    return table


def _share_explained(problem: FormulaProblem, values: Floats, marginal: bool = False) -> Floats:
    """R² of each response, (responses, m); and then the part of it that needs no group effects."""
    design, draws, (y, weights, _) = (
        problem.design,
        Points.of(problem, values),
        _explained_response(problem),
    )
    blocks = zip(problem.effect_blocks, draws.effects, strict=True)
    typical = replace(
        draws, effects=[u * block.is_basis for block, u in blocks] if marginal else ()
    )
    shares = weights / weights.sum()
    centre, moments = (
        (shares @ y)[:, None, None],
        np.zeros((2 + marginal, 2, y.shape[1], draws.count)),
    )

    def means(points: Points, part: slice) -> Floats:
        etas = points.etas(design.predictors, part)
        if _normal_transform(problem):
            return problem.layout.link.inverse(etas[0])[None]
        options = options_at(design.options, part) | {"trials": 1.0}
        return np.array(expected(problem.observation, etas, points, options)[-y.shape[1] :])

    for part in draws.chunks(len(y)):
        mean = means(draws, part)
        parts = [y[part].T[..., None] - mean, mean - centre]
        parts += [means(typical, part) - centre] if marginal else []
        for sums, gaps in zip(moments, parts, strict=True):
            sums += shares[part] @ gaps, shares[part] @ gaps**2
    variances = moments[:, 1] - moments[:, 0] ** 2
    variances[variances < 1e-12 * moments[:, 1]] = 0.0  # A constant has none, rounding apart.
    return np.vstack(variances[1:] / (variances[0] + variances[1]))


def _normal_transform(problem: FormulaProblem) -> Callable[[Floats], Floats] | None:
    """The function of the response that is normal, if the family declares one."""
    inner, transform = problem.family.transformed or (None, None)
    return transform if inner and inner.least_squares else None


def _explained_response(problem: FormulaProblem) -> tuple[Floats, Floats, list[str]]:
    """The response on the scale that the model describes, each row's weight, and both in words.

    Counts of successes would credit the predictors with the spread of the trials. The mean of a
    transformed normal can be so uncertain that it swamps both variances, and R² tends to a half.
    """
    design = problem.design
    y, weights, of = design.y, design.repeats, "{}"
    if transform := _normal_transform(problem):
        y, of = transform(y), f"{getattr(transform, '__name__', 'f')}({of})"
    if design.trials is not None:
        y, weights = y / np.maximum(design.trials, 1)[:, None], weights * design.trials
        of = f"{of} as a proportion, weighted by the trials"
    if design.se is not None:
        weights, of = weights * _precisions(design.se), f"{of}, weighted by precision"
    return y, weights, [of.format(name) for name in design.responses]


def _precisions(se: Floats) -> Floats:
    """In units of the largest, so that none overflows."""
    return (se.min() / se) ** 2


def _summarise(fit: FitRecord, shares: Floats) -> Floats:
    """(quantities, 4): the mean, its error and the interval of shares, chain after chain."""

    def average(values: Floats, _: object) -> tuple[Floats, Floats]:
        raw = chain_statistics(values.reshape(len(values), fit.run.draws.values.shape[1], -1))
        return raw.mean, np.where(raw.sd == 0, 0.0, raw.mcse_mean)

    found = posterior_means(shares, average, fit.settings.interval, bounded=True)
    return np.column_stack([found.lms, found.mcse, found.lower, found.upper])


def _has_r_squared(problem: FormulaProblem) -> bool:
    first, observation = problem.design.predictors[0], problem.observation
    others = first.effects or first.nonlinear or first.offset is not None
    varies = others or np.ptp(first.matrix, axis=0).any()
    single = observation.support.kind in ("number", "binary") and observation.censor is None
    return bool(problem.has_rows and single and varies)


def group_shares(fit: FitRecord) -> pd.DataFrame | None:
    """``share mcse lower upper`` of each grouping and the residual, in what the predictors leave.

    The variances are on the linear predictor's scale, and a varying slope's is averaged over the
    rows. With known standard errors the groupings' total is I². There is none without group terms,
    or where that scale has no residual variance.
    """
    if not (problem := fit.problem.formula("Dividing the variance")).has_rows:
        return None
    layout, draws = problem.layout, Points.of(problem, fit.run.draws.values)
    shares = problem.design.repeats / problem.design.repeats.sum()
    residual = _residual_variance(problem, draws)
    groupings = [block for block in layout.effect_blocks if not block.is_basis]
    if residual is None or not groupings:
        return None
    between: dict[str, Floats] = {}
    for block in groupings:
        term, factor = (
            block.rows(problem.design.predictors),
            np.array(block.factor(draws.parameters)),
        )
        moments = np.einsum("r,ri,rj->ij", shares, term.values, term.values)
        moments = moments if block.is_grouping else np.trace(moments)[None, None]
        variance = np.einsum("ij,ikm,jkm->m", moments, factor, factor)
        between[block.group] = between.get(block.group, 0.0) + variance
    values = np.array([*between.values(), np.broadcast_to(residual, draws.count)])
    values /= values.sum(axis=0)
    index = pd.Index([*between, "residual"], name="group")
    average = FullAverager(fit.run.draws, fit.settings.precision)
    with one_blas_thread():
        found = posterior_means(values, average, fit.settings.interval, bounded=True)
    columns = {name: getattr(found, name) for name in ("mcse", "lower", "upper")}
    return pd.DataFrame({"share": found.lms / found.lms.sum(), **columns}, index)


def _residual_variance(problem: FormulaProblem, draws: Points) -> Floats | float | None:
    layout, family, se = problem.layout, problem.family, problem.design.se
    if len(layout.predictors) > 1:
        return None
    if problem.observation.support.kind in ("binary", "ordered") or "trials" in family.keywords:
        return LATENT_VARIANCE.get(layout.link.name)
    if not (family.least_squares or _normal_transform(problem)) or layout.link.name != "identity":
        return None
    if se is not None:
        return _typical_variance(se, problem.design.repeats, problem.design.predictors[0].matrix)
    return draws.parameters[layout.with_role("scale")[0]] ** 2


def _typical_variance(se: Floats, repeats: Floats, matrix: Floats) -> float:
    """The sampling variance in Higgins and Thompson's I²: ``(k - p) / tr(P)``.

    P is ``W - WX(X'WX)⁻¹X'W`` for the precisions W, so without moderators this is
    ``(k - 1) Σw / ((Σw)² - Σw²)``. The mean of se² would be ruled by the studies that count least.
    """
    precisions = _precisions(se)
    weighted = np.sqrt(repeats * precisions)[:, None] * matrix
    lengths = np.linalg.norm(weighted, axis=0)
    basis = linalg.orth(weighted / np.where(lengths > 0, lengths, 1.0))
    if (freedom := repeats.sum() - basis.shape[1]) < 1:
        return float(se.min() ** 2 * repeats.sum() / (repeats @ precisions))
    return float(se.min() ** 2 * freedom / (precisions @ (repeats - np.sum(basis**2, axis=1))))
