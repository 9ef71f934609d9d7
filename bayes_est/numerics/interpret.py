"""A PyTensor graph run step by step in NumPy, which needs no compilation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType

from bayes_est.arrays import Tensor

type Draw = Callable[[RandomVariable, np.random.Generator, Sequence[Any], Any], Any]
"""From a distribution, a generator, the distribution's arguments and a size, to draws."""


def independent(
    op: RandomVariable, rng: np.random.Generator, arguments: Sequence[Any], size: Any
) -> Any:
    """Independent draws, by PyTensor's own sampler unless that loops in Python."""
    if op.name != "categorical":
        return op.rng_fn(rng, *arguments, size)
    below = np.cumsum(arguments[0][..., :-1], axis=-1)
    return np.sum(below <= rng.random(size or below.shape[:-1])[..., None], axis=-1)


class Interpreter:
    """Runs the graph of `outputs`. Random variables are drawn, unless they are among `inputs`."""

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._roots = [each for each in graph_inputs(outputs, inputs) if each not in inputs]
        self._nodes = list(toposort(outputs, inputs))
        self._inner = {
            node: Interpreter(node.op.inner_inputs, node.op.inner_outputs)
            for node in self._nodes
            if isinstance(node.op, OpFromGraph)
        }

    def __call__(
        self, arguments: Sequence[Any], rng: np.random.Generator, draw: Draw = independent
    ) -> list[Any]:
        given = dict(zip(self._inputs, arguments, strict=True))
        values = {root: _root_value(root, rng) for root in self._roots} | given
        with np.errstate(all="ignore"):
            for node in self._nodes:
                results = self._step(node, [values[each] for each in node.inputs], rng, draw)
                values |= dict(zip(node.outputs, results, strict=True)) | given
        return [values[each] for each in self._outputs]

    def _step(
        self, node: Apply, arguments: list[Any], rng: np.random.Generator, draw: Draw
    ) -> list[Any]:
        if node in self._inner:
            return self._inner[node](arguments, rng, draw)
        if isinstance(node.op, RandomVariable):
            _, size, *parameters = arguments
            drawn = draw(node.op, rng, parameters, None if size is None else tuple(size))
            return [rng, np.asarray(drawn, dtype=node.op.dtype)]
        given = dict(zip(node.inputs, arguments, strict=True))
        cells = {each: [given.get(each)] for each in (*node.inputs, *node.outputs)}
        node.op.make_thunk(node, cells, {each: [True] for each in cells}, [], impl="py")()
        return [cells[each][0] for each in node.outputs]


def _root_value(root: Tensor, rng: np.random.Generator) -> Any:
    if isinstance(root.type, RandomType):
        return rng.spawn(1)[0]
    return root.get_value(borrow=True) if isinstance(root, SharedVariable) else root.data
