"""The rows that the likelihood sums over: the data's own, or a few that stand for them all."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.columns import Columns
from bayes_est.assembly.layout import Layout
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.records import GroupTerm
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
    terms: list[tuple[int, GroupTerm]]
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
    groups = [predictor.groups for predictor in design.predictors]
    return Rows(layout, weights, data, matrices, [*offsets], _terms(layout, groups))


def _terms(layout: Layout, groups: list[tuple[GroupTerm, ...]]) -> list[tuple[int, GroupTerm]]:
    """Each block's predictor and centred columns, from each predictor's group terms."""
    terms = (
        (s, groups[layout.predictors[s.predictor].source][s.term]) for s in layout.effect_blocks
    )
    return [(s.predictor, replace(term, values=s.centred(term.values))) for s, term in terms]


def sufficient_rows(design: Design, layout: Layout, columns: Columns, y: Floats) -> Rows:
    """Rows with the same cross-products and total weight as the data, and far fewer of them.

    A normal likelihood depends on nothing else, so the family's own density applies to them as
    they are. Their response is the least-squares residual, which keeps a large mean from costing
    digits.
    """
    coefficients = columns.least_squares[0]
    groups = design.predictors[0].groups
    if groups:
        matrix = design.predictors[0].matrix
        joined = np.column_stack([matrix, y - matrix @ coefficients])
        joined, groups = _by_cell(joined, groups, design.weights)
    else:
        joined = upper_factor(np.column_stack([columns.x, columns.y - columns.x @ coefficients]))
    weight = columns.count / len(joined)
    joined = joined / np.sqrt(weight)
    groups = tuple(replace(term, values=term.values / np.sqrt(weight)) for term in groups)
    width, lps = len(coefficients), len(layout.predictors)
    return Rows(
        layout,
        np.full(len(joined), weight),
        list(joined[:, width:].T),
        [joined[:, :width]] * lps,
        [None] * lps,
        _terms(layout, [groups]),
    )


def _by_cell(
    joined: Floats, groups: tuple[GroupTerm, ...], weights: Floats | None
) -> tuple[Floats, tuple[GroupTerm, ...]]:
    """Orthogonalise within each combination of groups: one row for each distinct group column."""
    distinct = {name: z for t in groups for name, z in zip(t.columns, t.values.T, strict=True)}
    first, cell = _cells(groups)
    work = np.vstack([*distinct.values(), joined.T])
    if weights is not None:
        work *= np.sqrt(weights)
    if len(first) * len(distinct) + joined.shape[1] < len(joined):
        parts = [project(work, k, cell, len(first)) for k in range(len(distinct))]
        within = upper_factor(work[len(distinct) :].T)
        work = np.hstack([*parts, np.vstack([np.zeros((len(distinct), len(within))), within.T])])
        source = np.concatenate([np.tile(first, len(distinct)), np.zeros(len(within), dtype=int)])
    else:
        source = np.arange(len(joined))
    names = list(distinct)
    return work[len(distinct) :].T, tuple(
        replace(t, codes=t.codes[source], values=work[[names.index(c) for c in t.columns]].T)
        for t in groups
    )


def _cells(groups: tuple[GroupTerm, ...]) -> tuple[Integers, Integers]:
    """One row of each combination of groups, and each row's combination."""
    cell = groups[0].codes
    for term in groups[1:]:
        cell = np.unique(cell * len(term.levels) + term.codes, return_inverse=True)[1]
    first = np.zeros(cell.max() + 1, dtype=np.int64)
    first[cell] = np.arange(len(cell))
    return first, cell
