"""How large a formula and its design may be. Each limit lies well above real use."""

from collections.abc import Sequence

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError

FORMULA_CHARACTERS = 50_000
NESTING = 20
"""Brackets within brackets."""
EXPRESSION_TOKENS = 400
"""Names, numbers and operators in one call such as ``I(...)``, apart from a list's items."""
TERMS = 2_000
INTERACTION_ORDER = 10
POWER = 100
DEGREE = 30
"""Of ``poly`` and ``bs``."""
SPLINE_COLUMNS = 200
DESIGN_COLUMNS = 2_000
PARAMETERS = 2_500
"""Of the whole model, apart from group effects. The Hessian has the square of this."""
GROUP_COLUMNS = 100
"""Effects for each group in one group term."""
CORRELATED_COLUMNS = 20
"""The same where they are correlated, since the correlations number half their square."""
RESPONSES = 30
RESPONSE_LEVELS = 120
"""Every row's density has a term for each level, and for each pair of responses."""
SINGLE_ROW_LEVELS = 50
"""A factor with more levels than this, and one row in each, is an identifier."""
DESIGN_BYTES = 4 * 2**30
MAGNITUDE = 1e70
"""Of a column's largest value, and its reciprocal. The variance of a slope goes with the fourth
power of this, and floating point ends near 1e308."""


def check_limit(count: float, limit: int, what: str, remedy: str) -> None:
    """Refuse a `count` of `what` that is over its limit."""
    if count > limit:
        raise BayesEstError(f"{what}: {count:,} is over the limit of {limit:,}. {remedy}")


def check_magnitudes(names: Sequence[str], matrix: Floats) -> None:
    """Refuse a column so large or so small that sums of squares would overflow or vanish."""
    sizes = np.maximum(matrix.max(axis=0, initial=0), -matrix.min(axis=0, initial=0))
    for name, size in zip(names, sizes, strict=True):
        if size > MAGNITUDE or 0 < size < 1 / MAGNITUDE:
            raise BayesEstError(
                f"The largest size in {name!r} is {size:.3g}, and it must lie between "
                f"{1 / MAGNITUDE:g} and {MAGNITUDE:g}. Change its units, or correct the value."
            )


def check_memory(rows: int, columns: int) -> None:
    """Refuse a matrix that is too large, before it is allocated."""
    check_limit(
        8 * rows * columns // 2**20,
        DESIGN_BYTES // 2**20,
        f"MiB of memory for a design of {rows:,} rows and {columns:,} columns",
        "Use fewer terms or rows, or write a factor with many levels as a group term, (1 | g).",
    )
