"""The moves that the optimiser is made of: quasi-Newton climbs and measured curvature.

Everything here works in natural units y. A *frame* is a matrix whose columns are steps of about
one standard error, so that ``frame @ frame.T`` stands for the inverse of the negative Hessian.
The Hessian itself is only ever formed within a frame, where it is close to the identity.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite, isnan, sqrt
from typing import NamedTuple

import numpy as np

from bayes_est.arrays import Floats

type Objective = Callable[[Floats], tuple[float, Floats]]

SHORTEST_STEP = 1e-10
"""A difference over fewer natural units than this is mostly rounding."""
WIDEST_FRAME = 1e7
"""The largest standard error in a frame, as a multiple of the distance travelled."""
KINKED = 0.1
"""Differences this many standard errors wide are meant to smooth over kinks."""
RADIUS = 2.0
"""The longest move at first. It doubles with use, so that far optima are soon in range."""
TRIALS = 20
PATIENCE = 4


class Point(NamedTuple):
    """A position in natural units, with the value and the gradient there."""

    y: Floats
    value: float
    gradient: Floats

    @property
    def rounding(self) -> float:
        """A change of value that means nothing."""
        return 1e-14 * (1 + abs(self.value))

    def gain(self, frame: Floats) -> float:
        """What a Newton step would add to the value."""
        slope = self.gradient @ frame
        return float(slope @ slope) / 2


@dataclass(frozen=True)
class Surface:
    """The objective as a function of y, where ``x = start + basis @ y``."""

    f: Objective
    start: Floats
    basis: Floats

    def at(self, y: Floats) -> Point:
        value, gradient = self.f(self.start + self.basis @ y)
        gradient = gradient @ self.basis
        if isfinite(value) and isfinite(gradient @ gradient):
            return Point(y, float(value), gradient)
        return Point(y, -np.inf, np.zeros(len(y)))


@dataclass(frozen=True)
class Curvature:
    """A frame from a measured Hessian, with orthogonal columns, the longest first."""

    frame: Floats
    upward: Floats | None
    """A step along which the surface curves up, if there is one."""
    settled: bool
    """Whether the differences were taken over about the intended share of a standard error."""


def length(vector: Floats) -> float:
    return sqrt(vector @ vector)


def lengths(frame: Floats) -> Floats:
    return np.sqrt((frame * frame).sum(axis=0))


def reach(point: Point) -> float:
    """The scale of the search so far, in natural units."""
    return 2 + length(point.y) / 2


def rise(here: Point, there: Point) -> float:
    """The gain from one point to another, or NaN where noise hides it."""
    change, move = there.value - here.value, there.y - here.y
    before, after = float(here.gradient @ move), float(there.gradient @ move)
    steepest = max(abs(before), abs(after))
    if steepest < 1e-6 and abs(change) < 1e-3 and length(move) < 1e-2:
        # Over a short, nearly level move the slopes keep digits that the values have lost.
        return (before + after) / 2
    beyond = max(change - max(before, after), min(before, after) - change) - here.rounding
    if beyond > 0.02 * steepest and steepest < 1e-2 and change > -1e-2 and length(move) > 0.1:
        # Over a long, nearly level move, a change that the slopes at its ends do not bracket is
        # cancellation, as in lgamma(1e9 + y) - lgamma(1e9). It only gets worse further on.
        return np.nan
    return change


def line_search(surface: Surface, here: Point, step: Floats, radius: float) -> tuple[float, Point]:
    """A multiple of the step that meets the weak Wolfe conditions, which also suit kinks.

    The multiple is 0 if there is none, and NaN if the search ran into noise.
    """
    slope, most = float(here.gradient @ step), radius / length(step)
    low, high, best, t = 0.0, np.inf, here, min(1.0, most)
    for _ in range(TRIALS):
        there = surface.at(here.y + t * step)
        gained, end_slope = rise(here, there), float(there.gradient @ step)
        if isnan(gained):
            return gained, best
        if gained > 1e-4 * t * slope:
            low, best = t, there
            if end_slope < 0.9 * slope or t >= most:
                break
            t = min(4 * t, most) if high == np.inf else (low + high) / 2
        elif t * slope < here.rounding * 1e-3:
            break
        else:
            vertex = t * slope / (2 * (t * slope - gained))
            high, t = t, (low + t) / 2 if low else t * max(vertex, 0.1)
    return low, best


def guess_frame(surface: Surface, here: Point) -> tuple[Point, Floats]:
    """One step up the gradient, and the round frame that fits the curvature met on the way."""
    identity = np.eye(len(here.y))
    if not length(here.gradient):
        return here, identity
    _, there = line_search(surface, here, here.gradient / length(here.gradient), RADIUS)
    move, turn = there.y - here.y, here.gradient - there.gradient
    bend = float(move @ turn)
    return there, identity * (min(length(move) / sqrt(bend), 1.0) if bend > 0 else 1.0)


def frame_of(root: Floats | None, basis: Floats) -> Floats | None:
    """The frame that makes the same moves of x as a root does, if that spans the basis."""
    return None if root is None or root.shape != basis.shape else in_units(root, basis)


def in_units(moves: Floats, basis: Floats) -> Floats:
    """The y that makes a move of x, or each of several as columns."""
    sizes = np.maximum(np.linalg.norm(basis, axis=1), 1e-300)
    return np.linalg.lstsq(basis / sizes[:, None], (moves.T / sizes).T)[0]


def climb(surface: Surface, here: Point, frame: Floats, goal: float) -> tuple[Point, Floats, bool]:
    """BFGS within the frame's span, until the gain left is below the goal or progress stops.

    The number of steps is bounded by about the cost of measuring the curvature afresh. Returns the
    top, its frame, and whether it ended on a plateau where the objective has lost its digits.
    """
    least, idle, radius = np.inf, 0, RADIUS
    slope = here.gradient @ frame
    for _ in range(40 + 2 * frame.shape[1]):
        gain, step = float(slope @ slope) / 2, frame @ slope
        if not (goal < gain < np.inf and 0 < length(step) < np.inf) or idle == PATIENCE:
            break
        t, there = line_search(surface, here, step, radius)
        if not t > 0:
            return there, frame, isnan(t)
        moved, rose = t * length(step), there.value - here.value > 1e-9 + 10 * here.rounding
        idle = 0 if rose or gain < 0.8 * least or moved > radius / 2 else idle + 1
        least, radius = min(least, gain), max(radius, 2 * moved)
        turn = slope - there.gradient @ frame
        bend = t * float(slope @ turn)
        if bend > 1e-10 * t * gain:
            # The update in product form, which keeps the frame a square root.
            frame = frame + (t * step)[:, None] * (slope / sqrt(2 * gain * bend) - turn / bend)
        here, slope = there, there.gradient @ frame
    return here, frame, False


def principal(frame: Floats, here: Point) -> Floats:
    """The same frame turned so that its columns are orthogonal, the longest first."""
    frame = frame @ np.linalg.svd(frame, full_matrices=False)[2].T
    return frame * np.minimum(1, WIDEST_FRAME * reach(here) / lengths(frame))


def bend_along(surface: Surface, here: Point, step: Floats, central: bool) -> Floats:
    """The fall of the gradient over a step; one-sided where the other side is not defined."""
    ahead = surface.at(here.y + step)
    behind = surface.at(here.y - step) if central or ahead.value == -np.inf else here
    if ahead.value == -np.inf:
        return behind.gradient - here.gradient
    if behind is here or behind.value == -np.inf:
        return here.gradient - ahead.gradient
    return (behind.gradient - ahead.gradient) / 2


def measure(surface: Surface, here: Point, frame: Floats, width: float, central: bool) -> Curvature:
    """Difference the gradient along the columns of a principal frame, and whiten again."""
    errors = lengths(frame)
    longest = max(width, reach(here) / 100)
    shares = np.clip(width * errors, SHORTEST_STEP, longest) / errors
    bends = [bend_along(surface, here, step, central) for step in (frame * shares).T]
    hessian = np.array(bends) @ frame / shares[:, None]
    if not np.isfinite(hessian).all():
        return Curvature(frame, None, False)
    # The upper triangle holds each well-determined slope's change along a vaguer direction.
    # The lower one would magnify the noise in the slope of a direction that is nearly level.
    values, vectors = np.linalg.eigh(hessian, UPLO="U")
    sizes = np.maximum(np.abs(values), 1e-8 if width < KINKED else 0.1)
    axes = frame @ vectors / np.sqrt(sizes)
    leeway = 1e3 if width < KINKED else 1.5
    settled = bool(sizes.min() > 1 / leeway and sizes.max() < leeway)
    return Curvature(principal(axes, here), axes[:, 0] if values[0] < 0 else None, settled)
