"""Steps shared by the statistics of arrays shaped (quantities, chains, draws)."""

from collections.abc import Iterator

import numpy as np

from bayes_est.arrays import Floats, Mask

MIN_DRAWS = 4
"""The shortest chain whose halves each have a variance."""


def chunks(values: np.ndarray, elements: int) -> Iterator[tuple[slice, Floats]]:
    """Yield runs of quantities as contiguous floats, about `elements` numbers at a time."""
    quantities, chains, draws = values.shape
    step = max(1, elements // (chains * draws))
    for start in range(0, quantities, step):
        rows = slice(start, start + step)
        yield rows, np.ascontiguousarray(values[rows], dtype=float)


def settled_moments(values: Floats) -> tuple[Floats, Floats, Mask]:
    """Return the mean and sd of the series that need no statistics, and a mask of the rest.

    A constant series has its exact value and an sd of zero. One that is not finite has NaN.
    """
    low, high = values.min(axis=(1, 2)), values.max(axis=(1, 2))
    finite = np.isfinite(low) & np.isfinite(high)
    return np.where(finite, low, np.nan), np.where(finite, 0.0, np.nan), finite & (low < high)


def standardise(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return finite, varying series at mean 0 and sd 1, then their means and sds (ddof 1)."""
    # Scaling by a power of two is exact, and keeps squares from overflowing or vanishing.
    _, exponent = np.frexp(np.abs(values).max(axis=(1, 2)))
    unit = np.ldexp(1.0, np.maximum(exponent - 1, np.finfo(float).minexp))
    flat = values.reshape(len(values), -1) / unit[:, None]
    # Differences from one draw are exact when the spread is small beside the mean.
    first = flat[:, 0].copy()
    flat -= first[:, None]
    offset = flat.mean(axis=1)
    flat -= offset[:, None]
    sd = np.sqrt(np.vecdot(flat, flat) / (flat.shape[1] - 1))
    flat /= sd[:, None]
    return flat.reshape(values.shape), (first + offset) * unit, sd * unit


def split_chains(values: np.ndarray) -> np.ndarray:
    """Treat each half of a chain as a chain, leaving out the middle draw of an odd count."""
    quantities, chains, draws = values.shape
    half = draws // 2
    if draws % 2:
        values = np.delete(values, half, axis=2)
    return values.reshape(quantities, 2 * chains, half)
