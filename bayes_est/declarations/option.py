"""A response option: a column that says how each row was observed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bayes_est.arrays import Floats, Mask, Tensor
from bayes_est.declarations.family import Family


@dataclass(frozen=True, eq=False, kw_only=True)
class Option:
    """Without `data`, the column is one more argument of the family's distribution."""

    column: str
    """The keyword that names the column."""
    is_valid: Callable[[Floats], Mask]
    remedy: str
    """What to say of a value that is not valid."""
    default: float | None = None
    """Its value in a row to predict that lacks it; None if a new row has no use for it."""
    replaces: str = ""
    """The role of the family's parameter that it stands in for."""
    setting: str = ""
    """The keyword of a constant that goes with the column, or can take its place."""
    check: Callable[[Family, Floats, Any, Any], Any] = lambda family, y, column, setting: None
    """Refuses what the family cannot take, and returns the setting as `data` takes it."""
    refuses: Callable[[Floats, Any], tuple[Mask, str]] | None = None
    """From the response and the setting to the rows that it rules out, and why."""
    arguments: tuple[str, ...] = ()
    """What it adds to each row's data."""
    data: Callable[[Any, Any, Any], Sequence[Any]] = lambda y, column, setting: [column]
    """Those, from the response, the column and the setting. A new row has no response."""
    wrap: Callable[..., Tensor] = lambda distribution, *data: distribution
    """The row's distribution, from the family's and the row's data."""
    leaves: Callable[..., Tensor] | None = None
    """From the response and those data to the rows whose density `wrap` leaves as it is."""
