"""One replicate of a calibration: where the true values fall among their posterior's draws."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_est.after.prior_draws import new_effects
from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.protocol import Problem
from bayes_est.sampling.run import run
from bayes_est.sampling.settings import Settings
from bayes_est.studies.replicates import distrust, fit_settings, stream
from bayes_est.studies.scenario import Scenario, take_rows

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
        problem = study.fitted.problem(replace(take_rows(study.fitted.pool, rows), y=y))
        draws, reason = _thinned_draws(problem, study.settings, rng)
    except BayesEstError as error:
        return Ranked({}, str(error))

    reported, names = len(problem.reporter.names), problem.names
    firsts = [
        reported + at
        for spread in problem.layout.spreads
        for at in range(spread.effects.start, spread.effects.stop, len(spread.levels))
    ]
    ranks = _ranks(problem, [*range(reported), *firsts], truth, draws, rng)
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


def rank_model(study: ModelStudy, trial: tuple[int, dict[str, Any], dict[str, Any]]) -> Ranked:
    """Every quantity, given the drawn variables and observations by name."""
    from bayes_est.studies.own_model import labelled, observing

    number, variables, observations = trial
    rng = stream(study.settings, number)
    try:
        problem = observing(study.model, observations)
        draws, reason = _thinned_draws(problem, study.settings, rng)
    except BayesEstError as error:
        return Ranked({}, str(error))
    truth = labelled(study.model, variables)
    return Ranked(_ranks(problem, list(range(len(draws))), truth, draws, rng), reason)


def _thinned_draws(
    problem: Problem, settings: Settings, rng: np.random.Generator
) -> tuple[Floats, str]:
    result = run(problem, fit_settings(settings, rng))
    values = result.draws.values.reshape(len(problem.names), -1)
    return values[:, np.arange(THINNED) * values.shape[1] // THINNED], distrust(result)


def _ranks(
    problem: Problem,
    places: list[int],
    truth: Mapping[str, float],
    draws: Floats,
    rng: np.random.Generator,
) -> dict[str, int]:
    tested = [at for at in places if problem.names[at] in truth and not problem.constant[at]]
    return {problem.names[at]: _rank(truth[problem.names[at]], draws[at], rng) for at in tested}


def _rank(truth: float, draws: Floats, rng: np.random.Generator) -> int:
    """Ties are broken at random, which keeps a discrete quantity's ranks uniform."""
    return int(np.sum(draws < truth) + rng.integers(np.sum(draws == truth) + 1))
