"""Control variates for the tails and the spread of a quantity, along the direction that moves it.

Let z = a·x be a linear function of the position whose ranks follow the quantity's, and s the score
along a direction that moves z by one. For any continuous g, ``g'(z) + g(z) s`` has mean zero. If g
solves Stein's equation for a normal, ``g' - z g = 1[z ≤ t] - Φ(t)``, that term is the indicator
itself on a normal posterior, where s = -z, and follows it closely on others. How well z and s were
chosen decides how much noise goes, and not whether the terms have mean zero.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, ndtr, ndtri

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.estimators.lms.cross_fit import DRAWS_PER_TERM, RIDGE, cut_folds, sum_of_others
from bayes_est.sampling.draws import Draws

LEAST_DRAWS = 400
LEAST_EXPLAINED = 0.6
"""A linear function that explains less of a quantity's variance says little about its tails."""
LINEAR = 1e-9
"""The share of a linear function's variance that rounding leaves unexplained."""
REFITS = 3
BEND_WIDTH, MOST_BEND = 3.0, 0.8
SINGLE = np.float32
"""Enough for terms of order one, and twice as fast."""

ROOT_TWO_PI = np.sqrt(2 * np.pi)
TABLE_START, PER_UNIT = 8, 512
_GRID = np.arange(-TABLE_START, 40, 1 / PER_UNIT)
_MILLS = (ROOT_TWO_PI / 2 * erfcx(_GRID / np.sqrt(2))).astype(SINGLE)


@dataclass(frozen=True)
class Projection:
    """Each array is (quantities, draws), except `rows`, which says whose they are."""

    rows: Integers
    z: Floats
    """Near to standard normal."""
    score: Floats
    scale: Floats
    """The score along the direction that leaves z alone and best foretells its spread, as log σ
    does for a regression's coefficients."""
    radial: Floats
    """The Stein term of a stretch of all that is not z. It foretells the score of a log σ."""
    misfit: Floats
    """How far each z is from the z of the quantity's own rank."""

    def with_negatives(self, quantities: int) -> Projection:
        """For all the `quantities` followed by their negatives, whose lower tails are the upper."""
        signed = (np.concatenate([each, -each]) for each in (self.z, self.score))
        same = (np.concatenate([each, each]) for each in (self.scale, self.radial, self.misfit))
        return Projection(np.r_[self.rows, self.rows + quantities], *signed, *same)

    def tail_table(self, below: Mask, t: Floats) -> tuple[Floats, Floats, Floats]:
        """The regression of events that resemble z ≤ t; and z's density at t, with its error."""
        z, at, table = self.z, t[:, None].astype(SINGLE), self._table(below)
        inside = (z <= at).astype(SINGLE)
        centred, sign = inside - ndtr(at), 2 * inside - 1
        # Mills's ratio of the tail that lies away from t, with the sign of t - z.
        mills = sign * _mills(-sign * z)
        g, pull = mills * centred, mills * (z + self.score)
        stein = np.multiply(centred, 1 + pull, out=table[:, 4])
        np.add((z - at) * stein, g, out=table[:, 5])
        np.multiply(g * z, self.scale, out=table[:, 6])
        np.multiply(g, self.radial, out=table[:, 7])
        normal = np.exp(-t * t / 2) / ROOT_TWO_PI
        doubt = 2 * np.sqrt(np.vecdot(pull, pull)) / z.shape[1]
        return table, normal * (1 + pull.mean(axis=1)), normal * doubt

    def spread_table(self, squares: Floats) -> Floats:
        """The regression of series that resemble the square of a curve of z."""
        z, s, table = self.z, self.score, self._table(squares)
        root = np.sqrt(1 + z * z)
        table[:, 4], table[:, 5] = z / root + root * s, (1 / (root * root) + z * s) / root
        table[:, 6], table[:, 7] = z * z * self.scale, z * self.radial
        return table

    def _table(self, series: np.ndarray) -> np.ndarray:
        """What `corrected_by_own_terms` takes, with the first two of six terms filled in."""
        table = np.empty((len(series), 8, series.shape[1]), SINGLE)
        table[:, 0], table[:, 1] = series, 1
        table[:, 2], table[:, 3] = self.score, 1 + self.z * self.score
        return table


@dataclass(frozen=True)
class Normal:
    """Quantities ``mean + sd z`` so near to normal that Stein's term needs no regression.

    Each estimate is then the normal's own, plus a small multiple of the gap z + s.
    """

    rows: Integers
    mean: Floats
    sd: Floats
    z: Floats
    gap: Floats

    def estimates(self, tail: float) -> tuple[Floats, np.ndarray]:
        """(3, quantities): the lower end, the upper end and the sd; and each draw's part."""
        t = float(ndtri(tail))
        parts = np.empty((3, *self.z.shape), SINGLE)
        for part, z in zip(parts, (self.z, -self.z), strict=False):
            inside = (z <= t).astype(SINGLE)
            g = np.abs(inside - tail) * _mills((1 - 2 * inside) * z)
            part[:] = g * self.gap * float(ROOT_TWO_PI * np.exp(t * t / 2))
        parts[2] = self.z * self.gap / 2
        parts *= self.sd[:, None].astype(SINGLE)
        plain = np.array([self.mean + t * self.sd, self.mean - t * self.sd, self.sd])
        return plain + parts.mean(axis=2), parts


def _mills(z: Floats) -> Floats:
    """(1 - Φ(z)) / φ(z) to four digits, from a table, which is many times faster than erfcx."""
    return _MILLS.take((z * PER_UNIT + (TABLE_START * PER_UNIT + 0.5)).astype(np.intp), mode="clip")


class Projector:
    """Finds projections for any functions of a fit's draws. With no usable scores it finds none."""

    def __init__(self, draws: Draws) -> None:
        total, size = draws.values[0].size, draws.position.shape[2]
        fitting = (width for width in (size, draws.lead) if width <= total // DRAWS_PER_TERM)
        size = min(size, next(fitting, 0)) if total >= LEAST_DRAWS and not draws.divergences else 0
        x, s = (each[..., :size].reshape(total, size) for each in (draws.position, draws.score))
        self.usable = bool(size and np.isfinite(np.vdot(x, s)) and (x[0] != x[-1]).any())
        if not self.usable:
            return
        self._x, self._s = x - x.mean(axis=0), s
        self._folds = folds = cut_folds(*draws.values.shape[1:])
        self._stretch = (np.vecdot(self._x, s) + size - 1).astype(SINGLE)
        sums = sum_of_others(np.stack([s[fold].sum(axis=0) for fold in folds]))
        self._mean_s = sums / np.array([[total - len(s[fold])] for fold in folds])
        grams = sum_of_others(np.stack([s[fold].T @ s[fold] for fold in folds]))
        self._on_s = _inverse(grams - sums[..., None] * self._mean_s[:, None])
        self._on_x = _inverse(self._x.T @ self._x)

    def __call__(
        self, standard: Floats, calm: float = 0.0
    ) -> tuple[Projection | None, Normal | None]:
        """For those of the standardised rows, (quantities, draws), that have one.

        A linear function whose z + s has an sd below `calm` is `Normal` instead.
        """
        if not self.usable:
            return None, None
        rows, a, misfit = self._directions(standard)
        if not len(rows):
            return None, None
        z = a @ self._x.T
        # On a normal posterior z is exactly its mean less a multiple of the scores.
        v = -self._on_scores(z)
        variances = np.vecdot(a, v)[..., None]
        sd = np.sqrt(np.where((variances > 0).all(axis=0), variances.mean(axis=0), np.nan))
        a, v, z = a / sd, v * (sd / variances), z / sd
        z, score = z.astype(SINGLE), self._along(v)
        gap = z + score
        centre = gap.mean(axis=1, keepdims=True)
        gap -= centre
        normal, near = None, np.vecdot(gap, gap) < calm**2 * z.shape[1]
        if near.any() and (near := near & ~misfit.any(axis=1)).any():
            normal = Normal(
                rows[near], (sd * centre)[near, 0], sd[near, 0], (z - centre)[near], gap[near]
            )
            if near.all():
                return None, normal
            rows, a, z, score, centre, sd, misfit = (
                each[~near] for each in (rows, a, z, score, centre, sd, misfit)
            )
            v = v[:, ~near]
        radial = self._stretch - z * score
        z, score, rate = _unskewed(z - centre, score)
        w = self._on_scores(z * (z + score))
        scale = self._along(w - np.vecdot(a, w)[..., None] * v)
        return Projection(
            rows, z, score, scale, radial, misfit * (rate / sd.astype(SINGLE))
        ), normal

    def _on_scores(self, rows: Floats) -> Floats:
        """(folds, quantities, coordinates): slopes on the scores, fitted to the other folds."""
        products = sum_of_others(np.stack([rows[:, at] @ self._s[at] for at in self._folds]))
        sums = sum_of_others(np.stack([rows[:, at].sum(axis=1) for at in self._folds]))
        return (products - sums[..., None] * self._mean_s[:, None]) @ self._on_s

    def _along(self, directions: Floats) -> Floats:
        return np.hstack(
            [v @ self._s[at].T for v, at in zip(directions, self._folds, strict=True)], dtype=SINGLE
        )

    def _directions(self, standard: Floats) -> tuple[Integers, Floats, Floats]:
        """A curve such as exp is undone by refitting to the last fit, put in the true order."""
        products = standard @ self._x
        a = products @ self._on_x
        kept = np.vecdot(a, products) > (1 - LINEAR) * (standard.shape[1] - 1)
        curved = np.flatnonzero(~kept)
        misfit = np.zeros(standard.shape, SINGLE)
        if len(curved):
            # Clipping keeps a long tail from hiding the direction.
            target = np.clip(standard[curved], -2, 2)
            products = target @ self._x
            a[curved] = products @ self._on_x
            explained = np.vecdot(a[curved], products) / target.shape[1]
            curved = curved[explained > LEAST_EXPLAINED * target.var(axis=1)]
        if len(curved):
            kept[curved] = True
            order, target = np.argsort(standard[curved], axis=1), standard[curved]
            for refit in range(REFITS + 1):
                if refit:
                    a[curved] = target @ self._x @ self._on_x
                z = a[curved] @ self._x.T
                np.put_along_axis(target, order, np.sort(z, axis=1), axis=1)
            misfit[curved] = np.abs(z - target)
        return np.flatnonzero(kept), a[kept], misfit[kept]


def _unskewed(z: Floats, score: Floats) -> tuple[Floats, Floats, Floats]:
    """An increasing curve of z that is nearer to normal, its score, and its derivative.

    Stein's identity gives the skewness, and then the new centre and scale, with no noise on a
    normal posterior. The curve is a hyperbola, so that it magnifies no tail without limit.
    """
    squares = z * z
    skewness = np.vecdot(squares - 1, z + score) * z.shape[1] ** 0.5 / np.vecdot(z, z) ** 1.5
    bend = -MOST_BEND * np.tanh(skewness * BEND_WIDTH / (3 * MOST_BEND))[:, None]
    root = np.sqrt(squares + BEND_WIDTH**2)
    rate = 1 + bend * z / root
    score = (score - bend * BEND_WIDTH**2 / (root * root * root * rate)) / rate
    z = z + bend * root
    z -= z.mean(axis=1, keepdims=True)
    centred = score - score.mean(axis=1, keepdims=True)
    sd = (np.vecdot(z, z) / np.vecdot(centred, centred))[:, None] ** 0.25
    z, score = z / sd, score * sd
    return z - (z + score).mean(axis=1, keepdims=True), score, rate / sd


def _inverse(gram: Floats) -> Floats:
    """With a ridge that serves collinear columns."""
    ridge = RIDGE * np.diagonal(gram, axis1=-2, axis2=-1) + 1e-100
    return np.linalg.inv(gram + ridge[..., None] * np.eye(gram.shape[-1]))
