"""A sparse Cholesky factorisation that follows a list of updates, and its derivative.

The lower triangle is stored by column with the diagonal first: column c is
``values[starts[c]:starts[c + 1]]``, in the rows ``rows[...]``. Only the first ``len(starts) - 1``
columns are factorised. Eliminating column c applies its triples (target, a, b) of `updates`,
``values[target] -= values[a] * values[b]``.
"""

import math
from ctypes import byref, c_double
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayes_est.arrays import Floats, Integers
from bayes_est.engine.layer import layer
from bayes_est.engine.memory import Pointer, unpack
from bayes_est.engine.native import jit
from bayes_est.engine.sparsity import Sparsity


@jit
def factorise(values: Floats, starts: Integers, begins: Integers, updates: Integers) -> float:
    """Factorise in place. Returns the log of the product of the pivots, or NaN."""
    log_product, product = 0.0, 1.0
    for c in range(len(starts) - 1):
        pivot = math.sqrt(values[starts[c]])
        values[starts[c]], inverse = pivot, 1 / pivot
        for p in range(starts[c] + 1, starts[c + 1]):
            values[p] *= inverse
        for k in range(begins[c], begins[c + 1], 3):
            values[updates[k]] -= values[updates[k + 1]] * values[updates[k + 2]]
        product *= pivot
        if not 1e-100 < product < 1e100:
            log_product, product = log_product + math.log(product), 1.0
    return log_product + math.log(product)


@jit
def unfactorise(
    slope: Floats, values: Floats, starts: Integers, begins: Integers, updates: Integers
) -> None:
    """Carry a gradient with respect to the factor back to the matrix, in place."""
    for c in range(len(starts) - 2, -1, -1):
        for k in range(begins[c], begins[c + 1], 3):
            pull, a, b = slope[updates[k]], updates[k + 1], updates[k + 2]
            slope[a] -= pull * values[b]
            slope[b] -= pull * values[a]
        inverse, pull = 1 / values[starts[c]], slope[starts[c]]
        for p in range(starts[c] + 1, starts[c + 1]):
            slope[p] *= inverse
            pull -= slope[p] * values[p]
        slope[starts[c]] = 0.5 * pull * inverse


@jit
def solve_lower(x: Floats, values: Floats, starts: Integers, rows: Integers) -> None:
    for c in range(len(starts) - 1):
        solved = x[c] / values[starts[c]]
        x[c] = solved
        for p in range(starts[c] + 1, starts[c + 1]):
            x[rows[p]] -= values[p] * solved


@jit
def solve_upper(x: Floats, values: Floats, starts: Integers, rows: Integers) -> None:
    for c in range(len(starts) - 2, -1, -1):
        rest = x[c]
        for p in range(starts[c] + 1, starts[c + 1]):
            rest -= values[p] * x[rows[p]]
        x[c] = rest / values[starts[c]]


_FACTORISE, _UNFACTORISE, _LOWER, _UPPER = range(4)


class _Arrays(NamedTuple):
    starts: Integers
    rows: Integers
    begins: Integers
    updates: Integers
    values: Floats


def _step(_: int, which: Floats, vector: Floats, result: Pointer, data: Pointer) -> int:
    starts, rows, begins, updates, values = unpack(data, _Arrays)
    step = which[0]
    if step == _FACTORISE:
        result[0] = factorise(values, starts, begins, updates)
    elif step == _UNFACTORISE:
        unfactorise(vector, values, starts, begins, updates)
    elif step == _LOWER:
        solve_lower(vector, values, starts, rows)
    else:
        solve_upper(vector, values, starts, rows)
    return 0


class Cholesky:
    """The factor of a matrix with sparse leading columns, and a dense rest left to LAPACK."""

    def __init__(self, pattern: Sparsity, values: Floats) -> None:
        self._pattern, self._values = pattern, values
        self._head, self._split = len(pattern.starts) - 1, pattern.starts[-1]
        arrays = _Arrays(pattern.starts, pattern.rows, *pattern.schedule, values)
        self._steps = layer(_step, len(values), None, *arrays)
        self.half_log_determinant = self._run(_FACTORISE, values)
        rest = pattern.size - self._head
        self.schur = values[self._split :].reshape(rest, rest).T
        """What elimination leaves of the dense rest, in its lower triangle."""
        if rest:
            self._dense, failed = lapack.dpotrf(self.schur, lower=True)
            pivots = np.nan if failed else np.diag(self._dense)
            self.half_log_determinant += float(np.sum(np.log(pivots)))

    def _run(self, step: int, x: Floats) -> float:
        which, result = c_double(step), c_double()
        self._steps.function(0, byref(which), x.ctypes.data, byref(result), self._steps.data)
        return result.value

    def solve(self, right: Floats) -> Floats:
        x = np.array(right)
        self._run(_LOWER, x)
        if self.schur.size:
            x[self._head :] = lapack.dpotrs(self._dense, x[self._head :], lower=True)[0]
        self._run(_UPPER, x)
        return x

    def solve_transposed(self, right: Floats) -> Floats:
        """``L⁻ᵀ right``, which has the inverse as its covariance if `right` is standard normal."""
        x = np.array(right)
        if x[self._head :].any():
            x[self._head :] = lapack.dtrtrs(self._dense, x[self._head :], lower=True, trans=1)[0]
        self._run(_UPPER, x)
        return x

    def inverse(self) -> Floats:
        """The elements of the inverse that lie in the pattern, in its order.

        They are the gradient of the log determinant, in which each one off the diagonal
        counts twice.
        """
        slope, diagonal = np.zeros(len(self._values)), self._pattern.diagonal
        pivots = diagonal[: self._head]
        slope[pivots] = 2 / self._values[pivots]
        if self.schur.size:
            slope[self._split :] = 2 * lapack.dpotri(self._dense, lower=True)[0].ravel(order="F")
            slope[diagonal[self._head :]] /= 2
        self._run(_UNFACTORISE, slope)
        slope /= 2
        slope[diagonal] *= 2
        return slope
