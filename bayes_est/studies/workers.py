"""What the simulation studies share: their seeds, their fits, and the work's distribution."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_est.diagnostics.findings import error_messages
from bayes_est.problems.protocol import Problem
from bayes_est.runner.run import Run, run
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.workers import parallel_map
from bayes_est.sampling.settings import Settings

PRECISION = 0.05
"""A Monte Carlo error of this many posterior sds adds at most 0.25% to a mean squared error."""
CHAINS = 2


def study_settings(seed: int | None, cores: int | None, **options: Any) -> Settings:
    """The settings of a whole study, checked. `cores` counts its processes."""
    options |= {} if seed is None else {"seed": seed}
    return Settings(chains=CHAINS, cores=cores, **options)


def stream(settings: Settings, *place: int) -> np.random.Generator:
    """The random numbers of one replicate, which depend on the seed and its place alone."""
    return np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=place))


def fit_replicate(problem: Problem, study: Settings, rng: np.random.Generator) -> tuple[Run, str]:
    """A replicate's fit, and why it cannot be trusted, which is empty if it can."""
    result = run(problem, replace(study, seed=int(rng.integers(2**63)), cores=1, progress=False))
    return result, next(iter(error_messages(result.findings)), "")


def each_replicate[Result](
    function: Callable[[Any], Result], items: Sequence[Any], settings: Settings, client: Any
) -> list[Result]:
    """The function, with all that it holds, is sent once to each worker."""
    with Progress(settings.progress, "Simulating", "data sets") as progress:
        progress.expect(len(items))
        options = {"client": client, "workers": settings.cores, "advance": progress.advance}
        return parallel_map(operator.call, items, shared=function, **options)
