"""What a sampler returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bayes_est.arrays import Floats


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

    @property
    def length(self) -> int:
        return self.values.shape[2]

    @property
    def divergences(self) -> int:
        return int(np.sum(self.stats.get("diverging", 0)))

    @property
    def gradients(self) -> int:
        return int(np.sum(self.stats.get("n_steps", self.values[0].size)))

    def followed_by(self, more: Draws) -> Draws:
        def join(first: Any, second: Any, axis: int) -> Any:
            return None if first is None else np.concatenate([first, second], axis)

        return Draws(
            join(self.values, more.values, 2),
            {name: join(stat, more.stats[name], 1) for name, stat in self.stats.items()},
            join(self.position, more.position, 1),
            join(self.score, more.score, 1),
            self.lead,
            join(self.smoothing, more.smoothing, 2),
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

    def sample(self, draws: int, effort: Effort) -> Draws:
        """Warm up, and take so many further draws on every chain."""

    def learn(self, draws: Draws) -> None:
        """Adapt to the shape of draws that are about to be thrown away."""
