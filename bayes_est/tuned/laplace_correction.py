"""A maximum by Laplace's method, moved to that of the likelihood by importance sampling.

The method's error is smooth and costly, so a quadratic stands in for it, fitted afresh at each new
maximum until that stops moving.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.numerics.optimise import Optimum, maximise
from bayes_est.numerics.optimise_steps import Objective
from bayes_est.tuned.laplace import Laplace
from bayes_est.tuned.quadrature import HERMITE, NestedIntegral, Nodes, product_rule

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
BLOCKS = 8
"""The replicates fall into so many blocks, which are left out in turn to measure an error."""
SETTLED = 0.003
MOST_NODES = 250
ROTATIONS = 512
DEGENERATE = 1.0
"""Log weights with a larger variance are taken as normal, being sums of many small terms."""


class LaplaceError:
    """The log marginal likelihood less Laplace's approximation of it, near some parameters.

    Each replicate draws the crossed effects from their normal approximation, and integrates the
    nested ones given those. A level with three or more effects gets a spherical rule, turned at
    random. The same random numbers serve every value of the parameters, so the estimate is smooth.
    """

    def __init__(self, integral: NestedIntegral, change: Floats) -> None:
        self._integral, self._ordering = integral, integral.marginal.ordering
        self._rules, self.rule_error = self._rules_at(0), np.inf
        """The error of the rule for the nested effects."""
        self._shift = np.zeros(self._ordering.size)
        if (laplace := integral.marginal.laplace(change)) is not None:
            self._refine(laplace)
            self._recentre(laplace)
        self._degenerate = not np.var(self.log_weights(change, 2 * BLOCKS)) < DEGENERATE

    @property
    def work(self) -> int:
        """Rows × nodes in one replicate, with its fixed costs."""
        return _nodes(self._rules) * len(self._integral.marginal.rows.weights) + 20_000

    def __call__(self, change: Floats, replicates: int) -> Floats:
        """The estimate, and then the same without each block of the replicates."""
        return self._estimates(self.log_weights(change, replicates))

    def with_error(self, change: Floats, replicates: int) -> tuple[float, float]:
        """The estimate, and its error from the replicates, the rule and any normal form."""
        logs = self.log_weights(change, replicates)
        estimates, skew = self._estimates(logs), np.mean((logs - logs.mean()) ** 3) / 6
        parts = _jackknife_error(estimates), self.rule_error, skew * self._degenerate
        return float(estimates[0]), math.hypot(*parts)

    def _estimates(self, logs: Floats) -> Floats:
        blocks = np.arange(len(logs)) * BLOCKS // len(logs)
        parts = [logs[blocks != k] for k in range(-1, BLOCKS)]
        if self._degenerate:
            return np.array([part.mean() + part.var(ddof=1) / 2 for part in parts])
        return np.array([special.logsumexp(part) - np.log(len(part)) for part in parts])

    @np.errstate(all="ignore")
    def log_weights(self, change: Floats, replicates: int) -> Floats:
        if (laplace := self._integral.marginal.laplace(change)) is None:
            return np.full(replicates, np.nan)
        return np.array([self._replicate(laplace, each) for each in range(replicates)])

    def _replicate(self, laplace: Laplace, number: int, rules: list[Nodes] | None = None) -> float:
        head, t = self._ordering.head, np.zeros(self._ordering.size)
        # Opposite pairs cancel the odd part of the log weight.
        t[head:] = (-1) ** number * np.random.default_rng(number // 2).normal(size=len(t) - head)
        centre = laplace.mode + self._shift + laplace.cholesky.solve_transposed(t)
        rng = np.random.default_rng([1, number])
        turns = [
            None if width < 3 else _rotations(width)[rng.integers(ROTATIONS, size=levels)]
            for levels, width in (each.shape for each in self._integral.variables)
        ]
        nested = self._integral.integrate(laplace, centre, rules or self._rules, turns)
        return nested + float(t @ t - centre[head:] @ centre[head:]) / 2 - laplace.loglik

    def _rules_at(self, rung: int) -> list[Nodes]:
        widths = self._integral.widths
        return [product_rule(rung, w) if w < 3 else _spherical_rule(rung, w) for w in widths]

    @np.errstate(all="ignore")
    def _recentre(self, laplace: Laplace) -> None:
        """Move the crossed effects to their mode with the nested ones integrated out."""
        head, marginal = self._ordering.head, self._integral.marginal
        for _ in range(3 * (head < self._ordering.size)):
            centre = laplace.mode + self._shift
            sums = laplace.sums()
            self._integral.integrate(laplace, centre, self._rules, sums=sums)
            slope = marginal.gather(laplace.z, sums[0]) - centre
            slope[:head] = 0.0
            self._shift += np.nan_to_num(laplace.cholesky.solve(slope), posinf=0.0, neginf=0.0)

    @np.errstate(all="ignore")
    def _refine(self, laplace: Laplace) -> None:
        coarse = self._replicate(laplace, 0)
        for rung in range(1, len(HERMITE) + 3):
            finer = self._rules_at(rung)
            if rung > 1 and _nodes(finer) > MOST_NODES:
                return
            fine = self._replicate(laplace, 0, finer)
            self.rule_error = abs(fine - coarse)
            if self.rule_error < SETTLED:
                return
            # The error of the finer rule is a small part of the difference between the two.
            self._rules, self.rule_error, coarse = finer, self.rule_error / 3, fine


def _jackknife_error(estimates: Floats) -> Floats:
    """Of what `LaplaceError` returns along the last axis, or of any linear function of that."""
    return np.sqrt(BLOCKS - 1) * estimates[..., 1:].std(axis=-1)


def _nodes(rules: list[Nodes]) -> int:
    return int(np.prod([len(rule.log_weights) for rule in rules]))


@cache
def _spherical_rule(rung: int, effects: int) -> Nodes:
    """Both ends of each axis, at the radii of a Gauss–Laguerre rule."""
    squares, weights = special.roots_genlaguerre(2 + rung, effects / 2 - 1)
    axes = np.hstack([np.eye(effects), -np.eye(effects)])
    logs = np.log(weights / weights.sum() / (2 * effects))
    return Nodes(np.kron(np.sqrt(2 * squares), axes), np.repeat(logs, 2 * effects))


@cache
def _rotations(size: int) -> Floats:
    return np.linalg.qr(np.random.default_rng(size).normal(size=(ROTATIONS, size, size))).Q


def corrected(
    laplace: Objective,
    optimum: Optimum,
    integral: NestedIntegral,
    change_at: Callable[[Floats], Floats],
    group_parameters: int,
    **options: Any,
) -> tuple[Optimum, float] | None:
    """The maximum and the error of its value, or None if it cannot be placed well enough.

    The last `group_parameters` elements of x are the group sds and correlations.
    """
    for _ in range(ROUNDS):
        error, x = LaplaceError(integral, change_at(optimum.x)), optimum.x
        # Turned so that only the first columns move the sds, on which the error mostly depends.
        root = optimum.root @ np.linalg.qr(optimum.root[::-1].T, mode="complete").Q
        quadratic = _Quadratic(error, change_at, x, root)
        if not quadratic.noise < MOST_NOISE:
            return None
        f = partial(quadratic.added_to, laplace)
        optimum = maximise(f, x, optimum.basis, root=root, **options)
        settled = np.linalg.norm(quadratic.whitener @ (optimum.x - x)) < STEP
        if settled and optimum.converged and quadratic.cross(group_parameters):
            optimum = maximise(f, optimum.x, optimum.basis, root=root, **options)
        if not optimum.converged:
            return None
        if settled:
            change, replicates = change_at(optimum.x), _replicates(WORK / error.work, 1024)
            difference, uncertainty = error.with_error(change, replicates)
            return replace(optimum, value=laplace(optimum.x)[0] + difference), uncertainty
    return None


def _replicates(affordable: float, most: int) -> int:
    return 2 * BLOCKS * int(np.clip(affordable, 2 * BLOCKS, most) // (2 * BLOCKS))


class _Quadratic:
    """The slopes and second derivatives of the error at x, along the columns of `root`."""

    def __init__(self, error: LaplaceError, change_at: Callable, x: Floats, root: Floats) -> None:
        size = root.shape[1]
        replicates = _replicates(WORK / (error.work * (2 * size + 1)), 64)

        def at(steps: Floats) -> Floats:
            return error(change_at(x + STEP * root @ steps), replicates)

        self._x, self.whitener = x, np.linalg.pinv(root)
        self._at, self._axes, self._centre = at, np.eye(size), at(np.zeros(size))
        self._ahead = np.reshape([at(axis) for axis in self._axes], (size, BLOCKS + 1))
        behind = np.reshape([at(-axis) for axis in self._axes], (size, BLOCKS + 1))
        slopes = (self._ahead - behind) / (2 * STEP)
        self.slope = slopes[:, 0]
        self.bend = np.diag((self._ahead + behind - 2 * self._centre)[:, 0] / STEP**2)
        self.noise = float(_jackknife_error(slopes).max(initial=0.0))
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

    def added_to(self, laplace: Objective, x: Floats) -> tuple[float, Floats]:
        value, gradient = laplace(x)
        move = self.whitener @ (x - self._x)
        damped = np.tanh(move / TRUSTED)
        pull = self.bend @ damped * TRUSTED
        added = self.slope @ move + TRUSTED * damped @ pull / 2
        slope = self.slope + pull * (1 - damped**2)
        return value + float(added), gradient + slope @ self.whitener
