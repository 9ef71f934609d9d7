"""One replicate of a calibration: where the true values fall among their posterior's draws."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.prior_draws import new_effects
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import take_rows
from bayes_est.lazy import pm
from bayes_est.problems.build import as_problem
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.problems.protocol import Problem
from bayes_est.runner.run import run
from bayes_est.sampling.settings import Settings
from bayes_est.studies.scenario import Scenario
from bayes_est.studies.workers import distrust, fit_settings, stream

THINNED = 99
"""A fit has at least 400 effective draws, so this many, evenly spaced, are close to independent."""
LOG_LIKELIHOOD = "log likelihood"


@dataclass(frozen=True)
class Ranked:
    """Each tested quantity's rank, from 0 to `THINNED`; none if the fit failed."""

    ranks: Mapping[str, int]
    reason: str


@dataclass(frozen=True)
class FormulaStudy:
    """The model that is fitted, and the one that makes the data."""

    fitted: Scenario
    source: Scenario
    size: int | None
    settings: Settings


def rank_formula(study: FormulaStudy, trial: tuple[int, Floats]) -> Ranked:
    """The parameters, one effect of each group term's columns, and the log-likelihood.

    The last catches a posterior that ignores the data, whose parameters' ranks are uniform too.
    """
    (number, parameters), source = trial, study.source
    rng = stream(study.settings, number)
    rows = source.resample(study.size, rng)
    effects = new_effects(source.template.layout, parameters, None, rng)
    values = np.concatenate([source.template.reporter(parameters), *effects], axis=None)
    truth = dict(zip(source.template.names, values, strict=True))
    try:
        y = source.responder.draw(take_rows(source.pool, rows), parameters, effects, rng)[:, 0]
        problem = study.fitted.problem(rows, y)
        draws, reason = _thinned_draws(problem, study.settings, rng)
    except BayesEstError as error:
        return Ranked({}, str(error))

    names, reported = problem.names, len(problem.reporter.names)
    labels = dict(enumerate(problem.reporter.names))
    for block in problem.layout.effect_blocks:
        firsts = range(reported + block.effects.start, len(names), len(block.levels))
        labels |= {at: f"{name}[first]" for at, name in zip(firsts, block.variables, strict=False)}
    ranks = _ranks(problem, labels, truth, draws, rng)
    if truth.keys() >= set(names):
        both = np.column_stack([[truth[name] for name in names], draws])
        own, *others = _log_likelihood(study.fitted, problem, both)
        ranks[LOG_LIKELIHOOD] = _rank(own, np.array(others), rng)
    return Ranked(ranks, reason)


def _log_likelihood(scenario: Scenario, problem: FormulaProblem, reported: Floats) -> Floats:
    observation, design = scenario.template.observation, problem.design
    data = observation.kernel.prepare([column[:, None] for column in observation.data(design)])
    arguments = scenario.responder.arguments(design, *problem.unpack(reported))
    return observation.kernel.log_density(*arguments, data).sum(axis=0)


@dataclass(frozen=True)
class ModelStudy:
    """A ``pm.Model`` to fit to each simulated data set."""

    model: Any
    settings: Settings


def rank_model(study: ModelStudy, trial: tuple[int, dict[str, float], dict[str, Any]]) -> Ranked:
    """Every quantity, given its true value and each observed variable's simulated one."""
    number, truth, observations = trial
    rng = stream(study.settings, number)
    try:
        problem = as_problem(pm.observe(study.model, observations), None)
        draws, reason = _thinned_draws(problem, study.settings, rng)
    except BayesEstError as error:
        return Ranked({}, str(error))
    return Ranked(_ranks(problem, dict(enumerate(problem.names)), truth, draws, rng), reason)


def _thinned_draws(
    problem: Problem, settings: Settings, rng: np.random.Generator
) -> tuple[Floats, str]:
    result = run(problem, fit_settings(settings, rng))
    values = result.draws.values.reshape(len(problem.names), -1)
    return values[:, np.arange(THINNED) * values.shape[1] // THINNED], distrust(result)


def _ranks(
    problem: Problem,
    labels: Mapping[int, str],
    truth: Mapping[str, float],
    draws: Floats,
    rng: np.random.Generator,
) -> dict[str, int]:
    """The rank of each labelled quantity that is estimated and has a true value."""
    return {
        label: _rank(truth[problem.names[at]], draws[at], rng)
        for at, label in labels.items()
        if problem.names[at] in truth and not problem.constant[at]
    }


def _rank(truth: float, draws: Floats, rng: np.random.Generator) -> int:
    """Ties are broken at random, which keeps a discrete quantity's ranks uniform."""
    return int(np.sum(draws < truth) + rng.integers(np.sum(draws == truth) + 1))
