"""The precision matrix of one group term's effects, from its sds and partial correlations.

The parameters `theta` of a term with q columns are q sds and then its partial correlations.
Its matrices are q by q and stored by row.
"""

import math

from bayes_est.arrays import Floats
from bayes_est.engine.native import jit

type Matrices = tuple[Floats, Floats, Floats]
"""The covariance's Cholesky factor, its inverse, and the precision."""


@jit
def precision_of(theta: Floats, q: int, matrices: Matrices) -> float:
    """Fill the matrices, which start as zero. Returns the log determinant of the factor."""
    factor, inverse, precision = matrices
    at, log_determinant = q, 0.0
    for i in range(q):
        rest = theta[i]
        for k in range(i):
            factor[i * q + k] = rest * theta[at]
            rest *= math.sqrt((1 - theta[at]) * (1 + theta[at]))
            at += 1
        factor[i * q + i], inverse[i * q + i] = rest, 1 / rest
        log_determinant += math.log(rest)
        for k in range(i):
            for m in range(k + 1):
                inverse[i * q + m] -= factor[i * q + k] * inverse[k * q + m] / rest
        for k in range(i + 1):
            for m in range(i + 1):
                precision[k * q + m] += inverse[i * q + k] * inverse[i * q + m]
    return log_determinant


@jit
def pull_precision(
    gradient: Floats, slope: Floats, levels: int, theta: Floats, q: int, matrices: Matrices
) -> None:
    """Add the gradient by `theta` of ``sum(slope * precision) - levels * log det(factor)``."""
    factor, inverse, precision = matrices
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
                rest = theta[i]
                for m in range(first, first + k):
                    rest *= math.sqrt((1 - theta[m]) * (1 + theta[m]))
                partial = theta[first + k]
                gradient[first + k] += pull * rest - later * partial / (1 - partial * partial)
            later += pull * factor[i * q + k]
        gradient[i] += later / theta[i]
