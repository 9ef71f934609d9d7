"""A linear change of coordinates."""

import math
from typing import NamedTuple

from bayes_est.arrays import Floats
from bayes_est.engine.layer import NOT_FINITE, layer
from bayes_est.engine.memory import Pointer, call_inner, unpack, zeros
from bayes_est.numerics.density import Density


class _Arrays(NamedTuple):
    centre: Floats
    by_row: Floats
    by_column: Floats
    """The basis, and its transpose."""
    lead: int
    nudge: float


def affine(inner: Density, centre: Floats, basis: Floats, nudge: float = 0.0) -> Density:
    """``inner(centre + basis @ z)``, where a basis smaller than z acts on its first elements.

    `nudge` is added to every element of the gradient.
    """
    arrays = _Arrays(centre, basis, basis.T, len(basis), float(nudge))
    return layer(_affine, inner.size, inner, *arrays)


def _affine(pool: int, z: Floats, gradient: Floats, logp: Pointer, data: Pointer) -> int:
    centre, by_row, by_column, lead, nudge = unpack(data, _Arrays)
    size = len(z)
    x, slope = zeros(pool, size), zeros(pool, size)
    for j in range(lead):
        column, step = by_column[j * lead :], z[j]
        for i in range(lead):
            x[i] += column[i] * step
    for i in range(size):
        x[i] += centre[i] if i < lead else centre[i] + z[i]

    status = call_inner(data, x, slope, logp)
    if status:
        return status

    for i in range(size):
        gradient[i] = 0.0 if i < lead else slope[i]
    for i in range(lead):
        row, pull = by_row[i * lead :], slope[i]
        for j in range(lead):
            gradient[j] += row[j] * pull
    total = logp[0]
    for i in range(size):
        gradient[i] += nudge
        total += gradient[i]
    return 0 if math.isfinite(total) else NOT_FINITE
