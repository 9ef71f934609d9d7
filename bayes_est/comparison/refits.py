"""The same model fitted again to fewer observations."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.comparison.evidence import LogEvidence, log_integral
from bayes_est.diagnostics.findings import error_messages
from bayes_est.problems.answers import HeldOut
from bayes_est.problems.protocol import Problem
from bayes_est.runner.record import FitRecord
from bayes_est.runner.run import run

QUICK = 1e9
"""The most evaluations of a row that refits take unasked: about ten seconds' worth."""
PRECISION = 0.05
"""A refit's own means are not reported, so it need only converge."""
LONGER = 8
"""A refit may take this many times the fit's draws."""


@dataclass(frozen=True)
class Refit:
    problem: Problem
    held_out: HeldOut
    """The rows of the whole fit, at this one's draws."""
    chains: int
    doubts: tuple[str, ...]


def is_quick(fit: FitRecord, held_out: HeldOut, refits: int) -> bool:
    """By counts alone, so that one seed gives one result. A fit that failed would fail again."""
    draws = fit.run.draws
    if error_messages(fit.run.findings) or fit.settings.sampler == "pymc":
        return False
    gradients = draws.gradients * (1 + fit.run.effort.tune / draws.length) * (1 + fit.run.restarts)
    return refits * held_out.refit_cost(gradients) <= QUICK


def refit(fit: FitRecord, held_out: HeldOut, remaining: Floats, rng: np.random.Generator) -> Refit:
    problem, whole = held_out.refit(remaining)
    settings = replace(
        fit.settings,
        precision=max(fit.settings.precision, PRECISION),
        max_draws=max(LONGER * fit.run.draws.length, 1000),
        max_time=None,
        seed=int(rng.integers(2**32)),
        progress=False,
    )
    found = run(problem, settings)
    rows = fit.problem.held_out(whole(found.draws.values, rng), "A refit")
    return Refit(problem, rows, settings.chains, tuple(error_messages(found.findings)))


def evidence_ratio(
    fit: FitRecord, more: Problem, fewer: Problem, rng: np.random.Generator
) -> LogEvidence:
    """The log predictive density of the rows that only one has, however far they move it."""
    above, below = (log_integral(fit, each, rng, precision=0.02) for each in (more, fewer))
    mcse = math.hypot(above.mcse, below.mcse)
    return LogEvidence(above.value - below.value, mcse, above.doubts + below.doubts)
