"""The rows that the likelihood sums over: the data's own, or a few that stand for them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.columns import Columns
from bayes_est.assembly.layout import Layout
from bayes_est.declarations.term import Effects
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.records import Predictor
from bayes_est.kernels.row_kernel import RowKernel
from bayes_est.numerics.qr import project, upper_factor


@dataclass(frozen=True)
class Rows:
    """Weighted rows, whose predictors are ``offset + matrix @ (coefficients - origin)``."""

    layout: Layout
    weights: Floats
    data: list[Floats]
    matrices: list[Floats]
    offsets: list[Floats | None]
    terms: list[tuple[int, Effects]]
    """Each group term, with the number of its predictor."""

    def etas(self, change: Floats) -> list[Floats]:
        """Each linear predictor without its group effects, at ``origin + change``."""
        return [
            matrix @ change[lp.at] + (0.0 if offset is None else offset)
            for lp, matrix, offset in zip(
                self.layout.predictors, self.matrices, self.offsets, strict=True
            )
        ]

    def scalars(self, change: Floats) -> list[float]:
        return [change[scalar.at] for scalar in self.layout.scalars]

    def loglik(self, kernel: RowKernel, change: Floats) -> float:
        """The log-likelihood at ``origin + change``, with every group effect at zero."""
        arguments = self.etas(change), self.scalars(change), kernel.prepare(self.data)
        return float(self.weights @ kernel.log_density(*arguments))


def all_rows(design: Design, layout: Layout, data: list[Floats], origin: Floats) -> Rows:
    weights = design.repeats
    offsets = [eta[:, 0] for eta in layout.etas(design.predictors, origin[:, None])]
    matrices = layout.matrices(design.predictors)
    return Rows(layout, weights, data, matrices, [*offsets], _terms(layout, design.predictors))


def _terms(layout: Layout, predictors: Sequence[Predictor]) -> list[tuple[int, Effects]]:
    """Each block's linear predictor and centred columns."""
    terms = ((block, block.rows(predictors)) for block in layout.effect_blocks)
    return [(b.predictor, replace(term, values=b.centred(term.values))) for b, term in terms]


def sufficient_rows(design: Design, layout: Layout, columns: Columns, y: Floats) -> Rows:
    """Rows with the same cross-products and total weight as the data, and far fewer of them.

    A normal likelihood depends on nothing else, so the family's own density applies to them as
    they are. Their response is the least-squares residual, which keeps a large mean from costing
    digits. Every block of effects must be a grouping or a basis.
    """
    predictor, coefficients = design.predictors[0], columns.least_squares[0]
    groups = [term for term in predictor.effects if term.is_grouping]
    bases = [term for term in predictor.effects if not term.is_grouping]
    if predictor.effects:
        residual = y - predictor.matrix @ coefficients
        joined = np.column_stack([predictor.matrix, residual, *(term.values for term in bases)])
        joined, groups = _by_cell(joined, groups, design.weights)
    else:
        joined = upper_factor(np.column_stack([columns.x, columns.y - columns.x @ coefficients]))
    weight, widths = columns.count / len(joined), [len(term.levels) for term in bases]
    ends = np.cumsum([*coefficients.shape, *widths])
    x, residual, *rest = np.split(joined / np.sqrt(weight), ends, axis=1)
    terms = [replace(term, values=term.values / np.sqrt(weight)) for term in groups] + [
        replace(term, values=z, codes=np.broadcast_to(term.codes[0], z.shape))
        for term, z in zip(bases, rest, strict=False)
    ]
    count, reduced = len(layout.predictors), [replace(predictor, effects=tuple(terms))]
    weights, data = np.full(len(x), weight), list(residual.T)
    return Rows(layout, weights, data, [x] * count, [None] * count, _terms(layout, reduced))


def _by_cell(
    joined: Floats, groups: list[Effects], weights: Floats | None
) -> tuple[Floats, list[Effects]]:
    """Orthogonalise within each combination of groups: one row for each distinct group column."""
    if not groups:
        return upper_factor(joined if weights is None else joined * np.sqrt(weights)[:, None]), []
    distinct: list[Floats] = []

    def place(column: Floats) -> int:
        known = [k for k, other in enumerate(distinct) if np.array_equal(column, other)]
        distinct.extend([] if known else [column])
        return known[0] if known else len(distinct) - 1

    places = [list(map(place, term.values.T)) for term in groups]
    first, cell = _cells(groups)
    work = np.vstack([*distinct, joined.T])
    if weights is not None:
        work *= np.sqrt(weights)
    if len(first) * len(distinct) + joined.shape[1] < len(joined):
        parts = [project(work, k, cell, len(first)) for k in range(len(distinct))]
        within = upper_factor(work[len(distinct) :].T)
        work = np.hstack([*parts, np.vstack([np.zeros((len(distinct), len(within))), within.T])])
        source = np.concatenate([np.tile(first, len(distinct)), np.zeros(len(within), dtype=int)])
    else:
        source = np.arange(len(joined))
    return work[len(distinct) :].T, [
        replace(term, codes=term.codes[source], values=work[own].T)
        for term, own in zip(groups, places, strict=True)
    ]


def _cells(groups: list[Effects]) -> tuple[Integers, Integers]:
    """One row of each combination of groups, and each row's combination."""
    cell = groups[0].codes
    for term in groups[1:]:
        cell = np.unique(cell * len(term.levels) + term.codes, return_inverse=True)[1]
    first = np.zeros(cell.max() + 1, dtype=np.int64)
    first[cell] = np.arange(len(cell))
    return first, cell
