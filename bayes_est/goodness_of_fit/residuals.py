"""Quantile residuals, from each observation's rank among its replicates at one posterior draw.

Given a posterior draw, the data of a true model are one more simulation from it (Johnson 2007), so
any statistic that treats the data and the simulations alike has an exact reference distribution.
That holds with group effects too, where residuals about the posterior mean are too narrow.

A rank, or a run of tied ranks, is an interval of the normal distribution. Its scores are the means
of the Hermite polynomials over that interval, as in Neyman's smooth test. They average zero for
counts and under any censoring time, so no statistic needs a model of the censoring.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import sparse, special, stats

from bayes_est.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class Ranks:
    """How many of a batch's values in a row are below each one, and how many are not above it.

    Both are (batches, 1 + replicates, rows), with the data first.
    """

    below: Integers
    through: Integers

    @classmethod
    def of(cls, values: Floats) -> Self:
        by_row = np.ascontiguousarray(values.swapaxes(1, 2))
        order = by_row.argsort(axis=-1)
        ordered = np.take_along_axis(by_row, order, axis=-1)
        steps, places = ordered[..., 1:] > ordered[..., :-1], np.arange(1, values.shape[1])

        def before(steps: Mask) -> np.ndarray:
            """In sorted order, how many values precede each one's run of ties."""
            counts = np.zeros(order.shape, dtype=np.int16)
            np.maximum.accumulate(steps * places.astype(np.int16), axis=-1, out=counts[..., 1:])
            return counts

        def unsorted(counts: Integers) -> Integers:
            result = np.empty_like(counts)
            np.put_along_axis(result, order, counts, axis=-1)
            return np.ascontiguousarray(result.swapaxes(1, 2))

        after = before(steps[..., ::-1])[..., ::-1]
        return cls(unsorted(before(steps)), unsorted(values.shape[1] - after))

    def scores(self, degree: int) -> Floats:
        """The expected z, z² - 1, z³ - 3z or z⁴ - 6z² + 3 of each value's residual z."""
        count = self.below.shape[1]
        return _interval_means(count, degree).take(self.below * (count + 1) + self.through)

    @property
    def tied(self) -> float:
        """The chance that two of a row's values are equal, as counts and censored values can be."""
        return float(np.mean(self.through[0] - self.below[0]) - 1) / (self.below.shape[1] - 1)

    def randomised(self, rng: np.random.Generator) -> Floats:
        """(rows,): the data's residuals in the first batch, standard normal under a true model."""
        below, through = self.below[0, 0], self.through[0, 0]
        return special.ndtri(rng.uniform(below, through) / self.below.shape[1])


@cache
def _interval_means(count: int, degree: int) -> Floats:
    """A Hermite polynomial's mean between any two of the normal's `count`-quantiles."""
    shares = np.arange(count + 1) / count
    z = special.ndtri(shares[1:-1])
    integrals = np.pad(-special.eval_hermitenorm(degree - 1, z) * stats.norm.pdf(z), 1)
    widths = shares - shares[:, None]
    return (integrals - integrals[:, None]) / np.where(widths > 0, widths, np.inf)


def standardised(values: Floats) -> Floats:
    """With mean 0 and sd 1 along the last axis, or all 0 where they are equal but for rounding."""
    centred = values - values.mean(axis=-1, keepdims=True)
    sd = centred.std(axis=-1, keepdims=True)
    return centred / np.where(sd > 1e-13 * np.abs(values).max(axis=-1, keepdims=True), sd, np.inf)


def line_and_bend(x: Floats) -> tuple[Floats, Floats]:
    """Weights for a trend and for a curve along the last axis, from ranks so that no row rules.

    The bend has no part along x itself, and is 0 where x has only two values.
    """
    x = standardised(x).round(9)
    line = standardised(stats.rankdata(x, axis=-1))
    bend = line**2 - np.mean(line**2, axis=-1, keepdims=True)
    bend -= np.mean(bend * x, axis=-1, keepdims=True) * x
    return line, bend * (bend.std(axis=-1, keepdims=True) > 1e-6)


def trends(scores: Floats, weights: Floats) -> Floats:
    """(batches, 1 + replicates, k): weighted sums of the scores, in units of their sd.

    `weights` is (k, rows), or (batches, k, rows).
    """
    return _in_sds(scores @ weights.swapaxes(-1, -2))


def group_trends(scores: Floats, lines: Floats, codes: Integers) -> Floats:
    """(batches, 1 + replicates, k): how much the groups differ in each of k trends within them."""
    groups = np.unique(codes, return_inverse=True)[1]
    indicators = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    within = lines - (lines @ indicators.T / np.bincount(groups))[:, groups]
    by_row = np.ascontiguousarray(scores.reshape(-1, len(groups)).T)
    squares = np.transpose([np.sum((indicators * x @ by_row) ** 2, axis=0) for x in within])
    roots = np.sqrt(squares).reshape(*scores.shape[:2], -1)
    # Only an excess counts: under censoring the replicates' scores vary more than the data's.
    return np.maximum(_in_sds(roots - roots.mean(axis=1, keepdims=True)), 0)


def _in_sds(values: Floats) -> Floats:
    sd = np.sqrt(np.mean(values**2, axis=(0, 1)))
    return values / np.where(sd > 1e-9, sd, np.inf)
