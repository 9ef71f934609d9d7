"""A maximum by Laplace's method, moved to that of the likelihood by importance sampling.

The method's error is smooth and costly, so a quadratic stands in for it, fitted afresh at each new
maximum until that stops moving.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.numerics.optimise import Optimum, maximise
from bayes_est.numerics.optimise_steps import Objective
from bayes_est.tuned.importance import BLOCKS, LaplaceError, jackknife_error
from bayes_est.tuned.quadrature import NestedIntegral

STEP = 0.5
"""Of the differences, in standard errors. A maximum that moves less is settled."""
MOST_CROSSED = 3
"""The most directions whose mixed second derivatives are measured."""
MOST_NOISE = 0.25
"""The largest Monte Carlo error of an estimate that is reported, in its standard errors."""
ROUNDS = 8
WORK = 6e7
"""Rows × nodes to spend on each round, and on the log-likelihood at the end."""
TRUSTED = 4.0
"""Beyond so many standard errors the quadratic levels off."""


def corrected(
    laplace: Objective,
    optimum: Optimum,
    integral: NestedIntegral,
    change_at: Callable[[Floats], Floats],
    spreads: int,
    **options: Any,
) -> tuple[Optimum, float] | None:
    """The maximum and the error of its value, or None if it cannot be placed well enough.

    The last `spreads` elements of x are the group sds and correlations.
    """
    for _ in range(ROUNDS):
        error, x = LaplaceError(integral, change_at(optimum.x)), optimum.x
        # Turned so that only the first columns move the sds, on which the error mostly depends.
        root = optimum.root @ np.linalg.qr(optimum.root[::-1].T, mode="complete").Q
        replicates = _replicates(WORK / (error.work * (2 * root.shape[1] + 1)), 64)
        at = partial(_error_at, error, change_at, x, STEP * root, replicates)
        quadratic = _Quadratic(at, root.shape[1])
        if not quadratic.noise < MOST_NOISE:
            return None
        whitener = np.linalg.pinv(root)
        f = _with_quadratic(laplace, x, whitener, quadratic.slope, quadratic.bend)
        optimum = maximise(f, x, optimum.basis, root=root, **options)
        settled = np.linalg.norm(whitener @ (optimum.x - x)) < STEP
        if settled and optimum.converged and quadratic.cross(spreads):
            optimum = maximise(f, optimum.x, optimum.basis, root=root, **options)
        if not optimum.converged:
            return None
        if settled:
            change, replicates = change_at(optimum.x), _replicates(WORK / error.work, 1024)
            gap, uncertainty = error.with_error(change, replicates)
            return replace(optimum, value=laplace(optimum.x)[0] + gap), uncertainty
    return None


def _error_at(
    error: LaplaceError,
    change_at: Callable[[Floats], Floats],
    x: Floats,
    steps: Floats,
    replicates: int,
    move: Floats,
) -> Floats:
    return error(change_at(x + steps @ move), replicates)


def _replicates(affordable: float, most: int) -> int:
    return 2 * BLOCKS * int(np.clip(affordable, 2 * BLOCKS, most) // (2 * BLOCKS))


class _Quadratic:
    """The slopes and second derivatives of the error, which `at` gives a number of steps away."""

    def __init__(self, at: Callable[[Floats], Floats], size: int) -> None:
        self._at, self._axes, self._centre = at, np.eye(size), at(np.zeros(size))
        self._ahead, behind = (
            np.reshape([at(side * axis) for axis in self._axes], (size, BLOCKS + 1))
            for side in (1, -1)
        )
        slopes = (self._ahead - behind) / (2 * STEP)
        self.slope = slopes[:, 0]
        self.bend = np.diag((self._ahead + behind - 2 * self._centre)[:, 0] / STEP**2)
        self.noise = float(jackknife_error(slopes).max(initial=0.0))
        """The slopes' largest Monte Carlo error."""

    def cross(self, leading: int) -> bool:
        """Fill in the mixed derivatives of those leading directions that bend most, if any does."""
        sizes = np.abs(np.diag(self.bend))[:leading]
        chosen = [i for i in np.argsort(-sizes)[:MOST_CROSSED] if sizes[i] > 0.03]
        for i in chosen:
            for j in np.flatnonzero(self.bend[i] == 0):
                both = self._at(self._axes[i] + self._axes[j]) - self._ahead[i] - self._ahead[j]
                self.bend[i, j] = self.bend[j, i] = (both + self._centre)[0] / STEP**2
        return bool(chosen)


def _with_quadratic(
    laplace: Objective, centre: Floats, whitener: Floats, slope: Floats, bend: Floats
) -> Objective:
    def f(x: Floats) -> tuple[float, Floats]:
        value, gradient = laplace(x)
        move = whitener @ (x - centre)
        damped = np.tanh(move / TRUSTED)
        pull = bend @ damped * TRUSTED
        added = slope @ move + TRUSTED * damped @ pull / 2
        return value + float(added), gradient + (slope + pull * (1 - damped**2)) @ whitener

    return f
