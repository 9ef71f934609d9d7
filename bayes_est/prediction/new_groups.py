"""The expected response of a new group, with its unknown effect integrated out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.parameter_draws import Points, expected
from bayes_est.formulas.records import Predictor
from bayes_est.problems.formula.problem import FormulaProblem


@dataclass(frozen=True)
class NewGroupAverage:
    """Predictors at which the expected response equals its average over a new group's effect.

    If the response is proportional to exp(eta), a normal effect of variance v acts as a shift of
    v / 2. Drawing it instead would give a long tail to an average that is well determined. Where
    the response is linear in eta the effect drops out, and anywhere else it stays as it is drawn.
    """

    points: Points
    """With no effect for a new group, in the predictors where that is integrated out."""
    factors: dict[int, Floats]
    """For each term that acts as a shift, its covariance's factor (columns, columns, m)."""

    @classmethod
    def of(
        cls, problem: FormulaProblem, points: Points, parameter: str | None = None
    ) -> NewGroupAverage:
        unseen, factors = list(points.unseen), {}
        for number, block in enumerate(problem.layout.effect_blocks):
            width, growth = len(block.columns), _growth(problem, block.predictor, parameter)
            if growth or not points.unseen:
                unseen[number : number + 1] = [np.zeros((width, 1, points.count))]
            if growth == "exponential" and block.is_grouping:
                factors[number] = np.array(block.factor(points.parameters))
        return cls(replace(points, unseen=unseen), factors)

    def etas(self, predictors: Sequence[Predictor], rows: slice) -> list[Floats]:
        layout, etas = self.points.layout, self.points.etas(predictors, rows)
        for number, factor in self.factors.items():
            term = layout.effect_blocks[number].rows(predictors)
            new = term.codes[rows] >= len(term.levels)
            variance = (np.tensordot(term.values[rows][new], factor, 1) ** 2).sum(axis=1)
            etas[layout.effect_blocks[number].predictor][new] += variance / 2
        return etas


def _growth(problem: FormulaProblem, lp: int, parameter: str | None) -> str:
    """How the expected response depends on one predictor: "linear", "exponential" or ""."""
    grid = np.array([[-9.0], [-3.0], [3.0], [9.0]])
    points = Points(problem.layout, np.full((problem.layout.size, 1), 0.7), ())
    etas = [
        grid if at == lp else np.full_like(grid, 0.3)
        for at in range(len(problem.layout.predictors))
    ]
    means = np.array(expected(problem.observation, etas, points, {}, parameter))
    if np.allclose(np.diff(means, 2, axis=1), 0, atol=1e-12):
        return "linear"
    ratios = means / np.exp(grid)
    return "exponential" if np.allclose(ratios, ratios[:, :1], rtol=1e-9, atol=0) else ""
