"""Triangular factors of tall matrices, and what they say about rank.

The factor R of a matrix M has the same cross-products, ``RᵀR = MᵀM``, at the precision of M itself
rather than of its square. Everything that least squares needs can be read from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bayes_est.arrays import Floats, Integers, Mask

CHUNK = 2048
"""Rows factorised at a time, so that they stay in the processor's cache."""
DEPENDENT = 1e-11
"""A column is dependent when less than this share of its spread is its own."""
ROUNDING = 2e-15
"""Or when less than this share of its size is, which is all that its digits hold."""


def upper_factor(matrix: Floats) -> Floats:
    """The square R of a QR factorisation."""
    rows, width = matrix.shape
    factor = np.zeros((width, width))
    if matrix.size:
        packed = lapack.dgeqrt(min(8, rows, width), matrix)[0]
        factor[:rows] = np.triu(packed[:width])
    return factor


def factor_with_constant(blocks: Sequence[Floats], weights: Floats | None) -> Floats:
    """The R of ``sqrt(weights) * [1, *blocks]``.

    The columns are shifted to about zero first, which changes only the first row of R, so that a
    large mean costs no digits of the spread.
    """
    rows = len(blocks[0])
    shift = np.concatenate([[0.0], *(block[:CHUNK].mean(axis=0) for block in blocks)])
    width = len(shift)
    factor = np.zeros((width, width))
    step = max(CHUNK, 4 * width)
    for first in range(0, rows, step):
        part = slice(first, min(first + step, rows))
        stacked = np.ones((part.stop - first + width, width), order="F")
        chunk, at = stacked[:-width], 1
        for block in blocks:
            place = slice(at, at := at + block.shape[1])
            np.subtract(block[part], shift[place], out=chunk[:, place])
        if weights is not None:
            chunk *= np.sqrt(weights[part, None])
        stacked[-width:] = factor
        factor = upper_factor(stacked)
    factor[0] += factor[0, 0] * shift
    return factor


@dataclass(frozen=True)
class Basis:
    """A largest independent set of a matrix's columns, taken from the left."""

    matrix: Floats
    kept: Mask
    dropped: Mask
    """The columns that were allowed, but depend on those kept."""
    inverse: Floats
    """The inverse of the kept columns' R."""
    floor: Floats
    """For each column, the length below which a part of it is only rounding."""

    def regress(self, y: Floats) -> tuple[Floats, Floats]:
        """Coefficients of the columns of y, zero where not kept, and the residuals' own R."""
        rank = len(self.inverse)
        joint = upper_factor(np.column_stack([self.matrix[:, self.kept], y]))
        coefficients = np.zeros((len(self.kept), y.shape[1]))
        coefficients[self.kept] = _solve(joint[:rank, :rank], joint[:rank, rank:])
        return coefficients, joint[rank:, rank:]

    @property
    def aliased(self) -> Mask:
        """The columns that take part in a dependence, whose coefficients cannot be estimated."""
        aliased = self.dropped.copy()
        if not aliased.any():
            return aliased
        shares = self.regress(self.matrix[:, self.dropped])[0][self.kept]
        own_parts = np.abs(shares) / np.linalg.norm(self.inverse, axis=1)[:, None]
        aliased[self.kept] = (own_parts > 10 * self.floor[self.dropped]).any(axis=1)
        return aliased


def rounding_floor(matrix: Floats, share: float = DEPENDENT) -> Floats:
    """For columns of a factor whose first row is the constant's: the length that counts as zero."""
    spread, size = np.linalg.norm(matrix[1:], axis=0), np.linalg.norm(matrix, axis=0)
    return np.maximum(share * spread, ROUNDING * size)


def find_basis(matrix: Floats, allowed: Mask | None = None) -> Basis:
    """Choose independent columns, among those allowed, of a factor that has the constant's row."""
    allowed = np.ones(matrix.shape[1], dtype=bool) if allowed is None else allowed
    floor = rounding_floor(matrix)
    kept = allowed & (floor > 0)
    while True:
        factor = upper_factor(matrix[:, kept])
        dependent = np.abs(np.diag(factor)) <= floor[kept]
        if not dependent.any():
            return Basis(matrix, kept, allowed & ~kept, _solve(factor, np.eye(len(factor))), floor)
        # Whatever the columns before the first dependent one span goes with it, so that a design
        # with more columns than rows is not factorised once for each.
        first = np.argmax(dependent)
        later = np.flatnonzero(kept)[first:]
        kept[later] = np.linalg.norm(factor[first:, first:], axis=0) > floor[later]
        kept[later[0]] = False


def _solve(factor: Floats, right: Floats) -> Floats:
    return solve_triangular(factor, right, check_finite=False) if right.size else right


def project(work: Floats, k: int, cell: Integers, cells: int) -> Floats:
    """Take column k's direction out of every column, cell by cell, and return their parts in it."""
    length = np.sqrt(np.bincount(cell, work[k] ** 2, cells))
    direction = work[k] / np.where(length > 0, length, 1.0)[cell]
    parts = np.zeros((len(work), cells))
    for j in range(k, len(work)):
        parts[j] = np.bincount(cell, direction * work[j], cells)
        work[j] -= direction * parts[j][cell]
    return parts
