"""How a layer receives its arrays and calls the layer below it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import carray
from numpy.typing import NDArray

from bayes_est.arrays import Floats, Integers
from bayes_est.kernels.cache import jit, native
from bayes_est.kernels.calls import DENSITY, call_density, int_pointer, pointer
from bayes_est.problem.target import Density

type Pointer = Any
"""A C pointer inside compiled code."""

NOT_FINITE = 1
"""A layer's status where the density is not defined. nutpie treats it as a divergence."""

_INNER_ADDRESS, _INNER_DATA, _INNER_SIZE, _ARRAYS = range(4)


class Packed:
    """Arrays behind one address, which compiled code reads by position with `floats` and `ints`."""

    def __init__(self, *arrays: Any, inner: Density | None = None) -> None:
        self._inner, self._arrays = inner, [_plain(np.asarray(array)) for array in arrays]
        header = [inner.address, inner.data, inner.size] if inner else [0, 0, 0]
        for array in self._arrays:
            header += [array.ctypes.data, array.size]
        self._header = np.array(header, dtype=np.int64)
        self.address: int = self._header.ctypes.data


def layer(function: Callable[..., int], size: int, inner: Density | None, *arrays: Any) -> Density:
    """Bind a layer's function to the layer below it and to its arrays."""
    packed = Packed(*arrays, inner=inner)
    return Density(size, native(function, DENSITY).address, packed.address, packed)


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(array, np.float64 if array.dtype.kind == "f" else np.int64)


@jit
def floats(data: Pointer, position: int) -> Floats:
    at = _ARRAYS + 2 * position
    return carray(pointer(data[at]), data[at + 1])


@jit
def ints(data: Pointer, position: int) -> Integers:
    at = _ARRAYS + 2 * position
    return carray(int_pointer(data[at]), data[at + 1])


@jit
def inner_size(data: Pointer) -> int:
    return data[_INNER_SIZE]


@jit
def call_inner(data: Pointer, x: Floats, gradient: Floats, logp: Pointer) -> int:
    return call_density(data[_INNER_ADDRESS], x, gradient, carray(logp, 1), data[_INNER_DATA])


@jit
def scratch(size: int) -> Floats:
    """Space to work in. Each call has its own, so that threads can share a layer."""
    return np.empty(size)


@jit
def zeros(size: int) -> Floats:
    space = scratch(size)
    for i in range(size):
        space[i] = 0.0
    return space


@jit
def view(start: Pointer, size: int) -> Floats:
    return carray(start, size)
