"""From a PyTensor graph to a scalar expression.

A small tensor inside the graph, such as a mixture's components, becomes an array of nodes.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.elemwise import CAReduce, Elemwise

from bayes_est.arrays import Tensor
from bayes_est.kernels import graph, stable
from bayes_est.kernels.graph import Node, UnsupportedGraph, apply, equal, number, where

type Nodes = Any
"""An array of nodes."""

_LARGEST_TENSOR = 4096


def _maximum(a: Node, b: Node) -> Node:
    return where((a >= b) | ~equal(a, a), a, b)


def _each(combine: Callable[[Node, Node], Node]) -> Callable[..., Node]:
    return lambda *terms: reduce(combine, terms)


_SCALAR_OPS: dict[str, Callable[..., Node]] = {
    "Add": _each(stable.add),
    "Sub": lambda a, b: stable.add(a, -b),
    "Mul": _each(operator.mul),
    "TrueDiv": stable.divide,
    "IntDiv": lambda a, b: apply("floor", a / b),
    "Mod": lambda a, b: a - b * apply("floor", a / b),
    "Reciprocal": lambda x: stable.divide(number(1), x),
    "Neg": operator.neg,
    "Abs": abs,
    "Sign": lambda x: where(x < 0, -1, x > 0),
    "Sqr": lambda x: x * x,
    "Pow": stable.power,
    "LT": operator.lt,
    "GT": operator.gt,
    "LE": stable.less_equal,
    "GE": lambda a, b: stable.less_equal(b, a),
    "EQ": equal,
    "NEQ": lambda a, b: ~equal(a, b),
    "IsNan": lambda x: ~equal(x, x),
    "IsInf": lambda x: equal(abs(x), math.inf),
    "Switch": where,
    "Maximum": _each(_maximum),
    "Minimum": _each(lambda a, b: -_maximum(-a, -b)),
    "Clip": lambda x, low, high: where(x < low, low, where(x > high, high, x)),
    "Second": lambda _, x: x,
    "Identity": lambda x: x,
    "RoundHalfToEven": partial(apply, "rint"),
    "Log": stable.log,
    "Log1p": lambda x: stable.log(stable.add(number(1), x)),
    "Log2": lambda x: stable.log(x) / math.log(2),
    "Log10": lambda x: stable.log(x) / math.log(10),
    "Exp2": lambda x: apply("exp", math.log(2) * x),
    "Softplus": stable.softplus,
    "Log1mexp": stable.log1mexp,
    "Tan": lambda x: apply("sin", x) / apply("cos", x),
    "Cosh": lambda x: 0.5 * (apply("exp", x) + apply("exp", -x)),
    "Sinh": lambda x: 0.5 * (apply("expm1", x) - apply("expm1", -x)),
}
_LOGICAL_OPS: dict[str, Callable[..., Node]] = {
    "AND": _each(operator.and_),
    "OR": _each(operator.or_),
    "XOR": lambda a, b: ~equal(a, b),
    "Invert": operator.invert,
    "Cast": graph.condition,
    "Add": _each(operator.or_),
}
# These only move elements about. The value is the slice of their inputs that holds the elements.
_REARRANGING = {
    **dict.fromkeys(["DimShuffle", "Reshape", "Alloc", "SpecifyShape"], slice(1)),
    **dict.fromkeys(["Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1"], slice(1)),
    **dict.fromkeys(["MakeVector", "Join"], slice(None)),
}
_UNCHANGING = {"ScalarFromTensor", "TensorFromScalar", "ViewOp", "DeepCopyOp"}


def _map(function: Callable[..., Node], *arrays: Any) -> Nodes:
    with np.errstate(all="ignore"):
        return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype=object)


def _constants(values: Any) -> Nodes:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        return values
    if array.size > _LARGEST_TENSOR:
        raise UnsupportedGraph("a large constant")
    return _map(number, array)


def _scalar_function(scalar_op: Any, dtype: str) -> Callable[..., Node]:
    name = type(scalar_op).__name__
    if dtype == "bool" and name in _LOGICAL_OPS:
        return _LOGICAL_OPS[name]
    if name == "Cast":
        return number if dtype.startswith("float") else partial(apply, "trunc")
    if name in _SCALAR_OPS:
        return _SCALAR_OPS[name]
    if name in _LOGICAL_OPS or not getattr(scalar_op, "nfunc_spec", None):
        raise UnsupportedGraph(name)
    function = scalar_op.nfunc_spec[0].rpartition(".")[2]
    graph.numpy_function(function)  # It raises UnsupportedGraph if NumPy and SciPy both lack it.
    return partial(apply, function)


def _reduce(combine: Callable[..., Node], nodes: Nodes, axis: Any) -> Nodes:
    if not nodes.size:
        raise UnsupportedGraph("an empty reduction")
    for each in sorted(range(nodes.ndim) if axis is None else axis, reverse=True):
        nodes = reduce(partial(_map, combine), [*np.moveaxis(nodes, each, 0)[..., None]])[..., 0]
    return nodes


def _known(variable: Tensor, nodes: Nodes) -> Any:
    """The value of an index or a shape, which must not depend on the inputs."""
    if isinstance(variable, Constant):
        return variable.data
    if not all(node.constant for node in nodes.flat):
        raise UnsupportedGraph("an index or shape that varies")
    return np.reshape([node.value for node in nodes.flat], nodes.shape).astype(variable.dtype)[()]


def _rearrange(step: Any, inputs: list[Nodes]) -> Nodes:
    """Run the operation on the elements' positions, and so learn where each one goes."""
    elements: list[Node] = []
    moved = inputs[_REARRANGING[type(step.op).__name__]]
    arguments = []
    for nodes in moved:
        arguments.append(len(elements) + np.arange(nodes.size).reshape(nodes.shape))
        elements.extend(nodes.flat)
    if type(step.op).__name__ == "MakeVector":
        return np.array(elements, dtype=object)
    arguments += map(_known, step.inputs[len(moved) :], inputs[len(moved) :])
    result: list[list[Any]] = [[None]]
    step.op.perform(step, arguments, result)
    return _map(elements.__getitem__, np.asarray(result[0][0], dtype=int))


def _checked(value: Node, *tests: Node) -> Node:
    """A failed check gives NaN: minus infinity would pass for a probability of zero further on."""
    return where(reduce(operator.and_, tests), value, math.nan)


def _step(step: Any, inputs: list[Nodes]) -> list[Nodes]:
    op, name = step.op, type(step.op).__name__
    if isinstance(op, Elemwise | CAReduce):
        function = _scalar_function(op.scalar_op, step.outputs[0].dtype)
        if isinstance(op, CAReduce):
            return [_reduce(function, inputs[0], op.axis)]
        return [_map(function, *inputs)]
    if isinstance(op, CheckAndRaise):
        return [_map(_checked, *inputs)]
    if name == "LogAddExp":
        return [_map(_each(partial(apply, "logaddexp")), *inputs)]
    if name == "LogSumExp":
        return [_reduce(partial(apply, "logaddexp"), inputs[0], op.axis)]
    if name in ("Shape", "Shape_i"):
        return [_constants(inputs[0].shape if name == "Shape" else inputs[0].shape[op.i])]
    if name in _REARRANGING:
        return [_rearrange(step, inputs)]
    if name in _UNCHANGING:
        return inputs
    if isinstance(op, OpFromGraph):
        return _evaluate(op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))
    raise UnsupportedGraph(name)


def _evaluate(outputs: Sequence[Tensor], given: Mapping[Tensor, Nodes]) -> list[Nodes]:
    values = dict(given)

    def value(variable: Tensor) -> Nodes:
        if isinstance(variable, Constant):
            return _constants(variable.data)
        if variable not in values:
            raise UnsupportedGraph("a shared or random variable")
        return values[variable]

    for step in toposort(outputs):
        results = _step(step, [value(variable) for variable in step.inputs])
        values.update(zip(step.outputs, results, strict=True))
    return [value(output) for output in outputs]


def translate(output: Tensor, inputs: Mapping[str, Sequence[Tensor]]) -> Node:
    """The expression for a 0-d variable, given the 0-d inputs of each kind."""
    given = {
        variable: np.array(graph.leaf(kind, position), dtype=object)
        for kind, variables in inputs.items()
        for position, variable in enumerate(variables)
    }
    return number(_evaluate([output], given)[0].item())
