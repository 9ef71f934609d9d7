"""The MLE of a formula model, by whichever method suits it."""

from functools import cached_property

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.propriety import unbounded_shape
from bayes_est.estimators.mle import least_squares
from bayes_est.estimators.mle.iterative import (
    Maxima,
    RowMaxima,
    Space,
    exact_fit,
    fits_exactly,
    iterative,
)
from bayes_est.estimators.mle.marginal_maxima import MarginalMaxima
from bayes_est.estimators.mle.multilevel import marginal_mle, obstacle
from bayes_est.estimators.mle.result import MLE, NO_SPREAD, no_mle
from bayes_est.modes.formula import has_one_mode
from bayes_est.tuned.model import TunedModel


class Baseline:
    """One search of the likelihood serves the MLE, the default priors and the posterior."""

    def __init__(self, problem: TunedModel) -> None:
        self._problem = problem
        self.tables: dict[float, MLE] = {}
        """By the probability of their intervals."""

    def mle(self, interval: float, draws: Floats | None = None) -> MLE:
        """`draws` are further starts, as values of the reported quantities (names, m)."""
        problem = self._problem
        if draws is not None and not has_one_mode(problem) and self.maxima is not None:
            with np.errstate(all="ignore"):
                if self.maxima.rises_from(problem.reporter.parameters(draws).T):
                    self.tables.clear()
        if interval not in self.tables:
            self.tables[interval] = self._table(interval)
        return self.tables[interval]

    @cached_property
    @np.errstate(all="ignore")
    def maxima(self) -> Maxima | None:
        """None where there is nothing to search for."""
        problem = self._problem
        if self._obstacle or least_squares.applies(problem) or fits_exactly(problem):
            return None
        return (MarginalMaxima if problem.effects else RowMaxima)(self._space)

    @cached_property
    def _space(self) -> Space:
        return Space.of(self._problem)

    @cached_property
    def _obstacle(self) -> str:
        if unbounded_shape(self._problem) is not None:
            return NO_SPREAD
        searchable = self._problem.effects and not fits_exactly(self._problem)
        return obstacle(self._space) if searchable else ""

    def _table(self, interval: float) -> MLE:
        problem, maxima = self._problem, self.maxima
        if isinstance(maxima, MarginalMaxima):
            return marginal_mle(maxima, interval)
        if isinstance(maxima, RowMaxima):
            return iterative(maxima, interval)
        if self._obstacle:
            method = "marginal" if problem.effects else "iterative"
            return no_mle(problem.reporter.names, self._obstacle, method)
        if least_squares.applies(problem):
            return least_squares.least_squares(problem, interval)
        return exact_fit(self._space)
