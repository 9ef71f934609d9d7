"""The means and covariances that a formula model's priors imply."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import cholesky

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.layout import LinearPredictor
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.prior_draws import require_own_priors
from bayes_est.declarations.links import IDENTITY, LINKS, REAL, find_link
from bayes_est.errors import BayesEstError
from bayes_est.estimators.llms.factors import Factors, outer
from bayes_est.estimators.llms.noise import PriorRows, outputs_of
from bayes_est.estimators.llms.prior_moments import normal_mean_sd
from bayes_est.estimators.llms.sampled_moments import blocks, landmark_rows, sampled_factors
from bayes_est.formulas.encoding import Design, take_rows

MOST_SIMULATED_EFFECTS = 400
"""The draws must outnumber the effects many times, or chance correlations pass for information."""
WIDEST_EXPONENT = 300.0


@dataclass(frozen=True)
class LinearEstimator:
    """The linear LMS estimator for any selection of one design's rows."""

    factors: Factors
    distinct: Integers
    """Each row's place among the factors' rows."""

    def __call__(self, problem: FormulaModel, rows: Integers | None = None) -> tuple[Floats, ...]:
        """The estimate of `problem.names`, and the error covariance of all but the effects."""
        design, places = problem.design, self.distinct if rows is None else self.distinct[rows]
        return self.factors.estimate(places, outputs_of(problem, design.y), design.weights)


def linear_estimator(problem: FormulaModel, total: float, seed: int) -> LinearEstimator:
    """Derive the moments for up to `total` of a problem's rows, or say why there are none."""
    require_own_priors(problem, "Linear LMS")
    if problem.layout.parameter_blocks:
        raise BayesEstError("Linear LMS takes no nonlinear term and no hierarchical prior.")
    if problem.observation.censor is not None:
        raise BayesEstError("Linear LMS takes no censored response, which is a bound and no value.")
    if not problem.has_rows:
        raise BayesEstError(
            "Linear LMS needs the rows themselves. Pass a table that fits in memory."
        )
    distinct, first = _distinct_rows(problem.design)
    rows = PriorRows(problem, take_rows(problem.design, first), np.random.default_rng(seed))
    rows.refuse_without_variance()
    _refuse_means_out_of_range(rows)
    link = problem.layout.link if _mean_is_the_parameter(rows) else None
    if link is IDENTITY:
        return LinearEstimator(_linear(rows), distinct)
    if link is LINKS["log"] and _is_lognormal(problem):
        return LinearEstimator(_lognormal(rows), distinct)
    return LinearEstimator(_sampled(rows, total), distinct)


def _distinct_rows(design: Design) -> tuple[Integers, Integers]:
    """Each row's kind, and the first row of each kind."""
    parts: list[Any] = [*design.options.values(), np.zeros(len(design.y))]
    for predictor in design.predictors:
        parts += [predictor.matrix, predictor.offset]
        parts += [part for term in predictor.effects for part in (term.codes, term.values)]
    table = pd.DataFrame(np.column_stack([part for part in parts if part is not None]))
    kinds = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    return kinds, np.unique(kinds, return_index=True)[1]


def _response_predictors(problem: FormulaModel) -> list[LinearPredictor]:
    return [lp for lp in problem.layout.predictors if lp.source == 0]


def _trials(design: Design) -> Floats:
    return np.ones((len(design.y), 1)) if design.trials is None else design.trials[:, None]


def _mean_is_the_parameter(rows: PriorRows) -> bool:
    """Whether each output's mean is the inverse link of its predictor, times any trials."""
    layout, lps = rows.problem.layout, _response_predictors(rows.problem)
    if len(lps) != rows.outputs or layout.with_role("thresholds"):
        return False
    design = take_rows(rows.design, np.array([np.argmax(_trials(rows.design))]))
    etas = [np.linspace(0.1, 0.9, 16)[None] ** (1 + k) for k in range(len(layout.predictors))]
    means = rows.conditional_means(design, etas, [rows.draws[s.at, :16] for s in layout.scalars])
    direct = np.stack([layout.link.inverse(eta) for eta in etas[: len(lps)]], axis=1)
    return np.allclose(means, direct * _trials(design), rtol=1e-12, atol=0)


def _refuse_means_out_of_range(rows: PriorRows) -> None:
    """Under an unusual link, the priors may allow a mean for which there is no distribution."""
    lp = rows.problem.layout.predictors[0]
    low, high = find_link(lp.parameter.link).bounds
    if (low, high) == REAL or lp.link.bounds == (low, high):
        return
    for block in blocks(len(rows.design.y), rows.draws.shape[1]):
        etas, _ = rows.responder.arguments(take_rows(rows.design, block), rows.draws, rows.effects)
        values = lp.link.inverse(etas[0])
        if values.min() < low or values.max() > high:
            raise BayesEstError(
                f"Under the {lp.link.name} link these priors allow {lp.parameter.name!r} "
                f"outside its range, {low:g} to {high:g}, so the data have no moments. Give "
                "bounded priors, or use the family's usual link."
            )


def _linear(rows: PriorRows) -> Factors:
    """Under the identity link the factors are the standardised coefficients themselves."""
    problem, design, lps = rows.problem, rows.design, _response_predictors(rows.problem)
    layout, (centre, variance), trials = problem.layout, rows.prior_moments, _trials(design)
    width = lps[-1].at.stop
    mean = trials * np.hstack(layout.etas(design.predictors, centre[:, None])[: len(lps)])
    gain = np.diag(np.sqrt(variance))[:, :width]
    loadings = np.stack([trials * design.predictors[0].matrix @ gain[s.at] for s in lps], axis=1)
    second = outer(np.dstack([loadings, mean]))
    groups, effect_gain = _group_factors(rows) if layout.effect_blocks else (None, None)
    if groups is not None:
        shared = (groups**2).sum(axis=1).reshape(mean.shape)
        second += shared[..., None] * np.eye(len(lps))
    rest = np.diag(variance * (np.arange(layout.size) >= width))
    noise, method = rows.noise(mean, second)
    return Factors(centre, gain, rest, mean, loadings, noise, method, groups, effect_gain)


def _group_factors(rows: PriorRows) -> tuple[sparse.csr_array, sparse.csr_array]:
    """How the rows and the effects depend on uncorrelated effects of unit variance."""
    layout, design, outputs = rows.problem.layout, rows.design, rows.outputs
    places, count, columns, roots = range(layout.size), len(design.y), [], []
    for block in layout.effect_blocks:
        root = cholesky(rows.covariance(places[block.sds], places[block.partials]), lower=True)
        roots.append(sparse.kron(root, sparse.eye_array(len(block.levels))))
        lp = layout.predictors[block.predictor]
        term = block.rows(design.predictors)
        where = np.arange(count) * outputs + lp.element, np.arange(count)
        lines = _trials(design)[:, 0] * (lp.source == 0), where
        columns += [sparse.csr_array(lines, (count * outputs, count)) @ z for z in term.matrices]
    effect_gain = sparse.block_diag(roots, "csr")
    return sparse.hstack(columns, "csr") @ effect_gain, effect_gain


def _is_lognormal(problem: FormulaModel) -> bool:
    lp = problem.layout.predictors[0]
    priors = [stated.prior for at, stated in problem.priors.items() if at < lp.at.stop]
    bounded = find_link(lp.parameter.link).bounds[1] < np.inf
    return not (problem.layout.effect_blocks or bounded) and all(map(normal_mean_sd, priors))


def _lognormal(rows: PriorRows) -> Factors:
    """With normal priors and the log link, ``cov(μᵢ, μⱼ) = Eμᵢ Eμⱼ (exp(xᵢᵀ V xⱼ) - 1)``.

    The factors are the principal components of the landmarks' means.
    """
    problem, predictor = rows.problem, rows.design.predictors[0]
    (centre, variance), at = rows.prior_moments, problem.layout.predictors[0].at
    x = predictor.matrix * np.sqrt(variance[at])
    eta_variance = np.sum(x**2, axis=1, keepdims=True)
    exponent = problem.layout.etas(rows.design.predictors, centre[:, None])[0] + eta_variance / 2
    if np.max(np.abs(exponent) + eta_variance) > WIDEST_EXPONENT:
        raise BayesEstError(
            "Under these priors the response's variance is too large to compute with. Give firmer "
            "priors, or centre and scale the predictors."
        )
    mean, marks = np.exp(exponent), x[landmark_rows(len(x), 1)]
    sds = np.sqrt(np.expm1(np.sum(marks**2, axis=1)))
    sds[sds == 0] = 1.0
    strength, axes = np.linalg.eigh(np.expm1(marks @ marks.T) / np.outer(sds, sds))
    kept = strength > 1e-13 * strength[-1]
    weights = axes[:, kept] / np.sqrt(strength[kept]) / sds[:, None]
    relative = np.vstack([np.expm1(x[b] @ marks.T) @ weights for b in blocks(len(x), len(marks))])

    gain = np.diag(np.sqrt(variance))[:, at] @ marks.T @ weights
    covariance, total = np.diag(variance), mean**2 * np.expm1(eta_variance)
    if problem.reporter.has_mean:
        with_mean = np.append(np.eye(len(centre))[0] * variance * mean[0], total[0])
        covariance = np.column_stack([np.vstack([covariance, with_mean[:-1]]), with_mean])
        centre, gain = np.append(centre, mean[0]), np.vstack([gain, mean[0] * relative[0]])
    loadings = (mean * relative)[:, None]
    noise, method = rows.noise(mean, (total + mean**2)[..., None])
    noise = noise + np.maximum(total[..., None] - outer(loadings), 0)
    return Factors(centre, gain, covariance - gain @ gain.T, mean, loadings, noise, method)


def _sampled(rows: PriorRows, total: float) -> Factors:
    problem, count = rows.problem, len(rows.design.y)
    if problem.effects > MOST_SIMULATED_EFFECTS:
        raise BayesEstError(
            f"Linear LMS simulates this model's moments, which is reliable for at most "
            f"{MOST_SIMULATED_EFFECTS} group effects; it has {problem.effects:,}. Use be.fit."
        )
    terms = [term for predictor in rows.design.predictors for term in predictor.effects]
    firsts = [np.unique(term.codes, return_index=True)[1] // term.codes[0].size for term in terms]
    landmarks = np.unique(np.concatenate([landmark_rows(count, rows.outputs), *firsts]))
    effects = [each.reshape(-1, each.shape[-1]) for each in rows.effects]
    unknowns = np.vstack([problem.reporter(rows.draws), *effects])
    reported = len(problem.reporter.names)
    return sampled_factors(unknowns, reported, rows.sampled, count, landmarks, total)
