"""A column's average effect on the expected response, over the fitted rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_est.after.centres import at_the_mle
from bayes_est.after.predict import Request, outcomes
from bayes_est.after.rows import formula_problem, require_rows, threads_for
from bayes_est.arrays import Floats
from bayes_est.errors import unknown_name
from bayes_est.estimators.lms import estimate_means
from bayes_est.estimators.summary import POSTERIOR_COLUMNS, posterior_columns
from bayes_est.problem.formula import FormulaProblem
from bayes_est.threads import in_threads, one_blas_thread

if TYPE_CHECKING:
    from bayes_est.result import Fit


@dataclass(frozen=True)
class Change:
    """The column goes from one value to another, and the difference is divided by `step`."""

    label: str
    before: Any
    after: Any
    step: Floats | float = 1.0


def effects(fit: Fit, column: str) -> pd.DataFrame:
    """The table behind `Fit.effects`: ``lms mcse sd lower upper mle`` of each effect.

    Each row keeps its other columns and its groups. A column of numbers has its average slope,
    and one with levels or with just two values has each one's difference from the first.
    """
    problem = formula_problem(fit, "effects")
    require_rows(problem, "effects")
    formulas = problem.design.encoding.specification
    valid = dict.fromkeys(x for each in formulas.factors() + formulas.offsets for x in each.columns)
    if not isinstance(column, str) or column not in valid:
        raise unknown_name("predictor column", column, valid)
    changes = list(_changes(problem, column))
    shares = problem.design.repeats / problem.design.repeats.sum()
    with one_blas_thread():
        averages = [_average(fit, problem, column, c, shares / c.step) for c in changes]
        draws, mle = (np.concatenate(each) for each in zip(*averages, strict=True))
        values = draws.reshape(-1, *fit.run.draws.values.shape[1:])
        estimates = estimate_means(fit.run.draws, values, fit.settings.precision)
    index = pd.Index([change.label for change in changes], name="effect")
    if (labels := outcomes(problem)) is not None:
        index = pd.MultiIndex.from_product([index, labels])
    columns = [*posterior_columns(estimates, values, fit.settings.interval), mle]
    return pd.DataFrame(np.column_stack(columns), index, [*POSTERIOR_COLUMNS, "mle"])


def _changes(problem: FormulaProblem, column: str) -> Iterator[Change]:
    if levels := problem.design.encoding.column_levels[column]:
        yield from (Change(f"{column}[{level}]", levels[0], level) for level in levels[1:])
        return
    x = problem.design.frame[column].to_numpy(dtype=float)
    low, high = x.min(), x.max()
    if low < high and np.all((x == low) | (x == high)):
        yield Change(column, low, high, high - low)
        return
    # The step is small beside the column's spread, and beside the value in case of a logarithm.
    # It stays within the fitted range, where every transform is defined.
    spread = x.std() or abs(high) or 1.0
    step = np.clip(1e-4 * x, 1e-13 * spread, 1e-5 * spread) if low > 0 else 1e-5 * spread
    step = np.maximum(step, 4 * np.spacing(np.abs(x)))
    ends = (low, high) if low < high else (low, np.inf)
    before, after = np.clip(x - step, *ends), np.clip(x + step, *ends)
    yield Change(column, before, after, after - before)


def _average(
    fit: Fit, problem: FormulaProblem, column: str, change: Change, weights: Floats
) -> tuple[Floats, Floats]:
    """The weighted sum of the rows' differences: (outcomes, draws), and (outcomes,) at the MLE."""
    before, after = (_with_value(fit, problem, column, x) for x in (change.before, change.after))
    draws = before.draws

    def difference(part: slice) -> Floats:
        low, high = (
            r.means(draws, draws.etas(r.rows.predictors, part), part) for r in (before, after)
        )
        return np.array([weights[part] @ (b - a) for a, b in zip(low, high, strict=True)])

    total = sum(in_threads(difference, draws.chunks(before.size), threads_for(fit)), np.zeros(1))
    low, high = (
        r.means(*at_the_mle(problem, fit.mle, r.rows.predictors, True)) for r in (before, after)
    )
    return total, (weights @ (np.array(high) - np.array(low)))[:, 0]


def _with_value(fit: Fit, problem: FormulaProblem, column: str, value: Any) -> Request:
    frame = problem.design.frame.copy(deep=False)
    frame[column] = value
    return Request.of(fit, frame, "raise", groups=True)
