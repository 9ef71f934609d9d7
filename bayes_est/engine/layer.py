"""How a layer is bound to its arrays and to the layer below it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayes_est.engine.memory import Pointer, call_with_pool
from bayes_est.engine.native import native
from bayes_est.numerics.density import Density

NOT_FINITE = 1
"""A layer's status where the density is not defined. nutpie treats it as a divergence."""


def layer(function: Callable[..., int], size: int, inner: Density | None, *arrays: Any) -> Density:
    """The density that ``function(pool, x, gradient, logp, data)`` computes.

    The function takes scratch space from `pool`. The arrays are the fields of a named tuple, which
    it has back from ``unpack(data, ...)``.
    """
    held = [
        np.ascontiguousarray(array, np.float64 if array.dtype.kind == "f" else np.int64)
        for array in map(np.asarray, arrays)
    ]
    places = (number for array in held for number in (array.ctypes.data, array.size))
    data = np.array([*header(native(function), size, inner), *places], dtype=np.int64)
    return Density(size, native(_enter, for_c=True), data.ctypes.data, (data, held, inner))


def header(function: int, size: int, inner: Density | None) -> tuple[int, ...]:
    """The start of a layer's data, which is all that `call_inner` reads."""
    return function, size, *((inner.address, inner.data, inner.size) if inner else (0, 0, 0))


def _enter(_: int, x: Pointer, gradient: Pointer, logp: Pointer, data: Pointer) -> int:
    return call_with_pool(data, x, gradient, logp)
