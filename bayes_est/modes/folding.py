"""Several modes laid over each other, so that one chain samples them all with their true weights.

Smooth shares ``w_k(x)`` that sum to one split the posterior p into a part for each mode. Each part
is whitened by its own map ``x_k(z)``, and NUTS samples their sum,

    q(z) = Σ_k p(x_k(z)) w_k(x_k(z)) |dx_k / dz|,

which has one mode. Choosing k in proportion to its term, and taking ``x_k(z)``, gives a draw from p
exactly, whatever the shares and the maps. The method is known as a Warp-U transformation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.engine.affine import affine
from bayes_est.engine.mixture import Partition, mixture
from bayes_est.modes.search import towards
from bayes_est.modes.weights import log_mass
from bayes_est.numerics.density import Density
from bayes_est.numerics.optimise import Optimum
from bayes_est.numerics.ranges import Ranges
from bayes_est.numerics.target import Reported, Target

STEP = 0.05
"""Of a difference, in a mode's sds."""


def partition_of(
    modes: Sequence[Optimum], ranges: Ranges, values_at: Callable[[Floats], Floats], follow: int = 0
) -> Partition:
    """Shares from each mode's curvature, for the values within `ranges` that x stands for.

    The first `follow` coordinates have one mode given the rest. Their scale then changes with the
    rest, as no normal's does, so they play no part if the rest can tell the modes apart.
    """
    alone = replace(ranges, follows=np.zeros_like(ranges.follows))
    points = [mode.x + np.vstack([0 * mode.x, STEP * mode.root.T]) for mode in modes]
    moved = np.array([[alone.coordinates(values_at(x)) for x in own] for own in points])
    for first in (follow, 0):
        own = moved[..., first:]
        places, roots = own[:, 0], np.linalg.qr((own[:, 1:] - own[:, :1]) / STEP, mode="r").mT
        apart = np.linalg.norm(np.linalg.solve(roots, (places - places[:, None]).mT), axis=1)
        if np.all(np.maximum(apart, apart.T) + 2 * np.eye(len(modes)) > 1):
            break
    size, used = len(ranges.lower), np.flatnonzero(ranges.free)[first:]
    centres, whiteners = np.zeros((len(modes), size)), np.zeros((len(modes), size, size))
    centres[:, used], whiteners[:, used[:, None], used] = places, np.linalg.inv(roots)
    heights = [log_mass(mode) for mode in modes] - np.linalg.slogdet(roots)[1]
    return Partition(ranges.lower, ranges.upper, centres, whiteners, heights)


def fold(parts: Sequence[Target], units: Floats, chains: int, rng: np.random.Generator) -> Target:
    """One target from a target for each mode's part. `units` are a natural step in each of x."""
    aligned = [replace(part, basis=_symmetric(part.basis, units)) for part in parts]
    whitened = [affine(part.density, part.centre, part.basis) for part in aligned]
    volumes = np.array([np.linalg.slogdet(part.basis)[1] for part in aligned])
    density = mixture(whitened, volumes)
    origin = np.zeros(density.size)
    floor = density(origin)[0] - 20 - 8 * density.size
    moves = 2 * rng.standard_normal((chains, density.size))
    starts = np.array([towards(lambda z: density(z)[0], origin, move, floor) for move in moves])
    report = _Unfolding(aligned, whitened, volumes)
    middle = report(origin[None], origin[None], rng).smoothed
    report = replace(report, middle=0.0 if middle is None else middle)
    return Target(density, origin, np.eye(len(units)), False, starts, report, parts[0].smooth)


def _symmetric(basis: Floats, units: Floats) -> Floats:
    """The root of the same covariance that turns least, so that like tails fall on each other."""
    left, sizes, _ = np.linalg.svd(basis / units[:, None])
    return units[:, None] * (left * sizes) @ left.T


@dataclass(frozen=True)
class _Unfolding:
    """From draws of z to a draw of each quantity, and to its mean over the choice of a mode."""

    parts: Sequence[Target]
    whitened: Sequence[Density]
    volumes: Floats
    middle: Floats | float = 0.0
    """Roughly the quantities' means, about which their squares keep their digits."""

    @np.errstate(all="ignore")
    def __call__(self, z: Floats, score: Floats, rng: np.random.Generator) -> Reported:
        found = [[density(point) for point in z] for density in self.whitened]
        logp = np.array([[value for value, _ in each] for each in found]) + self.volumes[:, None]
        shares = np.nan_to_num(special.softmax(logp, axis=0))
        chosen = np.sum(np.cumsum(shares, axis=0)[:-1] <= rng.random(len(z)), axis=0)
        sums: Floats = np.zeros((4, 1, 1))
        for k, (part, share) in enumerate(zip(self.parts, shares, strict=True)):
            lead, x, slope = len(part.basis), z.copy(), np.array([each for _, each in found[k]])
            x[:, :lead] = z[:, :lead] @ part.basis.T
            slope[:, :lead] = np.linalg.solve(part.basis.T, slope[:, :lead].T).T
            own = part.report(x + part.centre, slope, rng)
            smoothed = own.values if own.smoothed is None else own.smoothed
            terms = [
                np.where(chosen == k, own.values, 0.0),
                np.where(share > 0, share * smoothed, 0.0),
                np.where(share > 0, share * (own.values - self.middle) ** 2, 0.0),
                np.where(k == 0, own.values, 0.0),
            ]
            sums = sums + np.array(terms)
        sums[2] -= (sums[0] - self.middle) ** 2
        return Reported(sums[0], sums[1], sums[2:])
