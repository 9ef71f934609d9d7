"""Correlation matrices, written as partial correlations.

Element (i, k) below the diagonal is the correlation of variables i and k given those before k.
Any values in (-1, 1) give a valid matrix, and under an LKJ prior they are independent. They are
listed row by row: (1, 0), (2, 0), (2, 1) and so on.
"""

import math
from collections.abc import Sequence
from typing import Any


def pairs(size: int) -> list[tuple[int, int]]:
    """The (row, column) of each partial correlation."""
    return [(row, column) for row in range(size) for column in range(row)]


def matrix_size(partials: int) -> int:
    return (1 + math.isqrt(1 + 8 * partials)) // 2


def cholesky_rows(partials: Sequence[Any], cosines: Sequence[Any] | None = None) -> list[list[Any]]:
    """The rows of the matrix's lower Cholesky factor, for arrays or for PyTensor variables.

    `cosines` replaces ``sqrt(1 - partial**2)`` for callers that work in angles.
    """
    if cosines is None:
        cosines = [((1 - partial) * (1 + partial)) ** 0.5 for partial in partials]
    size = matrix_size(len(partials))
    rows: list[list[Any]] = [[0.0] * size for _ in range(size)]
    for row in range(size):
        rows[row][row] = 1.0
    for (row, column), partial, cosine in zip(pairs(size), partials, cosines, strict=True):
        rows[row][column] = rows[row][row] * partial
        rows[row][row] = rows[row][row] * cosine
    return rows


def correlations(partials: Sequence[Any]) -> list[Any]:
    """The ordinary correlations, in the same order."""
    rows = cholesky_rows(partials)
    return [
        sum(rows[row][k] * rows[column][k] for k in range(column + 1))
        for row, column in pairs(len(rows))
    ]


def partials_of(ordinary: Sequence[Any]) -> list[Any]:
    """The partial correlations, from the ordinary ones in the same order."""
    size = matrix_size(len(ordinary))
    given = dict(zip(pairs(size), ordinary, strict=True))
    for k in range(size):
        for row, column in pairs(size):
            if column > k:
                first, second = given[row, k], given[column, k]
                unexplained = ((1 - first**2) * (1 - second**2)) ** 0.5
                given[row, column] = (given[row, column] - first * second) / unexplained
    return list(given.values())


def moved(sds: Sequence[Any], ordinary: Sequence[Any], shift: Sequence[float]) -> list[Any]:
    """The sds and then the correlations of u, once ``shift @ u[1:]`` is added to u[0]."""
    size, weights = len(sds), [1.0, *shift]
    given = dict(zip(pairs(size), ordinary, strict=True))

    def along(k: int) -> Any:
        """The covariance of the new u[0] with u[k] / sds[k]."""
        return sum(
            weights[j] * sds[j] * (1.0 if j == k else given[max(j, k), min(j, k)])
            for j in range(size)
        )

    sd = abs(sum(weights[k] * sds[k] * along(k) for k in range(size))) ** 0.5
    given |= {(k, 0): along(k) / sd for k in range(1, size)}
    return [sd, *sds[1:], *given.values()]
