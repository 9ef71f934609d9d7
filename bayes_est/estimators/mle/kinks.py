"""The MLE where a row's log density has a kink in the response's predictor, as Laplace's has.

The maximum lies on kinks, where the curvature is zero or infinite and says nothing of the errors.
"""

from dataclasses import replace

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.numerics.density import Density
from bayes_est.numerics.optimise import Optimum, maximise
from bayes_est.tuned.coordinates import Coordinates
from bayes_est.tuned.model import TunedModel

WIDTHS = (1.0, 0.5, 0.2, 0.1)
"""Curvature is taken over this many standard errors, less at each pass."""
_ROWS, _ZOOMS = 32, 6
_GRID = np.linspace(-1, 1, 65)[:, None]


def is_kinked(problem: TunedModel) -> bool:
    """Whether the family says so, or its score is seen to jump.

    Each of a few rows is searched ever more closely where its score bends most. A smooth score's
    second differences then vanish, and those at a pole grow; only those at a jump stay the same.
    """
    if problem.family.rounded is not None or problem.family.smooth:
        return problem.family.rounded is not None
    rows, kernel, units = problem.rows, problem.working.kernel, problem.units
    some = slice(None, None, max(1, len(rows.weights) // _ROWS))
    change = units.start - units.origin
    centre, *others = (eta[some] for eta in rows.etas(change))
    data, reach = kernel.prepare([column[some] for column in rows.data]), 4 * units.levels[0].step
    bends = []
    for _ in range(_ZOOMS):
        grid = centre + reach * _GRID
        logp, scores = kernel.scores([grid, *others], rows.scalars(change), data)
        score = np.where(np.isfinite(logp + scores[0]), scores[0], np.nan)
        bend = np.nan_to_num(np.abs(np.diff(score, 2, axis=0)))
        centre, reach = grid[bend.argmax(axis=0) + 1, np.arange(len(centre))], reach / 16
        bends.append(bend.max(axis=0))
    sizeable = bends[-1] > 1e-6 / units.levels[0].step  # More than rounding.
    return bool(np.any(sizeable & np.isclose(bends[-1], bends[-2], rtol=0.01, atol=0)))


def maximise_kinked(
    problem: TunedModel, coordinates: Coordinates, optimum: Optimum, known: Floats | None
) -> Optimum:
    """The maximum and its errors, from a smoothed one. `known` is the family's own answer."""
    exact = coordinates.stack(problem.table.density(coordinates.shift), False)
    # The coordinates of the response's own coefficients come first.
    lead = int(coordinates.ranges.free[problem.layout.predictors[0].at].sum())
    x = _descend(exact, optimum, lead) if known is None else known
    optimum = replace(optimum, x=x, value=exact(x)[0])
    if not optimum.converged or optimum.flat.size:
        return optimum
    # Which side of its kink a row falls on is an accident of rounding, so both sides count.
    nudge = 1e-7 * np.cos(np.arange(len(x))) * coordinates.steps
    sides = (replace(optimum, x=x + side) for side in (nudge, -nudge))
    information = sum(_information(problem, coordinates, exact, each, lead) for each in sides) / 2
    strength, axes = np.linalg.eigh(optimum.root.T @ information @ optimum.root)
    if not np.all(strength > 0):
        return optimum
    return replace(optimum, root=optimum.root @ axes / np.sqrt(strength))


def _descend(exact: Density, near: Optimum, lead: int) -> Floats:
    """From near the maximum to the maximum. Given the coefficients, all else is smooth."""
    x = near.x
    for width in WIDTHS:
        x = maximise(exact, x, near.basis, width=width).x
    return maximise(exact, x, near.basis[:, lead:]).x


def _information(
    problem: TunedModel, coordinates: Coordinates, exact: Density, top: Optimum, lead: int
) -> Floats:
    """The observed information, with the scores' outer product for the kinked coefficients."""
    information = np.zeros((len(top.x), len(top.x)))
    for at in range(lead, len(top.x)):
        step = 1e-4 * np.linalg.norm(top.root[at]) * np.eye(len(top.x))[at]
        slope = (exact(top.x - step)[1] - exact(top.x + step)[1]) / (2 * step[at])
        information[at] = information[:, at] = slope

    rows, kernel = problem.rows, problem.working.kernel
    probe = coordinates.probe
    change = probe(top.x) - coordinates.shift
    arguments = rows.etas(change), rows.scalars(change), kernel.prepare(rows.data)
    score = kernel.scores(*arguments)[1][0]
    along = rows.matrices[0] @ probe.jacobian(top.x)[problem.layout.predictors[0].at, :lead]
    information[:lead, :lead] = (along.T * (rows.weights * score**2)) @ along
    return information
