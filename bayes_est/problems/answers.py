"""What a problem says of itself when it is checked, compared or printed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.runtime.threads import in_threads
from bayes_est.text.summaries import Fact

DENSITIES, POINT = "fingerprint", "fingerprint_point"
"""A file holds no code, but it holds values by which the code passed to `load` is recognised."""


def fingerprint_in(arrays: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: arrays[name] for name in (DENSITIES, POINT) if name in arrays}


@dataclass(frozen=True)
class Tails:
    """What the model says of the quantities' tails."""

    derived: Mask | np.bool_ = np.False_
    """Nobody asked for these, so one that has no mean is set aside and does not fail the fit."""
    bounded: Mask | np.bool_ = np.False_
    """These have every moment, however long their tails look."""
    remote: Floats | None = None
    """The quantities at the problem's remote points."""


@dataclass(frozen=True)
class Marginals:
    """Independent priors on the quantities at some positions."""

    places: list[int]
    log_density: Callable[[Floats], Floats]
    """With all its constants, from (places, m) values to the same shape."""


@dataclass(frozen=True)
class Scores:
    """Each row's squared score and curvature, averaged over some draws."""

    response: str
    squares: Floats
    curvatures: Floats
    weights: Floats


@dataclass(frozen=True)
class Pointwise:
    """The rows of a likelihood, which is never held whole."""

    labels: pd.Index
    weights: Floats
    """How many observations each row stands for."""
    chunks: Callable[[], Iterator[tuple[slice, Callable[[], Floats]]]]
    """Gives some rows, and a way to the log density of one observation in each, (rows, draws)."""

    def map(self, reduce: Callable[[slice, Floats], Floats], threads: int) -> Iterator[Floats]:
        """What `reduce` makes of each chunk's rows and log densities, in order."""
        return in_threads(lambda chunk: reduce(chunk[0], chunk[1]()), self.chunks(), threads)


class Predictions(Protocol):
    """One variable of a model that takes new data by name. `values` are (names, m)."""

    index: pd.Index
    labels: pd.Index | None
    """Of a row's levels or columns, if it has several."""
    complete: Mask
    """Which rows have no missing value."""
    is_observed: bool
    is_discrete: bool
    is_bounded: bool
    has_levels: bool
    has_mean: bool
    """Whether there is a formula for `expected`."""

    def expected(self, values: Floats, rows: slice) -> Floats:
        """(rows, m, columns): an observed variable's expected value, or another's value."""

    def simulate(self, values: Floats, rows: slice, seed: Any, joint: bool) -> Floats:
        """New observations in the same shape. Unless `joint`, the rows may share their noise."""


class HeldOut(Protocol):
    """The likelihood of rows that are left out, at some draws.

    `remaining` says how many of each row's observations stay in.
    """

    def refit_cost(self, gradients: float) -> float:
        """In evaluations of a row; infinite if each refit must be compiled."""

    def each(self, rows: Integers) -> Floats:
        """(rows, draws): the log density of one observation in each, given the group effects."""

    def in_small_groups(self, remaining: Floats, most: int) -> Mask:
        """Which rows belong to a group with at most so many observations."""

    def joint(
        self, rows: Integers, counts: Floats, remaining: Floats, rng: Any, seen: bool
    ) -> Floats:
        """The log density of some observations, over the effects of the groups that none stays in.

        `seen` says whether the draws were fitted to these observations.
        """

    def refit(self, remaining: Floats) -> tuple[Any, Callable[[Floats, Any], Floats]]:
        """The `Problem` of fewer observations, and the way from its draws and an rng to ours."""


@dataclass(frozen=True)
class Description:
    """A model in words."""

    titles: Sequence[str]
    subtitle: str
    facts: Sequence[Fact]


@dataclass(frozen=True)
class Observed:
    """The responses of a fit, with one entry for each row of its likelihood."""

    responses: tuple[str, ...]
    values: Floats
    """The rows' numbers end to end. A level is its position."""
    weights: Floats
    discrete: Mask
    censored: Integers
    """-1 or 1 for a row that is censored below or above, and otherwise 0."""
    labels: Any = None
    """Each row's level, if the response has levels."""
    kept: Mask | None = None
    """Which of the table's rows were used, if there is a table."""
    frame: pd.DataFrame | None = None
    """The used columns of those rows, under their labels."""

    def taken(self, rows: Integers) -> Observed:
        """The same rows of a table in another order."""
        return replace(
            self,
            values=self.values.reshape(len(rows), -1)[rows].ravel(),
            weights=self.weights[rows],
            discrete=self.discrete[rows],
            censored=self.censored[rows],
            labels=None if self.labels is None else self.labels[rows],
            frame=None if self.frame is None else self.frame.iloc[rows],
        )
