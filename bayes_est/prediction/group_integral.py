"""The average of a function of the linear predictors over normal group effects.

    E f(eta + s Z),   Z standard normal, independent between predictors

It is exact where f is linear or exponential in a predictor, and by quadrature elsewhere.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.assembly.parameter_draws import AT_ONCE, Points

type Function = Callable[[Sequence[Floats], Points, Mapping], list[Floats]]
type Rule = tuple[Floats, Floats]
"""Nodes, (dimensions, count), and their weights."""

TOLERANCE, ROUGH, MANY = 1e-7, 1e-5, 500
"""A grid over several predictors at many points, which is costly, has the rough tolerance. Many
points are draws, whose mean has a larger error than that."""
BANDS = 2 ** (np.arange(-8, 13) / 2)
"""Draws whose sds lie between the same two of these share a rule."""
MOST_NODES = 4096


@dataclass(frozen=True)
class GroupIntegral:
    function: Function
    centre: Points
    _rules: dict[tuple[tuple[int, ...], int, float], Rule] = field(default_factory=dict)

    def __call__(
        self,
        etas: Sequence[Floats],
        sds: Mapping[int, Floats],
        points: Points,
        options: Mapping,
        near: Mapping[int, Floats] | None = None,
    ) -> list[Floats]:
        """`sds` has those of the predictors that have effects, (rows, m) or (1, m).

        The sds `near` them may choose the rules, so that both sides of a difference share one.
        """
        etas, curved = list(etas), []
        for at, sd in sds.items():
            if self.growth[at] == "exponential":
                etas[at] = etas[at] + sd**2 / 2
            elif self.growth[at] == "explosive":
                etas[at] = etas[at] + np.where(sd == 0, 0.0, np.nan)
            elif self.growth[at] != "linear":
                curved.append(at)
        if not curved:
            return self.function(etas, points, options)
        widest = np.max([(near or sds)[at].max(axis=0) for at in curved], axis=0)
        bands, found = np.searchsorted(BANDS[:-1], widest), np.empty(0)
        tolerance = ROUGH if len(curved) > 1 and points.count >= MANY else TOLERANCE
        for band in np.unique(bands):
            own = np.flatnonzero(bands == band)
            total = self._sum(
                self._rule(tuple(curved), int(band), tolerance),
                [eta[:, own] for eta in etas],
                {at: sds[at][:, own] for at in curved},
                replace(points, parameters=points.parameters[:, own], effects=()),
                options,
            )
            found = found if found.size else np.empty((len(total), *etas[0].shape))
            found[..., own] = total
        return list(found)

    @cached_property
    def growth(self) -> list[str]:
        """For each predictor: "linear", "exponential", "explosive" (no average exists) or ""."""
        return [self._growth(at) for at in range(len(self.centre.layout.predictors))]

    def _along(self, at: int, eta: Floats) -> list[Floats]:
        count = len(self.centre.layout.predictors)
        return [eta[:, None] if k == at else np.full((len(eta), 1), 0.3) for k in range(count)]

    def _growth(self, at: int) -> str:
        grid = np.array([-27.0, -9.0, 9.0, 27.0])
        found = np.array(self.function(self._along(at, grid), self.centre, {}))[..., 0]
        if (np.abs(found) > 1e200).any():
            return "explosive"
        if (np.abs(np.diff(found, 2)) <= 1e-12 * np.abs(found).max()).all():
            return "linear"
        ratios = found / np.exp(grid)
        return "exponential" if np.allclose(ratios, ratios[:, :1], rtol=1e-9, atol=0) else ""

    def _sum(
        self,
        rule: Rule,
        etas: Sequence[Floats],
        sds: Mapping[int, Floats],
        points: Points,
        options: Mapping,
    ) -> Floats:
        """(outcomes, rows, m). Several nodes at a time stand in for further rows."""
        (nodes, weights), (rows, m), total = rule, etas[0].shape, np.zeros(1)
        step = max(1, AT_ONCE // (rows * m))
        for part in (slice(first, first + step) for first in range(0, len(weights), step)):
            count, moves = (
                len(weights[part]),
                dict(zip(sds, nodes[:, part, None, None], strict=True)),
            )
            moved = [
                (eta + moves[at] * sds[at]).reshape(-1, m)
                if at in sds
                else np.tile(eta, (count, 1))
                for at, eta in enumerate(etas)
            ]
            tiled = {name: np.tile(column, (count, 1)) for name, column in options.items()}
            found = self.function(moved, points, tiled)
            total = total + np.array([weights[part] @ each.reshape(count, -1) for each in found])
        return total.reshape(-1, rows, m)

    def _rule(self, curved: tuple[int, ...], band: int, tolerance: float) -> Rule:
        if (curved, band, tolerance) not in self._rules:
            each = [self._least_rule(at, BANDS[band], tolerance) for at in curved]
            self._rules[curved, band, tolerance] = (
                each[0] if len(each) == 1 else _product(each, tolerance)
            )
        return self._rules[curved, band, tolerance]

    def _least_rule(self, at: int, sd: float, tolerance: float) -> Rule:
        """The first rule that agrees with the finest, all along one predictor."""
        etas = self._along(at, (6 + 2 * sd) * np.sin(np.arange(40.0)))

        def by(rule: Rule) -> Floats:
            return self._sum(rule, etas, {at: np.full((1, 1), sd)}, self.centre, {})

        finest = _trapezoid(min(MOST_NODES, 64 + int(100 * sd)))
        exact = by(finest)
        fewer = (rule for rule in _ladder() if len(rule[1]) < len(finest[1]))
        good = (x for x in fewer if np.allclose(by(x), exact, tolerance, tolerance / 10))
        return next(good, finest)


def _ladder() -> Iterator[Rule]:
    """Gauss-Hermite rules suit a gentle function, and even steps one that turns within an sd."""
    for count in (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24):
        nodes, weights = special.roots_hermitenorm(count)
        yield nodes[None], weights / weights.sum()
    yield from (_trapezoid(int(count)) for count in np.geomspace(28, MOST_NODES, 24))


def _trapezoid(count: int) -> Rule:
    nodes = np.linspace(-7, 7, count)
    return nodes[None], special.softmax(-(nodes**2) / 2)


def _product(rules: Sequence[Rule], tolerance: float) -> Rule:
    """The grid of several rules less its corners; or Sobol's points, if that is too many."""
    if math.prod(len(weights) for _, weights in rules) <= 64 * MOST_NODES:
        nodes = np.array([x.ravel() for x in np.meshgrid(*(x[0] for x, _ in rules))])
        weights = np.prod(np.meshgrid(*(w for _, w in rules)), axis=0).ravel()
        order = np.argsort(weights, kind="stable")
        kept = order[np.cumsum(weights[order]) > tolerance / 10]
        if len(kept) <= MOST_NODES:
            return nodes[:, kept], weights[kept] / weights[kept].sum()
    from scipy.stats import qmc

    half = special.ndtri(qmc.Sobol(len(rules), seed=0).random(MOST_NODES // 2)).T
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    return np.hstack([half, -half]), np.full(MOST_NODES, 1 / MOST_NODES)
