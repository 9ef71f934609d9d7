"""What the simulation studies share: their seeds, their fits, and the work's distribution."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_est.diagnostics.findings import error_messages
from bayes_est.runner.run import Run
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.workers import spread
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


def fit_settings(settings: Settings, rng: np.random.Generator) -> Settings:
    return replace(settings, seed=int(rng.integers(2**63)), cores=1, progress=False)


def distrust(run: Run) -> str:
    """Why a replicate's fit cannot be trusted; empty if it can."""
    return next(iter(error_messages(run.findings)), "")


def each_replicate[Result](
    function: Callable[[Any, Any], Result],
    items: Sequence[Any],
    study: Any,
    settings: Settings,
    client: Any,
) -> list[Result]:
    with Progress(settings.progress, "Simulating", "data sets") as progress:
        progress.expect(len(items))
        options = {"client": client, "workers": settings.cores, "advance": progress.advance}
        return spread(function, items, shared=study, **options)
