"""Which rows are fitted, and the checks on weights, trials, standard errors and events."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.errors import BayesEstError
from bayes_est.models import OPTIONS
from bayes_est.tables.columns import Table, is_missing, level_name


@dataclass(frozen=True)
class Kept:
    """The rows of a table that are fitted."""

    table: Table
    rows: Integers
    dropped: int


def role_values(table: Table, roles: Mapping[str, str], role: str) -> Floats | None:
    """The checked column that plays `role`, if there is one. It may have missing values."""
    values = table.columns.get(roles[role]) if role in roles else None
    if not isinstance(values, np.ndarray):
        return None
    wrong = ~(OPTIONS[role].is_valid(values) | np.isnan(values))
    if wrong.any():
        row = int(wrong.argmax())
        raise BayesEstError(
            f"{role}: column {roles[role]!r} has {level_name(values[row])} in "
            f"{table.places.label(row)}. {OPTIONS[role].remedy}"
        )
    return values


def option_columns(table: Table, roles: Mapping[str, str]) -> dict[str, Floats]:
    found = {role: role_values(table, roles, role) for role in roles}
    return {role: column for role, column in found.items() if column is not None}


def check_missing(missing: str) -> None:
    if missing not in ("drop", "raise"):
        raise BayesEstError(f"missing must be 'drop' or 'raise', not {missing!r}.")


def keep_rows(table: Table, roles: Mapping[str, str], missing: str = "drop") -> Kept:
    """Leave out rows of weight 0, which stand for nothing, and drop those with a missing value."""
    check_missing(missing)
    weights = role_values(table, roles, "weights")
    counted = np.ones(len(table), dtype=bool) if weights is None else weights != 0
    incomplete = counted & ~table.complete()
    if missing == "raise" and incomplete.any():
        row = int(incomplete.argmax())
        name = next(name for name, column in table.columns.items() if is_missing(column)[row])
        raise BayesEstError(
            f"Column {name!r} has a missing value in {table.places.label(row)}, and "
            f"{incomplete.sum():,} of the rows have one. Fill them, or pass missing='drop'."
        )
    rows = np.flatnonzero(counted & ~incomplete)
    return Kept(table.take(rows), rows, int(incomplete.sum()))


def fitted_rows(table: Table, roles: Mapping[str, str], missing: str) -> Kept:
    """The rows that `keep_rows` keeps, of which there must be some."""
    kept = keep_rows(table, roles, missing)
    if not len(kept.table):
        raise no_rows(table)
    return kept


def no_rows(table: Table) -> BayesEstError:
    """The error for a table of which no row can be fitted."""
    if not len(table):
        return BayesEstError("data has no rows. Pass a table with at least one.")
    counts = {name: int(is_missing(column).sum()) for name, column in table.columns.items()}
    worst = max(counts, key=counts.__getitem__)
    if not counts[worst]:
        return BayesEstError("No rows are left, since every weight is 0. Check the weights.")
    return BayesEstError(
        f"No complete rows are left: column {worst!r} is missing in {counts[worst]:,} of "
        f"{len(table):,}. Fill it, or take it out of the model."
    )
