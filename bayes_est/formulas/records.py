"""The arrays that a table and its formulas become. There are n rows throughout."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from bayes_est.arrays import Floats, Integers, Mask

if TYPE_CHECKING:
    import pandas as pd


INTERCEPT = "Intercept"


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
class NewRows:
    """Rows to predict. The arrays hold only the complete ones."""

    predictors: tuple[Predictor, ...]
    complete: Mask
    """For every input row, whether it has no gap."""
    index: pd.Index
    """The labels of all input rows."""
    trials: Floats | None
    se: Floats | None


type Selection = slice | Integers


def take_predictor(predictor: Predictor, rows: Selection) -> Predictor:
    groups = (replace(t, codes=t.codes[rows], values=t.values[rows]) for t in predictor.groups)
    offset = None if predictor.offset is None else predictor.offset[rows]
    return replace(predictor, matrix=predictor.matrix[rows], offset=offset, groups=tuple(groups))
