"""The order in which group effects are eliminated, chosen so that little fills in.

The grouping with the most levels comes first, then each grouping that the last one is nested in.
These form the head, whose elimination is linear in rows and levels. Groupings crossed with it form
the tail, whose elimination is dense.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bayes_est.arrays import Floats, Integers
from bayes_est.engine.sparsity import Sparsity
from bayes_est.engine.sufficient_rows import Rows
from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.records import GroupTerm

MOST_CROSSED = 6000
"""The most effects in the tail. Time grows as their cube, and memory as their square."""


@dataclass(frozen=True)
class Ordering:
    """The effects, numbered as variables. A row touches one for each of the Q group columns."""

    index: Integers
    """(Q, rows): the variable that each row's column multiplies."""
    values: Floats
    """(Q, rows)."""
    predictors: Integers
    """(Q,): the linear predictor of each column."""
    effects: Integers
    """For each variable, its place among the reported effects."""
    blocks: Integers
    """For each variable, 0 in the head, and in the tail a label shared within a level."""
    nested: tuple[Integers, ...]
    """For each grouping of the head, from the finest, its group columns."""

    @property
    def size(self) -> int:
        return len(self.effects)

    @cached_property
    def head(self) -> int:
        return int(np.sum(self.blocks == 0))

    @cached_property
    def pairs(self) -> tuple[Integers, Integers]:
        """Each pair of group columns once."""
        first, second = np.triu_indices(len(self.index))
        return first, second

    @cached_property
    def keys(self) -> tuple[Integers, Integers]:
        """The column and row of each element that some row of data puts in the lower triangle."""
        first, second = self.index[self.pairs[0]], self.index[self.pairs[1]]
        keys = np.unique(np.minimum(first, second) * self.size + np.maximum(first, second))
        return keys // self.size, keys % self.size

    @cached_property
    def pattern(self) -> Sparsity:
        """The whole factor of the effects' precision."""
        column, row = self.keys
        keys = (column * self.size + row)[column < self.head]
        return Sparsity(self.size, keys, self.head, np.zeros(self.size, dtype=np.int64), dense=True)

    @cached_property
    def places(self) -> Integers:
        """(pairs, rows): where each row's products fall in `pattern`."""
        return self.pattern.locate(self.index[self.pairs[0]], self.index[self.pairs[1]])

    def cross_products(self, values: Floats, curvature: Floats) -> Floats:
        """``Zᵀ W Z`` on `pattern`, for column values (Q, rows) and W as (Q, Q, rows)."""
        first, second = self.pairs
        products = values[first] * curvature[first, second] * values[second]
        return np.bincount(self.places.ravel(), products.ravel(), self.pattern.length)

    def transposed(self, values: Floats) -> sparse.csc_array:
        """Zᵀ, (variables, rows), for column values (Q, rows)."""
        width, rows = self.index.shape
        parts = values.T.ravel(), self.index.T.ravel(), width * np.arange(rows + 1)
        return sparse.csc_array(parts, shape=(self.size, rows))


def order_effects(rows: Rows) -> Ordering:
    terms = [term for _, term in rows.terms]
    by_name = {term.group: term for term in terms}
    finest, *others = sorted(by_name.values(), key=lambda term: -len(term.levels))
    head, tail = [finest], list[GroupTerm]()
    for term in others:
        (head if _is_nested(head[-1].codes, term.codes) else tail).append(term)

    groups = np.array([term.group for term in terms for _ in term.columns])
    first_effects = np.concatenate(
        [
            np.arange(s.effects.start, s.effects.stop, len(s.levels))
            for s in rows.layout.effect_blocks
        ]
    )
    index = np.zeros((len(groups), len(rows.weights)), dtype=np.int64)
    effects, blocks, at = [], [], 0
    for number, term in enumerate(head + tail):
        own, levels = np.flatnonzero(groups == term.group), np.arange(len(term.levels))
        index[own] = at + term.codes * len(own) + np.arange(len(own))[:, None]
        effects.append((levels[:, None] + first_effects[own]).ravel())
        blocks.append(np.repeat((at + levels) * (number >= len(head)), len(own)))
        at += len(own) * len(levels)

    ordering = Ordering(
        index,
        np.vstack([term.values.T for term in terms]),
        np.array([lp for lp, term in rows.terms for _ in term.columns]),
        np.concatenate(effects),
        np.concatenate(blocks),
        tuple(np.flatnonzero(groups == term.group) for term in head),
    )
    if ordering.size - ordering.head > MOST_CROSSED:
        raise BayesEstError(
            f"The groups {listing(term.group for term in tail)} are crossed with {finest.group!r} "
            f"and have {ordering.size - ordering.head:,} effects; the limit is {MOST_CROSSED:,}. "
            "Drop a group term or merge levels. Nested groups have no such limit."
        )
    return ordering


def _is_nested(inner: Integers, outer: Integers) -> bool:
    parent = np.zeros(inner.max() + 1, dtype=np.int64)
    parent[inner] = outer
    return bool(np.array_equal(parent[inner], outer))
