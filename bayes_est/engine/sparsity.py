"""Which elements of a Cholesky factor are not zero, and the updates that compute them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_est.arrays import Integers


@dataclass(frozen=True)
class Sparsity:
    """The leading columns of a lower triangle, and optionally a dense square for all the rest."""

    size: int
    keys: Integers
    """``column * size + row`` of each element of the leading columns, in increasing order."""
    columns: int
    """How many leading columns there are."""
    owner: Integers
    """A label for each variable. A column updates only columns that have its own label."""
    dense: bool = False

    @cached_property
    def starts(self) -> Integers:
        return np.searchsorted(self.keys, np.arange(self.columns + 1) * self.size)

    @cached_property
    def rows(self) -> Integers:
        return self.keys % self.size

    @cached_property
    def diagonal(self) -> Integers:
        variables = np.arange(self.size if self.dense else self.columns)
        return self.locate(variables, variables)

    @property
    def length(self) -> int:
        return len(self.keys) + self.dense * (self.size - self.columns) ** 2

    def locate(self, first: Integers, second: Integers) -> Integers:
        """Where the elements (first, second) of the symmetric matrix are stored."""
        column, row = np.minimum(first, second), np.maximum(first, second)
        rest = self.size - self.columns
        in_square = len(self.keys) + (column - self.columns) * rest + row - self.columns
        leading = np.searchsorted(self.keys, column * self.size + row)
        return np.where(column < self.columns, leading, in_square)

    @cached_property
    def schedule(self) -> tuple[Integers, Integers]:
        """Where each column's updates begin, and the updates as (target, a, b) in one row."""
        column = self.keys // self.size
        reaches = (self.rows != column) & (self.owner[self.rows] == self.owner[column])
        if not self.dense:
            reaches &= self.rows < self.columns
        sources = np.flatnonzero(reaches)
        counts = self.starts[column[sources] + 1] - sources
        a = np.repeat(sources, counts)
        b = a + ramps(counts)
        updates = np.column_stack([self.locate(self.rows[a], self.rows[b]), a, b])
        return 3 * np.searchsorted(a, self.starts), updates.ravel()


def ramps(counts: Integers) -> Integers:
    """``0, 1, ..., count - 1`` for each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
