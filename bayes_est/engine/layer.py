"""How a layer is bound to its arrays and to the layer below it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_est.engine.memory import Pointer, call_with_pool
from bayes_est.engine.native import native
from bayes_est.numerics.density import Density

NOT_FINITE = 1
"""A layer's status where the density is not defined. nutpie treats it as a divergence."""


def layer(function: Callable[..., int], size: int, inner: Density | None, *arrays: Any) -> Density:
    """The density that ``function(pool, x, gradient, logp, data)`` computes.

    The function takes scratch space from `pool`, and reads the arrays from `data`. They are the
    fields of a named tuple, whose `positions` give it their names.
    """
    plain = [_plain(np.asarray(array)) for array in arrays]
    places = (number for array in plain for number in (array.ctypes.data, array.size))
    data = np.array([*header(native(function), size, inner), *places], dtype=np.int64)
    return Density(size, native(_enter, for_c=True), data.ctypes.data, (data, plain, inner))


def positions(arrays: Any) -> Any:
    """The named tuple whose every field holds its own position."""
    return arrays(*range(len(arrays._fields)))


def header(function: int, size: int, inner: Density | None) -> tuple[int, ...]:
    """The start of a layer's data, which is all that `call_inner` reads."""
    return function, size, *((inner.address, inner.data, inner.size) if inner else (0, 0, 0))


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(array, np.float64 if array.dtype.kind == "f" else np.int64)


def _enter(_: int, x: Pointer, gradient: Pointer, logp: Pointer, data: Pointer) -> int:
    return call_with_pool(data, x, gradient, logp)
