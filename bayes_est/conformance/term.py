"""`check_term`: a term against its own ``pm.Model``, against dense algebra, and against a truth."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pytensor
from pytensor.graph import clone_replace
from scipy import stats

from bayes_est.api.fit import fit
from bayes_est.arrays import Floats
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.parameter_draws import Points
from bayes_est.assembly.prior_draws import new_effects, prior_parameters
from bayes_est.assembly.pymc_model import pymc_starts
from bayes_est.conformance.verdict import (
    MOST_ERRORS,
    Conformance,
    Outcome,
    all_of,
    equal,
    run_checks,
)
from bayes_est.declarations.term import Term
from bayes_est.errors import ConvergenceWarning
from bayes_est.estimators.map.search import in_angles
from bayes_est.formulas.calls import known_terms
from bayes_est.formulas.design import specify
from bayes_est.formulas.records import Predictor
from bayes_est.formulas.specification import Specification
from bayes_est.lazy import pm, pt
from bayes_est.problems.build import formulate
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns

ROWS = 300
RESPONSE = "simulated response"


@dataclass(frozen=True)
class TermTrial:
    """A normal response, simulated from an intercept and one use of a term."""

    formula: str
    table: pd.DataFrame
    terms: Sequence[Term]
    seed: int
    truth: Floats = field(default_factory=lambda: np.zeros((0, 1)))
    """(names, 1)."""

    def problem_of(self, table: pd.DataFrame, **options: Any) -> FormulaProblem:
        return formulate(self.formula, table, terms=self.terms, **options)

    @cached_property
    def problem(self) -> FormulaProblem:
        return self.problem_of(self.table)

    def eta(self, predictors: Sequence[Predictor], values: Floats | None = None) -> Floats:
        return Points.of(self.problem, self.truth if values is None else values).etas(predictors)[0]


def check_term(
    term: Term | str, call: str | None = None, data: object = None, *, seed: int = 0
) -> Conformance:
    """Test a term on a normal response that is simulated from it.

    The checks are ``rows`` (a row is predicted alike among any others), ``weights`` (a weight is a
    repeat), ``units`` (the default priors do not depend on them), ``predictor`` (prediction and the
    ``pm.Model`` agree), ``shortcuts`` (so does the compiled density), ``marginal`` (effects are
    integrated out as by dense algebra), and ``recovery`` (a fit is ok and finds the true values).

    Parameters
    ----------
    term : Term or str
        Your own term; or a shipped one as a formula writes it, such as ``"(x | g)"``.
    call : str, optional
        How a formula writes your term. By default each argument is the column of its own name.
    data : table, optional
        The columns that the term reads. By default they are made up, with numbers from 1 to 10.
    seed : int

    Returns
    -------
    Conformance
        It prints as a table, and has ``ok``, ``failed`` and ``checks``.

    Examples
    --------
    >>> import bayes_est as be
    >>> be.check_term("(x | g)").ok
    True
    """
    terms = [] if isinstance(term, str) else [term]
    known_terms(terms)
    written = term if isinstance(term, str) else call or f"{term.name}({', '.join(term.arguments)})"
    rng, formula = np.random.default_rng(seed), f"`{RESPONSE}` ~ {written}"
    specification = specify(formula, "number", terms)
    if data is None:
        data = _made_up(specification, rng)
    requests = {x: how for x, how in specification.requests().items() if x != RESPONSE}
    table = read_columns(data, Wanted(requests)).to_frame().dropna().reset_index(drop=True)
    draft = TermTrial(formula, table.assign(**{RESPONSE: rng.normal(size=len(table))}), terms, seed)
    with one_blas_thread():
        problem = draft.problem
        values = problem.units.start[:, None] * rng.uniform(1.0, 1.2, (problem.layout.size, 1))
        values[problem.layout.with_role("scale")] = 0.3
        effects = new_effects(problem.layout, values, None, rng)
        truth = np.concatenate([problem.reporter(values), *effects], axis=None)[:, None]
        y = rng.normal(draft.eta(problem.design.predictors, truth)[:, 0], 0.3)
        trial = replace(draft, table=table.assign(**{RESPONSE: y}), truth=truth)
        checks = rows, weights, units, predictor, shortcuts, marginal, recovery
        return run_checks(f"term {written}", checks, trial)


def _made_up(specification: Specification, rng: np.random.Generator) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for reading, levels in (("columns", 0), ("number", 0), ("factor", 5), ("group", 20)):
        for name in (name for each in specification.read_as(reading) for name in each.columns):
            table[name] = rng.integers(levels, size=ROWS) if levels else rng.uniform(1, 10, ROWS)
    return table


def rows(trial: TermTrial) -> Outcome:
    design, some = trial.problem.design, np.arange(len(trial.table))[::-7]
    alone = design.encoding.apply(trial.table.iloc[some]).predictors
    claim = "some rows predicted alone and among all"
    return equal(trial.eta(alone), trial.eta(design.predictors)[some], claim)


def weights(trial: TermTrial) -> Outcome:
    table = trial.table.assign(repeats=1 + 3 * (trial.table[RESPONSE] > 0))
    weighted = trial.problem_of(table, weights="repeats").design
    repeated = trial.problem_of(table.loc[table.index.repeat(table["repeats"])]).design
    etas = (trial.eta(each.encoding.apply(table).predictors) for each in (weighted, repeated))
    return equal(next(etas), next(etas), "the terms learnt from weighted and from repeated rows")


def units(trial: TermTrial) -> Outcome:
    specification, table = trial.problem.design.encoding.specification, trial.table.copy()
    if any(call.options for call in specification.calls() if call.label):
        return None, "the call has constants of its own, which may be in the columns' units"
    numbers = {x for each in specification.read_as("number", "columns") for x in each.columns}
    table[[x for x in table if x == RESPONSE or (x in numbers and table[x].dtype == float)]] *= 1024

    def prior_etas(problem: FormulaProblem) -> Floats:
        model, rng = (
            FormulaModel(problem.design, *problem.likelihood_alone()),
            np.random.default_rng(0),
        )
        values = prior_parameters(model, 20, rng)
        effects = new_effects(model.layout, values, None, rng)
        return model.layout.etas(model.design.predictors, values, effects)[0]

    claim = "the prior's predictions in units 1,024 times apart"
    return equal(prior_etas(trial.problem_of(table)) / 1024, prior_etas(trial.problem), claim)


def _declared(trial: TermTrial, values: Floats) -> tuple[float, float]:
    """The ``pm.Model``'s log-likelihood, and its log density of the effects."""
    problem, model = trial.problem, trial.problem.pymc_model
    parameters, count = problem.reporter.parameters(values), len(problem.reporter.names)
    (point,) = pymc_starts(problem, parameters.T, values[count:].T)
    given = {rv: pt.constant(point[rv.name], dtype="float64") for rv in model.free_RVs}
    given |= {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    wanted = [*model.observed_RVs, *(rv for rv in model.free_RVs if rv.ndim)]
    terms = [pm.logp(rv, given[rv]).sum() for rv in wanted]
    graphs = clone_replace(terms, given, rebuild_strict=False)
    loglik, *priors = pytensor.function([], graphs, mode="FAST_COMPILE")()
    return float(loglik), float(sum(priors))


def predictor(trial: TermTrial) -> Outcome:
    pointwise = trial.problem.pointwise(trial.truth, "check_term")
    total = sum(pointwise.map(lambda _, each: each.sum(axis=0), 1))
    return equal(
        total, _declared(trial, trial.truth)[0], "the rows' sum and the PyMC model's total"
    )


def _shortcut_point(trial: TermTrial) -> tuple[Floats, Floats]:
    """The truth as the engine takes it: the parameters less their origin, and centred effects."""
    problem = trial.problem
    parameters, effects = problem.unpack(trial.truth.copy())
    for block, (first, *slopes) in zip(problem.layout.effect_blocks, effects, strict=True):
        first += sum(c * slope for c, slope in zip(block.centres, slopes, strict=False))
    return parameters[:, 0] - problem.units.origin, np.concatenate([[], *effects], axis=None)


def shortcuts(trial: TermTrial) -> Outcome:
    if (problem := trial.problem).layout.parameter_blocks:
        return None, "the term has none"
    point = np.concatenate(_shortcut_point(trial))
    compiled = problem.table.density(np.zeros(problem.layout.size))(point)[0]
    claim = "the compiled log-likelihood and the PyMC model's"
    return equal(compiled, _declared(trial, trial.truth)[0], claim)


def marginal(trial: TermTrial) -> Outcome:
    problem, layout = trial.problem, trial.problem.layout
    if layout.parameter_blocks or not layout.effect_blocks:
        return None, "the term has no effects, or no shortcut"
    values, predictors = problem.reporter.parameters(trial.truth), problem.design.predictors
    residual = problem.design.y[:, 0] - layout.etas(predictors, values)[0][:, 0]
    covariance, prior = values[layout.with_role("scale")[0]] ** 2 * np.eye(len(residual)), 0.0
    for block, effects in zip(layout.effect_blocks, problem.unpack(trial.truth)[1], strict=True):
        factor = np.array(block.factor(values[:, 0]))
        z = np.array([each.toarray() for each in block.rows(predictors).matrices])
        scaled = np.einsum("cnl,ck->nkl", z, factor).reshape(len(residual), -1)
        covariance += scaled @ scaled.T
        prior += np.sum(stats.multivariate_normal(cov=factor @ factor.T).logpdf(effects[..., 0].T))
    tuned = problem.marginal()(in_angles(problem, values[:, 0] - problem.coordinates.origin))[0]
    dense = stats.multivariate_normal(cov=covariance).logpdf(residual)
    return all_of(
        equal(tuned, dense, "the marginal log-likelihood and dense algebra's"),
        equal(_declared(trial, trial.truth)[1], prior, "the PyMC model's and the stated prior"),
    )


def recovery(trial: TermTrial) -> Outcome:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = fit(trial.formula, trial.table, terms=trial.terms, seed=trial.seed, progress=False)
    if not result.diagnostics.ok:
        return False, " ".join(finding.message for finding in result.diagnostics.findings)
    predictors = trial.problem.design.predictors
    draws = trial.eta(predictors, result.run.draws.values)
    errors = np.max(np.abs(draws.mean(axis=1) - trial.eta(predictors)[:, 0]) / draws.std(axis=1))
    return errors < MOST_ERRORS, f"the fitted values are within {errors:.1f} sds of the truth"
