"""The order in which group effects are eliminated, chosen so that little fills in.

The grouping with the most levels comes first, then each grouping that the last one is nested in.
These form the head, whose elimination is linear in rows and levels. Groupings crossed with it form
the tail, whose elimination is dense. So do effects of which a row has several, such as a basis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bayes_est.arrays import Floats, Integers
from bayes_est.declarations.term import Effects, distinct_groupings
from bayes_est.engine.sparsity import Sparsity, ramps
from bayes_est.engine.sufficient_rows import Rows
from bayes_est.errors import BayesEstError, listing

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
    lasts: Integers
    """For each variable, the last one of its level."""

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
        """The column and row of each element that a row or a level puts in the lower triangle."""
        first, second = self.index[self.pairs[0]], self.index[self.pairs[1]]
        keys = np.minimum(first, second) * self.size + np.maximum(first, second)
        # The prior ties a level's effects together even if no row has that level.
        variables = np.arange(self.size)
        heights = self.lasts + 1 - variables
        keys = np.union1d(keys, np.repeat(variables * (self.size + 1), heights) + ramps(heights))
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
    groupings = distinct_groupings(terms)
    head, tail = list[Effects](), list[Effects]()
    for term in sorted(groupings, key=lambda term: -len(term.levels)):
        (head if not head or _is_nested(head[-1].codes, term.codes) else tail).append(term)

    # A column is one of a block's `Effects.entries`. The blocks of one grouping go level by level.
    columns = [(number, *entry) for number, term in enumerate(terms) for entry in term.entries]
    sets = [
        [j for j, (b, *_) in enumerate(columns) if terms[b].groups_like(x)] for x in head + tail
    ]
    others = [number for number, term in enumerate(terms) if not term.is_grouping]
    sets += [[j for j, (b, *_) in enumerate(columns) if b == number] for number in others]
    starts = [block.effects.start for block in rows.layout.effect_blocks]
    index = np.zeros((len(columns), len(rows.weights)), dtype=np.int64)
    effects, blocks, lasts, at = [], [], [], 0
    for number, own in enumerate(sets):
        term = terms[columns[own[0]][0]]
        levels = np.arange(len(term.levels))
        firsts = [*dict.fromkeys(starts[columns[j][0]] + columns[j][1] * len(levels) for j in own)]
        for k, j in enumerate(own):
            index[j] = at + columns[j][2] * len(firsts) + k % len(firsts)
        effects.append((levels[:, None] + firsts).ravel())
        labels = (1 + at + levels * (not term.is_basis)) * (number >= len(head))
        blocks.append(np.repeat(labels, len(firsts)))
        lasts.append(np.repeat(at + (levels + 1) * len(firsts) - 1, len(firsts)))
        at += len(firsts) * len(levels)

    ordering = Ordering(
        index,
        np.vstack([term.values.T for term in terms]),
        np.array([rows.terms[number][0] for number, *_ in columns]),
        np.concatenate(effects),
        np.concatenate(blocks),
        tuple(map(np.array, sets[: len(head)])),
        np.concatenate(lasts),
    )
    if ordering.size - ordering.head > MOST_CROSSED:
        crossed = [term.name for term in (*tail, *(terms[number] for number in others))]
        raise BayesEstError(
            f"The groups {listing(crossed)} are crossed with {(head or terms)[0].name!r} "
            f"and have {ordering.size - ordering.head:,} effects; the limit is {MOST_CROSSED:,}. "
            "Drop a group term or merge levels. Nested groups have no such limit."
        )
    return ordering


def _is_nested(inner: Integers, outer: Integers) -> bool:
    parent = np.zeros(inner.max() + 1, dtype=np.int64)
    parent[inner] = outer
    return bool(np.array_equal(parent[inner], outer))
