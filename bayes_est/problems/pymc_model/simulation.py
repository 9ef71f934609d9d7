"""Draws of a user's own ``pm.Model`` from its priors, and the moments that they give."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.moments import mean as mean_of
from pytensor.graph import ancestors

from bayes_est.arrays import Floats, Integers, Tensor
from bayes_est.errors import BayesEstError, listing
from bayes_est.estimators.llms import sampled_moments
from bayes_est.problems.pymc_model import densities
from bayes_est.problems.pymc_model.draws import HeldModel, interpreter

DRAWS = 2**13
MOST_OBSERVATIONS = 4096
MOST_UNKNOWNS = 400


def draw_forward(
    problem: HeldModel, count: int, rng: np.random.Generator, extras: Sequence[Tensor] = ()
) -> tuple[Floats, dict[str, Any], list[Any]]:
    """Joint draws of the quantities, (names, draws), of each observed variable, and of `extras`.

    The last two have their own shapes, with the draws first.
    """
    model, observed = problem.pymc_model, densities.observed_variables(problem, "Simulation")
    lost = np.isnan(densities.own_prior_draws(problem, 1, rng)[:, 0])
    if lost.any():
        raise BayesEstError(
            f"The prior of {listing(np.array(problem.names)[lost], 5)} cannot be drawn. It must be "
            "proper, with no transform that narrows it, such as an ordering."
        )
    variables = [*model.free_RVs, *model.deterministics]
    run = interpreter(problem, [], [*variables, *observed, *extras])
    try:
        drawn = map(np.array, zip(*[run([], rng) for _ in range(count)], strict=True))
    except (NotImplementedError, ValueError) as error:
        raise BayesEstError(
            f"The data cannot be simulated ({error}). Each observed distribution needs a random "
            "method, and priors that keep its arguments in range."
        ) from error
    quantities = _as_rows([next(drawn) for _ in variables])
    return quantities, {rv.name: next(drawn) for rv in observed}, list(drawn)


def _as_rows(draws: Sequence[Any]) -> Floats:
    """(elements, draws), from arrays with their draws first."""
    return np.hstack([np.reshape(each, (len(each), -1)) for each in draws]).T.astype(float)


def real_data(problem: HeldModel) -> dict[str, Floats]:
    """Each observed variable's values, flattened."""
    observed = densities.observed_variables(problem, "Simulation")
    return {rv.name: densities.observed_values(problem, rv).ravel() for rv in observed}


def model_llms(problem: HeldModel, seed: int) -> tuple[Floats, Floats, str]:
    """The linear LMS estimate of a model's quantities, its error covariance, and the method."""
    model = problem.pymc_model
    y = np.concatenate(list(real_data(problem).values()))
    if len(y) > MOST_OBSERVATIONS or len(problem.names) > MOST_UNKNOWNS:
        raise BayesEstError(
            f"Linear LMS simulates a pm.Model of at most {MOST_OBSERVATIONS:,} observations and "
            f"{MOST_UNKNOWNS} quantities; this has {len(y):,} and {len(problem.names):,}. Write it "
            "as a formula, or give its moments."
        )
    means = [_conditional_mean(rv, model) for rv in model.observed_RVs]
    unknowns, sets, extras = draw_forward(problem, DRAWS, np.random.default_rng(seed), means)
    signal = _as_rows(extras)[:, None]
    for name, draws in zip(problem.names, unknowns, strict=True):
        sampled_moments.refuse_heavy_tails((draws - draws.mean()) ** 2, repr(name))
    squares = (_as_rows(list(sets.values()))[:, None] - signal) ** 2
    sampled_moments.refuse_heavy_tails(squares, "the response")

    def rows(some: Integers) -> tuple[Floats, Floats]:
        return signal[some], squares[some].mean(axis=2, keepdims=True)

    marks = sampled_moments.landmark_rows(len(y), 1)
    factors = sampled_moments.sampled_factors(unknowns, len(unknowns), rows, len(y), marks, len(y))
    return *factors.estimate(np.arange(len(y)), y[:, None]), factors.method


def _conditional_mean(rv: Tensor, model: pm.Model) -> Tensor:
    """The mean of observations that are independent given the parameters."""
    parents = set(ancestors(rv.owner.inputs))
    if getattr(rv.owner.op, "ndim_supp", None) == 0 and not parents & set(model.observed_RVs):
        with suppress(NotImplementedError, pm.exceptions.UndefinedMomentException):
            return mean_of(rv)
    raise BayesEstError(
        f"Linear LMS needs observations that are independent given the parameters, with a mean "
        f"that exists and that PyMC knows; {rv.name!r} is not such. Give its moments instead."
    )
