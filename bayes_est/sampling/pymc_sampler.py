"""The plain path: ``pm.sample`` with PyMC's own step methods, on the model as it is declared."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
from pymc.backends.base import MultiTrace
from pymc.exceptions import SamplingError
from pymc.sampling.mcmc import assign_step_methods

from bayes_est.errors import BayesEstError
from bayes_est.kernels.backend import prepare_backend
from bayes_est.sampling.deadline import Deadline, kept_iterations
from bayes_est.sampling.draws import Draws, Effort, Sampled, side_by_side
from bayes_est.sampling.nutpie_chains import STATS, Advance

MOST_DENSE = 50
"""Up to this many coordinates, PyMC adapts a full mass matrix."""


class _Interrupted(Exception):
    """Carries Ctrl-C past the places where PyMC would swallow it."""


class _Listener:
    """Keeps each chain's trace, and stops it at its share of the time.

    PyMC answers a KeyboardInterrupt by cutting one chain short and going on to the next.
    """

    def __init__(self, chains: int, iterations: int, deadline: Deadline, advance: Advance) -> None:
        self._chains, self._iterations, self._advance = chains, iterations, advance
        self._deadline = self._own = deadline
        self.ended: list[Any] = []

    def __call__(self, trace: Any, draw: Any) -> None:
        if draw.chain > len(self.ended):
            raise _Interrupted
        if draw.draw_idx == 0:
            self._own = self._deadline.first_of(self._chains - draw.chain)
        self._advance(1, sum(int(step.get("n_steps", 0)) for step in draw.stats))
        if len(trace) == self._iterations:
            self.ended.append(trace)
        elif self._own.stops(len(trace)):
            self.ended.append(trace)
            raise KeyboardInterrupt


class PymcSampler:
    """Chains that PyMC runs one after another, so that no script needs a main guard."""

    first_effort = Effort(tune=1000, target_accept=0.8)
    unbounded = ()

    def __init__(
        self, problem: Sampled, chains: int, rng: np.random.Generator, advance: Advance
    ) -> None:
        prepare_backend()
        self._problem, self._rng, self._advance = problem, rng, advance
        self._places = problem.pymc_starts(chains, rng)
        self.size = len(problem.names)
        steps = "step methods" if problem.lacks_gradient else "NUTS"
        self.name = f"PyMC's own {steps} on the plain model"

    def sample(self, draws: int, effort: Effort, deadline: Deadline) -> Draws:
        chains = len(self._places)
        listener = _Listener(chains, draws + effort.tune, deadline, self._advance)
        with _quiet():
            try:
                pm.sample(
                    draws,
                    tune=effort.tune,
                    chains=chains,
                    cores=1,
                    model=self._problem.pymc_model,
                    initvals=self._places,
                    random_seed=self._rng,
                    nuts_sampler="pymc",
                    progressbar=False,
                    compute_convergence_checks=False,
                    discard_tuned_samples=False,
                    return_inferencedata=False,
                    callback=listener,
                    **self._step_options(effort),
                )
            except SamplingError as error:
                raise BayesEstError(f"PyMC could not sample this model: {error}") from error
            except _Interrupted:
                pass
            if len(listener.ended) < chains:
                raise KeyboardInterrupt
            return side_by_side([self._keep(trace, effort.tune) for trace in listener.ended])

    def _keep(self, trace: Any, tune: int) -> Draws:
        model, kept = self._problem.pymc_model, kept_iterations(len(trace), tune)
        tree = pm.to_inference_data(MultiTrace([trace[kept]]), model=model)
        posterior, stats = tree["posterior"].to_dataset(), tree["sample_stats"]
        self._places[trace.chain] = {
            rv.name: posterior[rv.name].to_numpy()[0, -1] for rv in model.free_RVs
        }
        names = [name for name in STATS if name in stats and stats[name].ndim == 2]
        known = {name: stats[name].to_numpy() for name in names}
        values = self._problem.flatten(posterior)
        unscored = np.zeros((*values.shape[1:], 0))
        return Draws(values, known, unscored, unscored, warm_up=kept.start < tune)

    def _step_options(self, effort: Effort) -> dict[str, Any]:
        model = self._problem.pymc_model
        nuts = {"target_accept": effort.target_accept}
        if self._problem.lacks_gradient:
            return {"nuts": nuts} if pm.NUTS in assign_step_methods(model)[1] else {}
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
