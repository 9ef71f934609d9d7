"""Run a kernel's machine code as compiled callers do."""

import ctypes

import numpy as np

from bayes_est.kernels.machine import BLOCK

SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * 4)
UNTOUCHED = 12345.0


def run_compiled(address, outputs, etas, scalars=(), columns=()):
    """The outputs for any number of rows, after checking that no further row was written."""
    rows, blocks = len(etas[0]), []
    shared = np.array(scalars, dtype=float)
    for start in range(0, rows, BLOCK):
        n = min(BLOCK, rows - start)
        eta, data = np.zeros((len(etas), BLOCK)), np.zeros((len(columns), BLOCK))
        for target, source in [*zip(eta, etas, strict=True), *zip(data, columns, strict=True)]:
            target[:n] = np.broadcast_to(source, rows)[start : start + n]
        out = np.full((outputs, BLOCK), UNTOUCHED)
        SIGNATURE(address)(n, *(array.ctypes.data for array in (eta, shared, data, out)))
        assert (out[:, n:] == UNTOUCHED).all()
        blocks.append(out[:, :n])
    return np.hstack(blocks)


def compiled_scores(kernel, etas, scalars, data):
    outputs = 1 + kernel.predictors + kernel.scalars
    return run_compiled(kernel.address, outputs, etas, scalars, kernel.prepare(data))
