"""A formula model's responses, simulated from its posterior."""

from dataclasses import replace

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.parameter_draws import Points, expected
from bayes_est.assembly.simulate import Simulator
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.records import options_at
from bayes_est.problems.replicates import TASK, Replicates, some_observations, with_censoring
from bayes_est.runtime.threads import one_blas_thread


@one_blas_thread()
def formula_replicates(
    problem: FormulaModel,
    values: Floats,
    each: Integers,
    held: Integers,
    most_rows: int,
    rng: np.random.Generator,
) -> Replicates:
    problem.require_rows(TASK)
    design, observation = problem.design, problem.observation
    rows = some_observations(design.repeats, most_rows, rng)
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
        groupings={
            term.name: term.codes[rows] for term in predictors[0].effects if term.is_grouping
        },
        slopes=sum(max(len(predictor.columns) - 1, 0) for predictor in predictors),
    )
    if observation.censor is None:
        return drawn
    return with_censoring(drawn, extras[observation.extras.index("high")], rng)


def _predictions(problem: FormulaModel, points: Points, rows: Integers) -> Floats | None:
    design, observation = problem.design, problem.observation
    etas, wanted = points.etas(design.predictors, rows), len(design.responses)
    columns = [eta for lp, eta in zip(points.layout.predictors, etas, strict=True) if not lp.source]
    if len(design.levels) > 2:
        known = options_at(design.options, rows)
        columns = expected(observation, etas, points, known) if observation.has_mean else []
        wanted = len(design.levels)
    return np.transpose(columns) if len(columns) == wanted else None


def _covariates(design: Design, rows: Integers) -> dict[str, Floats]:
    """Every column that the model reads and that varies, but for the response."""
    columns = {"the standard error": design.se, "the trials": design.trials}
    for predictor in reversed(design.predictors):
        for term in (each for each in predictor.effects if each.is_grouping):
            columns |= zip((x or term.name for x in term.columns), term.values.T, strict=True)
        columns |= zip(predictor.columns, predictor.matrix.T, strict=True)
        if predictor.offset is not None:
            columns["the offset"] = predictor.offset
    for each in design.encoding.specification.read_as("number") if len(design.frame) else ():
        columns |= {
            x: design.frame[x].to_numpy() for x in each.columns if design.frame[x].dtype == float
        }
    taken = ((name, column[rows]) for name, column in columns.items() if column is not None)
    return {name: column for name, column in taken if np.ptp(column) > 0}
