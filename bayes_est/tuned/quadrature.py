"""The marginal likelihood of nested groups by adaptive quadrature, and its gradient.

Laplace's method gives the effects' mode b̂ and the Cholesky factor L of their precision. With
``b = b̂ + L⁻ᵀt``, the integral is an expectation over standard normal t. Back-substitution makes a
level's effects depend only on its own t and on those of the levels that it lies in, so all levels
can visit the same node at once, and the sums nest as the groups do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, zip_longest

import numpy as np
from scipy import sparse

from bayes_est.arrays import Floats, Integers
from bayes_est.tuned.laplace import Integrand, Laplace, Marginal

HERMITE = (3, 5, 7, 11, 15)
TRAPEZOID = ((0.6, 10), (0.4, 16), (0.27, 30), (0.18, 50), (0.12, 80), (0.07, 150), (0.04, 300))
"""Steps and reaches of the finer rules. They serve integrands with a cliff or a long shoulder."""
RULES = len(HERMITE) + len(TRAPEZOID)
MOST_WORK = 2**24
"""The most rows × nodes in one evaluation, unless that would leave too few nodes to compare."""
FEWEST_NODES = 121
CHUNK = 2**15
GRID_ROWS, GRID_REACH, MOST_HALVINGS = 2000, 10, 6
GRID_ERROR = 1e-5
"""An even grid is fine enough when twice its step changes each level by so little."""

type Rungs = tuple[int, ...]
"""For each nested grouping, from the finest, how far up the ladder of rules it stands."""


@dataclass(frozen=True)
class Nodes:
    """A rule for ``E[g(t)]`` under a standard normal t of one level's effects."""

    points: Floats
    """(effects, nodes)."""
    log_weights: Floats


@cache
def product_rule(rung: int, effects: int) -> Nodes:
    """Gauss–Hermite rules, and then trapezoids on a scale that stretches in the tails."""
    if rung < len(HERMITE):
        points, weights = np.polynomial.hermite_e.hermegauss(HERMITE[rung])
        logs = np.log(weights)
    else:
        step, reach = TRAPEZOID[rung - len(HERMITE)]
        count = round(3 * np.arcsinh(reach / 3) / step)
        even = step * np.arange(-count, count + 1) / 3
        points = 3 * np.sinh(even)
        logs = np.log(step * np.cosh(even)) - points**2 / 2
    index = np.indices([len(points)] * effects).reshape(effects, -1)
    return Nodes(points[index], (logs - np.log(2 * np.pi) / 2)[index].sum(axis=0))


@cache
def _even_rule(halvings: int) -> Nodes:
    count = 1 + 4 * GRID_REACH * 2**halvings
    points, step = np.linspace(-GRID_REACH, GRID_REACH, count, retstep=True)
    return Nodes(points[None], np.log(step / np.sqrt(2 * np.pi)) - points**2 / 2)


@dataclass(frozen=True)
class _Stage:
    """One grouping within a chunk."""

    variables: Integers
    """(levels, effects)."""
    total: sparse.csr_array
    """Sums the rows, or the finer grouping's levels, into these levels."""
    owner: Integers
    """The level that each of those belongs to."""


class NestedIntegral:
    """The integral over the nested groupings' effects, given any that are crossed with them.

    If `wide`, a level's integrand can have a second mode, which two narrow rules would both miss.
    """

    def __init__(self, marginal: Marginal, wide: bool = False) -> None:
        self.marginal, self._ordering = marginal, marginal.ordering
        self.widths = [len(columns) for columns in marginal.ordering.nested]
        self.coarsest: Rungs = (0,) * len(self.widths)
        wide &= bool(self.widths)
        if wide and self.affords(reaching := (len(HERMITE), *self.coarsest[1:]), MOST_WORK // 16):
            self.coarsest = reaching
        alone = self.widths == [1] and self._ordering.head == self._ordering.size
        self.gridded, self._halvings = wide and alone and len(marginal.rows.weights) <= GRID_ROWS, 1
        self._split: dict[int, list[tuple[Integers, list[_Stage]]]] = {}

    @cached_property
    def variables(self) -> list[Integers]:
        """For each nested grouping, its variables as (levels, effects)."""
        index = self._ordering.index
        return [np.unique(index[c[0]])[:, None] + np.arange(len(c)) for c in self._ordering.nested]

    def work(self, rungs: Rungs) -> int:
        sizes = zip(rungs, self.widths, strict=True)
        nodes = [len(product_rule(rung, 1).log_weights) ** width for rung, width in sizes]
        return len(self.marginal.rows.weights) * int(np.prod(nodes, dtype=object))

    def affords(self, rungs: Rungs, work: int = MOST_WORK) -> bool:
        fewest = FEWEST_NODES * len(self.marginal.rows.weights)
        return max(rungs) < RULES and self.work(rungs) <= max(work, fewest)

    def likelihood(self, rungs: Rungs, change: Floats) -> tuple[float, Floats]:
        """The marginal log-likelihood and its gradient, where no grouping is crossed."""
        with np.errstate(all="ignore"):
            if self.gridded and (found := self._on_a_grid(change)) is not None:
                return found
            if (laplace := self.marginal.laplace(change)) is None:
                return -np.inf, np.zeros(len(change))
            rules = [product_rule(*each) for each in zip(rungs, self.widths, strict=True)]
            sums = laplace.sums()
            value = self.integrate(laplace, laplace.mode, rules, sums=sums)
            return value, self.marginal.pull_back(laplace, *sums)

    def _on_a_grid(self, change: Floats) -> tuple[float, Floats] | None:
        """Evenly across the prior, which needs no mode and misses none; None if that is too slow.

        The step is halved until it makes no difference. Each level's best node is left as the start
        of the next search for its mode.
        """
        marginal, size = self.marginal, self._ordering.size
        factors, z, _ = marginal.standardised(change)
        integrand = Integrand(factors, z, marginal.rows.etas(change), marginal.rows.scalars(change))
        frame = integrand, np.zeros(size), np.ones((1, size))
        sums, best = integrand.sums(), np.zeros(size)
        coarse = self._sum(*frame, [_even_rule(self._halvings)])
        for halvings in range(self._halvings + 1, MOST_HALVINGS + 1):
            if len((rule := _even_rule(halvings)).log_weights) * z.shape[1] > MOST_WORK // 4:
                break
            value = self._sum(*frame, [rule], sums, best)
            if (error := abs(value - coarse)) < GRID_ERROR * size or value == -np.inf:
                if np.abs(best).max() > GRID_REACH - 3:
                    break
                self._halvings = max(0, halvings - 1 - (error < GRID_ERROR**2 * size))
                marginal.start_from(change, best)
                return value, marginal.pull_back(integrand, *sums)
            coarse = value
        return None

    def integrate(
        self,
        laplace: Laplace,
        centre: Floats,
        rules: Sequence[Nodes],
        turns: Sequence[Floats | None] = (),
        sums: tuple[Floats, Floats] | None = None,
    ) -> float:
        """The log of the integral about a centre, which also holds the crossed effects' values.

        `turns` rotate each level's nodes. `sums` receive the rows' expected scores, and the
        expected product of each column's score and effect.
        """
        if not self.widths:
            value, scores = self.marginal.rows_at(laplace, centre)
            if sums is not None:
                sums[0][:] = scores
            return value - laplace.cholesky.half_log_determinant
        units, first = np.zeros((sum(self.widths), self._ordering.size)), 0
        for variables, turn in zip_longest(self.variables, turns):
            own = units[first : (first := first + variables.shape[1])]
            turned = np.eye(len(own))[:, None] if turn is None else turn.transpose(2, 0, 1)
            own[:, variables] = turned
        axes = np.array([laplace.cholesky.solve_transposed(unit) for unit in units])
        return self._sum(laplace, centre, axes, rules, sums) - laplace.cholesky.half_log_determinant

    def _sum(
        self,
        integrand: Integrand,
        centre: Floats,
        axes: Floats,
        rules: Sequence[Nodes],
        sums: tuple[Floats, Floats] | None = None,
        best: Floats | None = None,
    ) -> float:
        """Over the effects ``centre + t @ axes``. `best` receives each level's likeliest node."""
        marginal, index = self.marginal, self._ordering.index
        shape = [len(rule.log_weights) for rule in rules]
        grid = np.indices(shape).reshape(len(shape), -1)
        t = np.vstack([rule.points[:, at] for rule, at in zip(rules, grid, strict=True)])
        base = marginal.moves(integrand.z, centre)
        slopes = np.stack([marginal.moves(integrand.z, axis) for axis in axes], axis=-1)

        value = 0.0
        for rows, stages in self._chunks(max(1, CHUNK // t.shape[1])):
            etas = [eta[rows, None] for eta in integrand.fixed]
            for k, lp in enumerate(marginal.random):
                etas[lp] = (etas[lp] + base[k, rows, None]) + slopes[k, rows] @ t
            arguments = etas, integrand.scalars, [column[rows, None] for column in marginal.data]
            if sums is None:
                logp, scores = marginal.kernel.log_density(*arguments), list[Floats]()
            else:
                logp, scores = marginal.kernel.scores(*arguments)
            part, shares = _nested_sum(logp, stages, rules, centre, axes, t)
            value += part
            if best is not None:
                best[stages[0].variables[:, 0]] = t[0, shares[0][..., 0].argmax(axis=1)]
            if sums is not None:
                weight = _row_weights(shares, stages) * marginal.rows.weights[rows, None]
                weighted = [np.where(weight > 0, score, 0.0) * weight for score in scores]
                sums[0][:, rows] = total = np.array([each.sum(axis=1) for each in weighted])
                for column, lp in enumerate(self._ordering.predictors):
                    own_index = index[column, rows]
                    along = np.vecdot(weighted[lp] @ t.T, axes[:, own_index].T)
                    sums[1][column, rows] = total[lp] * centre[own_index] + along
        return value if np.isfinite(value) else -np.inf

    def _chunks(self, most_rows: int) -> list[tuple[Integers, list[_Stage]]]:
        """Whole outermost groups with about so many rows in all, to stay in the cache."""
        size = 2 ** most_rows.bit_length()
        if size not in self._split:
            outer = self._ordering.index[self._ordering.nested[-1][0]]
            order = np.argsort(outer, kind="stable")
            firsts = np.flatnonzero(np.diff(outer[order], prepend=-1))
            cuts = [*firsts[np.unique(firsts // size, return_index=True)[1]], len(order)]
            parts = (order[first:last] for first, last in pairwise(cuts))
            self._split[size] = [(rows, list(self._stages(rows))) for rows in parts]
        return self._split[size]

    def _stages(self, rows: Integers) -> Iterator[_Stage]:
        index, weights = self._ordering.index, self.marginal.rows.weights[rows]
        for columns in self._ordering.nested:
            _, first, owner = np.unique(index[columns[0], rows], True, True)
            total = sparse.csr_array((weights, (owner, np.arange(len(owner)))))
            rows, weights = rows[first], np.ones(len(first))
            yield _Stage(index[columns][:, rows].T, total, owner)


def _nested_sum(
    logp: Floats,
    stages: Sequence[_Stage],
    rules: Sequence[Nodes],
    centre: Floats,
    axes: Floats,
    t: Floats,
) -> tuple[float, list[Floats]]:
    """The log integral, and each level's posterior over its nodes given the outer levels'."""
    shares = []
    for stage, rule in zip(stages, rules, strict=True):
        logp = stage.total @ logp
        nodes = t[:, : logp.shape[1]]  # The inner groupings' nodes do not move these effects.
        for variable in stage.variables.T:
            logp -= 0.5 * (centre[variable, None] + axes[:, variable].T @ nodes) ** 2
        logp = logp.reshape(len(logp), len(rule.log_weights), -1)
        logp += (rule.log_weights + 0.5 * np.sum(rule.points**2, axis=0))[:, None]
        top = np.maximum(logp.max(axis=1, keepdims=True), -1e300)
        share = np.exp(logp - top)
        mass = share.sum(axis=1, keepdims=True)
        shares.append(share / np.maximum(mass, 1.0))
        logp = (top + np.log(mass))[:, 0]
    return float(logp.sum()), shares


def _row_weights(shares: Sequence[Floats], stages: Sequence[_Stage]) -> Floats:
    """(rows, nodes): the posterior probability of each node."""
    weight = np.ones((len(shares[-1]), 1))
    for share, stage in zip(shares[::-1], stages[::-1], strict=True):
        weight = (share * weight[:, None]).reshape(len(share), -1)[stage.owner]
    return weight


def settle(
    integral: NestedIntegral,
    change: Floats,
    errors: Floats,
    tolerance: float,
    work: int = MOST_WORK,
) -> tuple[Rungs, float]:
    """The coarsest rules that a finer one for any grouping would not change, and their error.

    The error is that of the log-likelihood or of its slope along a column of `errors`, each a
    move of one standard error. It exceeds the tolerance where finer rules would cost too much.
    """

    @cache
    def at(rungs: Rungs) -> Floats:
        value, gradient = integral.likelihood(rungs, change)
        return np.append(gradient @ errors, value)

    rungs = integral.coarsest
    changes = np.full(len(rungs), np.inf)
    while True:
        finer = [tuple(r + (j == k) for j, r in enumerate(rungs)) for k in range(len(rungs))]
        open_to = np.array([integral.affords(each, work) for each in finer])
        for k in np.flatnonzero(open_to):
            with np.errstate(invalid="ignore"):
                changes[k] = np.nan_to_num(np.abs(at(finer[k]) - at(rungs)).max(), nan=np.inf)
        if not np.any(open_to & (changes > tolerance)):
            return rungs, float(changes.sum())
        rungs = finer[np.argmax(changes * open_to if np.isfinite(changes).all() else open_to)]
