"""The log-likelihood of each observation at each draw, a few observations at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from bayes_est.after.rows import Points, require_rows
from bayes_est.arrays import Floats
from bayes_est.problem.formula import FormulaProblem
from bayes_est.threads import in_threads

if TYPE_CHECKING:
    from bayes_est.result import Fit


@dataclass(frozen=True)
class Pointwise:
    """The rows of a likelihood, which is never held whole."""

    labels: pd.Index
    weights: Floats
    """How many observations each row stands for."""
    chunks: Callable[[], Iterator[tuple[slice, Callable[[], Floats]]]]
    """Gives some rows, and a way to the log density of one observation in each, (rows, draws)."""

    def map(self, reduce: Callable[[slice, Floats], Floats], threads: int) -> Iterator[Floats]:
        """What `reduce` makes of each chunk's rows and log densities, in order."""
        return in_threads(lambda chunk: reduce(chunk[0], chunk[1]()), self.chunks(), threads)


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

    def log_density(part: slice) -> Floats:
        data = [column[part, None] for column in columns]
        return kernel.log_density(draws.etas(design.predictors, part), draws.scalars, data)

    def chunks() -> Iterator[tuple[slice, Callable[[], Floats]]]:
        return ((part, partial(log_density, part)) for part in draws.chunks(len(design.y)))

    return Pointwise(design.frame.index, problem.design.repeats, chunks)
