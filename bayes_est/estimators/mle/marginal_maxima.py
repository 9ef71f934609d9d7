"""The peaks of a multilevel model's likelihood, with the effects integrated out accurately."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import Layout
from bayes_est.estimators.mle.iterative import Maxima, Space
from bayes_est.modes.formula import FormulaSearch, is_log_concave
from bayes_est.modes.search import ROUGHLY, Search
from bayes_est.numerics.correlation import pairs
from bayes_est.numerics.optimise import NEAR, WIDTH, Optimum, maximise
from bayes_est.numerics.optimise_steps import Objective
from bayes_est.numerics.ranges import Ranges
from bayes_est.tuned.coordinates import Coordinates, coordinates_for
from bayes_est.tuned.laplace_correction import corrected
from bayes_est.tuned.quadrature import MOST_WORK, NestedIntegral, Rungs, settle

TOLERANCE = 1e-11
CENSORED_WIDTH = 1e-2
"""A censored row's slope by a shape comes from differences of differences. Over a shorter step,
in standard errors, their rounding passes for curvature."""
COARSE, FINE, ENOUGH = 0.1, 1e-4, 1e-2
"""Errors of the log-likelihood, and of its slopes over a standard error: for the search, for the
maximum, and beyond which the error is stated."""
LIGHT_WORK = 2**20
"""Rows × nodes for the search, and for three or more effects, which have another method."""
CONTENDS = 3.0
"""A peak this close to the highest may prove higher once the integral is refined."""
ROUNDS = 5


@dataclass(frozen=True)
class Maximum:
    optimum: Optimum
    method: str
    error: float = 0.0
    """Of the log-likelihood, from the integral; infinite if even the estimates are in doubt."""
    rungs: Rungs | None = None
    """The rules of its quadrature, if that was the method."""


class MarginalMaxima(Maxima):
    """In its coordinates sds take either sign, and partial correlations are angles."""

    def __init__(self, space: Space) -> None:
        self._problem = problem = space.problem
        self.marginal, coordinates = problem.marginal(), _signed_coordinates(space)
        self._coordinates, self._probe = coordinates, coordinates.probe
        self._integral = NestedIntegral(self.marginal, wide=not is_log_concave(problem))
        self._exact, self._steps = problem.is_normal_linear, np.diag(coordinates.steps)
        self._nested = self.marginal.ordering.head == self.marginal.ordering.size
        self._width = WIDTH if problem.observation.censor is None else CENSORED_WIDTH
        tolerance = TOLERANCE if self._exact else ROUGHLY
        first = self._maximise(None, coordinates.start, tolerance)
        self.rungs: Rungs | None = None
        """The rules that the search uses, or None for Laplace's method."""
        if self._nested and not self._exact:
            first, self.rungs = self._coarsely(first)
        super().__init__(space, self._finder(first))
        if self._nested and not self._exact and (finer := self._for_distant_sds()):
            self.rungs = finer
            first = self._maximise(finer, self.finder.search.highest, ROUGHLY)
            super().__init__(space, self._finder(first))

    def _finder(self, first: Optimum) -> FormulaSearch:
        coordinates, origin = self._coordinates, self._problem.units.origin
        f = self._objective(self.rungs)
        search = Search(f, coordinates.start, self._steps, first, self._width)
        return FormulaSearch(
            self._problem, coordinates, search, self.marginal, lambda v: v - origin
        )

    def _for_distant_sds(self) -> Rungs | None:
        """Finer rules, if the search passed a much larger sd that it may have misjudged."""
        search, blocks = self.finder.search, self._problem.layout.effect_blocks
        best, sds = search.highest, [at for s in blocks for at in range(s.sds.start, s.sds.stop)]
        if not (best.converged and self._integral.affords(self._integral.coarsest, LIGHT_WORK)):
            return None
        for column, top in search.trail:
            own, peak = (self.values(each.x)[sds[column]] for each in (top, best))
            if top.value > best.value - 2 * CONTENDS and own > 3 * peak:
                rungs, _ = self._settle(replace(best, x=top.x), COARSE / 2, LIGHT_WORK)
                value, height = (self._objective(rungs)(each.x)[0] for each in (top, best))
                if (
                    value > height - CONTENDS
                    and abs(value - height - top.value + best.value) > COARSE
                ):
                    return rungs
        return None

    def values(self, x: Floats) -> Floats:
        return unsigned(self._problem.layout, self.finder.values(x))[0]

    def locate(self, values: Floats) -> Floats:
        angles, partials = values.copy(), self._problem.layout.group_partials
        angles[partials] = np.arcsin(values[partials])
        return super().locate(angles)

    def rises_from(self, draws: Floats) -> bool:
        if rose := super().rises_from(draws):
            vars(self).pop("maximum", None)
        return rose

    @cached_property
    def maximum(self) -> Maximum:
        """The highest of the peaks, once each that contends has been refined."""
        search, best = self.finder.search, self.finder.search.highest
        if self._exact:
            precise = best if best is search.first else self._maximise(None, best, TOLERANCE)
            return Maximum(precise, "marginal (exact)")
        contenders, errors = [best], best.standard_errors(self._probe.jacobian(best.x))
        for rival in (each for each in search.maxima if each.value > best.value - CONTENDS):
            # A peak has a twin for each sign of each sd.
            gaps = (np.abs(self.values(rival.x) - self.values(each.x)) for each in contenders)
            contenders += [rival] * all(np.any(gap > errors / 2) for gap in gaps)
        refined = [self._refined(each) for each in contenders]
        return max(refined, key=lambda each: (each.optimum.converged, each.optimum.value))

    def _change(self, x: Floats) -> Floats:
        return self._probe(x) - self._coordinates.shift

    def _objective(self, rungs: Rungs | None) -> Objective:
        f = self.marginal if rungs is None else partial(self._integral.likelihood, rungs)
        return partial(self._probe.through, lambda values: f(values - self._coordinates.shift))

    def _maximise(self, rungs: Rungs | None, start: Floats | Optimum, tolerance: float) -> Optimum:
        x, root = (start.x, start.root) if isinstance(start, Optimum) else (start, None)
        f = self._objective(rungs)
        return maximise(
            f,
            x,
            self._steps,
            tolerance=tolerance,
            width=self._width,
            root=root,
            origin=self._coordinates.start,
        )

    def _settle(self, near: Optimum, tolerance: float, work: int) -> tuple[Rungs, float]:
        errors = self._probe.jacobian(near.x) @ (near.root if near.converged else self._steps / 10)
        return settle(self._integral, self._change(near.x), errors, tolerance, work)

    def _coarsely(self, first: Optimum) -> tuple[Optimum, Rungs | None]:
        """A peak under the cheapest integral that gives the likelihood its true shape."""
        if not self._integral.affords(self._integral.coarsest, LIGHT_WORK):
            return first, None
        if not first.converged:
            first = replace(first, x=self._coordinates.start, root=self._steps / 10)
        rungs, _ = self._settle(first, COARSE, LIGHT_WORK)
        value, gradient = self._objective(rungs)(first.x)
        gaps = abs(value - first.value), np.linalg.norm(gradient @ first.root)
        if first.converged and gaps[0] < 1 and gaps[1] < 0.3 and is_log_concave(self._problem):
            return first, None
        found = self._maximise(rungs, first, ROUGHLY)
        if found.converged and (again := self._settle(found, COARSE, LIGHT_WORK)[0]) != rungs:
            found, rungs = self._maximise(again, found, ROUGHLY), again
        return (found, rungs) if found.converged or not first.converged else (first, None)

    def _refined(self, peak: Optimum) -> Maximum:
        few = max(self._integral.widths, default=0) <= 2 and sum(self._integral.widths) <= 3
        work = MOST_WORK if few else LIGHT_WORK
        if not peak.converged:
            return Maximum(peak, "marginal")
        if self._nested and self._integral.affords(self._integral.coarsest, work):
            used: Rungs | None = None
            for _ in range(ROUNDS):
                rungs, error = self._settle(peak, FINE, work)
                if error > (10 * ENOUGH if few else ENOUGH):
                    break
                if used is not None and np.all(np.less_equal(rungs, used)):
                    return Maximum(peak, "marginal (adaptive quadrature)", error, used)
                used = rungs if used is None else tuple(np.maximum(rungs, used).tolist())
                if not (peak := self._maximise(used, peak, NEAR)).converged:
                    return Maximum(peak, "marginal (adaptive quadrature)")
            if few:
                return Maximum(peak, "marginal (adaptive quadrature)", np.inf)
        method = "marginal (Laplace's method, corrected by importance sampling)"
        blocks = self._coordinates.ranges.free[self._problem.layout.effect_blocks[0].sds.start :]
        found = corrected(
            self._objective(None),
            self._maximise(None, peak, TOLERANCE) if self.rungs is None else peak,
            self._integral,
            self._change,
            int(blocks.sum()),
            tolerance=TOLERANCE,
            width=self._width,
            origin=self._coordinates.start,
        )
        return (
            Maximum(peak, method, np.inf) if found is None else Maximum(found[0], method, found[1])
        )


def _signed_coordinates(space: Space) -> Coordinates:
    """Coordinates in which sds take either sign and partial correlations are angles."""
    units, layout, ranges = space.problem.units, space.problem.layout, space.ranges
    lower, upper, start = ranges.lower.copy(), ranges.upper.copy(), units.start
    opened = ranges.free & (np.arange(layout.size) >= layout.effect_blocks[0].sds.start)
    for block in layout.effect_blocks:
        # A negative sd would turn the sign of a fixed correlation.
        opened[block.sds] &= not np.any(lower[block.partials][~ranges.free[block.partials]])
        lower[block.partials] = upper[block.partials] = np.arcsin(lower[block.partials])
    lower[opened], upper[opened] = -np.inf, np.inf
    coordinates = coordinates_for(units, Ranges(lower, upper, ranges.follows), start)
    steps = np.ones(layout.size)
    steps[ranges.free] = coordinates.steps
    for block in layout.effect_blocks:
        steps[block.sds] = np.where(opened, start, 1.0)[block.sds]
    return replace(coordinates, steps=steps[ranges.free])


def unsigned(layout: Layout, signed: Floats) -> tuple[Floats, Floats]:
    """The same covariances with positive sds and partial correlations, and their derivatives."""
    values, slopes = signed.copy(), np.ones(layout.size)
    for block in layout.effect_blocks:
        angles, width = signed[block.partials], len(block.columns)
        sign = np.where(signed[block.sds] < 0, -1.0, 1.0)
        values[block.sds], slopes[block.sds] = sign * signed[block.sds], sign
        # A negative cosine turns the rest of its row; a negative diagonal turns its column.
        for at, angle, (row, column) in zip(
            range(block.partials.start, block.partials.stop), angles, pairs(width), strict=True
        ):
            turn = sign[row] * sign[column]
            values[at], slopes[at] = turn * np.sin(angle), turn * np.cos(angle)
            sign[row] *= 1.0 if np.cos(angle) >= 0 else -1.0
    return values, slopes
