"""Climbs from many starts, and the distinct local maxima that they reach."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.numerics import optimise_steps
from bayes_est.numerics.optimise import WIDTH, Optimum, maximise
from bayes_est.numerics.optimise_steps import Objective

ROUGHLY = 1e-2
"""The gain in log density that a search may leave at a mode."""
MARGIN = 30.0
"""A top this far below the highest is not measured. To matter it would have to be a million times
as wide, and a thousand of the other's sds away."""
RESTARTS = 5
REACH = 0.7
"""Within so many sds of a known maximum, a point belongs to it."""


def is_regular(mode: Optimum) -> bool:
    return mode.converged and not mode.flat.size


def towards(
    logp: Callable[[Floats], float], origin: Floats, step: Floats, floor: float = -np.inf
) -> Floats:
    """The step from the origin, halved until the log density is above the floor."""
    for _ in range(40):
        if logp(origin + step) > floor:
            return origin + step
        step = step / 2
    return origin


@dataclass(frozen=True)
class Top:
    """Where a quick climb ended."""

    x: Floats
    value: float
    root: Floats | None


class _Known(Exception):
    """Ends a climb that has come within reach of a maximum that is already known."""


class Search:
    """The local maxima of f over ``x + basis @ y`` that have been found so far.

    The first climb is always kept, as `first`, even if it failed. `maxima` holds the distinct
    ones that converged.
    """

    def __init__(
        self,
        f: Objective,
        origin: Floats,
        basis: Floats,
        first: Optimum | None = None,
        width: float = WIDTH,
    ) -> None:
        self._f, self.origin, self.basis, self.width = f, origin, basis, width
        self.gradients, self.starts = 0, 1
        self.maxima: list[Optimum] = []
        self.heights: list[float] = []
        """Of the distinct tops, however low."""
        self.trail: list[tuple[int, Top]] = []
        """The points of each profile that was scanned, with the number of its group column."""
        self.unbounded = False
        """Whether a climb rose above every maximum and found no top."""
        self._whiteners: list[Floats] = []
        self._recent: dict[bytes, tuple[float, Floats]] = {}
        self.first = first or maximise(self.f, origin, basis, tolerance=ROUGHLY, width=width)
        self._keep(self.first)

    def f(self, x: Floats) -> tuple[float, Floats]:
        """The objective. A climb often begins where the last step was taken."""
        if (key := x.tobytes()) not in self._recent:
            self.gradients += 1
            self._recent[key] = self._f(x)
            if len(self._recent) > 4:
                del self._recent[next(iter(self._recent))]
        return self._recent[key]

    def refresh(self, x: Floats) -> None:
        """Evaluate f anew, to leave any state that it keeps at x."""
        self._f(x)

    @property
    def highest(self) -> Optimum:
        """Of maxima that tie, the first found: the one that the user's start leads to."""
        best = self.first
        for rival in self.maxima:
            if not best.converged or rival.value > best.value + ROUGHLY / 10:
                best = rival
        return best

    @property
    def floor(self) -> float:
        """The value below which a maximum cannot matter."""
        return max((each.value for each in self.maxima), default=-np.inf) - MARGIN

    def visit(self, x: Floats, root: Floats | None = None) -> None:
        """Climb from x, and keep the top if it is new and high enough to matter."""
        self.starts += 1
        try:
            top = self.climb(x, self.basis, root, f=(f := self._watched()), goal=1e-4)
            if root is None and self.maxima and top.value < self.floor:
                # On a narrow ridge a climb stalls, unless it borrows the ridge's known shape.
                top = self.climb(top.x, self.basis, self.highest.root, f=f, goal=1e-4)
        except _Known:
            return
        if top.value > self.floor - self.basis.shape[1]:
            self._keep(self.measured(top))
        else:
            self._note(top.value)

    def regular_modes(self) -> list[Optimum]:
        """The first may have stopped short, where it would hide a twin or pass for another."""
        rough = len(self.maxima) > 1 and self.maxima[0] is self.first
        if rough and is_regular(sharp := self.measured(self.first)):
            del self.maxima[0], self._whiteners[0]
            self.heights.pop(0)
            self._keep(sharp)
        return list(filter(is_regular, self.maxima))

    def measured(self, near: Top | Optimum, tolerance: float = ROUGHLY / 100) -> Optimum:
        """The maximum beside a rough one, with its curvature."""
        options: dict[str, Any] = {"width": self.width, "root": near.root, "origin": self.origin}
        return maximise(self.f, near.x, self.basis, tolerance=tolerance, **options)

    @np.errstate(all="ignore")
    def climb(
        self,
        x: Floats,
        basis: Floats,
        root: Floats | None = None,
        *,
        f: Objective | None = None,
        goal: float = ROUGHLY,
        measured: bool = False,
    ) -> Top:
        """A quasi-Newton climb over ``x + basis @ y``, with no test of where it ends.

        `root` guesses the inverse curvature. Without one the climb starts afresh until that gains
        nothing. If `measured`, it takes the curvature first, and so overlooks no slow direction.
        """
        surface = optimise_steps.Surface(f or self.f, x, basis)
        here, frame = surface.at(np.zeros(basis.shape[1])), optimise_steps.frame_of(root, basis)
        if here.value == -np.inf or not basis.shape[1]:
            return Top(x, here.value, None)
        guessed = frame is not None
        for _ in range(RESTARTS):
            before = here.value
            if frame is None or not (guessed or measured):
                here, frame = optimise_steps.guess_frame(surface, here)
            if measured:
                axes = optimise_steps.principal(frame, here)
                frame = optimise_steps.measure(surface, here, axes, 10 * self.width, False).frame
            here, frame, _ = optimise_steps.climb(surface, here, frame, goal)
            if here.value - before < (1.0 if measured else ROUGHLY) or (guessed and not measured):
                break
        return Top(x + basis @ here.y, here.value, None if frame is None else basis @ frame)

    def _is_known(self, x: Floats, value: float) -> bool:
        """Whether a point lies on the parabola about a known maximum, within `REACH`."""
        for known, whitener in zip(self.maxima, self._whiteners, strict=True):
            if -0.2 - REACH**2 < value - known.value < ROUGHLY / 2:
                square = float(np.sum((whitener @ (x - known.x)) ** 2))
                if square < REACH**2 and abs(known.value - value - square / 2) < 0.1 + square / 4:
                    return True
        return False

    def _watched(self) -> Objective:
        best = -np.inf

        def f(x: Floats) -> tuple[float, Floats]:
            nonlocal best
            value, gradient = self.f(x)
            if value > best and self._is_known(x, best := value):
                raise _Known
            return value, gradient

        return f

    def _keep(self, found: Optimum) -> None:
        if not found.converged or (found is not self.first and self._is_pole(found)):
            self.unbounded |= found.value > self.floor + MARGIN
            return
        # Moves along a flat direction count for nothing, as do coordinates that are held.
        axes = np.hstack([found.root, found.flat])
        units = np.linalg.norm(self.basis, axis=1)
        units[units == 0] = np.inf
        whitener = (np.linalg.pinv(axes / units[:, None]) / units)[: found.root.shape[1]]
        for k, (known, own) in enumerate(zip(self.maxima, self._whiteners, strict=True)):
            gain, step = found.value - known.value, found.x - known.x
            if abs(gain) < 0.3 and min(np.linalg.norm(w @ step) for w in (own, whitener)) < REACH:
                if gain > ROUGHLY / 10:
                    self.maxima[k], self._whiteners[k] = found, whitener
                return
        self._note(found.value, new=True)
        self.maxima.append(found)
        self._whiteners.append(whitener)

    def _is_pole(self, found: Optimum) -> bool:
        """A direction that runs away levels off, unless it has only run out of digits."""
        steps = found.flat.T[found.runaway] / 10
        ends = (self.f(found.x + side * step)[0] for step in steps for side in (1, -1))
        return any(abs(value - found.value) > 0.05 for value in ends)

    def _note(self, value: float, new: bool = False) -> None:
        if new or not any(abs(value - height) < 0.05 for height in [*self.heights, -np.inf]):
            self.heights += [value] * bool(np.isfinite(value))
