"""Draws of a user's own ``pm.Model`` from its priors, and the moments that they give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.moments import mean as mean_of
from pytensor.graph import ancestors

from bayes_est.arrays import Floats, Integers, Tensor
from bayes_est.errors import BayesEstError, listing
from bayes_est.problem.custom import CustomProblem
from bayes_est.problem.custom_labels import Labels
from bayes_est.studies.factors import Factors
from bayes_est.studies.sampled_moments import evenly, refuse_heavy_tails, sampled_factors

DRAWS = 2**13
MOST_OBSERVATIONS = 4096
MOST_UNKNOWNS = 400


def draw_forward(
    model: pm.Model, graphs: Sequence[Tensor], count: int, rng: np.random.Generator
) -> list[Any]:
    """Each graph at `count` joint draws of the parameters and the data, draws first."""
    if model.potentials:
        raise BayesEstError(
            f"A Potential ({listing(each.name for each in model.potentials)}) cannot be simulated. "
            "Write it as a prior or as an observed variable."
        )
    if not model.observed_RVs:
        raise BayesEstError("The model has no observed variable. Give one observed= values.")
    try:
        drawn = pm.draw(list(graphs), count, random_seed=rng, mode="FAST_COMPILE")
    except (NotImplementedError, ValueError) as error:
        raise BayesEstError(
            f"The model cannot be simulated ({str(error).splitlines()[0]}). Every prior must be "
            "proper, and every distribution must have a random method."
        ) from error
    return [each[None] for each in drawn] if count == 1 else drawn


def quantities(model: pm.Model) -> list[Tensor]:
    """The variables of a fit, in its order."""
    return [*model.free_RVs, *model.deterministics]


def as_rows(draws: Sequence[Any]) -> Floats:
    """(elements, draws), from arrays with their draws first."""
    return np.hstack([np.reshape(each, (len(each), -1)) for each in draws]).T.astype(float)


def observed_values(model: pm.Model) -> list[Any]:
    return [model.rvs_to_values[rv].eval(mode="FAST_COMPILE") for rv in model.observed_RVs]


def by_name(variables: Sequence[Tensor], values: Sequence[Any]) -> dict[str, Any]:
    return {variable.name: value for variable, value in zip(variables, values, strict=True)}


def labelled(model: pm.Model, variables: Mapping[str, Any]) -> dict[str, float]:
    """One draw of some variables, under the name of each element."""
    names = Labels.of(model, {name: np.asarray(value) for name, value in variables.items()}).names
    return dict(zip(names, np.concatenate(list(variables.values()), axis=None), strict=True))


def observing(model: pm.Model, observations: Mapping[str, Any]) -> CustomProblem:
    """The problem of a copy of the model that has observed other values."""
    return CustomProblem(pm.observe(model, observations))


def model_llms(model: pm.Model, seed: int) -> tuple[Floats, Floats, str]:
    """The linear LMS estimate of a model's quantities, its error covariance, and the method."""
    y = np.concatenate([np.zeros(0), *observed_values(model)], axis=None)
    if len(y) > MOST_OBSERVATIONS:
        raise BayesEstError(
            f"Linear LMS simulates a pm.Model with at most {MOST_OBSERVATIONS:,} observations; "
            f"this has {len(y):,}. Write it as a formula, or give its moments."
        )
    factors = _factors(model, np.random.default_rng(seed))
    return *factors.estimate(np.arange(len(y)), y[:, None]), factors.method


def _factors(model: pm.Model, rng: np.random.Generator) -> Factors:
    variables, observed = quantities(model), model.observed_RVs
    graphs = [*variables, *observed, *map(_conditional_mean, observed, [model] * len(observed))]
    sizes = [each.size for each in draw_forward(model, variables, 1, rng)]
    if sum(sizes) > MOST_UNKNOWNS:
        raise BayesEstError(
            f"Linear LMS simulates a pm.Model with at most {MOST_UNKNOWNS} quantities; this has "
            f"{sum(sizes):,}. Write it as a formula, or give its moments."
        )
    unknowns, rest = np.split(as_rows(draw_forward(model, graphs, DRAWS, rng)), [sum(sizes)])
    y, signal = np.split(rest[:, None], 2)
    for variable, draws in zip(variables, np.split(unknowns, np.cumsum(sizes)), strict=False):
        refuse_heavy_tails((draws - draws.mean(axis=1, keepdims=True)) ** 2, repr(variable.name))
    squares = (y - signal) ** 2
    refuse_heavy_tails(squares, "the response")

    def rows(some: Integers) -> tuple[Floats, Floats]:
        return signal[some], squares[some].mean(axis=2, keepdims=True)

    return sampled_factors(unknowns, len(unknowns), rows, len(y), evenly(len(y), 1), len(y))


def _conditional_mean(rv: Tensor, model: pm.Model) -> Tensor:
    """The mean of observations that are independent given the parameters."""
    parents = set(ancestors(rv.owner.inputs))
    if getattr(rv.owner.op, "ndim_supp", None) == 0 and not parents & set(model.observed_RVs):
        try:
            return mean_of(rv)
        except (NotImplementedError, pm.exceptions.UndefinedMomentException):
            pass
    raise BayesEstError(
        f"Linear LMS needs observations that are independent given the parameters, with a mean "
        f"that exists and that PyMC knows; {rv.name!r} is not such. Give its moments instead."
    )
