"""The log-likelihood and its gradient, in one pass over the rows.

Rows are stored in blocks small enough to stay in the processor's cache between forming the linear
predictors and accumulating the gradient.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.engine.layer import NOT_FINITE, layer
from bayes_est.engine.memory import Pointer, call_kernel, scratch, unpack
from bayes_est.engine.native import jit
from bayes_est.engine.sufficient_rows import Rows
from bayes_est.kernels.machine import BLOCK
from bayes_est.kernels.row_kernel import RowKernel
from bayes_est.numerics.density import Density

_NONE = -1


class _Arrays(NamedTuple):
    kernel: int
    rows: int
    columns: int
    scalars: int
    table: Floats
    predictors: Integers
    """For each predictor: its matrix's first column, its width, and its offset's column."""
    effects: Integers
    """For each column of effects: its predictor, row of codes, column and first effect."""
    codes: Integers
    shift: Floats


class RowTable:
    """Rows packed as [block][column][row in block]: weights, the kernel's data, then predictors."""

    def __init__(self, rows: Rows, kernel: RowKernel) -> None:
        self._rows, self._kernel = rows, kernel
        columns = [rows.weights, *kernel.prepare(rows.data)]
        placed: dict[int, int] = {}

        def place(matrix: Floats) -> int:
            """The position of a matrix, which is stored once however many predictors share it."""
            if id(matrix) not in placed:
                placed[id(matrix)] = len(columns)
                columns.extend(matrix.T if matrix.ndim == 2 else [matrix])
            return placed[id(matrix)]

        self._predictors = [
            (place(matrix), matrix.shape[1], _NONE if offset is None else place(offset))
            for matrix, offset in zip(rows.matrices, rows.offsets, strict=True)
        ]
        self._effects: list[tuple[int, int, int, int]] = []
        self._codes: list[Integers] = []
        start = rows.layout.size
        for lp, term in rows.terms:
            for j, (k, codes, _) in enumerate(term.entries):
                self._codes += [codes] * (k == 0)
                first = start + k * len(term.levels)
                self._effects.append((lp, len(self._codes) - 1, place(term.values) + j, first))
            start += len(term.columns) * len(term.levels)
        self._size = start
        self._table = _in_blocks(columns)

    def density(self, shift: Floats) -> Density:
        """The log-likelihood of ``[parameters + shift, group effects]``."""
        rows = self._rows
        arrays = _Arrays(
            kernel=self._kernel.address,
            rows=len(rows.weights),
            columns=self._table.shape[1],
            scalars=len(rows.layout.scalars),
            table=self._table,
            predictors=np.array(self._predictors),
            effects=np.array(self._effects, dtype=np.int64),
            codes=np.array(self._codes, dtype=np.int64),
            shift=shift,
        )
        return layer(_row_loop, self._size, None, *arrays).keeping(self._kernel)


def _in_blocks(columns: list[Floats]) -> Floats:
    whole, rest = divmod(len(columns[0]), BLOCK)
    size = (whole + 1) * len(columns) * BLOCK
    room = np.zeros(size + 8)
    aligned = room[-room.ctypes.data % 64 // 8 :][:size]
    table = aligned.reshape(whole + 1, len(columns), BLOCK)
    for position, column in enumerate(columns):
        table[:whole, position] = column[: whole * BLOCK].reshape(whole, BLOCK)
        table[whole, position, :rest] = column[whole * BLOCK :]
    return table


@jit(fastmath={"reassoc", "contract"})
def _dot(first: Floats, second: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += first[i] * second[i]
    return total


@jit(fastmath={"contract"})
def _add_product(eta: Floats, matrix: Floats, beta: Floats, width: int, count: int) -> None:
    """``eta += matrix @ beta``, four columns at a time to save passes over eta."""
    fours = width - width % 4
    for j in range(0, fours, 4):
        x = matrix[j * BLOCK :]
        a, b, c, d = beta[j], beta[j + 1], beta[j + 2], beta[j + 3]
        for i in range(count):
            eta[i] += a * x[i] + b * x[i + BLOCK] + c * x[i + 2 * BLOCK] + d * x[i + 3 * BLOCK]
    for j in range(fours, width):
        x, a = matrix[j * BLOCK :], beta[j]
        for i in range(count):
            eta[i] += a * x[i]


def _row_loop(pool: int, x: Floats, gradient: Floats, logp: Pointer, data: Pointer) -> int:
    kernel, rows, columns, scalars, table, lps, effects, codes, shift = unpack(data, _Arrays)
    predictors = len(lps) // 3
    space = scratch(pool, (1 + 2 * predictors + scalars) * BLOCK + len(shift))
    etas, out = space[: predictors * BLOCK], space[predictors * BLOCK :]
    value = space[len(space) - len(shift) :]
    for i in range(len(shift)):
        value[i] = x[i] - shift[i]
    for i in range(len(gradient)):
        gradient[i] = 0.0

    total = 0.0
    for first in range(0, rows, BLOCK):
        count, block = min(BLOCK, rows - first), table[first * columns :]
        at = 0
        for lp in range(predictors):
            matrix, width, offset = lps[3 * lp], lps[3 * lp + 1], lps[3 * lp + 2]
            eta, known = etas[lp * BLOCK :], block[max(offset, 0) * BLOCK :]
            for i in range(count):
                eta[i] = 0.0 if offset == _NONE else known[i]
            _add_product(eta, block[matrix * BLOCK :], value[at:], width, count)
            at += width
        for e in range(0, len(effects), 4):
            eta, level = etas[effects[e] * BLOCK :], codes[effects[e + 1] * rows + first :]
            z, start = block[effects[e + 2] * BLOCK :], effects[e + 3]
            for i in range(count):
                eta[i] += z[i] * x[start + level[i]]

        call_kernel(kernel, count, etas, value[at:], block[BLOCK:], out)

        total += _dot(block, out, count)
        for k in range(scalars):
            gradient[at + k] += _dot(block, out[(1 + predictors + k) * BLOCK :], count)
        at = 0
        for lp in range(predictors):
            score = out[(1 + lp) * BLOCK :]
            for i in range(count):
                score[i] *= block[i]
            for j in range(lps[3 * lp + 1]):
                gradient[at] += _dot(block[(lps[3 * lp] + j) * BLOCK :], score, count)
                at += 1
        for e in range(0, len(effects), 4):
            score, level = out[(1 + effects[e]) * BLOCK :], codes[effects[e + 1] * rows + first :]
            z, start = block[effects[e + 2] * BLOCK :], effects[e + 3]
            for i in range(count):
                gradient[start + level[i]] += z[i] * score[i]

    logp[0] = total
    for i in range(len(shift)):
        total += gradient[i]
    return 0 if math.isfinite(total) else NOT_FINITE
