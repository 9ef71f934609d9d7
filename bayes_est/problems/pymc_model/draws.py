"""Parts of a user's own model, evaluated at draws of its variables on their own scales."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.basic import conditional_logp
from pytensor.graph import clone_replace, rewrite_graph

from bayes_est.arrays import Floats, Tensor
from bayes_est.numerics.graph_structure import scaled_arrays, sources
from bayes_est.numerics.interpret import Interpreter, independent


class HeldModel(Protocol):
    """A ``pm.Model`` with the data that it had, and the labels of its draws."""

    pymc_model: Any
    names: tuple[str, ...]

    @property
    def held_data(self) -> dict[Tensor, Tensor]: ...

    def posterior(self, values: Floats) -> Any: ...


def top_level(problem: HeldModel) -> list[Tensor]:
    """The free variables that have priors: all but the group effects, centred or not."""
    model = problem.pymc_model
    non_centred = scaled_arrays(model)
    roots = (rv for rv in model.free_RVs if not sources(rv.owner.inputs, model.basic_RVs))
    return [rv for rv in roots if rv not in non_centred]


def free_draws(problem: HeldModel, values: Floats) -> list[Any]:
    """Each free variable's draws, chain after chain, from (quantities, chains, draws)."""
    posterior = problem.posterior(values)
    arrays = [posterior[rv.name].to_numpy() for rv in problem.pymc_model.free_RVs]
    return [each.reshape(-1, *each.shape[2:]) for each in arrays]


def as_function(
    problem: Any, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """Plain tensors for the inputs, and the outputs as graphs of them and of the fitted data."""
    plain = [pt.tensor(dtype=each.dtype, shape=each.type.shape) for each in inputs]
    given = {each: each.type.filter_variable(new) for each, new in zip(inputs, plain, strict=True)}
    tensors = [pt.as_tensor(each, allow_xtensor_conversion=True) for each in outputs]
    graphs = clone_replace(tensors, given | problem.held_data, rebuild_strict=False)
    return plain, rewrite_graph(graphs, include=("lower_xtensor",))


def interpreter(
    problem: HeldModel, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Interpreter:
    return Interpreter(*as_function(problem, inputs, outputs))


def draw_or_nan(op: Any, rng: np.random.Generator, arguments: Sequence[Any], size: Any) -> Any:
    """A draw, or NaN from an improper distribution and from one whose arguments are NaN."""
    try:
        return independent(op, rng, arguments, size)
    except (NotImplementedError, ValueError):
        return np.full(size or np.broadcast_shapes(*map(np.shape, arguments)), np.nan)


def value_of(problem: HeldModel, graph: Tensor) -> Any:
    """The value of a graph of the data alone."""
    return interpreter(problem, [], [graph])([], np.random.default_rng(0))[0]


def log_densities(
    problem: HeldModel, variables: Sequence[Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """An input for each free variable, and the terms of each of `variables`' log densities."""
    model = problem.pymc_model
    free = {rv: rv.type() for rv in model.free_RVs}
    values = free | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    terms = conditional_logp(values)
    return as_function(problem, list(free.values()), [terms[values[rv]] for rv in variables])
