"""The log prior, as a sum of one-dimensional densities."""

import math
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.priors import PriorTerm
from bayes_est.engine.layer import NOT_FINITE, layer
from bayes_est.engine.memory import Pointer, call_inner, call_kernel, scratch, unpack
from bayes_est.kernels.machine import BLOCK
from bayes_est.numerics.density import Density


class _Arrays(NamedTuple):
    calls: Integers
    """For each batch of like priors: its kernel, its count, and where its table starts."""
    tables: Floats
    shifts: Floats
    starts: Integers
    places: Integers
    weights: Floats
    """Each term's weights on the parameters, as the rows of a sparse matrix."""


def with_prior(inner: Density, terms: Sequence[PriorTerm], origin: Floats) -> Density:
    """The inner density times the priors, where the parameters are ``origin + x``."""
    by_form: dict[tuple[str, ...], list[PriorTerm]] = {}
    for term in terms:
        by_form.setdefault((term.prior.name, *term.prior.arguments), []).append(term)
    batches = [batch for alike in by_form.values() for batch in batched(alike, BLOCK)]

    kernels = [batch[0].prior.kernel() for batch in batches]
    tables, calls = [np.zeros(0)], []
    for batch, kernel in zip(batches, kernels, strict=True):
        arguments = np.array([list(term.prior.arguments.values()) for term in batch], dtype=float)
        table = np.zeros((kernel.width, BLOCK))
        for row, column in zip(table, kernel.prepare(list(arguments.T)), strict=True):
            row[: len(batch)] = column
        calls += [kernel.address, len(batch), sum(map(len, tables))]
        tables.append(table.ravel())

    ordered = [term for batch in batches for term in batch]
    shifts = [t.shift + sum(w * origin[i] for i, w in t.weights.items()) for t in ordered]
    arrays = _Arrays(
        calls=np.array(calls, dtype=np.int64),
        tables=np.concatenate(tables),
        shifts=np.array(shifts),
        starts=np.cumsum([0, *(len(term.weights) for term in ordered)]),
        places=np.array([i for term in ordered for i in term.weights], dtype=np.int64),
        weights=np.array([w for term in ordered for w in term.weights.values()], dtype=float),
    )
    return layer(_with_prior, inner.size, inner, *arrays).keeping(kernels)


def _with_prior(pool: int, x: Floats, gradient: Floats, logp: Pointer, data: Pointer) -> int:
    calls, tables, shifts, starts, places, weights = unpack(data, _Arrays)
    status = call_inner(data, x, gradient, logp)
    if status:
        return status

    space = scratch(pool, 3 * BLOCK)
    argument, out = space[:BLOCK], space[BLOCK:]
    first = 0
    for call in range(0, len(calls), 3):
        count = calls[call + 1]
        for i in range(count):
            argument[i] = shifts[first + i]
            for k in range(starts[first + i], starts[first + i + 1]):
                argument[i] += weights[k] * x[places[k]]
        call_kernel(calls[call], count, argument, argument, tables[calls[call + 2] :], out)
        for i in range(count):
            logp[0] += out[i]
            for k in range(starts[first + i], starts[first + i + 1]):
                gradient[places[k]] += weights[k] * out[BLOCK + i]
        first += count
    return 0 if math.isfinite(logp[0]) else NOT_FINITE
