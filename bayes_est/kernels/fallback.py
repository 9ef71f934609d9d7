"""A row kernel run by PyTensor, for a graph that no machine code can be generated for."""

import ctypes
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph

from bayes_est.arrays import Floats, Tensor
from bayes_est.kernels.backend import prepare_backend
from bayes_est.kernels.graph import INPUTS
from bayes_est.kernels.machine import BLOCK, announce
from bayes_est.kernels.row_kernel import RowKernel

_POINTER = ctypes.POINTER(ctypes.c_double)
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[_POINTER] * 4)


@node_rewriter([CheckParameterValue])
def _check_to_switch(graph: Any, step: Any) -> list[Tensor]:
    value, *tests = step.inputs
    return [pt.switch(pt.all(tests), value, -np.inf).astype(value.dtype)]


class FallbackKernel(RowKernel):
    """The slow kernel. Its address is that of a callback into Python."""

    def __init__(self, row: Tensor, inputs: Mapping[str, Sequence[Tensor]]) -> None:
        super().__init__(*(len(inputs[kind]) for kind in INPUTS))
        self._inputs = [each for kind in INPUTS for each in inputs[kind]]
        self._row = rewrite_graph(
            row, include=(), custom_rewrite=dfs_rewriter(_check_to_switch), clone=False
        )
        self._functions: dict[bool, Callable[..., list[Floats]]] = {}
        self._callback = _SIGNATURE(self._call)
        # A PyTensor function keeps its arguments in itself, so threads must take turns.
        self._lock = threading.Lock()

    def _compile(self, with_scores: bool) -> Callable[..., list[Floats]]:
        announce()
        prepare_backend()
        columns = [pt.dvector() for _ in self._inputs]
        rows = vectorize_graph(self._row, dict(zip(self._inputs, columns, strict=True)))
        outputs = [rows]
        if with_scores:
            stable = rewrite_graph(rows.sum(), include=("canonicalize", "stabilize"))
            free = columns[: self.predictors + self.scalars]
            outputs += pt.grad(stable, free, disconnected_inputs="ignore")
        return pytensor.function(columns, outputs, on_unused_input="ignore")

    def _function(self, with_scores: bool) -> Callable[..., list[Floats]]:
        with self._lock:
            if with_scores not in self._functions:
                self._functions[with_scores] = self._compile(with_scores)
            return self._functions[with_scores]

    def _outputs(self, inputs: Mapping[str, list[Floats]], with_scores: bool) -> list[Floats]:
        arrays = np.broadcast_arrays(*(each for kind in INPUTS for each in inputs[kind]))
        function = self._function(with_scores)
        with self._lock:
            outputs = function(*(array.flatten() for array in arrays))
        return [np.broadcast_to(each, arrays[0].size).reshape(arrays[0].shape) for each in outputs]

    def _call(self, n: int, eta: Any, scalars: Any, data: Any, out: Any) -> None:
        def block(pointer: Any, height: int) -> list[Floats]:
            return list(np.ctypeslib.as_array(pointer, (height, BLOCK))[:, :n]) if height else []

        results = block(out, 1 + self.predictors + self.scalars)
        values: Sequence[Any]
        try:
            logp, scores = self.scores(
                block(eta, self.predictors), scalars[: self.scalars], block(data, self.width)
            )
            values = [logp, *scores]
        except Exception:  # No exception can cross the compiled caller, which rejects a NaN.
            values = [np.nan] * len(results)
        for result, value in zip(results, values, strict=True):
            result[:] = value

    @property
    def address(self) -> int:
        self._function(with_scores=True)
        return ctypes.cast(self._callback, ctypes.c_void_p).value or 0
