"""The top of a user's own likelihood or posterior, on the scale of the reported quantities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.numerics.density import Density
from bayes_est.numerics.optimise import Optimum, maximise

STEP = 1e-3
"""Differences of fourth order over this many natural units are right to about 12 digits."""


@dataclass(frozen=True)
class Peak:
    """The reported quantities at a maximum, with the ways in which each may have no estimate."""

    values: Floats
    errors: Floats
    root: Floats
    """Of their covariance."""
    unsearched: Mask
    """It depends on an element that was left out of the search."""
    undetermined: Mask
    diverging: Mask
    """Undetermined, along a direction that runs away."""
    at_edge: Mask
    """Diverging, but towards a finite limit."""


def fit_scales(density: Density, start: Floats, scales: Mask) -> Floats:
    """The start with its scales fitted to the rest, whose natural units depend on them."""
    best = maximise(density, start, np.eye(len(start))[:, scales], tolerance=1e-3)
    return np.where(best.undetermined(np.eye(len(start))) | (not best.converged), start, best.x)


def find_top(density: Density, start: Floats, basis: Floats, origin: Floats | None) -> Optimum:
    """Maximise. If the top lies among kinks, measure its curvature over many of them."""
    best = maximise(density, start, basis, origin=origin)
    if _among_kinks(density, best.x, basis):
        return maximise(density, best.x, basis, width=1.0)
    return best


def _among_kinks(density: Density, x: Floats, basis: Floats) -> bool:
    """Whether the slopes change by jumps, and not in proportion to a small move."""
    # Irrational proportions keep the move off any ridge that round numbers would make.
    move = basis @ np.cos(1 + np.arange(basis.shape[1]))
    ends = [density(x + side * t * move) for t in (1e-6, 1e-4, 1e-2) for side in (1, -1)]
    if not all(np.isfinite(value) for value, _ in ends):
        return False
    slopes = np.array([gradient for _, gradient in ends]) @ basis
    turns = slopes[::2] - slopes[1::2]
    misses = np.linalg.norm(100 * turns[:-1] - turns[1:], axis=1)
    return bool(np.any(misses > 0.1 + 0.2 * np.linalg.norm(turns[1:], axis=1)))


def describe(
    best: Optimum, start: Floats, units: Floats, report: Callable[[Floats], Floats]
) -> Peak:
    """Carry a maximum over to the reported quantities, by the delta method."""
    runaway = best.flat[:, best.runaway]
    travelled = runaway @ np.linalg.lstsq(runaway / units[:, None], (best.x - start) / units)[0]
    steps = STEP * units
    values, behind, ahead = report(best.x + np.outer([0, -1, 0.5], travelled)).T
    jacobian = _jacobian(report, best.x, steps)
    errors, root = best.standard_errors(jacobian), jacobian @ best.root
    if runaway.size:
        # A probability that has rounded to 1 shows its dependence only further back.
        saturated = np.abs(jacobian) @ units <= 1e-9 * np.abs(values)
        jacobian[saturated] = _jacobian(report, best.x - travelled, steps)[saturated]
    diverging = best.diverging(jacobian)
    with np.errstate(invalid="ignore"):
        settles = np.abs(ahead - values) < 1e-3 * np.abs(values - behind)
    unsearched = jacobian[:, ~best.basis.any(axis=1)].any(axis=1)
    undetermined = best.undetermined(jacobian) | ~np.isfinite(values)
    return Peak(values, errors, root, unsearched, undetermined, diverging, diverging & settles)


def _jacobian(report: Callable[[Floats], Floats], x: Floats, steps: Floats) -> Floats:
    moves = np.diag(steps)
    near, far = (report(x + k * moves) - report(x - k * moves) for k in (1, 2))
    return np.nan_to_num((8 * near - far) / (12 * steps), posinf=0.0, neginf=0.0)
