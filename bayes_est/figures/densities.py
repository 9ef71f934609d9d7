"""Curves of draws, which may be stuck, overflowing or not numbers at all."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

from bayes_est.arrays import LARGEST, Floats

FENCE = 6
"""A curve ends this many interquartile ranges out, so that a long tail cannot coarsen its grid."""
MOST_SMOOTHED = 20_000


@dataclass(frozen=True)
class Curve:
    """A density, with the central 95% of its draws."""

    x: Floats
    height: Floats
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low


def drawable(values: Floats) -> Floats:
    """The values, with NaN for those that no axis can hold."""
    return np.where(np.abs(values) < LARGEST, values, np.nan)


def varies(values: Floats) -> bool:
    """Whether at least two drawable values differ."""
    kept = values[np.abs(values) < LARGEST]
    return kept.size > 1 and bool(kept.min() < kept.max())


def density(draws: Floats) -> Curve | None:
    """ArviZ's kernel density estimate, or None where the draws have no spread."""
    kept = draws[np.abs(draws) < LARGEST]
    kept = kept[:: 1 + kept.size // MOST_SMOOTHED]
    if not kept.size:
        return None
    low, left, right, high = np.quantile(kept, [0.025, 0.25, 0.75, 0.975])
    reach = FENCE * ((right - left) or (high - low))
    inside = kept[(kept >= left - reach) & (kept <= right + reach)]
    if not (low < high and varies(inside)):
        return None
    # On a unit range, since a narrow posterior far from zero leaves no room for the grid.
    first, span = inside.min(), np.ptp(inside)
    x, height, _ = array_stats.kde((inside - first) / span, grid_len=256, bw="silverman")
    x, height = np.concatenate([[0], x, [1]]), np.pad(height, 1, mode="edge")
    return Curve(first + x * span, height * inside.size / kept.size / span, low, high)
