"""The coding of factors: from terms to named columns that are structurally of full rank."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import prod

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.formulas.algebra import Product
from bayes_est.formulas.contrasts import Contrasts
from bayes_est.formulas.expressions import Expression
from bayes_est.formulas.parser import name_of
from bayes_est.formulas.records import INTERCEPT
from bayes_est.tables import limits
from bayes_est.tables.columns import Categories, Column


@dataclass(frozen=True)
class Part:
    """One factor's share in a block of columns."""

    label: str
    value: Column
    first: int = 0
    """The first level that gets a column: 1 leaves the reference level out."""
    contrasts: Contrasts | None = None
    """What takes the place of comparisons with the reference level."""

    @cached_property
    def _matrix(self) -> Floats:
        assert self.contrasts is not None
        return self.contrasts.matrix(self.width + 1)

    @property
    def names(self) -> list[str]:
        if isinstance(self.value, Categories):
            levels = self.value.levels
            own = self.contrasts.names(levels) if self.contrasts else levels[self.first :]
            return [f"{self.label}[{name}]" for name in own]
        if self.value.ndim == 1:
            return [self.label]
        return [f"{self.label}[{k + 1}]" for k in range(self.width)]

    @property
    def width(self) -> int:
        if isinstance(self.value, Categories):
            return len(self.value.levels) - self.first
        return prod(self.value.shape[1:])

    def column(self, k: int) -> np.ndarray:
        if isinstance(self.value, Categories):
            codes = self.value.codes
            return self._matrix[codes, k] if self.contrasts else codes == k + self.first
        return self.value if self.value.ndim == 1 else self.value[:, k]


@dataclass(frozen=True)
class ColumnPlan:
    """The columns of a matrix, which can be counted before any is made."""

    blocks: tuple[tuple[str, tuple[Part, ...]], ...]
    """A term's name, and the parts whose products are its columns."""

    @property
    def width(self) -> int:
        return sum(prod(part.width for part in parts) for _, parts in self.blocks)

    def check_width(self, limit: int, what: str) -> None:
        """Refuse too many columns, and name the term that has most."""
        if self.width > limit:
            term, _ = max(self.blocks, key=lambda block: prod(part.width for part in block[1]))
            remedy = (
                f"The widest term is {term!r}. If it holds an identifier, remove it or make it a "
                f"group term: (1 | {term})."
            )
            limits.check_limit(self.width, limit, what, remedy)

    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The name of each column, and of its term."""
        columns, terms = [], []
        for term, parts in self.blocks:
            for names in _first_fastest([part.names for part in parts]):
                columns.append(":".join(names) or INTERCEPT)
                terms.append(term)
        return tuple(columns), tuple(terms)

    def matrix(self, rows: int) -> Floats:
        """The values, stored by column. A product that overflows is left for the caller to find."""
        matrix = np.empty((rows, self.width), order="F")
        targets = iter(matrix.T)
        with np.errstate(all="ignore"):
            for _, parts in self.blocks:
                for choice in _first_fastest([range(part.width) for part in parts]):
                    target = next(targets)
                    target[:] = parts[0].column(choice[0]) if parts else 1
                    for part, k in zip(parts[1:], choice[1:], strict=True):
                        target *= part.column(k)
        return matrix


def plan_columns(terms: Sequence[Product], values: Mapping[Expression, Column]) -> ColumnPlan:
    """Give each term the columns that the terms before it do not already span."""
    spanned: set[frozenset[Expression]] = set()
    blocks = []
    for term in terms:
        factors = [each for each in term if isinstance(values[each], Categories)]
        numbers = frozenset(term).difference(factors)
        for coding in _codings(factors, numbers, spanned):
            parts = tuple(
                Part(each.label, values[each], 1, each.contrasts)
                if coding.get(each)
                else Part(each.label, values[each])
                for each in term
                if each in numbers or each in coding
            )
            blocks.append((name_of(term) or INTERCEPT, parts))
    return ColumnPlan(tuple(blocks))


def _codings(
    factors: Sequence[Expression],
    numbers: frozenset[Expression],
    spanned: set[frozenset[Expression]],
) -> list[dict[Expression, int]]:
    """The first coded level of each factor, for each block of a term.

    A term spans the contrasts of every subset of its factors. Of the subsets that are new, one
    without a factor and one with its contrasts merge into one with all of its levels.
    """
    codings: list[dict[Expression, int]] = []
    for size in range(len(factors) + 1):
        for subset in combinations(factors, size):
            if numbers.union(subset) not in spanned:
                spanned.add(numbers.union(subset))
                codings.append(dict.fromkeys(subset, 1))
    for factor in factors:
        for coding in [each for each in codings if factor in each]:
            rest = {other: first for other, first in coding.items() if other != factor}
            if rest in codings:
                codings.remove(rest)
                coding[factor] = 0
    return codings


def _first_fastest[T](choices: Sequence[Sequence[T]]) -> Iterator[tuple[T, ...]]:
    return (choice[::-1] for choice in product(*reversed(choices)))
