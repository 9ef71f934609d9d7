"""What a fit needs of a problem, whether it began as a formula or as a ``pm.Model``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.estimators.likelihood import MLE
from bayes_est.problem.target import Target

if TYPE_CHECKING:
    import xarray as xr

    from bayes_est.modes.weights import Modes


class Problem(Protocol):
    """A model with its data."""

    @property
    def names(self) -> tuple[str, ...]:
        """Every reported quantity."""

    @property
    def effects(self) -> int:
        """How many of the last names are group effects."""

    @property
    def constant(self) -> Mask:
        """Which quantities are fixed by the user or by the model's structure."""

    @property
    def kinked(self) -> Mask | bool:
        """Which quantities may jump or bend sharply as the parameters move."""

    @property
    def lacks_gradient(self) -> bool:
        """Whether NUTS alone cannot sample it."""

    @property
    def pymc_model(self) -> Any: ...

    @property
    def modes(self) -> Modes:
        """The modes of the posterior that a search finds, the same for every seed."""

    def unvisited(self, values: Floats) -> Floats:
        """How far modes that only draws can reveal, and that these lack, would move each mean."""

    def target(self, chains: int, rng: np.random.Generator) -> Target: ...

    def plain_starts(self, chains: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        """For each chain, starting values of `pymc_model`'s free variables."""

    def flatten(self, posterior: xr.Dataset) -> Floats:
        """The quantities, (names, chains, draws), from PyMC's draws of `pymc_model`."""

    def posterior(self, values: Floats) -> xr.Dataset:
        """The same draws as ArviZ's posterior group."""

    def mle(self, interval: float, draws: Floats | None = None) -> MLE:
        """`draws`, (names, m), are further places to climb from."""
