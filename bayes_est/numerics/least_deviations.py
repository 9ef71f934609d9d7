"""Weighted least absolute deviations, as a linear programme.

The dual of minimising Σ w |y - Xb| is to maximise (wy)'a over 0 ≤ a ≤ 1 with (wX)'(a - 1/2) = 0.
A primal-dual interior-point method solves it in some twenty passes over the rows, however many
there are. Where the minimum is not unique it ends in the middle of the minimisers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats

_GAP = 1e-13
"""The share of the minimum that the duality gap must fall below."""
_MOST_STEPS = 200
_TO_BOUNDARY = 0.9995


def weighted_median(y: Floats, weights: Floats) -> float:
    """The median of the rows repeated by their weights: the midpoint, if there are two."""
    order = np.argsort(y)
    below = np.cumsum(weights[order])
    middle = [np.searchsorted(below, below[-1] / 2, side) for side in ("left", "right")]  # type: ignore[call-overload]
    return float(y[order[middle]].mean())


@dataclass(frozen=True)
class _Point:
    """An iterate, or a step from one. Both arrays are (2, rows), and positive at an iterate."""

    coefficients: Floats
    slack: Floats
    """a and 1 - a."""
    parts: Floats
    """The residuals' negative and positive parts."""

    @property
    def gap(self) -> float:
        return float(np.vdot(self.slack, self.parts))

    def towards(self, step: _Point) -> _Point:
        """As much of the step as keeps the slacks and the parts positive."""
        dual, primal = (
            _TO_BOUNDARY / max(_TO_BOUNDARY, -np.min(change / value))
            for value, change in ((self.slack, step.slack), (self.parts, step.parts))
        )
        return _Point(
            self.coefficients + primal * step.coefficients,
            self.slack + dual * step.slack,
            self.parts + primal * step.parts,
        )


def _advance(x: Floats, point: _Point) -> _Point:
    """Mehrotra's predictor and corrector, which share one weighted cross-product."""
    ratio = point.parts / point.slack
    weight = 1 / ratio.sum(axis=0)
    inverse = np.linalg.pinv((x.T * weight) @ x, rcond=1e-15, hermitian=True)

    def newton(products: Floats | float) -> _Point:
        """The step after which slack times parts would be `products`."""
        wanted = products / point.slack - point.parts
        pull = wanted[0] - wanted[1]
        coefficients = inverse @ ((weight * pull) @ x)
        slack = np.outer([1.0, -1.0], weight * (pull - x @ coefficients))
        return _Point(coefficients, slack, wanted - ratio * slack)

    guess = newton(0.0)
    centring = (point.towards(guess).gap / point.gap) ** 3 * point.gap / point.slack.size
    return point.towards(newton(centring - guess.slack * guess.parts))


def least_deviations(x: Floats, y: Floats, weights: Floats) -> Floats:
    """The b that minimises Σ weights |y - x b|, for columns of full rank; NaN if none is found."""
    # Orthonormal columns and least-squares residuals make the problem free of units and origins.
    basis, triangle = np.linalg.qr(x * weights[:, None])
    fitted = (weights * y) @ basis
    residual = weights * y - basis @ fitted
    parts = np.maximum([-residual, residual], 0) + np.abs(residual).mean()
    point = _Point(fitted, np.full(parts.shape, 0.5), parts)
    for _ in range(_MOST_STEPS):
        if point.gap <= _GAP * point.parts.sum():
            return np.linalg.solve(triangle, point.coefficients)
        point = _advance(basis, point)
    return np.full(x.shape[1], np.nan)
