"""The observed responses beside responses simulated from the posterior."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.problems.survival import follow_up

TASK = "A posterior predictive check"


@dataclass(frozen=True)
class Censoring:
    """Which values are censored on the right, in the data and in their replicates."""

    observed: Mask
    """(rows,)."""
    simulated: Mask
    """(draws, rows)."""
    imputed: bool
    """Whether some rows' censoring times were unknown, and were drawn from an estimate."""


@dataclass(frozen=True)
class Replicates:
    """Some observations, and their replicates at some draws. A level is its position."""

    observed: Floats
    """(rows, responses)."""
    simulated: Floats
    """(draws, rows, responses), each at a posterior draw of its own."""
    batches: Floats
    """(batches, replicates, rows, responses), each batch at one posterior draw.

    A row whose censoring time is unknown is followed to the last time in the data. That can only
    add to the variance of its scores.
    """
    responses: tuple[str, ...]
    discrete: bool
    total: int
    """How many observations the rows were chosen from."""
    censoring: Censoring | None = None
    levels: tuple[str, ...] = ()
    predictions: Floats | None = None
    """(batches, rows, k): each response's linear predictor, or the chances of 3 or more levels."""
    covariates: Mapping[str, Floats] = field(default_factory=dict)
    groupings: Mapping[str, Integers] = field(default_factory=dict)
    slopes: int = 0
    """How many coefficients, beyond an intercept, let the rows' distributions differ."""


def some_observations(weights: Floats, most: int, rng: np.random.Generator) -> Integers:
    """The row of each of a random choice of observations, in order."""
    total = int(weights.sum())
    chosen = np.sort(rng.choice(total, min(total, most), replace=False))
    return np.searchsorted(np.cumsum(weights), chosen, side="right")


def with_censoring(drawn: Replicates, limits: Floats, rng: np.random.Generator) -> Replicates:
    """The replicates with their censoring, given each row's upper limit where it is known."""
    y, simulated = drawn.observed[:, 0], drawn.simulated[..., 0]
    if not (censored := y >= limits).any():
        return drawn
    # Limits that differ by row came with the outcome: only a censored row shows its own.
    if imputed := bool((limits != limits[0]).any()):
        risk = np.zeros(len(y)) if drawn.predictions is None else drawn.predictions[0, :, 0]
        limits = np.minimum(limits, follow_up(y, censored, risk, len(simulated), rng))
        drawn = replace(drawn, batches=np.minimum(drawn.batches, y.max()))
    censoring = Censoring(censored, simulated >= limits, imputed)
    return replace(drawn, simulated=np.minimum(simulated, limits)[..., None], censoring=censoring)
