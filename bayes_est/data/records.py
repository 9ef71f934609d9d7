"""The arrays that a table and its formulas become. There are n rows throughout."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from bayes_est.arrays import Floats, Integers, Mask

if TYPE_CHECKING:
    import pandas as pd

    from bayes_est.data.encoding import Encoding

INTERCEPT = "Intercept"

type ResponseKind = Literal["number", "numbers", "binary", "ordered", "category"]


@dataclass(frozen=True)
class GroupTerm:
    """Effects that vary by group: row i adds ``values[i] @ effects[codes[i]]`` to its predictor.

    The effects within one term are correlated, so ``(x || g)`` is one term for each column.
    """

    group: str
    """``g``, or ``a:b`` for the combinations of two columns."""
    columns: tuple[str, ...]
    levels: tuple[str, ...]
    codes: Integers
    """(n,). In new data, unseen levels are numbered on from ``len(levels)``."""
    values: Floats
    """(n, columns)."""


@dataclass(frozen=True)
class Predictor:
    """The right-hand side of one formula."""

    parameter: str | None
    """The family parameter on the formula's left, or None for the response's formula."""
    columns: tuple[str, ...]
    """Coefficient names, with ``Intercept`` first if there is one."""
    terms: tuple[str, ...]
    """For each column, the name of its term: ``g`` for the column ``g[level]``."""
    matrix: Floats
    """(n, columns), stored by column."""
    offset: Floats | None
    groups: tuple[GroupTerm, ...]


@dataclass(frozen=True)
class Design:
    """The complete rows of a table, as numbers."""

    responses: tuple[str, ...]
    y: Floats
    """(n, responses). A response with levels holds their positions, from 0."""
    levels: tuple[str, ...]
    """The response's levels in order, or none if it is a number."""
    predictors: tuple[Predictor, ...]
    """The response's predictor first."""
    weights: Floats | None
    """Whole repeat counts, all positive."""
    trials: Floats | None
    se: Floats | None
    event: Floats | None
    frame: pd.DataFrame
    """The used columns at the kept rows, after reading, under the table's own row labels."""
    rows: Integers
    """The position of each kept row in the table."""
    dropped: int
    """How many rows had a gap in a used column."""
    encoding: Encoding
    lines: Integers | None = None
    """The line of each kept row, if the table is a text file or a worksheet."""

    @property
    def repeats(self) -> Floats:
        """How many observations each row stands for."""
        return np.ones(len(self.y)) if self.weights is None else self.weights


@dataclass(frozen=True)
class NewRows:
    """Rows to predict. The arrays hold only the complete ones."""

    predictors: tuple[Predictor, ...]
    complete: Mask
    """For every input row, whether it has no gap."""
    index: pd.Index
    """The labels of all input rows."""
    trials: Floats | None
    se: Floats | None
