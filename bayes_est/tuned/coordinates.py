"""Coordinates in which a formula model is well scaled, whatever the units and the collinearity.

A point x becomes the parameters in two steps. `constrain` maps it into the ranges. Then a linear
map turns the unbounded coefficients from orthonormal directions of the design into differences
from the origin. A bounded coefficient keeps its own value, and the unbounded ones move to make up
for it, so that a bound does not bend the posterior.
"""

from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.units import Units
from bayes_est.engine.affine import affine
from bayes_est.engine.constrain import constrain
from bayes_est.engine.probe import Probe
from bayes_est.numerics.density import Density
from bayes_est.numerics.qr import find_basis
from bayes_est.numerics.ranges import Ranges


@dataclass(frozen=True)
class Coordinates:
    """The map from x to ``parameters - origin``."""

    ranges: Ranges
    mix: Floats
    mix_centre: Floats
    origin: Floats
    shift: Floats
    """What the rows must still subtract from a bounded coefficient."""
    start: Floats
    steps: Floats
    """A natural step in each coordinate of x."""

    def mixed(self, inner: Density) -> Density:
        padded = np.pad(self.mix_centre, (0, inner.size - len(self.mix_centre)))
        return affine(inner, padded, self.mix)

    def stack(self, inner: Density, jacobian: bool) -> Density:
        return constrain(self.mixed(inner), self.ranges, jacobian)

    @property
    def probe(self) -> Probe:
        """The map itself, with its derivative."""
        return Probe(lambda foot: self.stack(foot, jacobian=False), len(self.origin))

    def locate(self, values: Floats) -> Floats:
        """The x that gives these parameters."""
        unmixed = np.linalg.solve(self.mix, values - self.origin - self.mix_centre)
        return self.ranges.coordinates(unmixed)


def coordinates_for(units: Units, ranges: Ranges, start: Floats) -> Coordinates:
    """Coordinates for these ranges, which begin at `start` moved inside them."""
    layout, unbounded = units.layout, ranges.unbounded
    mix, natural = np.eye(layout.size), np.full(layout.size, np.inf)
    is_coefficient = np.arange(layout.size) < layout.predictors[-1].at.stop
    thresholds = layout.with_role("thresholds")
    floating = np.isinf([ranges.lower[thresholds], ranges.upper[thresholds]]).all()

    for lp, level in zip(layout.predictors, units.levels, strict=True):
        columns = units.columns[lp.source]
        natural[lp.at] = level.step / columns.own_spread[lp.skipped :]
        # Where thresholds can shift together, they stand in for the intercept's column.
        allowed = np.concatenate([[floating] * lp.skipped, unbounded[lp.at]]).astype(bool)
        basis = columns.basis if allowed.all() else find_basis(columns.x, allowed)
        block = np.diag(np.where(allowed, level.step / columns.own_spread, 1.0))
        if not basis.kept.all():
            block[:, ~basis.kept] -= basis.regress(columns.x @ block[:, ~basis.kept])[0]
        block[np.ix_(basis.kept, basis.kept)] = level.step * np.sqrt(columns.count) * basis.inverse
        mix[lp.at, lp.at] = block[lp.skipped :, lp.skipped :]
        if lp.skipped:
            mix[thresholds, lp.at] = -block[0, 1:]

    shift = np.where(is_coefficient & ~unbounded, units.origin, 0.0)
    start = _inside(np.where(is_coefficient & unbounded, 0.0, start), ranges, natural)
    with np.errstate(all="ignore"):
        stretch = 1 / (1 / (start - ranges.lower) + 1 / (ranges.upper - start))
        steps = np.where(is_coefficient & ~unbounded, np.minimum(1, natural / stretch), 1.0)
    centre, origin, x = shift - mix @ shift, units.origin - shift, ranges.coordinates(start)
    return Coordinates(ranges, mix, centre, origin, shift, x, steps[ranges.free])


def _inside(values: Floats, ranges: Ranges, natural: Floats) -> Floats:
    """Values within their ranges: one outside is put a modest way from the nearer end."""
    values = values.copy()
    for at, (low, high) in enumerate(zip(ranges.lower, ranges.upper, strict=True)):
        low = max(low, values[at - 1]) if ranges.follows[at] else low
        if not low < values[at] < high:
            end, side = (low, 1) if values[at] <= low else (high, -1)
            reach = natural[at] if np.isfinite(natural[at]) else abs(end) or 1.0
            values[at] = end + side * min(reach / 10, (high - low) / 4)
    return values
