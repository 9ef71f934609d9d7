"""A formula model's data, densities and simulations, as the groups that ArviZ's checks read."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from bayes_est.arrays import SAMPLE, Floats
from bayes_est.assembly.parameter_draws import Points, expected
from bayes_est.assembly.prior_draws import new_effects, prior_parameters
from bayes_est.assembly.variables import variable_name
from bayes_est.errors import BayesEstError
from bayes_est.formulas.records import options_at
from bayes_est.lazy import xr
from bayes_est.problems.formula.checks import log_priors
from bayes_est.problems.formula.held_out import formula_held_out


@np.errstate(all="ignore")
def formula_workflow(
    problem: Any, values: Floats, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """A row appears once for each observation that it stands for, and a level is its position."""
    from bayes_est.assembly.simulate import Simulator

    held, design, observation = (
        formula_held_out(problem, values, "to_arviz"),
        problem.design,
        problem.observation,
    )
    shape, simulator = values.shape[1:], Simulator(observation)
    rows = np.repeat(np.arange(len(design.y)), design.repeats.astype(np.int64))
    name, several = variable_name(" + ".join(design.responses)), len(design.responses) > 1
    row, column = (_unused(dim, [name, *design.frame]) for dim in ("row", "response"))
    labels = design.frame.index[rows]
    coords = {
        row: labels.to_numpy() if labels.is_unique and labels.nlevels == 1 else np.arange(len(rows))
    }
    parts = [rows[part] for part in held.draws.chunks(len(rows))]

    def dataset(arrays: Any, whole: bool = False) -> xr.Dataset:
        """From chunks of (rows, draws), or of (rows, draws, responses)."""
        array = np.moveaxis(np.concatenate(arrays), 0, 1)
        array = array[..., 0] if array.shape[2:] == (1,) else array
        if whole and np.abs(array).max() < 2**62:
            array = array.astype(np.int64)
        dims = (*SAMPLE, row, column)[: array.ndim + 1]
        responses = {column: list(design.responses)} if array.ndim > 2 else {}
        return xr.Dataset(
            {name: (dims, array.reshape(*shape, *array.shape[1:]))}, coords | responses
        )

    def simulate(points: Points) -> xr.Dataset:
        """Censored at the limits, but followed to its event."""
        drawn = []
        for part in parts:
            extras = observation.extras_of(None, options_at(design.options, part))
            arguments = points.etas(design.predictors, part), points.scalars, extras
            drawn.append(_simulated(simulator, *arguments, rng, len(design.responses)))
        return dataset(drawn, observation.support.discrete)

    y = design.y[rows].astype(np.int64 if observation.support.discrete else float)
    columns = {
        variable_name(str(each)): (row, np.asarray(design.frame[each])[rows])
        for each in design.frame
    }
    # ArviZ reads a constant of the response's own name as its status: 1 for an event.
    columns.pop(name, None)
    if observation.censor is not None:
        columns[name] = row, (observation.censored(design)[rows] <= 0).astype(np.int64)
    observed = ((row, column), y) if several else (row, y[:, 0])
    terms = {
        variable_name(x): (SAMPLE, v.reshape(shape)) for x, v in log_priors(problem, values).items()
    }
    groups = {
        "observed_data": xr.Dataset(
            {name: observed}, coords | ({column: list(design.responses)} if several else {})
        ),
        "constant_data": xr.Dataset(columns, coords),
        "log_likelihood": dataset([held.each(part) for part in parts]),
        "log_prior": xr.Dataset(terms),
        "posterior_predictive": simulate(held.draws),
    }
    if observation.has_mean and len(design.levels) <= 2:
        means = []
        for part in parts:
            etas, options = (
                held.draws.etas(design.predictors, part),
                options_at(design.options, part),
            )
            means.append(np.dstack(expected(observation, etas, held.draws, options)[-y.shape[1] :]))
        groups["posterior_expected"] = dataset(means)
    with suppress(BayesEstError):  # A prior that its range all but excludes cannot be drawn.
        parameters = prior_parameters(problem, held.draws.count, rng)
        effects = new_effects(problem.layout, parameters, None, rng)
        drawn = [problem.reporter(parameters), *(u.reshape(-1, u.shape[-1]) for u in effects)]
        groups["prior"] = problem.posterior(np.vstack(drawn).reshape(-1, *shape))
        if not np.isnan(parameters).any():
            groups["prior_predictive"] = simulate(Points(problem.layout, parameters, effects))
    return groups


def _simulated(
    simulator: Any, etas: Any, scalars: Any, extras: Any, rng: Any, width: int
) -> Floats:
    """(rows, draws, responses), with NaN at each draw that NumPy refuses, as for a huge rate."""
    try:
        return simulator(etas, scalars, extras, rng)
    except ValueError:
        if (count := etas[0].shape[1]) == 1:
            return np.full((len(etas[0]), 1, width), np.nan)
    halves = (np.s_[..., : count // 2], np.s_[..., count // 2 :])
    parts = ([[x[half] for x in each] for each in (etas, scalars)] for half in halves)
    return np.hstack([_simulated(simulator, e, s, extras, rng, width) for e, s in parts])


def _unused(name: str, taken: list[Any]) -> str:
    return _unused(name + "_", taken) if name in taken else name
