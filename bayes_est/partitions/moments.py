"""Sufficient statistics of a normal linear model: found for a batch, merged, and made into rows.

The likelihood depends on the rows only through the cross-products of all columns, and through those
of the group terms' columns with the rest within each group. Both are kept as triangular factors,
which have the precision of the data rather than of their squares.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.numerics.qr import factor_with_constant, project, upper_factor


@dataclass(frozen=True)
class Moments:
    """Of the columns ``[1, varying, others]``, where the varying ones have effects by group."""

    groups: Integers
    counts: Floats
    """The total weight of each of those groups."""
    parts: Floats
    """(1 + varying, columns, groups): the leading rows of each group's triangular factor."""
    pooled: Floats
    """The triangular factor of what is left of the other columns, over all groups together."""

    def merged(self, other: Moments) -> Moments:
        parts = np.concatenate([self.parts, other.parts], axis=2)
        groups, cell = np.unique(np.append(self.groups, other.groups), return_inverse=True)
        counts = np.bincount(cell, np.append(self.counts, other.counts))
        parts, rest = _by_group(np.hstack(list(parts)), np.tile(cell, len(parts)), len(parts))
        pooled = upper_factor(np.vstack([rest, self.pooled, other.pooled]))
        return Moments(groups, counts, parts, pooled)

    def stand_ins(self) -> tuple[Floats, Integers, Floats]:
        """Rows that have these moments: their values after the constant, groups and weights.

        Each row of a factor becomes a pair on either side of its group's mean, and one more row
        stands at that mean. The largest group carries the pooled factor.
        """
        lead, width, size = self.parts.shape
        own = self.parts[1:, 1:].transpose(0, 2, 1).reshape((lead - 1) * size, width - 1)
        deviations = np.vstack([own, np.pad(self.pooled, ((0, 0), (lead - 1, 0)))])
        host = np.full(len(self.pooled), self.counts.argmax())
        cell = np.append(np.tile(np.arange(size), lead - 1), host)
        pairs = np.bincount(cell, minlength=size)
        # Dividing by a power of two is exact, so the weights add up to the very count of rows.
        weight = self.counts / 2 ** np.ceil(np.log2(2 * pairs + 1))
        means = (self.parts[0, 1:] / self.parts[0, 0]).T
        reach = deviations / np.sqrt(2 * weight[cell, None])
        return (
            np.vstack([means, means[cell] + reach, means[cell] - reach]),
            self.groups[np.concatenate([np.arange(size), cell, cell])],
            np.concatenate([self.counts - 2 * pairs * weight, weight[cell], weight[cell]]),
        )


def moments_of(
    values: Floats, varying: int, codes: Integers | None, weights: Floats | None
) -> Moments:
    """Of `values`, (rows, columns), whose first `varying` columns have effects by group."""
    if codes is None:
        factor = factor_with_constant([values], weights)
        count = len(values) if weights is None else weights.sum()
        return Moments(np.zeros(1, int), np.full(1, count), factor[:1, :, None], factor[1:, 1:])
    groups, cell = np.unique(codes, return_inverse=True)
    work = np.vstack([np.ones(len(values)), values.T])
    if weights is not None:
        work *= np.sqrt(weights)
    parts, rest = _by_group(work, cell, 1 + varying)
    return Moments(groups, np.bincount(cell, weights).astype(float), parts, upper_factor(rest))


def _by_group(work: Floats, cell: Integers, lead: int) -> tuple[Floats, Floats]:
    """Orthogonalise against the first `lead` columns, group by group, and return what is left."""
    parts = np.array([project(work, k, cell, int(cell.max()) + 1) for k in range(lead)])
    return parts, work[lead:].T
