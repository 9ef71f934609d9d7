"""Stein terms, whose posterior means are zero.

For a smooth function h of the unconstrained draw z with score s, each ``h s_i + ∂h/∂z_i`` is such
a term (Mira, Solgi and Imparato, 2013). Order one takes h = 1, order two takes each h = z_j, and
order three takes curves of each z_j.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.sampling.draws import MAX_TERMS, MAX_WITH_BENDS


@dataclass(frozen=True)
class Step:
    """Some further terms, as rows that are built when they are wanted."""

    order: int
    build: Callable[[], Floats]


def steps(position: Floats, score: Floats, lead: int, most: int) -> list[Step]:
    """At most so many terms of draws shaped (draws, coordinates), the plainest first.

    The scores come first, then the squares, then the products of pairs. Each of those steps takes
    every coordinate if it can, and the first `lead` otherwise. Twists and bends follow only where
    they can take every coordinate, since they cannot make up for missing ones.
    """
    size, budget = position.shape[1], min(most, MAX_TERMS)

    def fitting(count: Callable[[int], int]) -> int:
        return next((width for width in (size, lead) if count(width) <= budget), 0)

    linear = fitting(lambda width: width)
    squared = min(linear, fitting(lambda width: linear + width + (width < size)))
    used = linear + squared + (squared < size)
    paired = min(squared, fitting(lambda width: used + width * (width - 1) // 2))
    if not size or not np.isfinite(np.vdot(position, score)):
        return []

    terms, bending = _Terms(position, score, linear, squared, paired), min(budget, MAX_WITH_BENDS)
    possible = [
        (1, lambda: terms.s, linear > 0),
        (2, terms.squares, used <= budget),
        (2, terms.pairs, paired > 1),
        (2, terms.twists, size > 1 and size + size**2 <= budget),
        (3, terms.hinges, size + 2 * size**2 <= bending),
        (3, terms.ramps, size + 3 * size**2 <= bending),
    ]
    return [Step(order, build) for order, build, fits in possible if fits]


@dataclass(frozen=True)
class _Terms:
    position: Floats
    score: Floats
    linear: int
    squared: int
    paired: int

    @cached_property
    def s(self) -> Floats:
        return np.ascontiguousarray(self.score[:, : self.linear].T)

    @cached_property
    def z(self) -> Floats:
        # A shift adds multiples of the scores, so it changes the conditioning and not the fit.
        z = np.ascontiguousarray(self.position[:, : self.squared].T)
        return z - z.mean(axis=1, keepdims=True)

    def squares(self) -> Floats:
        terms = self.z * self.s[: self.squared] + 1
        position, score = self.position[:, self.squared :], self.score[:, self.squared :]
        if not position.size:
            return terms
        # One term for all the other coordinates follows their spread, and so the scale parameters.
        # Their scores are not terms, so centring them on the draws would bias it.
        return np.vstack([terms, np.vecdot(position, score) + position.shape[1]])

    @cached_property
    def _products(self) -> tuple[Floats, Floats]:
        z, s = self.z[: self.paired], self.s[: self.paired]
        above, below = (
            np.vstack([first[i] * second[i + 1 :] for i in range(self.paired)])
            for first, second in ((z, s), (s, z))
        )
        return above, below

    def pairs(self) -> Floats:
        return np.add(*self._products)

    def twists(self) -> Floats:
        """These vanish on a whitened normal posterior, and follow the curve of a narrow ridge."""
        return np.subtract(*self._products)

    @cached_property
    def _standard(self) -> tuple[Floats, Floats, Floats]:
        """Each coordinate in its sds, u; then sqrt(1 + u²), and the derivative of u."""
        sd = self.z.std(axis=1, keepdims=True)
        rate = 1 / np.where(sd > 0, sd, 1.0)
        u = self.z * rate
        return u, np.sqrt(1 + u * u), rate

    def _bends(self, h: Floats, slope: Floats) -> Floats:
        terms = h[:, None] * self.s
        terms[np.diag_indices(len(h))] += slope
        return terms.reshape(-1, h.shape[1])

    def hinges(self) -> Floats:
        """Bends grow no faster than z, where squares and cubes would magnify the rarest draws."""
        u, root, rate = self._standard
        return self._bends(root, rate * u / root)

    def ramps(self) -> Floats:
        u, root, rate = self._standard
        return self._bends(u / root, rate / (root * root * root))
