"""One replicate of a risk study: a simulated data set, and every estimator's answer to it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_est.arrays import Floats, Integers
from bayes_est.errors import BayesEstError, listing
from bayes_est.estimators.llms.model_moments import LinearEstimator
from bayes_est.estimators.lms.means import NO_MEAN
from bayes_est.estimators.map.mode import conditional_modes
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runner.summary import interval_ends, meanless
from bayes_est.sampling.settings import Settings
from bayes_est.studies.risk.divergence import divergences
from bayes_est.studies.scenario import Scenario
from bayes_est.studies.workers import fit_replicate, stream

ESTIMATORS = ("lms", "map", "mle", "llms")

type Trial = tuple[int, int, Floats]
"""One data set to make: its size, its number, and its parameters as one column."""


@dataclass(frozen=True)
class Answer:
    """One estimator's values of the reported quantities and the effects, NaN where it has none."""

    values: Floats
    interval: Floats | None = None
    """(2, reported)."""
    reason: str = ""
    """Why a value is missing or cannot be trusted."""

    def covers(self, truth: Floats) -> Floats:
        if self.interval is None:
            return np.full(len(truth), np.nan)
        inside = (self.interval[0] <= truth) & (truth <= self.interval[1])
        return np.where(np.isnan(self.interval).any(axis=0), np.nan, inside)


@dataclass(frozen=True)
class _Sample:
    """A simulated data set, with a method for each of the estimators."""

    problem: FormulaProblem
    rows: Integers
    names: tuple[str, ...]
    """Those of the model on all the rows, which may have more groups."""
    linear: LinearEstimator | str
    settings: Settings
    rng: np.random.Generator

    def answer(self, estimator: str) -> Answer:
        try:
            return getattr(self, estimator)()
        except BayesEstError as error:
            return Answer(np.full(len(self.names), np.nan), reason=str(error))

    def lms(self) -> Answer:
        problem = self.problem
        result, reason = fit_replicate(problem, self.settings, self.rng)
        reported = result.draws.values[: len(problem.reporter.names)]
        # An untrusted estimate stays in the averages, which would otherwise flatter this estimator.
        lacking = meanless(result, problem.names) & (not reason)
        if lacking.any():
            reason = f"The posterior of {listing(np.array(problem.names)[lacking])} {NO_MEAN}."
        values = self._for_every_group(np.where(lacking, np.nan, result.estimates.lms))
        return Answer(values, interval_ends(reported, self.settings.interval), reason)

    def map(self) -> Answer:
        values, effects = self.problem.map_estimate(), np.full(self.problem.effects, np.nan)
        reason = "The posterior has no single mode." if np.isnan(values).any() else ""
        if self.problem.effects and not reason:
            effects = conditional_modes(self.problem, values)
        return Answer(self._for_every_group(np.append(values, effects)), reason=reason)

    def mle(self) -> Answer:
        mle = self.problem.mle(self.settings.interval)
        values, _, *ends = mle.table.to_numpy().T
        effects = np.full(self.problem.effects, np.nan) if mle.effects is None else mle.effects
        reason = mle.reason if np.isnan(values).any() else ""
        return Answer(self._for_every_group(np.append(values, effects)), np.array(ends), reason)

    def llms(self) -> Answer:
        if isinstance(self.linear, str):
            raise BayesEstError(self.linear)
        values, covariance = self.linear(self.problem, self.rows)
        errors = np.sqrt(np.maximum(np.diag(covariance), 0))
        reach = special.ndtri((1 + self.settings.interval) / 2) * errors
        return Answer(values, values[: len(reach)] + np.outer([-1, 1], reach))

    def _for_every_group(self, values: Floats) -> Floats:
        """Values of the problem's names, with the effect of a group that has no rows at 0."""
        found = dict(zip(self.problem.names, values, strict=True))
        return np.array([found.get(name, 0.0) for name in self.names])


def score_replicate(
    scenario: Scenario, linear: LinearEstimator | str, settings: Settings, trial: Trial
) -> list[dict]:
    """Simulate one data set, and give a row of scores for each estimator.

    `linear` is the linear LMS estimator, or why there is none. In a row, ``error`` and ``covered``
    have a value for each reported quantity.
    """
    (size, number, parameters), template = trial, scenario.template
    rng, reported = stream(settings, size, number), len(template.reporter.names)
    scores: list[dict] = [{"size": size, "estimator": e, "replicate": number} for e in ESTIMATORS]
    try:
        rows = scenario.resample(size, rng)
        y, truth = scenario.simulate(rows, parameters, rng)
        sample = _Sample(scenario.problem(rows, y), rows, template.names, linear, settings, rng)
        answers = [sample.answer(name) for name in ESTIMATORS]
        values = np.array([answer.values for answer in answers])
        kls = divergences(scenario, truth, values.T, rng)
    except BayesEstError as error:
        blank = dict.fromkeys(["error", "covered"], np.full(reported, np.nan))
        return [row | blank | {"kl": np.nan, "reason": str(error)} for row in scores]

    # Given the effects, a row does not depend on the parameters from the first group sd on.
    blocks, layout = template.effect_blocks, template.layout
    in_rows = np.r_[: blocks[0].sds.start if blocks else layout.size, reported : len(truth)]
    kls[np.isnan(values[:, in_rows]).any(axis=1)] = np.nan
    for row, answer, kl in zip(scores, answers, kls, strict=True):
        errors, covered = answer.values - truth, answer.covers(truth[:reported])
        row.update(error=errors[:reported], covered=covered, kl=kl, reason=answer.reason)
    return scores
