"""A column's average effect on the expected response, over the fitted rows."""

import operator
import warnings
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.assembly.parameter_draws import (
    Points,
    expected,
)
from bayes_est.errors import ConvergenceWarning, unknown_name
from bayes_est.estimators.lms.means import explain_missing, full_averager, posterior_means
from bayes_est.formulas.records import Predictor, options_at
from bayes_est.prediction.centres import at_the_mle
from bayes_est.prediction.changes import Change, Contrast, Slope, Undefined, changes
from bayes_est.prediction.predict import outcomes
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.problems.formula.tails import is_probability, remote_points
from bayes_est.runner.record import FitRecord
from bayes_est.runner.summary import POSTERIOR_COLUMNS
from bayes_est.runtime.threads import in_threads, one_blas_thread

type Etas = Sequence[Floats]


def effects(fit: FitRecord, column: str) -> pd.DataFrame:
    """The table behind `Fit.effects`: ``lms mcse sd lower upper mle median`` of each effect.

    Each row keeps its other columns and its groups. A column of numbers has its average slope and
    its jumps, and one with levels or with just two values has each one's difference from the first.
    """
    problem = fit.problem.formula("effects")
    problem.require_rows("effects")
    formulas = problem.design.encoding.specification
    used = formulas.read_as("columns", "number", "factor") + formulas.offsets
    valid = dict.fromkeys(name for each in used for name in each.columns)
    if not isinstance(column, str) or column not in valid:
        raise unknown_name("predictor column", column, valid)
    levels, labels, averages, undefined = outcomes(problem), [], [], []
    one_draw = Points.of(problem, fit.run.draws.values[:, :1, :1])
    with one_blas_thread():
        for change in changes(problem.design, column, one_draw.etas):
            labels.append(change.label)
            averages.append(_averages(fit, problem, change, 1 if levels is None else len(levels)))
            if isinstance(change, Undefined):
                undefined.append(f"The effect of {change.label} is NaN: {change.reason}.")
        draws, remote, mle = (np.concatenate(each) for each in zip(*averages, strict=True))
        found = posterior_means(
            draws,
            full_averager(fit.run.draws, fit.settings.precision),
            fit.settings.interval,
            remote=remote,
            bounded=is_probability(problem),
        )
    index = pd.Index(labels, name="effect")
    if levels is not None:
        index = pd.MultiIndex.from_product([index, levels])
    columns = {name: getattr(found, name) for name in POSTERIOR_COLUMNS}
    table = pd.DataFrame(columns | {"mle": mle[:, 0], "median": found.median}, index)
    if undefined:
        table.attrs["reason"] = " ".join(undefined)
        warnings.warn(table.attrs["reason"], ConvergenceWarning, stacklevel=3)
    return explain_missing(table, "the effect {}", index[found.meanless])


def _averages(fit: FitRecord, problem: FormulaProblem, change: Change, width: int) -> list[Floats]:
    """The effect, (outcomes, points), at the draws, at the remote points and at the MLE."""
    values = fit.run.draws.values
    draws, remote = Points.of(problem, values), Points.of(problem, remote_points(problem, values))
    if isinstance(change, Undefined):
        return [np.full((width, count), np.nan) for count in (draws.count, remote.count, 1)]
    design = problem.design
    # Each trial counts as an observation, so that grouping the trials into rows changes nothing.
    weights = design.repeats * (1.0 if design.trials is None else design.trials)
    designs: tuple[Sequence[Predictor], Sequence[Predictor]]
    if isinstance(change, Contrast):
        designs, weights = (change.before, change.after), weights * change.among
        weights = weights / (weights.sum() * change.step)
    else:
        designs, weights = (change.design, change.derivative), weights / weights.sum()
    (point, first), (_, second) = (at_the_mle(problem, fit.mle, each) for each in designs)
    rule: Callable[..., Etas] = _slopes if isinstance(change, Slope) else _differences
    per_trial = {name: column for name, column in design.options.items() if name != "trials"}
    means = expected(problem.observation, first, point, options_at(per_trial))
    if isinstance(change, Slope) and all(map(operator.is_, means, first)):
        rule = partial(_predictors_slopes, len(means))

    def total(points: Points, part: slice, first: Etas, second: Etas) -> Floats:
        def means(etas: Etas) -> list[Floats]:
            return expected(problem.observation, etas, points, options_at(per_trial, part))

        with np.errstate(all="ignore"):
            return np.array([weights[part] @ each for each in rule(means, first, second)])

    def over_rows(points: Points) -> Floats:
        def chunk(part: slice) -> Floats:
            return total(points, part, *(points.etas(each, part) for each in designs))

        if not points.count:
            return np.empty((width, 0))
        with np.errstate(invalid="ignore"):
            return reduce(np.add, in_threads(chunk, points.chunks(len(weights)), fit.threads))

    return [over_rows(draws), over_rows(remote), total(point, slice(None), first, second)]


def _differences(means: Callable[[Etas], list[Floats]], before: Etas, after: Etas) -> list[Floats]:
    return [high - low for low, high in zip(means(before), means(after), strict=True)]


def _predictors_slopes(count: int, _: object, etas: Etas, slopes: Etas) -> Etas:
    """Where each expected response is a linear predictor, its slope is exactly that predictor's."""
    return slopes[:count]


def _slopes(means: Callable[[Etas], list[Floats]], etas: Etas, slopes: Etas) -> list[Floats]:
    """The derivative of each expected response, as the predictors move at the rates `slopes`."""
    # The expected response is smooth in its predictors, and the step is small on their own scale.
    rates = (
        _largest(rate) / (1e-5 + 1e-7 * _largest(eta))
        for eta, rate in zip(etas, slopes, strict=True)
    )
    pace = np.maximum(reduce(np.maximum, rates), np.finfo(float).tiny)
    steps = [rate / pace for rate in slopes]
    behind, ahead = (
        [move(*pair) for pair in zip(etas, steps, strict=True)] for move in (np.subtract, np.add)
    )
    return [gap * (pace / 2) for gap in _differences(means, behind, ahead)]


def _largest(values: Floats) -> Floats:
    return np.maximum(values.max(axis=1), -values.min(axis=1))[:, None]
