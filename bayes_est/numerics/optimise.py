"""The maximum of a log density, its curvature, and the directions in which it has none."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.numerics import optimise_steps as steps
from bayes_est.numerics.optimise_steps import KINKED, Point, Surface, climb, length, lengths

TOLERANCE = 1e-20
WIDTH = 2e-4
NEAR = 1e-14
"""A gain this small is 1e-7 standard errors away: close enough to measure the curvature."""
NOISE = 1e-3
"""The most gain that may be left when noise in the objective stops all progress."""
PROBE = 5e-3
"""Within this share of a standard error, any finite maximum looks like a parabola."""
VAGUE = 100.0
"""A standard error of this many natural units says nothing."""
LONG_STEP = 1e-2
"""Over this many natural units, noise in a slope is small beside its change."""
ROUNDS = 30


@dataclass(frozen=True)
class Optimum:
    """Where a search ended.

    Attributes
    ----------
    x, value
        The point and the objective there; the supremum, if a direction runs away.
    root : (size, r) array
        ``root @ root.T`` is the inverse of the negative Hessian over the regular directions.
    converged : bool
        Whether the maximum over the regular directions was reached. It is true beside flat
        directions, and false for an objective that is unbounded or not finite at the start.
    flat : (size, m) array
        Directions, one natural unit long, along which there is no finite, unique maximum.
    runaway : (m,) array of bool
        Whether each of them rises one way (no finite estimate) or is level (not identified).
    flat_errors : (m,) array
        The standard error, in natural units, that the curvature left along each would give.
    basis : (size, k) array
        The natural units of the search.
    """

    x: Floats
    value: float
    root: Floats
    converged: bool
    flat: Floats
    runaway: Mask
    flat_errors: Floats
    basis: Floats

    def standard_errors(self, jacobian: Floats) -> Floats:
        """The delta method for functions of x, one a row; meaningless where `undetermined`."""
        return lengths((jacobian @ self.root).T)

    def undetermined(self, jacobian: Floats) -> Mask:
        """Which functions of x, one a row, move along a flat direction."""
        return self._moves(jacobian, np.ones_like(self.runaway))

    def diverging(self, jacobian: Floats) -> Mask:
        """Which functions of x, one a row, move along a direction that runs away."""
        return self._moves(jacobian, self.runaway)

    def _moves(self, jacobian: Floats, chosen: Mask) -> Mask:
        largest = np.abs(jacobian).max(axis=1, keepdims=True, initial=0.0)
        rows = jacobian / np.where(largest > 0, largest, 1)
        along, natural = np.abs(rows @ self.flat), lengths((rows @ self.basis).T)[:, None]
        errors = along * self.flat_errors
        rest = self.standard_errors(rows) + errors[:, ~chosen].sum(axis=1)
        # A small share still counts where it outweighs the error from all other directions, as
        # it does for an intercept far outside the data.
        outweighs = (errors > 10 * rest[:, None]) & (along > 1e-9 * natural)
        return ((along > 1e-2 * natural) | outweighs)[:, chosen].any(axis=1)


def maximise(
    f: steps.Objective,
    start: Floats,
    basis: Floats,
    *,
    tolerance: float = TOLERANCE,
    width: float = WIDTH,
    root: Floats | None = None,
    origin: Floats | None = None,
) -> Optimum:
    """Maximise a log density over ``x = start + basis @ y``.

    Parameters
    ----------
    f : callable
        From x to the value, minus infinity where it is not defined, and the gradient.
    start : (size,) array
    basis : (size, k) array
        Natural units: one unit of y is a large but sane move, such as 1 on a link scale.
    tolerance : float
        The gain in log density still to be had at which to stop. Above 1e-6 the Hessian is
        one-sided, which halves its cost.
    width : float
        The step of the Hessian's differences, in standard errors. About 1 smooths over kinks.
    root : (size, k) array, optional
        The `root` of a nearby optimum, which saves learning the curvature on the way.
    origin : (size,) array, optional
        Where an earlier search that led to `start` began. A direction that has already run far
        away looks level from there on.

    Examples
    --------
    >>> def poisson(x):  # 12 events in 4 trials, on the log scale
    ...     return 12 * x[0] - 4 * np.exp(x[0]), 12 - 4 * np.exp(x)
    >>> best = maximise(poisson, np.zeros(1), np.eye(1))
    >>> print(np.exp(best.x).round(6), best.standard_errors(np.eye(1)).round(4))
    [3.] [0.2887]
    """
    come = np.zeros(basis.shape[1]) if origin is None else steps.in_units(start - origin, basis)
    surface = Surface(f, start - basis @ come, basis)
    with np.errstate(all="ignore"):
        here = surface.at(come)
        frame = flat = np.zeros((basis.shape[1], 0))
        converged = here.value > -np.inf
        if converged and basis.shape[1]:
            known = steps.frame_of(root, basis)
            here, frame = steps.guess_frame(surface, here) if known is None else (here, known)
            here, frame, flat, converged = _search(surface, here, frame, tolerance, width)
        errors = lengths(flat)
        units = flat / errors
        runaway = np.array([_runs_away(surface, here, frame, u) for u in units.T], dtype=bool)
    x = surface.start + basis @ here.y
    return Optimum(x, here.value, basis @ frame, converged, basis @ units, runaway, errors, basis)


def _search(
    surface: Surface, here: Point, frame: Floats, tolerance: float, width: float
) -> tuple[Point, Floats, Floats, bool]:
    """The top, a frame for its regular directions, one for the flat ones, and whether it is one."""
    flat = frame[:, :0]
    while frame.shape[1]:
        here, frame, irregular = _ascend(surface, here, frame, tolerance, width)
        if irregular is None:
            return here, frame, flat, False
        if not irregular.any():
            return climb(surface, here, frame, tolerance)[0], frame, flat, True
        if tolerance > NEAR:
            # Short of the top, a regular direction fails the probe as well.
            tolerance = NEAR
        else:
            level, frame = _part(surface, here, frame[:, irregular], frame[:, ~irregular])
            flat = np.hstack([flat, level])
    return here, frame, flat, True


def _part(surface: Surface, here: Point, flat: Floats, frame: Floats) -> tuple[Floats, Floats]:
    """Flat and regular columns, freed of the shares of each other that noise has given them.

    Noise in a level slope passes for curvature, which makes its column short and tilts it. A long
    step shows the tilt, since the regular slopes do not change along a direction that is flat.
    """
    errors = lengths(flat)
    if errors.min() > VAGUE or not frame.shape[1]:
        return flat, frame
    shares = LONG_STEP / errors
    bends = [steps.bend_along(surface, here, step, central=True) for step in (flat * shares).T]
    flat = flat - frame @ (np.array(bends) @ frame).T / shares
    span = np.linalg.qr(flat).Q
    return flat, frame - span @ (span.T @ frame)


def _ascend(
    surface: Surface, here: Point, frame: Floats, tolerance: float, width: float
) -> tuple[Point, Floats, Mask | None]:
    """Climb and measure in turn, until nothing is left to gain or nothing more is gained.

    The mask marks the frame's irregular columns; there is none if no top was reached.
    """
    goal, before = max(tolerance, NEAR), -np.inf
    # At a kink the slope on either side stays as large as the smoothing is wide.
    allowance = max(NOISE, tolerance, 2 * frame.shape[1] * width**2)
    for _ in range(ROUNDS):
        here, frame, noisy = climb(surface, here, frame, goal / 4)
        stalled = here.value - before < max(1e-6, tolerance) + 100 * here.rounding
        central = width >= KINKED or stalled or (tolerance < 1e-6 and here.gain(frame) < 1e-6)
        curvature = _curvature(surface, here, frame, width, central)
        frame, before = curvature.frame, here.value
        if lengths(frame)[-1] < 1e-15:
            break  # A maximum narrower than rounding is a pole: the objective is unbounded.
        if noisy:
            # Noise can pass the probe by chance where the slopes it predicts are tiny.
            irregular = _irregular(surface, here, curvature, width) | (lengths(frame) > VAGUE)
            if irregular[0]:
                return here, frame, irregular
        if stalled or (here.gain(frame) < goal and (central or tolerance >= 1e-6)):
            higher = _leave_saddle(surface, here, curvature.upward)
            if higher is here and here.gain(frame) < allowance:
                return here, frame, _irregular(surface, here, curvature, width)
            if higher is here:
                break
            here = higher
    return here, frame, None


def _curvature(
    surface: Surface, here: Point, frame: Floats, width: float, central: bool
) -> steps.Curvature:
    """Measure again while the frame that set the steps proves to be far off."""
    frame = steps.principal(frame, here)
    for _ in range(12 if width >= KINKED else 3):
        curvature = steps.measure(surface, here, frame, width, central)
        frame = curvature.frame
        if curvature.settled:
            break
    return curvature


def _leave_saddle(surface: Surface, here: Point, upward: Floats | None) -> Point:
    """A higher point along a direction that curves up, or the same point."""
    if upward is None:
        return here
    step = upward * min(1.0, 1 / length(upward))
    for share in (1, -1, 0.1, -0.1, 0.01, -0.01):
        there = surface.at(here.y + share * step)
        if steps.rise(here, there) > 1e-5 + 100 * here.rounding:
            return there
    return here


def _irregular(surface: Surface, here: Point, curvature: steps.Curvature, width: float) -> Mask:
    """Which columns of the frame do not lead down a parabola on both sides of the top.

    A direction is probed if it is vague, or so far travelled that its curvature may be that of
    rounding errors, or if the Hessian as a whole is in doubt.
    """
    frame, errors = curvature.frame, lengths(curvature.frame)
    suspect = (errors > 2) | (np.abs(here.y @ frame) > 8 * errors)
    if width < KINKED:
        doubtful = not curvature.settled or curvature.upward is not None
        suspect |= (errors > 300 * errors[-1]) | doubtful
    irregular = np.zeros(len(errors), dtype=bool)
    for j in np.flatnonzero(suspect & (errors > steps.SHORTEST_STEP / PROBE)):
        irregular[j] = not _is_parabola(surface, here, frame[:, j], max(PROBE, 5 * width))
    return irregular


def _is_parabola(surface: Surface, here: Point, column: Floats, share: float) -> bool:
    """Whether the slopes near the top are those that the curvature predicts.

    A tail that runs away never turns down, and a straight ridge stays level. Off a curved ridge
    the fall is quartic, which no two distances both fit. Rounding errors can shape a small
    bump, but its sides do not go on falling. Values are left out, being noisier than slopes.
    """
    slope, far = float(here.gradient @ column), max(share, min(0.3, 1 / length(column)))

    def bends(t: float, slope: float) -> Iterator[float]:
        for side in (t, -t):
            there = surface.at(here.y + side * column)
            bend = (slope - float(there.gradient @ column)) / side
            yield bend if there.value > -np.inf else np.inf

    turns_down = all(bend > 0.1 for bend in bends(far, 0.0))
    return turns_down and all(0.2 < b < 3 for t in (share, share / 5) for b in bends(t, slope))


def _runs_away(surface: Surface, here: Point, frame: Floats, direction: Floats) -> bool:
    """Whether the profile along a flat direction is lower as far back as the start, or ahead."""
    travelled = float(here.y @ direction)
    back = -np.copysign(abs(travelled) + steps.reach(here) / 8, travelled) * direction
    for step in (back, -back):
        there = surface.at(here.y + step)
        if here.value - there.value > NOISE:
            there, _, _ = climb(surface, there, frame, NOISE / 1000)
        if abs(here.value - there.value) > NOISE:
            return True
    return False
