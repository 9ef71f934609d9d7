"""The densities and the random draws of a user's own ``pm.Model``, at a fit's draws."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.transforms import _default_transform
from pytensor.tensor.random.op import RandomVariable

from bayes_est.arrays import Floats, Integers, Tensor
from bayes_est.errors import BayesEstError, listing
from bayes_est.numerics.graph_structure import scaled_arrays, sources
from bayes_est.problems.answers import Observed, Pointwise
from bayes_est.problems.pymc_model.draws import (
    HeldModel,
    draw_or_nan,
    free_draws,
    interpreter,
    log_densities,
    top_level,
    value_of,
)

MOST_NUMBERS = 2**24
"""How many pointwise log densities to hold at a time."""
ROWS_AT_ONCE = 256


def observed_variables(problem: HeldModel, task: str) -> list[Tensor]:
    """The variables that make up the likelihood, if they make up all of it."""
    model = problem.pymc_model
    if model.potentials:
        raise BayesEstError(
            f"{task} cannot tell whether a Potential ({listing(p.name for p in model.potentials)}) "
            "is prior or likelihood. Declare it as a distribution, such as a pm.CustomDist."
        )
    if not model.observed_RVs:
        raise BayesEstError(f"{task} needs data, and no variable of the model has observed=.")
    return model.observed_RVs


def observed_values(problem: HeldModel, variable: Tensor) -> Floats:
    """(observations, columns): one row for each term of the variable's log density."""
    data = problem.pymc_model.rvs_to_values[variable]
    return _as_rows(variable, value_of(problem, data))


def _as_rows(variable: Tensor, value: Any) -> Floats:
    core = getattr(variable.owner.op, "ndim_supp", 0)
    value = np.asarray(value, dtype=float)
    return value.reshape(-1, int(np.prod(value.shape[value.ndim - core :])))


def _compiled(inputs: Sequence[Tensor], outputs: Any) -> Any:
    return pm.compile(inputs, outputs, on_unused_input="ignore")


def own_pointwise(problem: HeldModel, values: Floats, task: str) -> Pointwise:
    """The observed variables end to end, each of their terms being one observation."""
    variables = observed_variables(problem, task)
    inputs, densities = log_densities(problem, variables)
    points = list(zip(*free_draws(problem, values), strict=True))
    function = _compiled(inputs, [each.ravel() for each in densities])
    sizes = [len(each) for each in function(*points[0])]
    names = [f"{rv.name}[{i}]" for rv, n in zip(variables, sizes, strict=True) for i in range(n)]
    step = max(1, MOST_NUMBERS // len(points))

    def chunks() -> Iterator[tuple[slice, Callable[[], Floats]]]:
        for first in range(0, len(names), step):
            block = np.empty((len(names[first : first + step]), len(points)))
            for column, point in zip(block.T, points, strict=True):
                column[:] = np.concatenate(function(*point))[first : first + step]
            for at in range(0, len(block), ROWS_AT_ONCE):
                part = block[at : at + ROWS_AT_ONCE]
                yield slice(first + at, first + at + len(part)), part.copy

    return Pointwise(pd.Index(names), np.ones(len(names)), chunks)


def own_log_prior(problem: HeldModel, values: Floats) -> Floats:
    """The log density of the variables that have priors, at each draw."""
    terms = at_draws(problem, values, with_priors(problem))
    return sum(
        (each.reshape(len(each), -1).sum(axis=1) for each in terms), np.zeros(values[0].size)
    )


def at_draws(problem: HeldModel, values: Floats, variables: Sequence[Tensor]) -> list[Floats]:
    """The terms of each variable's log density, (draws, ...)."""
    function = _compiled(*log_densities(problem, variables))
    found = (function(*point) for point in zip(*free_draws(problem, values), strict=True))
    return [np.array(each) for each in zip(*found, strict=True)]


def with_priors(problem: HeldModel) -> list[Tensor]:
    """The top-level variables, and the arrays that another multiplies but that are not standard.

    Only z in ``sd * z`` is a group effect. A location or a scale that the user chose is a prior.
    """
    model = problem.pymc_model

    def is_chosen(rv: Tensor) -> bool:
        if not isinstance(rv.owner.op, RandomVariable) or rv.owner.op.ndim_supp:
            return False
        last = rv.owner.op.dist_params(rv.owner)[-2:]
        return not all(np.isin(value_of(problem, each), (0, 1)).all() for each in last)

    free = (rv for rv in scaled_arrays(model) if not sources(rv.owner.inputs, model.basic_RVs))
    return [*top_level(problem), *filter(is_chosen, free)]


def own_responses(
    problem: HeldModel,
    values: Floats,
    variable: Tensor,
    draws: Integers,
    rows: Integers | slice,
    rng: np.random.Generator,
) -> Floats:
    """(draws, rows, columns) of an observed variable, given the others that it depends on."""
    model, arrays = problem.pymc_model, free_draws(problem, values)
    others = [rv for rv in model.observed_RVs if rv is not variable]
    data = [value_of(problem, model.rvs_to_values[rv]) for rv in others]
    run = interpreter(problem, [*model.free_RVs, *others], [variable])
    try:
        drawn = (run([*(np.asarray(each[at]) for each in arrays), *data], rng) for at in draws)
        return np.array([_as_rows(variable, y)[rows] for (y,) in drawn])
    except NotImplementedError as error:
        raise BayesEstError(
            f"{variable.name!r} cannot be simulated. Give its distribution random= or dist=."
        ) from error


def own_prior_draws(problem: HeldModel, n: int, rng: np.random.Generator) -> Floats:
    """(quantities, n) by forward sampling, with NaN where that would not give the prior."""
    model = problem.pymc_model
    variables = [*model.free_RVs, *model.deterministics]
    if model.potentials:
        return np.full((len(problem.names), n), np.nan)
    run = interpreter(problem, [], variables)
    draws = [run([], rng, draw_or_nan) for _ in range(n)]
    # Forward sampling ignores a transform that narrows the support, such as an ordering.
    narrowed = [rv for rv in model.free_RVs if not has_own_support(model, rv)]
    lost = [bool(sources([each], narrowed)) for each in variables]
    blank = np.repeat(lost, [np.size(value) for value in draws[0]])
    values = np.array([np.concatenate(draw, axis=None, dtype=float) for draw in draws]).T
    return np.where(blank[:, None], np.nan, values)


def has_own_support(model: pm.Model, rv: Tensor) -> bool:
    transform = model.rvs_to_transforms[rv]
    if transform is None or not isinstance(rv, pt.TensorVariable):
        return True
    return type(transform) is type(_default_transform(rv.owner.op, rv))


def censoring(problem: HeldModel, variable: Tensor) -> Integers:
    """-1 or 1 for each observation at the lower or upper limit of a ``pm.Censored``, else 0."""
    y = observed_values(problem, variable)[:, 0]
    if not isinstance(variable.owner.op, CensoredRV):
        return np.zeros(len(y), dtype=np.int64)
    data = problem.pymc_model.rvs_to_values[variable]
    _, low, high = variable.owner.inputs
    side = (data >= high).astype("int64") - (data <= low)
    return value_of(problem, side).ravel()


def own_observed(problem: HeldModel) -> Observed:
    variables = observed_variables(problem, "compare")
    values = [observed_values(problem, rv) for rv in variables]
    sizes = [len(each) for each in values]
    return Observed(
        tuple(rv.name for rv in variables),
        np.concatenate(values, axis=None),
        np.ones(sum(sizes)),
        np.repeat([not rv.dtype.startswith("float") for rv in variables], sizes),
        np.concatenate([censoring(problem, rv) for rv in variables]),
    )
