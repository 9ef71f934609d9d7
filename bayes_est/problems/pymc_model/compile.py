"""Graphs of a user's own model, turned into functions that can be called."""

import ctypes
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numba.core.errors import NumbaError, NumbaWarning
from pytensor.graph import ancestors, vectorize_graph
from pytensor.graph.op import HasInnerGraph
from pytensor.tensor.blockwise import Blockwise

from bayes_est.arrays import Floats, Tensor
from bayes_est.kernels.backend import INTERPRETED, prepare_backend
from bayes_est.numerics.density import DENSITY_SIGNATURE, Density
from bayes_est.problems.pymc_model.graph import FlatModel, interpreting

COMPILED = prepare_backend()
BLOCK = 500
"""Draws evaluated at once, which bounds any draws-by-rows array on the way to a result."""

_SIGNATURE = "int64(uint64, CPointer(float64), CPointer(float64), CPointer(float64), voidptr)"
_WRAPPER = """
def density(size, x, gradient, logp, weights):
    try:
        value, slope = inner(carray(x, size), carray(weights, 3, float64))
    except Exception:
        return 1
    logp[0] = check = value.item()
    for i in range(size):
        gradient[i] = slope[i]
        check += 0.0 * slope[i]
    return 0 if isfinite(check) else 2
"""


class WeightedDensity:
    """The model's log density, compiled once for any weights on its three parts."""

    def __init__(self, flat: FlatModel) -> None:
        assert flat.weighted is not None
        weights, *outputs = flat.weighted
        self._size = flat.size

        def build(mode: str) -> Any:
            with flat.model:  # The model's check_bounds is read from the context.
                return pm.compile([flat.x, weights], outputs, mode=mode, trust_input=True)

        try:
            function = build(COMPILED)
            self._function = (_callback if COMPILED == INTERPRETED else _native)(function)
        except (NumbaError, NotImplementedError):
            self._function = _callback(build(INTERPRETED))

    def __call__(self, *, likelihood: float = 1, prior: float = 1, jacobian: float = 1) -> Density:
        weights = np.array([likelihood, prior, jacobian], dtype=float)
        address = ctypes.cast(self._function, ctypes.c_void_p).value
        assert address is not None
        return Density(self._size, address, weights.ctypes.data, (self, weights))


def _native(compiled_graph: Any) -> Any:
    """A C function around PyTensor's, kept on disk under the key that PyTensor gave the graph."""
    from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src

    inner = compiled_graph.vm.jit_fn
    key = CACHED_SRC_FUNCTIONS.get(inner.py_func)
    # Each layer of calls has LLVM optimise the whole graph again, so PyTensor's own is skipped.
    inner = inner.py_func.__globals__["jitable_func"] if key else inner
    names = {"inner": inner, "carray": numba.carray, "float64": np.float64, "isfinite": np.isfinite}
    key = key and f"{key}_{pytensor.utils.hash_from_code(__name__ + _WRAPPER)}"
    names["__name__"] = __name__
    wrapper = compile_numba_function_src(_WRAPPER, "density", names, cache_key=key)
    # Large data are linked by address, and numba then says that it cannot keep the function.
    with warnings.catch_warnings(action="ignore", category=NumbaWarning):
        compiled = numba.cfunc(_SIGNATURE, cache=key is not None)(wrapper)
    function = DENSITY_SIGNATURE(compiled.address)
    function.owner = compiled  # type: ignore[attr-defined]
    return function


def _callback(function: Callable[..., Any]) -> Any:
    """The same C function for a graph that numba cannot compile; its calls take turns."""
    turn = threading.Lock()

    def view(address: int, size: int) -> Floats:
        return np.ctypeslib.as_array((ctypes.c_double * size).from_address(address))

    def density(size: int, x: int, gradient: int, logp: int, weights: int) -> int:
        with turn, np.errstate(all="ignore"):
            try:
                value, slope = function(view(x, size).copy(), view(weights, 3))
            except Exception:
                return 1
            view(logp, 1)[:], view(gradient, size)[:] = value, slope
            return 0 if np.isfinite(value) and np.isfinite(slope).all() else 2

    return DENSITY_SIGNATURE(density)


def at_one_point(flat: FlatModel, graphs: Iterable[Tensor]) -> Callable[[Floats], list[Floats]]:
    """Graphs as a function of x, not compiled. A failed parameter check gives minus infinity."""
    with interpreting():
        function = pm.compile([flat.x], list(graphs), mode=INTERPRETED, on_unused_input="ignore")
    return interpreting()(function)


def at_many_points(flat: FlatModel) -> Callable[[Floats], Floats]:
    """The map from (m, size) values of x to the (quantities, m) reported values.

    NumPy does this with no compiling, unless an operation would then loop in Python.
    """
    row = pt.concatenate([each.ravel().astype("float64") for each in flat.reported])
    points = pt.tensor("points", shape=(None, flat.size), dtype="float64")
    table = vectorize_graph(row, {flat.x: points})
    if any(_loops(each.owner.op) for each in ancestors([table]) if each.owner):
        one = pytensor.function([flat.x], row, mode=COMPILED, trust_input=True)

        def block(x: Floats) -> Floats:
            return np.array([one(point) for point in np.ascontiguousarray(x)])
    else:
        with interpreting():
            block = pytensor.function([points], table, mode=INTERPRETED)

    def values(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.hstack([block(x[i : i + BLOCK]).T for i in range(0, len(x), BLOCK)])

    return values


def _loops(op: Any) -> bool:
    if isinstance(op, Blockwise):
        return (op.gufunc_spec or getattr(op.core_op, "gufunc_spec", None)) is None
    return isinstance(op, HasInnerGraph)
