"""What a fit needs of a problem, whether it began as a formula or as a ``pm.Model``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.assembly.layout import EffectBlock
from bayes_est.estimators.llms.result import LLMS
from bayes_est.estimators.mle.result import MLE
from bayes_est.lazy import xr
from bayes_est.modes.weights import Modes
from bayes_est.numerics.target import Target
from bayes_est.problems.answers import (
    Description,
    HeldOut,
    Marginals,
    Observed,
    Pointwise,
    Predictions,
    Scores,
    Tails,
)
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.problems.replicates import Replicates
from bayes_est.sampling.draws import Sampled
from bayes_est.text.equations import Equations


class Problem(Sampled, Protocol):
    """A model with its data. `values` are its draws, (names, chains, draws)."""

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
    def effect_blocks(self) -> Sequence[EffectBlock]:
        """The blocks that the group effects fall into."""

    @property
    def dropped(self) -> int:
        """How many rows were left out for a missing value."""

    @property
    def is_shipped(self) -> bool:
        """False if a user's own declarations take part, which may not be safe in threads."""

    @property
    def shapes(self) -> Sequence[str]:
        """The family's own parameters, such as the degrees of freedom of Student's t."""

    @property
    def undetermined(self) -> Mapping[str, str]:
        """Parameters that the design leaves to their priors, each with its finding's code."""

    @property
    def modes(self) -> Modes:
        """The modes of the posterior that a search finds, the same for every seed."""

    def unvisited(self, values: Floats) -> Floats:
        """How far modes that only draws can reveal, and that these lack, would move each mean."""

    def target(self, chains: int, rng: np.random.Generator) -> Target: ...

    def posterior(self, values: Floats) -> xr.Dataset:
        """The same draws as ArviZ's posterior group."""

    def mle(self, interval: float, draws: Floats | None = None) -> MLE:
        """`draws`, (names, m), are further places to climb from."""

    def map_estimate(self) -> Floats:
        """The posterior's mode, with any group effects integrated out; NaN where there is none."""

    def exact_means(self) -> Floats:
        """The posterior means in closed form; NaN where there is none."""

    def linear_lms(self, seed: int) -> LLMS: ...

    def tails(self, values: Floats) -> Tails: ...

    def remote_points(self, values: Floats) -> Floats:
        """(names, points): where each sd or shape is far beyond the draws."""

    def prior_draws(self, count: int, rng: np.random.Generator, /) -> Floats:
        """(quantities, count): all but the group effects. An improper prior gives NaN."""

    def log_prior(self, values: Floats, /) -> Floats:
        """At each draw, up to a constant, as a density of the parameters as they are reported."""

    def prior_marginals(self) -> Iterator[Marginals]: ...

    def pointwise(self, values: Floats, task: str) -> Pointwise:
        """The likelihood at some draws. `task` names what needs it, for an error."""

    def held_out(self, values: Floats, task: str, /) -> HeldOut: ...

    def log_constant(self, size: int, /) -> float:
        """What the density of a target with so many coordinates lacks of likelihood times prior."""

    def log_prior_mass(self, task: str, /) -> float:
        """The log of the prior's integral, or the error that says why a task cannot rest on it."""

    def workflow_groups(self, values: Floats, rng: np.random.Generator, /) -> dict[str, xr.Dataset]:
        """ArviZ's groups for checking a model, with a prior draw for each posterior one."""

    def count_scores(self, values: Floats) -> Iterator[Scores]: ...

    def replicates(
        self, values: Floats, each: Integers, held: Integers, most_rows: int, rng: Any, /
    ) -> Iterator[Replicates]:
        """One replicate at `each` of some draws, and a batch at each draw that is `held`."""

    def observed(self) -> Observed: ...

    def row_name(self, at: int, label: object) -> str: ...

    def description(self) -> Description: ...

    def equations(self) -> Equations: ...

    def formula(self, task: str) -> FormulaProblem:
        """The model of a table's rows, or the error that says why a task cannot do without one."""

    def predictions(self, new: object, name: str | None, point: Floats, /) -> Predictions | None:
        """A variable at new data, tried at one point, (names, 1). A `formula` gives None."""

    def fitted_model(self, values: Floats) -> Any:
        """`pymc_model`, with the data that were fitted."""

    def with_free_variables(self, posterior: xr.Dataset, values: Floats) -> xr.Dataset:
        """The reported draws, and those of any free variable that is not among them."""

    def data_groups(self) -> dict[str, xr.Dataset]:
        """The groups of ``idata`` that hold the model's data."""

    def fingerprint(self, values: Floats, point: Floats | None = None) -> dict[str, Floats]: ...

    def record(self, values: Floats) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What a file keeps of the model: JSON values, and arrays."""
