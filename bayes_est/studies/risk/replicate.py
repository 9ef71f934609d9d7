"""One replicate of a risk study: a simulated data set, and every estimator's answer to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.prior_draws import new_effects
from bayes_est.errors import BayesEstError, listing
from bayes_est.estimators.llms.model_moments import LinearEstimator
from bayes_est.estimators.lms.means import NO_MEAN
from bayes_est.estimators.map.mode import conditional_modes
from bayes_est.formulas.encoding import take_rows
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runner.run import run
from bayes_est.runner.summary import interval_ends, meanless
from bayes_est.sampling.settings import Settings
from bayes_est.studies.risk.divergence import divergences
from bayes_est.studies.scenario import Scenario
from bayes_est.studies.workers import distrust, fit_settings, stream


@dataclass(frozen=True)
class Study:
    """What all replicates share."""

    scenario: Scenario
    settings: Settings
    linear: LinearEstimator | str
    """The linear LMS estimator, or why there is none."""


@dataclass(frozen=True)
class Trial:
    """One data set to make, at parameters (size, 1)."""

    size: int
    number: int
    parameters: Floats


@dataclass(frozen=True)
class Answer:
    """One estimator's values of the reported quantities and the effects, NaN where it has none."""

    values: Floats
    interval: Floats | None = None
    """(2, reported)."""
    reason: str = ""
    """Why a value is missing or cannot be trusted."""


@dataclass(frozen=True)
class Outcome:
    """For each estimator, and each reported quantity where there are two axes."""

    errors: Floats
    covered: Floats
    kl: Floats
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class _Sample:
    study: Study
    problem: FormulaProblem
    rows: Integers
    rng: np.random.Generator

    def for_every_group(self, values: Floats) -> Floats:
        """Values of the problem's names, with the effect of a group that has no rows at 0."""
        found = dict(zip(self.problem.names, values, strict=True))
        return np.array([found.get(name, 0.0) for name in self.study.scenario.template.names])


def _lms(sample: _Sample) -> Answer:
    settings = fit_settings(sample.study.settings, sample.rng)
    result = run(sample.problem, settings)
    reported = result.draws.values[: len(sample.problem.reporter.names)]
    ends = interval_ends(reported, settings.interval)
    # An untrusted estimate stays in the averages, which would otherwise flatter this estimator.
    reason = distrust(result)
    lacking = meanless(result, sample.problem.names) & (not reason)
    if lacking.any():
        reason = f"The posterior of {listing(np.array(sample.problem.names)[lacking])} {NO_MEAN}."
    values = np.where(lacking, np.nan, result.estimates.lms)
    return Answer(sample.for_every_group(values), ends, reason)


def _map(sample: _Sample) -> Answer:
    problem = sample.problem
    values, effects = problem.map_estimate(), np.full(problem.effects, np.nan)
    reason = "The posterior has no single mode." if np.isnan(values).any() else ""
    if problem.effects and not reason:
        effects = conditional_modes(problem, values)
    return Answer(sample.for_every_group(np.append(values, effects)), reason=reason)


def _mle(sample: _Sample) -> Answer:
    mle = sample.problem.mle(sample.study.settings.interval)
    values, _, *ends = mle.table.to_numpy().T
    effects = np.full(sample.problem.effects, np.nan) if mle.effects is None else mle.effects
    reason = mle.reason if np.isnan(values).any() else ""
    return Answer(sample.for_every_group(np.append(values, effects)), np.array(ends), reason)


def _llms(sample: _Sample) -> Answer:
    if isinstance(estimator := sample.study.linear, str):
        raise BayesEstError(estimator)
    values, covariance = estimator(sample.problem, sample.rows)
    errors = np.sqrt(np.maximum(np.diag(covariance), 0))
    reach = special.ndtri((1 + sample.study.settings.interval) / 2) * errors
    return Answer(values, values[: len(reach)] + np.outer([-1, 1], reach))


ESTIMATORS: Mapping[str, Callable[[_Sample], Answer]] = {
    "lms": _lms,
    "map": _map,
    "mle": _mle,
    "llms": _llms,
}


def score_replicate(study: Study, trial: Trial) -> Outcome:
    """Simulate one data set, and score every estimator on it."""
    scenario, rng = study.scenario, stream(study.settings, trial.size, trial.number)
    template, rows = scenario.template, scenario.resample(trial.size, rng)
    effects = new_effects(template.layout, trial.parameters, None, rng)
    truth = np.concatenate([template.reporter(trial.parameters), *effects], axis=None)
    reported = len(template.reporter.names)
    try:
        design = take_rows(scenario.pool, rows)
        y = scenario.responder.draw(design, trial.parameters, effects, rng)[:, 0]
        sample = _Sample(study, scenario.problem(rows, y), rows, rng)
        answers = [_attempt(estimator, sample) for estimator in ESTIMATORS.values()]
        values = np.array([answer.values for answer in answers])
        kl = divergences(scenario, truth, values.T, rng)
    except BayesEstError as error:
        blank = np.full((len(ESTIMATORS), reported), np.nan)
        return Outcome(blank, blank, blank[:, 0], (str(error),) * len(ESTIMATORS))

    in_rows = np.r_[: _first_sd(template), reported : len(truth)]
    return Outcome(
        (values - truth)[:, :reported],
        np.array([_covers(answer.interval, truth[:reported]) for answer in answers]),
        np.where(np.isnan(values[:, in_rows]).any(axis=1), np.nan, kl),
        tuple(answer.reason for answer in answers),
    )


def _first_sd(problem: FormulaProblem) -> int:
    """Given the effects, a row does not depend on the parameters from here on."""
    layout = problem.layout
    return layout.effect_blocks[0].sds.start if layout.effect_blocks else layout.size


def _attempt(estimator: Callable[[_Sample], Answer], sample: _Sample) -> Answer:
    try:
        return estimator(sample)
    except BayesEstError as error:
        return Answer(np.full(len(sample.study.scenario.template.names), np.nan), reason=str(error))


def _covers(interval: Floats | None, truth: Floats) -> Floats:
    if interval is None:
        return np.full(len(truth), np.nan)
    inside = (interval[0] <= truth) & (truth <= interval[1])
    return np.where(np.isnan(interval).any(axis=0), np.nan, inside)
