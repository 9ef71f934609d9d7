"""The arrays that a table and its formulas become. There are n rows throughout."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.declarations.term import Effects, Nonlinear

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Predictor:
    """The right-hand side of one formula: the parts of all its terms, gathered by their form."""

    parameter: str | None
    """The family parameter on the formula's left, or None for the response's formula."""
    columns: tuple[str, ...]
    """Coefficient names, with ``Intercept`` first if there is one."""
    terms: tuple[str, ...]
    """For each column, the name of its term: ``g`` for the column ``g[level]``."""
    matrix: Floats
    """(n, columns), stored by column."""
    offset: Floats | None
    effects: tuple[Effects, ...]
    nonlinear: tuple[Nonlinear, ...] = ()

    @property
    def is_constant(self) -> bool:
        """Whether it is an intercept and nothing else."""
        others = self.effects or self.nonlinear or self.offset is not None
        return self.columns == (INTERCEPT,) and not others

    def take(self, rows: Selection) -> Predictor:
        return replace(
            self,
            matrix=self.matrix[rows],
            offset=None if self.offset is None else self.offset[rows],
            effects=tuple(each.take(rows) for each in self.effects),
            nonlinear=tuple(each.take(rows) for each in self.nonlinear),
        )


def present(term: Effects) -> Effects:
    """A grouping with only the levels that its rows hold."""
    if not term.is_grouping:
        return term
    seen, codes = np.unique(term.codes, return_inverse=True)
    return replace(term, levels=tuple(term.levels[level] for level in seen), codes=codes)


@dataclass(frozen=True)
class NewRows:
    """Rows to predict. The arrays hold only the complete ones."""

    predictors: tuple[Predictor, ...]
    complete: Mask
    """For every input row, whether it has no missing value."""
    index: pd.Index
    """The labels of all input rows."""
    options: Mapping[str, Floats]


type Selection = slice | Integers


def options_at(options: Mapping[str, Floats], rows: Selection = slice(None)) -> dict[str, Any]:
    """Some rows of the response options' columns, ready to broadcast against draws."""
    return {name: column[rows, None] for name, column in options.items()}
