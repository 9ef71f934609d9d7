"""The precision matrix of one group term's effects, from its sds and partial correlations.

A term with q columns has q sds and then its partial correlations among the parameters. Its
matrices are q by q and stored by row.
"""

import math

from bayes_est.arrays import Floats
from bayes_est.engine.native import jit


@jit
def precision_of(spread: Floats, q: int, factor: Floats, inverse: Floats, out: Floats) -> float:
    """Fill the covariance's Cholesky factor, its inverse and the precision, which start as zero.

    Returns the log determinant of the factor.
    """
    at, log_determinant = q, 0.0
    for i in range(q):
        rest = spread[i]
        for k in range(i):
            factor[i * q + k] = rest * spread[at]
            rest *= math.sqrt((1 - spread[at]) * (1 + spread[at]))
            at += 1
        factor[i * q + i], inverse[i * q + i] = rest, 1 / rest
        log_determinant += math.log(rest)
        for k in range(i):
            for m in range(k + 1):
                inverse[i * q + m] -= factor[i * q + k] * inverse[k * q + m] / rest
        for k in range(i + 1):
            for m in range(i + 1):
                out[k * q + m] += inverse[i * q + k] * inverse[i * q + m]
    return log_determinant


@jit
def pull_precision(
    gradient: Floats,
    slope: Floats,
    levels: int,
    spread: Floats,
    q: int,
    factor: Floats,
    inverse: Floats,
    precision: Floats,
) -> None:
    """Add the gradient by `spread` of ``sum(slope * precision) - levels * log det(factor)``."""
    for i in range(q):
        # Element (i, k) of the factor is proportional to the sd and to each earlier cosine.
        later = 0.0
        for k in range(i, -1, -1):
            pull = -levels / factor[i * q + i] if k == i else 0.0
            for a in range(q):
                for b in range(q):
                    both = slope[a * q + b] + slope[b * q + a]
                    pull -= precision[i * q + a] * both * inverse[k * q + b]
            if k < i:
                first = q + i * (i - 1) // 2
                rest = spread[i]
                for m in range(first, first + k):
                    rest *= math.sqrt((1 - spread[m]) * (1 + spread[m]))
                partial = spread[first + k]
                gradient[first + k] += pull * rest - later * partial / (1 - partial * partial)
            later += pull * factor[i * q + k]
        gradient[i] += later / spread[i]
