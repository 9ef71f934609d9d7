"""What the graph of a user's own model says: where it jumps, and which variables are latent."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.basic import conditional_logp
from pymc.logprob.transforms import CircularTransform
from pytensor import scalar
from pytensor.graph import Apply, Constant, ancestors
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import walk
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.math import Dot, Max, Min
from pytensor.tensor.random.basic import UniformRV
from pytensor.tensor.shape import Shape, Shape_i

from bayes_est.arrays import Tensor

_ORDERINGS = (scalar.LT, scalar.LE, scalar.GT, scalar.GE)
_ROUNDINGS = (scalar.Floor, scalar.Ceil, scalar.Trunc, scalar.RoundHalfToEven)
_STEPS = (*_ROUNDINGS, scalar.RoundHalfAwayFromZero, scalar.Sign, scalar.IntDiv, scalar.Mod)
_ALMOST_NOWHERE = (scalar.EQ, scalar.NEQ, scalar.IsNan, scalar.IsInf)
_KINKS = (scalar.Abs, scalar.Maximum, scalar.Minimum, scalar.Clip, Max, Min)


def _upstream(outputs: Iterable[Tensor], stops: Iterable[Tensor]) -> Iterator[Tensor]:
    """The variables whose values flow into the outputs: shapes and assertions carry none."""
    ends = set(stops)

    def inputs(variable: Tensor) -> Sequence[Tensor]:
        node = variable.owner
        if node is None or variable in ends or isinstance(node.op, Shape | Shape_i):
            return []
        return node.inputs[:1] if isinstance(node.op, CheckAndRaise) else node.inputs

    return walk(list(outputs), inputs)


def sources(outputs: Iterable[Tensor], among: Sequence[Tensor]) -> set[Tensor]:
    """Those of `among` that the outputs depend on directly, and not just through each other."""
    return set(_upstream(outputs, among)) & set(among)


def _nodes(outputs: Iterable[Tensor], stops: Sequence[Tensor]) -> list[Apply]:
    ends = set(stops)
    return [each.owner for each in _upstream(outputs, stops) if each.owner and each not in ends]


def _core(node: Apply) -> Any:
    return getattr(node.op, "scalar_op", None) or getattr(node.op, "core_op", node.op)


def _is_real(variable: Tensor) -> bool:
    return getattr(variable.type, "dtype", "").startswith("float")


def _written_by_pymc(node: Apply) -> bool:
    stacks = getattr(node.outputs[0].tag, "trace", [])
    return any(stack and stack[-1][0] == pm.distributions.continuous.__file__ for stack in stacks)


def _is_jump(node: Apply) -> bool:
    if isinstance(_core(node), (*_ALMOST_NOWHERE, Shape, Shape_i, MeasurableOp)):
        return False
    if isinstance(_core(node), scalar.Sign) and _written_by_pymc(node):
        return False  # PyMC passes a scale's sign on to its parameter check, as with tau=.
    from_real = any(map(_is_real, node.inputs)) and not any(map(_is_real, node.outputs))
    return from_real or isinstance(_core(node), (*_STEPS, *_ORDERINGS, scalar.ArcTan2))


def _is_kink(node: Apply) -> bool:
    return isinstance(_core(node), _KINKS) or isinstance(node.op, _KINKS)


def _acts(test: Callable[[Apply], bool], outputs: Sequence[Tensor], on: Sequence[Tensor]) -> bool:
    """Whether an operation that passes the test lies between these variables and the outputs."""

    def passes(node: Apply) -> bool:
        op = _core(node)
        if isinstance(op, HasInnerGraph) and not isinstance(op, MeasurableOp):
            return _acts(test, op.inner_outputs, op.inner_inputs)
        return test(node)

    return any(passes(node) and sources(node.inputs, on) for node in _nodes(outputs, on))


def has_kinks(outputs: Sequence[Tensor], on: Sequence[Tensor]) -> bool:
    """Whether the outputs, or their slopes, can jump as these variables move."""
    return _acts(lambda node: _is_kink(node) or _is_jump(node), outputs, on)


def is_smooth(model: pm.Model) -> bool:
    """Whether the density on the unconstrained space is free of jumps, and dies away."""
    free = model.free_RVs
    written = [each for rv in model.basic_RVs for each in rv.owner.inputs] + model.potentials
    periodic = any(isinstance(each, CircularTransform) for each in model.rvs_to_transforms.values())
    if periodic or _acts(_is_jump, written, free):
        return False
    values = {rv: rv.type() for rv in model.basic_RVs}
    terms, moving = conditional_logp(values), [values[rv] for rv in free]
    for rv, value in values.items():
        own = isinstance(rv.owner.op, CustomDistRV | CustomSymbolicDistRV)
        if own and _acts(_is_jump, [terms[value]], moving):
            return False
        # A transform puts the edges of the support at infinity, wherever they were.
        if model.rvs_to_transforms.get(rv) is None and _has_edge(terms[value], value, moving):
            return False
    return True


def _has_edge(term: Tensor, value: Tensor, moving: Sequence[Tensor]) -> bool:
    """Whether a free variable can carry the value across the edge of its support."""
    conditions = [
        node.inputs[0]
        for node in _nodes([term], [])
        if isinstance(_core(node), scalar.Switch) and any(map(_is_impossible, node.inputs[1:]))
    ]
    return any(
        isinstance(_core(node), _ORDERINGS)
        and sources(node.inputs, [value])
        and sources(node.inputs, moving)
        for node in _nodes(conditions, [])
    )


def _is_impossible(branch: Tensor) -> bool:
    roots = [each for each in ancestors([branch]) if each.owner is None]
    return all(isinstance(each, Constant) and np.all(each.data == -np.inf) for each in roots)


def _parameters_of_data(model: pm.Model) -> list[Tensor]:
    return [each for rv in model.observed_RVs for each in rv.owner.inputs]


def in_likelihood(model: pm.Model) -> set[Tensor]:
    """The free variables that the observed ones depend on directly."""
    return sources(_parameters_of_data(model), model.basic_RVs) & set(model.free_RVs)


def latent_variables(model: pm.Model) -> list[Tensor]:
    """The variables in the likelihood whose own distribution has free parameters."""
    used = in_likelihood(model)

    def is_latent(rv: Tensor) -> bool:
        parents = sources(rv.owner.inputs, model.basic_RVs) & set(model.free_RVs)
        # b ~ Uniform(0, 1 - a) only states a constraint between two parameters.
        constraint = isinstance(rv.owner.op, UniformRV) and rv.ndim == 0 and parents <= used
        return bool(parents) and not constraint

    return [rv for rv in model.free_RVs if rv in used and is_latent(rv)]


def scaled_arrays(model: pm.Model) -> dict[Tensor, set[Tensor]]:
    """Free arrays that other free variables multiply, as in ``tau * z``, with those others."""
    free, scaled = model.free_RVs, dict[Tensor, set[Tensor]]()
    for node in _nodes(_parameters_of_data(model), model.basic_RVs):
        if isinstance(_core(node), scalar.Mul | scalar.TrueDiv | Dot | HasInnerGraph):
            sides = [sources([each], free) for each in node.inputs]
            for side in sides:
                others = set().union(*sides) - side
                for rv in side:
                    if rv.ndim and others:
                        scaled.setdefault(rv, set()).update(others)
    return {rv: scaled[rv] for rv in free if rv in scaled}
