"""Rows that are left out of a ``pm.Model``: their likelihood, and the model without them."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.problems.answers import Pointwise
from bayes_est.problems.pymc_model.densities import (
    MOST_NUMBERS,
    observed_values,
    observed_variables,
    own_pointwise,
)
from bayes_est.problems.pymc_model.draws import HeldModel, free_draws, value_of
from bayes_est.problems.pymc_model.fitted_copy import fitted_copy


def own_held_out(problem: HeldModel, values: Floats, task: str) -> "OwnHeldOut":
    observed_variables(problem, task)
    return OwnHeldOut(problem, values, task)


@dataclass(frozen=True)
class OwnHeldOut:
    """It knows of no groups, so it integrates nothing out. See `HeldOut`."""

    problem: Any
    values: Floats
    task: str

    def refit_cost(self, gradients: float) -> float:
        return math.inf

    @cached_property
    def _rows(self) -> Pointwise:
        return own_pointwise(self.problem, self.values, self.task)

    @cached_property
    def _whole(self) -> Floats | None:
        small = len(self._rows.weights) * self.values[0].size <= 4 * MOST_NUMBERS
        return np.vstack(list(self._rows.map(lambda _, loglik: loglik, 1))) if small else None

    def each(self, rows: Integers) -> Floats:
        if self._whole is not None:
            return self._whole[rows]
        found = np.empty((len(rows), self.values[0].size))
        for part, loglik in self._rows.chunks():
            inside = (rows >= part.start) & (rows < part.stop)
            found[inside] = loglik()[rows[inside] - part.start]
        return found

    def in_small_groups(self, remaining: Floats, most: int) -> Mask:
        return np.zeros(len(remaining), dtype=bool)

    def joint(
        self, rows: Integers, counts: Floats, remaining: Floats, rng: Any, seen: bool
    ) -> Floats:
        return counts @ self.each(rows)

    def refit(self, remaining: Floats) -> tuple[Any, Callable[[Floats, Any], Floats]]:
        """A variable that loses a row becomes data, and the rest of its density a Potential."""
        problem, end, data = self.problem, 0, {}
        with warnings.catch_warnings(action="ignore"):
            with fitted_copy(problem, self.values).copy() as model:
                for rv in problem.pymc_model.observed_RVs:
                    own = remaining[end : (end := end + len(observed_values(problem, rv)))]
                    if not own.all():
                        y = data[rv.name] = value_of(problem, problem.pymc_model.rvs_to_values[rv])
                        terms = pm.logp(model[rv.name], y, warn_rvs=False).ravel()
                        pm.Potential(f"{rv.name} (kept)", terms[np.flatnonzero(own)].sum())
            model = pm.do(model, data)
        first = zip(problem.pymc_model.free_RVs, free_draws(problem, self.values), strict=True)
        fewer = type(problem)(model, {rv.name: draws[0] for rv, draws in first})
        return fewer, lambda values, _: problem.flatten(fewer.posterior(values))
