"""Reading a stack of layers as a plain function, with its derivative.

A probe stands at the foot of the stack in place of a likelihood. It records what reaches it, and
answers with a gradient chosen beforehand.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.engine.layer import layer
from bayes_est.engine.memory import INNER_SIZE, Pointer, call_inner, unpack, zeros
from bayes_est.engine.native import native
from bayes_est.numerics.density import Density
from bayes_est.numerics.optimise_steps import Objective

_STOP = 2


class _Foot(NamedTuple):
    seen: Floats
    answer: Floats
    status: Integers


class _Batch(NamedTuple):
    points: Floats
    outputs: Floats
    seen: Floats


class Probe:
    """The map that some layers apply to their input. Not to be shared between threads."""

    def __init__(self, stack: Callable[[Density], Density], outputs: int) -> None:
        self._foot = _Foot(np.zeros(outputs), np.zeros(outputs), np.zeros(1, dtype=np.int64))
        self._top = stack(layer(_probe, outputs, None, *self._foot))

    def __call__(self, x: Floats) -> Floats:
        self._foot.status[0] = _STOP
        self._foot.seen[:] = np.nan
        self._top(x)
        return self._foot.seen.copy()

    def each(self, points: Floats) -> Floats:
        """The output for each row of `points`."""
        self._foot.status[0] = _STOP
        outputs = np.full((len(points), len(self._foot.seen)), np.nan)
        layer(_each, 0, self._top, *_Batch(points, outputs, self._foot.seen))(np.zeros(0))
        return outputs

    def pull(self, x: Floats, slope: Floats | float = 0.0) -> tuple[float, Floats]:
        """The layers' own log density, and its gradient plus `slope` carried back to x."""
        self._foot.status[0] = 0
        self._foot.answer[:] = slope
        return self._top(x)

    def through(self, f: Objective, x: Floats) -> tuple[float, Floats]:
        """The log density and gradient of the stack with a Python function at its foot."""
        value, slope = f(self(x))
        own, gradient = self.pull(x, slope if np.isfinite(value) else 0.0)
        return value + own, gradient

    def jacobian(self, x: Floats, outputs: int | None = None) -> Floats:
        """The derivatives of all the outputs, or of the first so many, as (outputs, inputs)."""
        size = len(self._foot.seen)
        own, units = self.pull(x)[1], np.eye(outputs or size, size)
        return np.array([self.pull(x, unit)[1] - own for unit in units]).reshape(len(units), len(x))


def flat_density(size: int) -> Density:
    """A log density of zero, to stand under layers that have a density of their own."""
    return layer(_probe, size, None, *_Foot(np.zeros(size), np.zeros(size), np.array([0])))


def _probe(_: int, x: Floats, gradient: Floats, logp: Pointer, data: Pointer) -> int:
    seen, answer, status = unpack(data, _Foot)
    for i in range(len(seen)):
        seen[i], gradient[i] = x[i], answer[i]
    logp[0] = 0.0
    return status[0]


def _each(pool: int, x: Floats, gradient: Floats, logp: Pointer, data: Pointer) -> int:
    points, outputs, seen = unpack(data, _Batch)
    size, width = data[INNER_SIZE], len(seen)
    unused = zeros(pool, size)
    for row in range(len(outputs) // max(width, 1)):
        if call_inner(data, points[row * size : (row + 1) * size], unused, logp) == _STOP:
            for i in range(width):
                outputs[row * width + i] = seen[i]
    return 0


def no_expansion() -> int:
    """The address of a function of five arguments that does nothing and returns 0."""
    return native(_nothing, for_c=True)


def _nothing(_: int, x: Pointer, gradient: Pointer, logp: Pointer, data: Pointer) -> int:
    return 0
