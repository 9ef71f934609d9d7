"""The log-likelihood of each observation at each draw, a few observations at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from bayes_est.after.rows import Points, require_rows
from bayes_est.arrays import Floats
from bayes_est.problem.formula import FormulaProblem

if TYPE_CHECKING:
    from bayes_est.result import Fit


@dataclass(frozen=True)
class Pointwise:
    """The rows of a likelihood, which is never held whole."""

    labels: pd.Index
    weights: Floats
    """How many observations each row stands for."""
    chunks: Callable[[], Iterator[tuple[slice, Floats]]]
    """Gives some rows, and the log density of one observation in each, (rows, draws)."""


def pointwise(fit: Fit, task: str) -> Pointwise:
    """The fit's likelihood. `task` names what needs it, for an error."""
    problem = fit.problem
    if not isinstance(problem, FormulaProblem):
        from bayes_est.after.own_model import own_pointwise

        return own_pointwise(fit, task)
    require_rows(problem, task)
    design, kernel = problem.design, problem.observation.kernel
    draws = Points.of(problem, fit.run.draws.values)
    columns = kernel.prepare(problem.observation.data(design))

    def chunks() -> Iterator[tuple[slice, Floats]]:
        for part in draws.chunks(len(design.y)):
            data = [column[part, None] for column in columns]
            yield part, kernel.log_density(draws.etas(design.predictors, part), draws.scalars, data)

    return Pointwise(design.frame.index, problem.design.repeats, chunks)
