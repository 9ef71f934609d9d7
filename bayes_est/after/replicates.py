"""The observed responses beside responses simulated from the posterior."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from bayes_est.after.rows import Points, column_at, evenly, expected, generator, require_rows
from bayes_est.after.survival import follow_up
from bayes_est.arrays import Floats, Integers, Mask, Tensor
from bayes_est.data.records import Design
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.simulate import Simulator
from bayes_est.threads import one_blas_thread

if TYPE_CHECKING:
    from bayes_est.result import Fit

TASK = "A posterior predictive check"
BATCHES = 6
"""How many posterior draws are each held still for a batch of replicates."""


@dataclass(frozen=True)
class Censoring:
    """Which values are censored on the right, in the data and in their replicates."""

    observed: Mask
    """(rows,)."""
    simulated: Mask
    """(draws, rows)."""
    imputed: bool
    """Whether some rows' censoring times were unknown, and were drawn from an estimate."""


@dataclass(frozen=True)
class Replicates:
    """Some observations, and their replicates at some draws. A level is its position."""

    observed: Floats
    """(rows, responses)."""
    simulated: Floats
    """(draws, rows, responses), each at a posterior draw of its own."""
    batches: Floats
    """(batches, replicates, rows, responses), each batch at one posterior draw.

    A row whose censoring time is unknown is followed to the last time in the data. That can only
    add to the variance of its scores.
    """
    responses: tuple[str, ...]
    discrete: bool
    total: int
    """How many observations the rows were chosen from."""
    censoring: Censoring | None = None
    levels: tuple[str, ...] = ()
    predictions: Floats | None = None
    """(batches, rows, k): each response's linear predictor, or the chances of 3 or more levels."""
    covariates: Mapping[str, Floats] = field(default_factory=dict)
    groupings: Mapping[str, Integers] = field(default_factory=dict)
    slopes: int = 0
    """How many coefficients, beyond an intercept, let the rows' distributions differ."""


def replicates(fit: Fit, draws: int, most_rows: int) -> Iterator[Replicates]:
    """So many replicates of no more than so many observations, chosen by the fit's seed.

    A row of weight w is w observations. A formula has one record, and a ``pm.Model`` has one for
    each observed variable, the largest first.
    """
    problem, rng = fit.problem, generator(fit, "replicates")
    # A short run lends each draw more than once, so that a statistic can still be flagged.
    each = np.resize(evenly(fit.run.draws.values[0].size, draws), draws)
    held = np.repeat(each[evenly(draws, BATCHES), None], draws // BATCHES, axis=1)
    if not isinstance(problem, FormulaProblem):
        yield from _of_own_model(fit, each, held, most_rows, rng)
        return
    require_rows(problem, TASK)
    rows = _some_observations(problem.design.repeats, most_rows, rng)
    with one_blas_thread():
        drawn = _of_formula(problem, fit.run.draws.values, each, held, rows, rng)
    yield drawn


def _some_observations(weights: Floats, most: int, rng: np.random.Generator) -> Integers:
    """The row of each of a random choice of observations, in order."""
    total = int(weights.sum())
    chosen = np.sort(rng.choice(total, min(total, most), replace=False))
    return np.searchsorted(np.cumsum(weights), chosen, side="right")


def _of_formula(
    problem: FormulaProblem,
    values: Floats,
    each: Integers,
    held: Integers,
    rows: Integers,
    rng: np.random.Generator,
) -> Replicates:
    design, observation = problem.design, problem.observation
    extras = [column[rows] for column in observation.data(design)[observation.responses :]]
    simulator = Simulator(observation)

    def points_at(draws: Integers) -> Points:
        return Points.of(problem, values[:, *np.divmod(draws, values.shape[2])])

    def simulate(points: Points, times: int) -> Floats:
        shape = points.count, times, len(rows)
        etas = [np.broadcast_to(eta.T[:, None], shape) for eta in points.etas(predictors, rows)]
        return simulator(etas, [scalar[:, None, None] for scalar in points.scalars], extras, rng)

    predictors, spread, still = design.predictors, points_at(each), points_at(held[:, 0])
    # A draw's own coefficients would carry their error into both a prediction and its residual,
    # which a wide prior does not make up for. The group effects' own distribution does.
    centre = np.repeat(spread.parameters.mean(axis=1, keepdims=True), still.count, axis=1)
    drawn = Replicates(
        design.y[rows],
        simulate(spread, 1)[:, 0],
        simulate(still, held.shape[1]),
        design.responses,
        observation.support.discrete,
        int(design.repeats.sum()),
        levels=design.levels,
        predictions=_predictions(problem, replace(still, parameters=centre), rows),
        covariates=_covariates(design, rows),
        groupings={term.group: term.codes[rows] for term in predictors[0].groups},
        slopes=sum(max(len(predictor.columns) - 1, 0) for predictor in predictors),
    )
    if observation.censor is None:
        return drawn
    return _censored(drawn, extras[observation.extras.index("high")], rng)


def _predictions(problem: FormulaProblem, points: Points, rows: Integers) -> Floats | None:
    design, observation = problem.design, problem.observation
    etas, wanted = points.etas(design.predictors, rows), len(design.responses)
    columns = [eta for slot, eta in zip(points.layout.slots, etas, strict=True) if not slot.source]
    if len(design.levels) > 2:
        known = column_at(design.trials, rows, 1.0), column_at(design.se, rows, 0.0)
        columns = expected(observation, etas, points, *known) if observation.has_mean else []
        wanted = len(design.levels)
    return np.transpose(columns) if len(columns) == wanted else None


def _covariates(design: Design, rows: Integers) -> dict[str, Floats]:
    """Every column that the model reads and that varies, but for the response."""
    columns = {"the standard error": design.se, "the trials": design.trials}
    for predictor in reversed(design.predictors):
        for term in predictor.groups:
            columns |= zip(term.columns, term.values.T, strict=True)
        columns |= zip(predictor.columns, predictor.matrix.T, strict=True)
        if predictor.offset is not None:
            columns["the offset"] = predictor.offset
    taken = ((name, column[rows]) for name, column in columns.items() if column is not None)
    return {name: column for name, column in taken if np.ptp(column) > 0}


def _censored(drawn: Replicates, limits: Floats, rng: np.random.Generator) -> Replicates:
    """The replicates with their censoring, given each row's upper limit where it is known."""
    y, simulated = drawn.observed[:, 0], drawn.simulated[..., 0]
    if not (censored := y >= limits).any():
        return drawn
    # Limits that differ by row came with the outcome: only a censored row shows its own.
    if imputed := bool((limits != limits[0]).any()):
        risk = np.zeros(len(y)) if drawn.predictions is None else drawn.predictions[0, :, 0]
        limits = np.minimum(limits, follow_up(y, censored, risk, len(simulated), rng))
        drawn = replace(drawn, batches=np.minimum(drawn.batches, y.max()))
    return replace(
        drawn,
        simulated=np.minimum(simulated, limits)[..., None],
        censoring=Censoring(censored, simulated >= limits, imputed),
    )


def _of_own_model(
    fit: Fit, each: Integers, held: Integers, most_rows: int, rng: np.random.Generator
) -> Iterator[Replicates]:
    from pymc.distributions.censored import CensoredRV

    from bayes_est.after.own_model import observed_values, observed_variables, own_responses
    from bayes_est.problem.custom.draws import value_of

    problem = fit.problem
    data = {rv: observed_values(problem, rv) for rv in observed_variables(problem, TASK)}
    for variable, y in sorted(data.items(), key=lambda item: -item[1].size):
        rows = _some_observations(np.ones(len(y)), most_rows, rng)
        simulated = own_responses(fit, variable, np.append(each, held), rows, rng)
        columns = tuple(f"{variable.name}[{k}]" for k in range(y.shape[1]))
        drawn = Replicates(
            y[rows],
            simulated[: len(each)],
            simulated[len(each) :].reshape(*held.shape, len(rows), -1),
            columns if len(columns) > 1 else (variable.name,),
            not variable.dtype.startswith("float"),
            len(y),
            slopes=_vector_elements(fit, variable) // y.shape[1],
        )
        if isinstance(variable.owner.op, CensoredRV):
            limits = variable.owner.inputs[2] + 0.0 * problem.pymc_model.rvs_to_values[variable]
            drawn = _censored(drawn, value_of(problem, limits).ravel()[rows], rng)
        yield drawn


def _vector_elements(fit: Fit, variable: Tensor) -> int:
    """The size of the arrays with priors of their own that a variable depends on, less one each."""
    from bayes_est.problem.custom.draws import free_draws, top_level
    from bayes_est.problem.custom.structure import sources

    problem = fit.problem
    used = sources(variable.owner.inputs, top_level(problem))
    first = free_draws(problem, fit.run.draws.values[:, :1, :1])
    pairs = zip(problem.pymc_model.free_RVs, first, strict=True)
    return sum(value.size - 1 for rv, value in pairs if rv in used)
