"""How large a formula and its design may be. Each limit lies well above real use."""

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
GROUP_COLUMNS = 100
"""Effects for each group in one group term."""
RESPONSE_LEVELS = 500
SINGLE_ROW_LEVELS = 50
"""A factor with more levels than this, and one row in each, is an identifier."""
DESIGN_BYTES = 4 * 2**30


def check_limit(count: float, limit: int, what: str, remedy: str) -> None:
    """Refuse a `count` of `what` that is over its limit."""
    if count > limit:
        raise BayesEstError(f"{what}: {count:,} is over the limit of {limit:,}. {remedy}")


def check_memory(rows: int, columns: int) -> None:
    """Refuse a matrix that is too large, before it is allocated."""
    check_limit(
        8 * rows * columns // 2**20,
        DESIGN_BYTES // 2**20,
        f"MiB of memory for a design of {rows:,} rows and {columns:,} columns",
        "Use fewer terms or rows, or write a factor with many levels as a group term, (1 | g).",
    )
