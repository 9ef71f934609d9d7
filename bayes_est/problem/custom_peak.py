"""The top of a user's own likelihood or posterior, on the scale of the reported quantities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.estimators.optimise import Optimum, maximise
from bayes_est.problem.target import Density

STEP = 1e-3
"""Differences of fourth order over this many natural units are right to about 12 digits."""


@dataclass(frozen=True)
class Peak:
    """The reported quantities at a maximum, with the ways in which each may have no estimate."""

    values: Floats
    errors: Floats
    unsearched: Mask
    """It depends on an element that was left out of the search."""
    undetermined: Mask
    diverging: Mask
    """Undetermined, along a direction that runs away."""
    at_edge: Mask
    """Diverging, but towards a finite limit."""


def find_top(density: Density, start: Floats, basis: Floats, kinked: bool) -> Optimum:
    """Maximise. If the top may lie on a kink, and does, measure its curvature more widely."""
    best = maximise(density, start, basis)
    if kinked and not (best.converged and not best.flat.size and _falls_as_told(density, best)):
        return maximise(density, best.x, basis, width=1.0)
    return best


def _falls_as_told(density: Density, best: Optimum) -> bool:
    """Whether a move of one standard error costs something like the half that it should."""
    falls = [2 * best.value - density(best.x + s)[0] - density(best.x - s)[0] for s in best.root.T]
    return all(0.3 < fall < 3 for fall in falls)


def describe(
    best: Optimum, start: Floats, units: Floats, report: Callable[[Floats], Floats]
) -> Peak:
    """Carry a maximum over to the reported quantities, by the delta method."""
    runaway = best.flat[:, best.runaway]
    travelled = runaway @ np.linalg.lstsq(runaway / units[:, None], (best.x - start) / units)[0]
    steps = STEP * units
    values, behind, ahead = report(best.x + np.outer([0, -1, 0.5], travelled)).T
    jacobian = _jacobian(report, best.x, steps)
    errors = best.standard_errors(jacobian)
    if runaway.size:
        # A probability that has rounded to 1 shows its dependence only further back.
        saturated = np.abs(jacobian) @ units <= 1e-9 * np.abs(values)
        jacobian[saturated] = _jacobian(report, best.x - travelled, steps)[saturated]
    diverging = best.diverging(jacobian)
    with np.errstate(invalid="ignore"):
        settles = np.abs(ahead - values) < 1e-3 * np.abs(values - behind)
    unsearched = jacobian[:, ~best.basis.any(axis=1)].any(axis=1)
    undetermined = best.undetermined(jacobian) | ~np.isfinite(values)
    return Peak(values, errors, unsearched, undetermined, diverging, diverging & settles)


def _jacobian(report: Callable[[Floats], Floats], x: Floats, steps: Floats) -> Floats:
    moves = np.diag(steps)
    near, far = (report(x + k * moves) - report(x - k * moves) for k in (1, 2))
    return np.nan_to_num((8 * near - far) / (12 * steps), posinf=0.0, neginf=0.0)
