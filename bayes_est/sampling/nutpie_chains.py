"""nutpie's NUTS on a compiled density.

This is the one file that uses nutpie below its public interface, which accepts only models that
it has compiled itself. Each chain is a run of its own, which lets it start at a chosen point and
makes its draws independent of the number of cores.
"""

import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_est.arrays import Floats
from bayes_est.engine.probe import no_expansion
from bayes_est.errors import BayesEstError
from bayes_est.numerics.density import Density
from bayes_est.sampling.deadline import Deadline, kept_iterations

type Advance = Callable[[int, int], object]
"""What hears of finished iterations and their gradients."""

_LOADING = threading.Lock()
POLL_SECONDS = 0.2
STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "n_steps": "n_steps",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}
"""ArviZ's name for each of nutpie's statistics."""


@dataclass(frozen=True)
class Chain:
    """One chain's draws after warm-up."""

    position: Floats
    score: Floats
    stats: dict[str, Any]
    warm_up: bool
    """Whether it was stopped so early that they are in fact the last of its warm-up."""


def _library() -> Any:
    """nutpie's compiled core alone: its package imports ArviZ and matplotlib, a second's work."""
    name = "nutpie._lib"
    with _LOADING:
        if name not in sys.modules:
            package: Any = find_spec("nutpie")
            spec: Any = PathFinder.find_spec(name, package.submodule_search_locations)
            spec.loader.exec_module(module := module_from_spec(spec))
            sys.modules[name] = module
    return sys.modules[name]


def run_chains(
    density: Density,
    starts: Floats,
    seeds: Sequence[int],
    options: dict[str, Any],
    cores: int,
    advance: Advance,
    deadline: Deadline,
) -> Generator[Chain]:
    """Run a chain from each start, `cores` at a time, and give each away as soon as it ends.

    Chains that must take turns share the time equally.
    """
    waiting, running = deque(zip(starts, seeds, strict=True)), deque[_Run]()
    try:
        while waiting or running:
            while waiting and len(running) < cores:
                own = deadline.first_of(math.ceil(len(waiting) / cores))
                running.append(_Run(density, *waiting.popleft(), options, own))
            finished = running[0].wait()
            for run in running:
                advance(*run.news())
            if finished:
                yield running.popleft().result()
    finally:
        for run in running:
            run.abort()


class _Run:
    def __init__(
        self, density: Density, start: Floats, seed: int, options: dict[str, Any], end: Deadline
    ) -> None:
        lib, self._size = _library(), density.size
        self._tune, self._total = options["num_tune"], options["num_tune"] + options["num_draws"]
        self._done, self._gradients, self._told = 0, 0, (0, 0)
        self._deadline = end
        settings = lib.PyNutsSettings.Diag(seed)
        settings.update({"num_chains": 1, "store_gradient": True, **options})
        settings.store_unconstrained = True
        # Draws are read from the statistics, so nutpie's expansion of each is given nothing to do.
        model = lib.PyMcModel(
            lib.LogpFunc(density.address, density.data, density),
            lib.ExpandFunc(density.size, 0, no_expansion(), 0, None),
            lib.PyVariable.new_variables([], [], [], {}, {}),
            density.size,
            {},
            {},
            lambda _: np.array(start),
            None,
        )
        rate = int(1000 * POLL_SECONDS)
        self._sampler = lib.PySampler.from_pymc(
            settings, 1, model, lib.ProgressType.none(), self._hear, rate, lib.PyStorage.arrow()
        )

    def _hear(self, progress: list[Any]) -> None:
        self._done = max(self._done, progress[0].finished_draws)
        self._gradients = progress[0].total_num_steps

    def news(self) -> tuple[int, int]:
        """The iterations and the gradients since it was last asked."""
        told, self._told = self._told, (self._done, self._gradients)
        return self._told[0] - told[0], self._told[1] - told[1]

    def wait(self) -> bool:
        """Whether the chain has ended, after a short wait for that."""
        try:
            self._sampler.wait(POLL_SECONDS)
        except TimeoutError:
            if stopped := self._deadline.stops(self._done):
                self._sampler.abort()
            return stopped
        except RuntimeError as error:
            raise BayesEstError(
                f"NUTS could not run from its starting point ({error}). Check that the log density "
                "and its gradient are finite there, or give initvals."
            ) from error
        self._done = self._total
        return True

    def abort(self) -> None:
        if not self._sampler.is_empty(ignore_error=True):
            self._sampler.abort()

    def result(self) -> Chain:
        _, (batch,) = self._sampler.take_results().get_arrow_trace()
        table = pa.record_batch(batch)
        if len(table) != self._total and not self._deadline.passed:
            raise RuntimeError("nutpie stopped before the chain was complete.")
        kept = kept_iterations(len(table), self._tune)
        table = table[kept]
        position, score = (
            table[name].flatten().to_numpy().reshape(-1, self._size)
            for name in ("unconstrained_draw", "gradient")
        )
        # Copies, since a view of one column would keep the whole trace in memory.
        stats = {ours: np.asarray(table[its]).copy() for ours, its in STATS.items()}
        return Chain(position, score, stats, kept.start < self._tune)
