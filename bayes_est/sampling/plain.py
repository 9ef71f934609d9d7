"""The plain path: ``pm.sample`` with PyMC's own step methods, on the model as it is declared."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
from pymc.exceptions import SamplingError

from bayes_est.errors import BayesEstError
from bayes_est.problem.protocol import Problem
from bayes_est.sampling.draws import Draws, Effort
from bayes_est.sampling.nutpie_chains import STATS

MOST_DENSE = 50
"""Up to this many coordinates, PyMC adapts a full mass matrix."""


class _Interrupted(Exception):
    """Carries Ctrl-C past the places where PyMC would swallow it."""


class PlainSampler:
    """Chains that PyMC runs one after another, so that no script needs a main guard."""

    first_effort = Effort(tune=1000, target_accept=0.8)
    unbounded = ()

    def __init__(
        self,
        problem: Problem,
        chains: int,
        rng: np.random.Generator,
        advance: Callable[[int], object],
    ) -> None:
        self._problem, self._rng, self._advance = problem, rng, advance
        self._places = problem.plain_starts(chains, rng)
        self.size = len(problem.names)
        steps = "step methods for discrete variables" if problem.lacks_gradient else "NUTS"
        self.name = f"PyMC's own {steps} on the plain model"

    def sample(self, draws: int, effort: Effort) -> Draws:
        model, chains = self._problem.pymc_model, len(self._places)
        counts = [0] * chains

        def hear(trace: Any, draw: Any) -> None:
            # PyMC answers Ctrl-C by cutting one chain short and going on to the next.
            if any(count < draws + effort.tune for count in counts[: draw.chain]):
                raise _Interrupted
            counts[draw.chain] += 1
            self._advance(1)

        with _quiet():
            try:
                trace = pm.sample(
                    draws,
                    tune=effort.tune,
                    chains=chains,
                    cores=1,
                    model=model,
                    initvals=self._places,
                    random_seed=self._rng,
                    nuts_sampler="pymc",
                    progressbar=False,
                    compute_convergence_checks=False,
                    callback=hear,
                    **self._step_options(effort),
                )
            except SamplingError as error:
                raise BayesEstError(f"PyMC could not sample this model: {error}") from error
            except _Interrupted:
                pass
        if min(counts) < draws + effort.tune:
            raise KeyboardInterrupt
        posterior = trace["posterior"].to_dataset()
        self._places = [
            {rv.name: posterior[rv.name].to_numpy()[chain, -1] for rv in model.free_RVs}
            for chain in range(chains)
        ]
        stats = trace["sample_stats"]
        kept = {
            name: stats[name].to_numpy()
            for name in STATS
            if name in stats and stats[name].ndim == 2
        }
        unscored = np.zeros((chains, draws, 0))
        return Draws(self._problem.flatten(posterior), kept, unscored, unscored)

    def _step_options(self, effort: Effort) -> dict[str, Any]:
        model = self._problem.pymc_model
        nuts = {"target_accept": effort.target_accept}
        if self._problem.lacks_gradient:
            return {"nuts": nuts} if model.continuous_value_vars else {}
        dense = self.size <= MOST_DENSE
        return {"init": "adapt_full" if dense else "adapt_diag", **nuts}

    def learn(self, draws: Draws) -> None:
        """PyMC adapts afresh in every run."""


@contextmanager
def _quiet() -> Iterator[None]:
    """PyMC's log and warnings say what the fit's own findings say better."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
