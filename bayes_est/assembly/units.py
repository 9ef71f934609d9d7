"""Natural units and rough values for every parameter, read from the data.

Default priors, starting points and the optimiser's steps are all stated in these units, which is
why none of them depends on the units of the data.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.columns import UNITLESS, Columns, columns_of
from bayes_est.assembly.layout import EffectBlock, Layout, LinearPredictor, Scalar
from bayes_est.declarations.family import Scale
from bayes_est.declarations.links import IDENTITY, REAL, UNIT, find_link
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.records import INTERCEPT
from bayes_est.numerics.ranges import Ranges


@dataclass(frozen=True)
class Level:
    """One linear predictor, on its link's scale."""

    centre: float
    """Its rough average, offset apart."""
    unit: float
    """How far it might vary between rows."""
    step: float
    """A change in it that one row would notice."""
    offset: float = 0.0
    """The typical offset, which the coefficients must make up for."""


@dataclass(frozen=True)
class Units:
    """The scales of one model's data."""

    design: Design
    layout: Layout
    columns: list[Columns]
    fixed: Mapping[int, float]
    observed: float = 1.0
    """The share of rows that are not censored. The others hide part of the response's range."""

    def scale(self, element: int) -> Scale:
        """The response's size. Known errors count too, so a lucky sample cannot shrink it."""
        scales = self.columns[0].scales
        scale = scales[min(element, len(scales) - 1)] if scales else UNITLESS
        if scales and self.layout.link is IDENTITY:
            hidden = self._fixed_spread(self.layout.predictors[min(element, len(scales) - 1)])
            scale = replace(scale, sd=float(np.hypot(scale.sd / self.observed, hidden)))
        known = [self.fixed[at] for at in self.layout.with_role("scale") if at in self.fixed]
        if self.design.se is not None:
            known = [np.sqrt(self._average(self.design.se**2))]
        if not known or len(scales) > 1:
            return scale
        return replace(scale, sd=max(scale.sd, *known), residual=max(scale.residual, *known))

    def _average(self, column: Floats) -> float:
        return float(np.average(column, weights=self.design.weights))

    @cached_property
    def levels(self) -> list[Level]:
        return [self._level(lp) for lp in self.layout.predictors]

    def _level(self, lp: LinearPredictor) -> Level:
        scale = self.scale(lp.element)
        declared = lp.source > 0 or lp.parameter.start is not None
        value = lp.parameter.rough_value(scale) if declared else scale.mean
        low, high = find_link(lp.parameter.link).bounds if lp.link is IDENTITY else lp.link.bounds
        # An average on the edge of the range is moved in by half an observation.
        half = 0.5 / (self.columns[0].count + 1)
        value = (
            min(max(value, half), 1 - half) if (low, high) == UNIT and not 0 < value < 1 else value
        )
        centre = float(lp.link.forward(value if value > low else half))
        offset = self._typical_offset(lp, centre)
        if lp.link is IDENTITY and lp.source == 0:
            unit, step = scale.sd, scale.noise
        else:
            unit, step = 1.0 - float(np.log(self.observed)), 1.0
        # Under the identity link, the response's scale is already that of y less the offset.
        centre -= offset * (lp.link is not IDENTITY or not self.columns[lp.source].y.size)
        if not (lp.has_intercept or lp.skipped):
            offset *= self.constant(lp)[1]
            unit = float(np.hypot(unit, centre + offset))
        return Level(centre, unit, step, offset)

    def _typical_offset(self, lp: LinearPredictor, centre: float) -> float:
        """The constant offset that would give the same average parameter as the rows' own do."""
        if (offset := self.design.predictors[lp.source].offset) is None:
            return 0.0
        if lp.link is IDENTITY or np.ptp(offset) < 1e-9:
            return self._average(offset)
        from scipy.optimize import brentq

        def excess(typical: float) -> float:
            mean = self._average(lp.link.inverse(centre + offset - typical))
            return float(np.clip(lp.link.forward(mean) - centre, -1e3, 1e3))

        with np.errstate(all="ignore"):
            return brentq(excess, offset.min() - 1, offset.max() + 1, xtol=1e-13)

    def constant(self, lp: LinearPredictor) -> tuple[Floats, bool]:
        """The coefficients that come nearest to 1 in every row, and whether they reach it."""
        columns = self.columns[lp.source]
        nearest, residual = columns.basis.regress(
            np.eye(len(columns.x), 1) * np.sqrt(columns.count)
        )
        return nearest[:, 0], bool(columns.rms(residual)[0] < 1e-8)

    def _fixed_spread(self, lp: LinearPredictor) -> float:
        """The sd of the fixed coefficients' part, which the free ones may have to make up for."""
        columns = self.columns[lp.source]
        values = [self.fixed.get(at, 0.0) for at in range(lp.at.start, lp.at.stop)]
        return float(columns.rms(columns.x[1:, lp.skipped :] @ values))

    def sd_units(self, block: EffectBlock) -> Floats:
        """For each column of a block of effects, the sd that would explain all of the predictor."""
        term, unit = block.rows(self.design.predictors), self.levels[block.predictor].unit
        if term.is_basis:
            # The coefficients take up what the basis shares with their columns.
            own = self.design.predictors[block.source]
            has_intercept = own.columns[:1] == (INTERCEPT,)
            columns = columns_of(own.matrix, has_intercept, term.values, self.design.weights)
            if left := np.linalg.norm(columns.without_rounding(columns.least_squares[1])):
                return np.array([unit / left])
        if not term.is_grouping:
            return np.array([unit / (np.sqrt(self._average(np.sum(term.values**2, axis=1))) or 1)])
        if term.columns == (INTERCEPT,):
            return np.array([unit])
        has_intercept, values = term.columns[0] == INTERCEPT, block.centred(term.values)
        return (
            unit / columns_of(values, has_intercept, values[:, :0], self.design.weights).own_spread
        )

    @property
    def owned(self) -> Iterator[tuple[Scalar, Scale]]:
        """The parameters of terms and priors, each with the scale of its linear predictor."""
        for block in self.layout.parameter_blocks:
            level = self.levels[block.predictor]
            scale = Scale(level.centre, level.unit, level.step, self.columns[0].count)
            yield from ((scalar, scale) for scalar in block.scalars)

    def is_linear(self, lp: LinearPredictor) -> bool:
        """Whether least squares gives a rough fit of this predictor."""
        unbounded = lp.link is IDENTITY and find_link(lp.parameter.link).bounds == REAL
        return unbounded and lp.source == 0 and self.columns[0].y.size > 0

    @cached_property
    def origin(self) -> Floats:
        """Rough coefficients, and zero elsewhere. The row loop works in differences from them."""
        origin = np.zeros(self.layout.size)
        for lp, level in zip(self.layout.predictors, self.levels, strict=True):
            columns = self.columns[lp.source]
            if self.is_linear(lp):
                origin[lp.at] = columns.least_squares[0][:, lp.element]
            elif lp.has_intercept:
                origin[lp.at.start] = level.centre
            elif not lp.skipped:
                origin[lp.at] = level.centre * self.constant(lp)[0]
        return origin

    @cached_property
    def start(self) -> Floats:
        """A rough value of every parameter."""
        layout, start = self.layout, self.origin.copy()
        for scalar in layout.scalars:
            if scalar.parameter.role != "correlation":
                start[scalar.at] = scalar.parameter.rough_value(self.scale(scalar.element))
        if thresholds := layout.with_role("thresholds"):
            seen, levels = self.design.y[:, 0].astype(int), len(self.design.levels)
            counts = np.maximum(np.bincount(seen, self.design.weights, levels), 0.5)
            start[thresholds] = layout.link.forward(np.cumsum(counts)[:-1] / counts.sum())
            start[thresholds] += self.levels[0].offset
        for block in layout.effect_blocks:
            level = self.levels[block.predictor]
            start[block.sds] = 0.5 * self.sd_units(block) * level.step / level.unit
        for scalar, scale in self.owned:
            start[scalar.at] = scalar.parameter.rough_value(scale)
        return start

    @cached_property
    def ranges(self) -> Ranges:
        """Each parameter's own range, whatever its prior or fixed value."""
        layout = self.layout
        ends, follows = np.tile(REAL, (layout.size, 1)), np.zeros(layout.size, dtype=bool)
        for lp in layout.predictors:
            if lp.link is IDENTITY and self.design.predictors[lp.source].is_constant:
                ends[lp.at] = find_link(lp.parameter.link).bounds
        for scalar in [*layout.scalars, *(scalar for scalar, _ in self.owned)]:
            ends[scalar.at] = find_link(scalar.parameter.link).bounds
        for block in layout.effect_blocks:
            ends[block.sds, 0] = 0.0
        for matrix in layout.correlation_blocks:
            ends[matrix] = -1.0, 1.0
        follows[layout.with_role("thresholds")[1:]] = True
        return Ranges(ends[:, 0], ends[:, 1], follows)
