"""Layers that split a density into a part for each mode, and that add such parts up."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.engine.layer import NOT_FINITE, header, layer
from bayes_est.engine.memory import ARRAYS, Pointer, call_inner, pointer, unpack, zeros
from bayes_est.numerics.density import Density

FREEDOM = 30.0
"""Of the Student's t densities that set the shares. Normal ones would meet in sharper walls."""


class Partition(NamedTuple):
    """Shares that sum to one: each mode's part in a mixture that roughly matches the posterior.

    The mixture is of the first inputs, on log or logit scales where they have bounds.
    """

    lower: Floats
    upper: Floats
    centres: Floats
    """(modes, inputs)."""
    whiteners: Floats
    """(modes, inputs, inputs), with zeros for an input that is fixed."""
    heights: Floats
    """The log density at each centre."""
    own: int = 0
    """The mode whose share is taken."""


class _Parts(NamedTuple):
    headers: Integers
    log_weights: Floats


def share_of(inner: Density, partition: Partition, mode: int) -> Density:
    """The inner density times one mode's share."""
    return layer(_share_of, inner.size, inner, *partition._replace(own=mode))


def _share_of(pool: int, x: Floats, gradient: Floats, logp: Pointer, data: Pointer) -> int:
    lower, upper, centres, whiteners, heights, own = unpack(data, Partition)
    status = call_inner(data, x, gradient, logp)
    if status:
        return status

    size, modes = len(lower), len(heights)
    t, stretch = zeros(pool, size), zeros(pool, size)
    for i in range(size):
        if math.isinf(lower[i]) and math.isinf(upper[i]):
            t[i], stretch[i] = x[i], 1.0
        elif lower[i] != upper[i]:
            if not math.isinf(lower[i]):
                t[i], stretch[i] = math.log(x[i] - lower[i]), 1 / (x[i] - lower[i])
            if not math.isinf(upper[i]):
                t[i] -= math.log(upper[i] - x[i])
                stretch[i] += 1 / (upper[i] - x[i])

    logs, slopes, top = zeros(pool, modes), zeros(pool, modes * size), -math.inf
    for k in range(modes):
        square, slope = 0.0, slopes[k * size :]
        for j in range(size):
            row, z = whiteners[(k * size + j) * size :], 0.0
            for i in range(size):
                z += row[i] * (t[i] - centres[k * size + i])
            for i in range(size):
                slope[i] -= z * row[i]
            square += z * z
        logs[k] = heights[k] - (FREEDOM + size) / 2 * math.log1p(square / (FREEDOM + size))
        for i in range(size):
            slope[i] /= 1 + square / (FREEDOM + size)
        top = max(top, logs[k])
    total = 0.0
    for k in range(modes):
        total += math.exp(logs[k] - top)
    logp[0] += logs[own] - top - math.log(total)
    for k in range(modes):
        weight = (1.0 if k == own else 0.0) - math.exp(logs[k] - top) / total
        for i in range(size):
            gradient[i] += weight * slopes[k * size + i] * stretch[i]
    return 0 if math.isfinite(logp[0]) else NOT_FINITE


def mixture(parts: Sequence[Density], log_weights: Floats) -> Density:
    """The weighted sum of densities of one size."""
    headers = np.array([header(0, part.size, part) for part in parts], dtype=np.int64)
    return layer(_mixture, parts[0].size, None, *_Parts(headers, log_weights)).keeping(parts)


def _mixture(pool: int, x: Floats, gradient: Floats, logp: Pointer, data: Pointer) -> int:
    headers, log_weights = unpack(data, _Parts)
    size = len(x)
    slope, top, total = zeros(pool, size), -math.inf, 0.0
    for i in range(size):
        gradient[i] = 0.0
    for k in range(len(log_weights)):
        if call_inner(pointer(headers[k * ARRAYS :]), x, slope, logp):
            continue
        own = logp[0] + log_weights[k]
        kept, added = math.exp(min(top - own, 0.0)), math.exp(min(own - top, 0.0))
        top, total = max(top, own), kept * total + added
        for i in range(size):
            gradient[i] = kept * gradient[i] + added * slope[i]
    if total == 0.0:
        return NOT_FINITE
    for i in range(size):
        gradient[i] /= total
    logp[0] = top + math.log(total)
    return 0
