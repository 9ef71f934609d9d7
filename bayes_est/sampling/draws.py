"""What a sampler returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bayes_est.arrays import Floats
from bayes_est.sampling.deadline import Deadline


@dataclass(frozen=True)
class Draws:
    """Draws after warm-up, of Q reported quantities."""

    values: Floats
    """(Q, chains, draws)."""
    stats: Mapping[str, Any]
    """ArviZ's sample statistics, each (chains, draws)."""
    position: Floats
    """(chains, draws, d): the sampler's own coordinates, with d = 0 if it gives no scores."""
    score: Floats
    """The gradient of the log density at each position."""
    lead: int = 0
    """How many coordinates come before the group effects'."""
    smoothing: NDArray[np.float32] | None = None
    """Terms of mean zero that lessen the variance of `values` when added to them."""
    warm_up: bool = False
    """Whether a deadline came so early that these are a chain's last iterations of warm-up."""
    unchosen: Floats | None = None
    """(2, Q, chains, draws): what `Reported` keeps of the modes that each draw did not choose."""
    neglected: float = 0.0
    """How far modes that these draws lack could move the mean of any function of them, in sds."""

    @property
    def length(self) -> int:
        return self.values.shape[2]

    @property
    def divergences(self) -> int:
        return int(np.sum(self.stats.get("diverging", 0)))

    @property
    def gradients(self) -> int:
        return int(np.sum(self.stats.get("n_steps", self.values[0].size)))

    @property
    def best(self) -> Floats:
        """(Q, chains): each chain's draw of the highest density."""
        heights = self.stats.get("lp", self.values[0] * 0)
        return self.values[:, np.arange(len(heights)), np.argmax(heights, axis=1)]

    def followed_by(self, more: Draws) -> Draws:
        if more.warm_up:
            return self

        def join(first: Any, second: Any, axis: int) -> Any:
            return None if first is None else np.concatenate([first, second], axis)

        return Draws(
            join(self.values, more.values, 2),
            {name: join(stat, more.stats[name], 1) for name, stat in self.stats.items()},
            join(self.position, more.position, 1),
            join(self.score, more.score, 1),
            self.lead,
            join(self.smoothing, more.smoothing, 2),
            unchosen=join(self.unchosen, more.unchosen, 3),
        )


def side_by_side(chains: Sequence[Draws]) -> Draws:
    """Chains as one set of draws. Each keeps as many of its last draws as the shortest has."""
    first, kept = chains[0], slice(-min(chain.length for chain in chains), None)

    def join(arrays: list[Any], axis: int) -> Any:
        last = (*[slice(None)] * (axis + 1), kept)
        return None if arrays[0] is None else np.concatenate([a[last] for a in arrays], axis)

    return Draws(
        join([chain.values for chain in chains], 1),
        {name: join([chain.stats[name] for chain in chains], 0) for name in first.stats},
        join([chain.position for chain in chains], 0),
        join([chain.score for chain in chains], 0),
        first.lead,
        join([chain.smoothing for chain in chains], 1),
        any(chain.warm_up for chain in chains),
        join([chain.unchosen for chain in chains], 2),
    )


@dataclass(frozen=True)
class Effort:
    """How carefully a sampler steps."""

    tune: int
    target_accept: float


class Sampler(Protocol):
    """Chains that go on from where they last stopped."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int:
        """How many coordinates it moves in."""

    @property
    def first_effort(self) -> Effort: ...

    @property
    def unbounded(self) -> tuple[str, ...]:
        """Quantities along which the posterior is known to be improper."""

    def sample(self, draws: int, effort: Effort, deadline: Deadline) -> Draws:
        """Warm up, and take so many further draws on every chain; fewer if the deadline comes."""

    def learn(self, draws: Draws) -> None:
        """Adapt to the shape of draws that are about to be thrown away."""


# Past these counts the Gram matrices cost more than the draws that they save.
MAX_TERMS, MAX_WITH_BENDS = 400, 250


class Sampled(Protocol):
    """What this sampler needs of a problem."""

    @property
    def names(self) -> tuple[str, ...]:
        """Every reported quantity."""

    @property
    def lacks_gradient(self) -> bool:
        """Whether NUTS alone cannot sample it."""

    @property
    def pymc_model(self) -> Any: ...

    def pymc_starts(self, chains: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        """For each chain, starting values of `pymc_model`'s free variables."""

    def flatten(self, posterior: Any) -> Floats:
        """The quantities, (names, chains, draws), from PyMC's draws of `pymc_model`."""
