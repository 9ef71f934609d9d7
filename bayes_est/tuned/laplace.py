"""The likelihood with the group effects integrated out by Laplace's method, and its gradient.

The method is exact for a Gaussian likelihood. A term's effects are written u = Γ b, where Γ is the
Cholesky factor of their covariance and b is standard normal. With Z the group columns times Γ,

    log L = loglik(b̂) - ½ b̂ᵀb̂ - ½ log det(ZᵀWZ + I),

where b̂ is the mode and W the rows' curvature there. Nothing is singular when an sd is zero, and
here an sd may be negative and a partial correlation is the sine of an angle, so that an estimate
on a boundary is an ordinary maximum.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import EffectBlock
from bayes_est.engine.cholesky import Cholesky
from bayes_est.engine.sufficient_rows import Rows
from bayes_est.kernels.row_kernel import RowKernel
from bayes_est.numerics.correlation import cholesky_rows
from bayes_est.tuned.ordering import Ordering

DIFFERENCE = 1e-3
"""The step, in a predictor's own units, of the differences that give the rows' curvature."""
SETTLED = 1e-8
NEWTON_STEPS = 60
HALVINGS = 60
"""Of all the steps of one search together. One that needs more is lost in rounding."""
MOST_FAILURES = 400
"""Searches that may fail, each at full cost. A Student-t fit can survive over a hundred; around
a pole of the likelihood they never end."""


@dataclass(frozen=True)
class Local:
    """The weighted rows at one value of the effects.

    M counts the predictors and scalars, and K the predictors that have group terms.
    """

    value: float
    """The log-likelihood plus the effects' log prior."""
    score: Floats
    """(M, rows)."""
    first: Floats
    """(K, M, rows): the score's derivatives."""
    second: Floats
    """(K, K, M, rows)."""


@dataclass(frozen=True)
class Integrand:
    """What the rows need besides the standardised effects, at one value of the parameters."""

    factors: list[tuple[Floats, Floats]]
    """Each term's Γ, and its derivatives."""
    z: Floats
    """(Q, rows): the group columns times Γ."""
    fixed: list[Floats]
    """The predictors without the effects."""
    scalars: list[float]

    def sums(self) -> tuple[Floats, Floats]:
        """Room for a gradient by each row's arguments, and by its z."""
        return np.zeros((len(self.fixed) + len(self.scalars), self.z.shape[1])), np.zeros_like(
            self.z
        )


@dataclass(frozen=True)
class Laplace(Integrand):
    """With the normal approximation of the standardised effects."""

    mode: Floats
    local: Local
    cholesky: Cholesky

    @property
    def loglik(self) -> float:
        return self.local.value - self.cholesky.half_log_determinant


class Marginal:
    """The marginal log-likelihood of ``parameters - origin``. Each mode starts the next search.

    If the rows' log density is `quadratic` in the effects, one factorisation serves a whole search.
    """

    def __init__(
        self,
        rows: Rows,
        ordering: Ordering,
        kernel: RowKernel,
        units: Sequence[float],
        quadratic: bool = False,
    ) -> None:
        self.rows, self.ordering, self.kernel = rows, ordering, kernel
        self._quadratic = quadratic
        self.data = kernel.prepare(rows.data)
        self.random, self._which = np.unique(ordering.predictors, return_inverse=True)
        self._owns = (self._which == np.arange(len(self.random))[:, None]).astype(float)
        self._stencil = _stencil(DIFFERENCE * np.asarray(units)[self.random])
        widths = np.cumsum([0, *(term.values.shape[1] for _, term in rows.terms)])
        self._columns = [slice(*ends) for ends in pairwise(widths)]
        self._by_sd = [
            each
            for own, (_, term) in zip(self._columns, rows.terms, strict=True)
            for each in np.split(np.arange(own.start, own.stop), len(term.columns))
        ]
        self._mode, self._failures = np.zeros(ordering.size), 0
        self._sizes = np.ones(len(self._columns))

    @property
    def gave_up(self) -> bool:
        """Whether so many searches have failed that every further value is taken as undefined."""
        return self._failures >= MOST_FAILURES

    def __call__(self, change: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):
            if (laplace := self.laplace(change)) is None:
                return -np.inf, np.zeros(len(change))
            return laplace.loglik, self._gradient(laplace)

    def standardised(self, change: Floats) -> tuple[list[tuple[Floats, Floats]], Floats, Floats]:
        """Each term's Γ with its derivatives, the group columns times Γ, and each Γ's size."""
        factors = self._factors(change)
        return factors, self._scaled(factors), np.array([np.linalg.norm(f) for f, _ in factors])

    def laplace(self, change: Floats) -> Laplace | None:
        """The approximation, or None where the effects have no regular mode."""
        (factors, z, sizes), fixed = self.standardised(change), self.rows.etas(change)
        start = self._mode.copy()
        # Under a much larger sd the last mode would stand for absurd effects.
        for k in np.flatnonzero(sizes > 1.5 * self._sizes):
            start[self.ordering.index[self._columns[k]]] *= self._sizes[k] / sizes[k]
        if self.gave_up or (found := self._find_mode(change, fixed, z, start)) is None:
            self._failures += 1
            return None
        self._sizes = sizes
        return Laplace(factors, z, fixed, self.rows.scalars(change), self._mode, *found)

    def information(self, change: Floats) -> list[Floats]:
        """For each sd, the likelihood's curvature along each level's own effect."""
        with np.errstate(all="ignore"):
            curvature = self.curvature(self.at_mode(change)[1], convex=True)
        index, each = self.ordering.index, np.diagonal(curvature).T * self.ordering.values**2
        return [
            np.bincount(index[own].ravel(), each[own].ravel())[np.unique(index[own])]
            for own in self._by_sd
        ]

    def sizes(self, change: Floats) -> Floats:
        """For each sd, the root mean square of its levels' conditional modes."""
        modes, index = self.at_mode(change)[0], self.ordering.index
        return np.sqrt([np.mean(modes[np.unique(index[own])] ** 2) for own in self._by_sd])

    def start_from(self, change: Floats, mode: Floats) -> None:
        """Begin the next search at these standardised effects."""
        self._mode, self._sizes, self._failures = mode, self.standardised(change)[2], 0

    def at_mode(self, change: Floats) -> tuple[Floats, Local]:
        """The conditional mode of each effect, in elimination order, and the rows there."""
        with np.errstate(all="ignore"):
            self.laplace(change)
        factors = self._factors(change)
        index, modes = self.ordering.index, np.zeros(self.ordering.size)
        for own, (factor, _) in zip(self._columns, factors, strict=True):
            modes[index[own]] = factor @ self._mode[index[own]]
        return modes, self._local(change, self.rows.etas(change), self._scaled(factors), self._mode)

    def effects(self, change: Floats) -> Floats:
        """The conditional mode of each effect, in the reported order."""
        effects = self.at_mode(change)[0][np.argsort(self.ordering.effects)]
        self.rows.layout.uncentre(effects)
        return effects

    def _factors(self, change: Floats) -> list[tuple[Floats, Floats]]:
        blocks = zip(self.rows.layout.effect_blocks, self._columns, strict=True)
        return [_factor(block, change, own.stop - own.start) for block, own in blocks]

    def _scaled(self, factors: list[tuple[Floats, Floats]]) -> Floats:
        parts = zip(self._columns, factors, strict=True)
        return np.vstack([factor.T @ self.ordering.values[own] for own, (factor, _) in parts])

    def moves(self, z: Floats, b: Floats) -> Floats:
        """(K, rows): what effects b add to each predictor."""
        return self._owns @ (z * b[self.ordering.index])

    def gather(self, z: Floats, score: Floats) -> Floats:
        """Zᵀ times a score, (M, rows)."""
        terms = z * score[self.ordering.predictors]
        return np.bincount(self.ordering.index.ravel(), terms.ravel(), self.ordering.size)

    def rows_at(self, integrand: Integrand, b: Floats) -> tuple[float, Floats]:
        """The log-likelihood at some standardised effects, and the rows' scores, (M, rows)."""
        etas = list(integrand.fixed)
        for k, move in zip(self.random, self.moves(integrand.z, b), strict=True):
            etas[k] = etas[k] + move
        logp, scores = self.kernel.scores(etas, integrand.scalars, self.data)
        return float(logp @ self.rows.weights), np.array(scores) * self.rows.weights

    def _local(self, change: Floats, fixed: list[Floats], z: Floats, b: Floats) -> Local:
        offsets, first, second = self._stencil
        etas = list(fixed)
        for k, move in enumerate(self.moves(z, b)):
            etas[self.random[k]] = fixed[self.random[k]] + move + offsets[k][:, None]
        logp, by_argument = self.kernel.scores(etas, self.rows.scalars(change), self.data)
        scores = np.stack(by_argument, axis=1) * self.rows.weights
        value = float(logp[0] @ self.rows.weights - 0.5 * b @ b)
        flat, shape = scores.reshape(len(scores), -1), scores.shape[1:]
        first, second = first @ flat, second @ flat
        return Local(
            value, scores[0], first.reshape(-1, *shape), second.reshape(*second.shape[:2], *shape)
        )

    def curvature(self, local: Local, convex: bool = False) -> Floats:
        """W for each pair of group columns, (Q, Q, rows); if `convex`, one never negative."""
        curvature = -local.first[self._which[:, None], self.ordering.predictors]
        if not convex:
            return curvature
        return np.maximum(curvature, 0) * (self._which[:, None] == self._which)[..., None]

    def _factorise(self, z: Floats, curvature: Floats) -> Cholesky:
        precision = self.ordering.cross_products(z, curvature)
        precision[self.ordering.pattern.diagonal] += 1
        return Cholesky(self.ordering.pattern, precision)

    def _find_mode(
        self, change: Floats, fixed: list[Floats], z: Floats, b: Floats
    ) -> tuple[Local, Cholesky] | None:
        local = self._local(change, fixed, z, b)
        if not np.isfinite(local.value + local.first.sum()):
            b = np.zeros(len(b))
            local = self._local(change, fixed, z, b)
        last, spare = np.inf, HALVINGS
        for _ in range(NEWTON_STEPS):
            # From far off, the differences that give the curvature have lost digits.
            if not (self._quadratic and last < 10):
                cholesky = guide = self._factorise(z, self.curvature(local))
            if not np.isfinite(cholesky.half_log_determinant):
                guide = self._factorise(z, self.curvature(local, convex=True))
            slope = self.gather(z, local.score) - b
            step = guide.solve(slope)
            distance = float(np.sqrt(abs(step @ slope) / len(b)))
            if not np.isfinite(distance + local.value):
                return None
            # Rounding can keep the steps from shrinking any further.
            if distance < SETTLED or last / 2 < distance < 1e-5:
                self._mode = b
                return (local, cholesky) if guide is cholesky else None
            last = distance
            for used, share in enumerate(0.5 ** np.arange(spare + 1)):
                trial = self._local(change, fixed, z, b + share * step)
                if trial.value >= local.value - 1e-10 * (1 + abs(local.value)):
                    spare -= used
                    break
            else:
                return None
            b, local = b + share * step, trial
        return None

    def _gradient(self, laplace: Laplace) -> Floats:
        ordering, z, local, cholesky = self.ordering, laplace.z, laplace.local, laplace.cholesky
        first, second = ordering.pairs
        inverse = np.empty((len(z), *z.shape))
        inverse[first, second] = inverse[second, first] = cholesky.inverse()[ordering.places]
        weighted = inverse * z
        # The determinant changes with W, directly and through the mode that moves as well.
        variance = np.einsum("ka,lb,abn->kln", self._owns, self._owns, weighted * z[:, None])
        through_curvature = 0.5 * np.einsum("kln,klmn->mn", variance, local.second)
        # What is left of Newton's step joins in, and cancels the rounding in the rows' scores.
        drift = cholesky.solve(self.gather(z, through_curvature + local.score) - self._mode)
        through_mode = np.einsum("kmn,kn->mn", local.first, self.moves(z, drift))
        total = local.score + through_curvature + through_mode
        by_z = (
            total[ordering.predictors] * self._mode[ordering.index]
            + local.score[ordering.predictors] * drift[ordering.index]
            - (self.curvature(local) * weighted).sum(axis=1)
        )
        return self.pull_back(laplace, total, by_z)

    def pull_back(self, integrand: Integrand, total: Floats, by_z: Floats) -> Floats:
        """The parameters' gradient, from that by each row's arguments and by its z."""
        ordering, layout, factors = self.ordering, self.rows.layout, integrand.factors
        return np.concatenate(
            [
                *(total[k] @ matrix for k, matrix in enumerate(self.rows.matrices)),
                total[len(layout.predictors) :].sum(axis=1),
                *(
                    derivative @ (ordering.values[own] @ by_z[own].T).ravel()
                    for own, (_, derivative) in zip(self._columns, factors, strict=True)
                ),
            ]
        )


def covariance_factor(sds: Floats, angles: Floats) -> Floats:
    """Γ, (q, q, m), from m values of a term's sds and angles."""
    factor = np.zeros((len(sds), *sds.shape), dtype=sds.dtype)
    for i, row in enumerate(cholesky_rows(list(np.sin(angles)), list(np.cos(angles)))):
        for k in range(i + 1):
            factor[i, k] = sds[i] * row[k]
    return factor


def _factor(block: EffectBlock, change: Floats, columns: int) -> tuple[Floats, Floats]:
    """Γ, and its elements' derivatives by each of the term's parameters, from a complex step."""
    own, width = change[block.parameters], len(block.columns)
    if width == 1:
        unit = np.eye(columns)
        return own * unit, unit.reshape(1, -1)
    stepped = own[:, None] + 1e-100j * np.eye(len(own))
    factor = covariance_factor(stepped[:width], stepped[width:])
    return factor[..., 0].real, 1e100 * factor.imag.reshape(width**2, -1).T


def _stencil(steps: Floats) -> tuple[Floats, Floats, Floats]:
    """Offsets (K, points), and the weights of first (K, points) and second differences."""
    size = len(steps)
    unit, crossed = np.eye(size), list(combinations(range(size), 2))
    directions = [*unit, *(unit[k] + unit[m] for k, m in crossed)]
    points = np.array([np.zeros(size), *directions, *(-d for d in directions)])
    at = np.eye(len(points))
    ahead, behind = at[1 : 1 + len(directions)], at[1 + len(directions) :]
    bends = ahead + behind - 2 * at[0]
    second = np.zeros((size, size, len(points)))
    second[range(size), range(size)] = bends[:size]
    for bend, (k, m) in zip(bends[size:], crossed, strict=True):
        second[k, m] = second[m, k] = (bend - bends[k] - bends[m]) / 2
    first = (ahead - behind)[:size] / (2 * steps[:, None])
    return (points * steps).T, first, second / np.outer(steps, steps)[..., None]
