"""The replicates of a calibration: where the true values fall among their posterior's draws."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.prior_draws import prior_parameters, require_own_priors
from bayes_est.errors import BayesEstError, listing
from bayes_est.lazy import pm
from bayes_est.problems.build import as_problem, is_own_model
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.problems.protocol import Problem
from bayes_est.sampling.settings import Settings
from bayes_est.studies.scenario import Scenario, scenario_for
from bayes_est.studies.workers import fit_replicate, stream

THINNED = 99
"""A fit has at least 400 effective draws, so this many, evenly spaced, are close to independent."""
LOG_LIKELIHOOD = "log likelihood"

type Truth = dict[str, float]
type Ranked = tuple[dict[str, int], str]
"""Each tested quantity's rank, from 0 to `THINNED`, and any reason to distrust the fit."""
type Plan = tuple[Callable[[Any], Ranked], Sequence[Any]]
"""What makes and ranks one replicate, and its argument for each."""


def plan_formula(
    given: dict, changes: Any, data: object, size: int | None, replicates: int, settings: Settings
) -> Plan:
    """The parameters, one effect of each group term's columns, and the log-likelihood.

    The last catches a posterior that ignores the data, whose parameters' ranks are uniform too.
    """
    if changes is not None and not isinstance(changes, Mapping):
        raise BayesEstError(
            "For a formula, simulate_from is a dict of the arguments that differ, as in "
            f"{{'family': 'student_t', 'priors': ...}}; got {changes!r}."
        )
    fitted = source = scenario_for(data=data, **given)
    require_own_priors(fitted.template, "Calibration")
    if changes:
        source = scenario_for(data=data, **given | dict(changes))
        require_own_priors(source.template, "simulate_from")
    if source.pool.y.shape != fitted.pool.y.shape or (source.pool.rows != fitted.pool.rows).any():
        raise BayesEstError(
            "simulate_from must have the model's responses and complete rows. Drop the rows with "
            "a missing value in a column that either uses."
        )
    parameters = prior_parameters(source.template, replicates, stream(settings))

    def rank(number: int) -> Ranked:
        rng = stream(settings, number)
        rows = source.resample(size, rng)
        y, values = source.simulate(rows, parameters[:, [number]], rng)
        truth = dict(zip(source.template.names, values, strict=True))
        problem = fitted.problem(rows, y)
        draws, reason = _thinned_draws(problem, settings, rng)
        ranks = _ranks(problem, _labels(problem), truth, draws, rng)
        if truth.keys() >= set(problem.names):
            both = np.column_stack([[truth[name] for name in problem.names], draws])
            own, *others = _log_likelihood(fitted, problem, both)
            ranks[LOG_LIKELIHOOD] = _rank(own, np.array(others), rng)
        return ranks, reason

    return rank, range(replicates)


def _labels(problem: FormulaProblem) -> dict[int, str]:
    """By position, the reported quantities and the first effect of each vector of effects."""
    reported, labels = len(problem.reporter.names), dict(enumerate(problem.reporter.names))
    for block in problem.layout.effect_blocks:
        firsts = range(reported + block.effects.start, len(problem.names), len(block.levels))
        labels |= {at: f"{name}[first]" for at, name in zip(firsts, block.variables, strict=False)}
    return labels


def _log_likelihood(scenario: Scenario, problem: FormulaProblem, reported: Floats) -> Floats:
    observation, design = scenario.template.observation, problem.design
    data = observation.kernel.prepare([column[:, None] for column in observation.data(design)])
    arguments = scenario.responder.arguments(design, *problem.unpack(reported))
    return observation.kernel.log_density(*arguments, data).sum(axis=0)


def plan_model(model: Any, source: Any, replicates: int, settings: Settings) -> Plan:
    """Every quantity of a ``pm.Model``, fitted to the data that `source` simulates."""
    from bayes_est.problems.pymc_model.simulation import draw_forward

    names = sorted(rv.name for rv in model.observed_RVs)
    if not is_own_model(source) or sorted(rv.name for rv in source.observed_RVs) != names:
        raise BayesEstError(f"simulate_from must be a pm.Model that observes {listing(names)}.")
    simulated: Any = as_problem(source, None)
    quantities, sets, _ = draw_forward(simulated, replicates, stream(settings))
    truths = [dict(zip(simulated.names, each, strict=True)) for each in quantities.T]

    def rank(trial: tuple[int, Truth, dict[str, Any]]) -> Ranked:
        number, truth, observations = trial
        rng = stream(settings, number)
        problem = as_problem(pm.observe(model, observations), None)
        draws, reason = _thinned_draws(problem, settings, rng)
        return _ranks(problem, dict(enumerate(problem.names)), truth, draws, rng), reason

    return rank, [(k, truths[k], {n: y[k] for n, y in sets.items()}) for k in range(replicates)]


def _thinned_draws(
    problem: Problem, settings: Settings, rng: np.random.Generator
) -> tuple[Floats, str]:
    result, reason = fit_replicate(problem, settings, rng)
    values = result.draws.values.reshape(len(problem.names), -1)
    return values[:, np.arange(THINNED) * values.shape[1] // THINNED], reason


def _ranks(
    problem: Problem, labels: dict[int, str], truth: Truth, draws: Floats, rng: np.random.Generator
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
