"""The error of Laplace's method where quadrature is out of reach, by importance sampling.

Each replicate draws the crossed effects from their normal approximation, and integrates the nested
ones given those. A level with three or more effects gets a spherical rule, turned at random. The
same random numbers serve every value of the parameters, so the estimate is smooth in them.
"""

import math
from functools import cache

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.tuned.laplace import Laplace
from bayes_est.tuned.quadrature import HERMITE, NestedIntegral, Nodes, product_rule

BLOCKS = 8
"""The replicates fall into so many blocks, which are left out in turn to measure an error."""
SETTLED = 0.003
MOST_NODES = 250
ROTATIONS = 512
DEGENERATE = 1.0
"""Log weights with a larger variance are taken as normal, being sums of many small terms."""


class LaplaceError:
    """The log marginal likelihood less Laplace's approximation of it, near some parameters."""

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
        parts = jackknife_error(estimates), self.rule_error, skew * self._degenerate
        return float(estimates[0]), math.hypot(*parts)

    def _estimates(self, logs: Floats) -> Floats:
        blocks = np.arange(len(logs)) * BLOCKS // len(logs)
        return np.array([self._log_mean(logs[blocks != k]) for k in range(-1, BLOCKS)])

    @np.errstate(all="ignore")
    def log_weights(self, change: Floats, replicates: int) -> Floats:
        if (laplace := self._integral.marginal.laplace(change)) is None:
            return np.full(replicates, np.nan)
        return np.array([self._replicate(laplace, each) for each in range(replicates)])

    def _log_mean(self, logs: Floats) -> float:
        if self._degenerate:
            return float(logs.mean() + logs.var(ddof=1) / 2)
        return float(special.logsumexp(logs) - np.log(len(logs)))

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
            # The error of the finer rule is a small part of the gap between the two.
            self._rules, self.rule_error, coarse = finer, self.rule_error / 3, fine


def jackknife_error(estimates: Floats) -> Floats:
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
