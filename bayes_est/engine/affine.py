"""A linear change of coordinates."""

import math

from bayes_est.arrays import Floats
from bayes_est.engine.layer import NOT_FINITE, layer
from bayes_est.engine.memory import INNER_SIZE, Pointer, call_inner, floats, ints, zeros
from bayes_est.problem.target import Density


def affine(inner: Density, centre: Floats, basis: Floats, nudge: float = 0.0) -> Density:
    """``inner(centre + basis @ z)``, where a basis smaller than z acts on its first elements.

    `nudge` is added to every element of the gradient.
    """
    return layer(_affine, inner.size, inner, centre, basis, basis.T, [len(basis)], [nudge])


def _affine(pool: int, z: Pointer, gradient: Pointer, logp: Pointer, data: Pointer) -> int:
    centre, by_row, by_column = floats(data, 0), floats(data, 1), floats(data, 2)
    size, lead = data[INNER_SIZE], ints(data, 3)[0]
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
    total, nudge = logp[0], floats(data, 4)[0]
    for i in range(size):
        gradient[i] += nudge
        total += gradient[i]
    return 0 if math.isfinite(total) else NOT_FINITE
