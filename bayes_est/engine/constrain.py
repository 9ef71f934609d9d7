"""From unconstrained coordinates to parameters within their ranges."""

import math
from typing import NamedTuple

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.engine.layer import layer
from bayes_est.engine.memory import INNER_SIZE, Pointer, call_inner, unpack, zeros
from bayes_est.numerics.density import Density
from bayes_est.numerics.ranges import Ranges


class _Arrays(NamedTuple):
    lower: Floats
    upper: Floats
    follows: Mask
    knees: Floats
    weight: float
    """Of the log Jacobian: 1 or 0."""


def constrain(inner: Density, ranges: Ranges, jacobian: bool) -> Density:
    """The inner density on log and logit scales. Inputs beyond the ranges pass unchanged."""
    size = inner.size - int(np.sum(~ranges.free))
    knees = np.broadcast_to(ranges.knees, ranges.lower.shape)
    arrays = _Arrays(ranges.lower, ranges.upper, ranges.follows, knees, float(jacobian))
    return layer(_constrain, size, inner, *arrays)


def _constrain(pool: int, x: Floats, gradient: Floats, logp: Pointer, data: Pointer) -> int:
    lower, upper, follows, knees, weight = unpack(data, _Arrays)
    size, ranged = data[INNER_SIZE], len(lower)
    value, slope = zeros(pool, size), zeros(pool, size)
    # The derivatives of the value and of the log Jacobian, by the coordinate and by the lower end.
    stretch, tilt = zeros(pool, ranged), zeros(pool, ranged)
    carry, squeeze = zeros(pool, ranged), zeros(pool, ranged)

    log_jacobian, j = 0.0, 0
    for i in range(size):
        if i >= ranged:
            value[i] = x[j]
        elif lower[i] == upper[i]:
            value[i] = lower[i]
            continue
        else:
            low, high, t = max(value[i - 1], lower[i]) if follows[i] else lower[i], upper[i], x[j]
            if math.isinf(low) and math.isinf(high):
                value[i], stretch[i] = t, 1.0
            elif not math.isinf(knees[i]):
                bend = t - math.log(knees[i])
                value[i] = low + knees[i] * (max(bend, 0.0) + math.log1p(math.exp(-abs(bend))))
                stretch[i], tilt[i] = knees[i] / (1 + math.exp(-bend)), 1 / (1 + math.exp(bend))
                log_jacobian += math.log(stretch[i])
            elif math.isinf(low) or math.isinf(high):
                side = 1.0 if math.isinf(high) else -1.0
                stretch[i], tilt[i], carry[i] = math.exp(side * t), side, 1.0
                value[i] = low + stretch[i] if side > 0 else high - stretch[i]
                log_jacobian += side * t
            else:
                share, rest = 1 / (1 + math.exp(-t)), 1 / (1 + math.exp(t))
                # Measuring from the nearer end keeps the distance to it exact.
                value[i] = low + (high - low) * share if t < 0 else high - (high - low) * rest
                stretch[i], tilt[i] = (high - low) * share * rest, rest - share
                carry[i], squeeze[i] = rest, -1 / (high - low)
                log_jacobian += math.log(stretch[i])
        j += 1

    status = call_inner(data, value, slope, logp)
    if status:
        return status

    if weight:
        logp[0] += log_jacobian
    for i in range(size - 1, -1, -1):
        if i >= ranged:
            j -= 1
            gradient[j] = slope[i]
        elif lower[i] != upper[i]:
            j -= 1
            gradient[j] = slope[i] * stretch[i] + weight * tilt[i]
            if follows[i] and value[i - 1] > lower[i]:
                slope[i - 1] += slope[i] * carry[i] + weight * squeeze[i]
    return 0
