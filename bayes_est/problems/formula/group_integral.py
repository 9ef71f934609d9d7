"""The likelihood of a few rows at many draws, with some group effects integrated out.

The effects are u = Γ b for a standard normal b. Laplace's method is exact for a Gaussian
likelihood. For any other it places a lattice of importance samples, shifted at random, which is the
trapezoid rule where the integrand is smooth and is unbiased where it is not. A posterior draw that
has seen the rows shifts the lattice onto its own effects, and the reciprocal is then unbiased too.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.kernels.row_kernel import RowKernel

MOST_STEPS, SETTLED = 40, 0.01
DIFFERENCE = 1e-3
"""The step that gives the rows' curvature, in a predictor's own units."""
LOGISTIC_SCALE = 0.62
"""Of the samples about the mode, in Laplace's sds. Their sd is then an eighth larger."""
LATTICES = ((13, 1), (55, 34), (101, 40))
"""Korobov's count and generator, for one effect, for two, and for more or a rough integrand."""


@dataclass(frozen=True)
class GroupIntegral:
    """n rows and d effects, at m draws."""

    kernel: RowKernel
    smooth_kernel: RowKernel
    data: list[Floats]
    counts: Floats
    etas: list[Floats]
    """Each linear predictor without these effects, (n, m)."""
    scalars: list[Floats]
    columns: dict[int, Floats]
    """The effects' (n, d) columns in each predictor that has any."""
    steps: list[float]
    factor: Floats
    """Γ, (m, d, d)."""

    def exact(self) -> Floats:
        """The log of the integral, for a log density that is quadratic in the effects."""
        _, slope, strength, axes = self._local(np.zeros(self.factor.shape[:2]), 1.0)
        value = self._at(self.kernel, _newton(slope, strength, axes))
        return value - np.log(strength).sum(axis=1) / 2

    def sampled(self, rng: np.random.Generator, own: Floats | None, rough: bool) -> Floats:
        """The log of an estimate. `own` are the effects, (m, d), of draws that saw the rows."""
        mode, strength, axes = self._mode()
        size = mode.shape[1]
        count, generator = LATTICES[min(size - 1 + rough, 2)]
        scale = LOGISTIC_SCALE * (1 + rough / size) / np.sqrt(strength)
        if own is None:
            first = rng.logistic(size=mode.shape)
        else:
            b = np.linalg.solve(self.factor, own[..., None])[..., 0]
            first = np.vecmat(b - mode, axes) / scale
        shift, total = special.expit(first), np.full(len(mode), -np.inf)
        stride = np.array([pow(generator, k, count) for k in range(size)]) / count
        for k in range(count):
            t = special.logit((shift + k * stride) % 1) if k else first
            value = self._at(self.kernel, mode + np.matvec(axes, scale * t))
            value += np.sum(np.abs(t) + 2 * np.log1p(np.exp(-np.abs(t))), axis=1)
            total = np.logaddexp(total, np.where(np.isnan(value), -np.inf, value))
        return total + np.log(scale / math.sqrt(2 * math.pi)).sum(axis=1) - math.log(count)

    def _mode(self) -> tuple[Floats, Floats, Floats]:
        """Newton's method for all the draws at once. A step that fails is tried again shorter."""
        b, length = np.zeros(self.factor.shape[:2]), np.ones((len(self.factor), 1))
        best = self._local(b, DIFFERENCE)
        for _ in range(MOST_STEPS):
            step = length * _newton(*best[1:])
            if not np.any(np.vecdot(step, best[1]) > SETTLED):
                break
            trial = self._local(b + step, DIFFERENCE)
            better = trial[0] >= best[0]
            b[better] += step[better]
            for kept, new in zip(best, trial, strict=True):
                kept[better] = new[better]
            length = np.where(better[:, None], np.minimum(2 * length, 1), length / 4)
        return b, *best[2:]

    def _etas(self, b: Floats) -> list[Floats]:
        u = np.matvec(self.factor, b).T
        return [
            x + self.columns[p] @ u if p in self.columns else x for p, x in enumerate(self.etas)
        ]

    def _at(self, kernel: RowKernel, b: Floats) -> Floats:
        rows = kernel.log_density(self._etas(b), self.scalars, self._prepared(kernel))
        return self.counts @ rows - np.vecdot(b, b) / 2

    def _prepared(self, kernel: RowKernel) -> list[Floats]:
        return [column[:, None] for column in kernel.prepare(self.data)]

    def _local(self, b: Floats, difference: float) -> tuple[Floats, Floats, Floats, Floats]:
        """The log integrand, its slope, and its curvature's eigenvalues (at least 1) and axes."""
        kernel, etas, size = self.smooth_kernel, self._etas(b), b.shape[1]
        data, counts = self._prepared(kernel), self.counts[:, None]
        rows, scores = kernel.scores(etas, self.scalars, data)
        slope, curvature = np.zeros_like(b), np.zeros((len(b), size * size))
        for p, z in self.columns.items():
            slope += scores[p].T @ (counts * z)
            step = difference * self.steps[p]
            ahead = kernel.scores([*etas[:p], etas[p] + step, *etas[p + 1 :]], self.scalars, data)[
                1
            ]
            for q, other in self.columns.items():
                pairs = (z[:, :, None] * other[:, None]).reshape(len(z), -1)
                curvature += (scores[q] - ahead[q]).T @ (counts / step * pairs)
        curvature = self.factor.mT @ curvature.reshape(-1, size, size) @ self.factor
        slope = np.vecmat(slope, self.factor) - b
        usable = np.isfinite(curvature).all(axis=(1, 2)) & np.isfinite(slope).all(axis=1)
        curvature[~usable], slope[~usable] = 0.0, 0.0
        strength, axes = np.linalg.eigh(curvature)
        value = np.where(usable, self.counts @ rows - np.vecdot(b, b) / 2, -np.inf)
        return value, slope, 1 + np.maximum(strength, 0), axes


def _newton(slope: Floats, strength: Floats, axes: Floats) -> Floats:
    return np.matvec(axes, np.vecmat(slope, axes) / strength)
