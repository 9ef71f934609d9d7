"""The observed responses beside responses simulated from the posterior."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayes_est.after.rows import Points, evenly, generator, require_rows, some_draws
from bayes_est.arrays import Floats, Integers
from bayes_est.data.records import Design, ResponseKind
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.simulate import Simulator
from bayes_est.threads import one_blas_thread

if TYPE_CHECKING:
    from bayes_est.result import Fit

TASK = "A posterior predictive check"


@dataclass(frozen=True)
class Replicates:
    """Some observations, and their replicates at some draws. A level is its position."""

    observed: Floats
    """(rows, responses)."""
    simulated: Floats
    """(draws, rows, responses)."""
    responses: tuple[str, ...]
    levels: tuple[str, ...]
    kind: ResponseKind
    discrete: bool
    trials: Floats | None = None


def replicates(fit: Fit, draws: int, most_rows: int) -> Replicates:
    """Replicates at no more than so many draws and observations, chosen by the fit's seed.

    A row of weight w is w observations. Of a ``pm.Model``, the largest observed variable is used.
    """
    problem, rng = fit.problem, generator(fit, "replicates")
    if not isinstance(problem, FormulaProblem):
        return _of_own_model(fit, draws, most_rows, rng)
    require_rows(problem, TASK)
    design, observation = problem.design, problem.observation
    rows = _some_observations(problem.design.repeats, most_rows, rng)
    points = Points.of(problem, some_draws(fit.run.draws.values, draws))
    extras = [column[rows, None] for column in observation.data(design)[observation.responses :]]
    if design.event is not None and observation.censor is not None:
        ends = _follow_up(design, problem.design.repeats, rows, points.count, rng)
        extras[observation.extras.index("high")] = np.minimum(ends, observation.censor[1])
    with one_blas_thread():
        etas = points.etas(design.predictors, rows)
    return Replicates(
        design.y[rows],
        Simulator(observation)(etas, points.scalars, extras, rng).swapaxes(0, 1),
        design.responses,
        design.levels,
        observation.support.kind,
        observation.support.discrete,
        None if design.trials is None else design.trials[rows],
    )


def _some_observations(weights: Floats, most: int, rng: np.random.Generator) -> Integers:
    """The row of each of a random choice of observations, in order."""
    total = int(weights.sum())
    chosen = np.sort(rng.choice(total, min(total, most), replace=False))
    return np.searchsorted(np.cumsum(weights), chosen, side="right")


def _follow_up(
    design: Design, weights: Floats, rows: Integers, draws: int, rng: np.random.Generator
) -> Floats:
    """(rows, draws): when each row would have been censored.

    A row whose event was seen only outlasted it, so its time is drawn from the Kaplan-Meier
    estimate of the censoring times beyond it.
    """
    censored = np.asarray(design.event) == 0
    times, place = np.unique(design.y[:, 0], return_inverse=True)
    lost = np.bincount(place, weights * censored)
    at_risk = weights.sum() - np.cumsum(np.bincount(place, weights)) + lost
    followed = np.cumprod(1 - lost / np.maximum(at_risk, 1))
    start = np.append(1.0, followed)[place[rows], None]
    end = np.searchsorted(-followed, -start * rng.random((len(rows), draws)))
    return np.where(censored[rows, None], design.y[rows], np.append(times, np.inf)[end])


def _of_own_model(fit: Fit, draws: int, most_rows: int, rng: np.random.Generator) -> Replicates:
    from bayes_est.after.own_model import observed_values, observed_variables, own_responses

    data = {rv: observed_values(fit.problem, rv) for rv in observed_variables(fit.problem, TASK)}
    variable, y = max(data.items(), key=lambda item: item[1].size)
    rows = _some_observations(np.ones(len(y)), most_rows, rng)
    chosen = evenly(fit.run.draws.values[0].size, draws)
    columns = tuple(f"{variable.name}[{k}]" for k in range(y.shape[1]))
    return Replicates(
        y[rows],
        own_responses(fit, variable, chosen, rows, rng),
        columns if len(columns) > 1 else (variable.name,),
        (),
        "numbers" if len(columns) > 1 else "number",
        not variable.dtype.startswith("float"),
    )
