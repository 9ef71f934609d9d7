"""From formulas and a table to a design."""

from __future__ import annotations

from collections.abc import Sequence

from bayes_est.declarations.support import ResponseKind
from bayes_est.errors import unknown_name
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.fitted_rows import ROLES, fitted_rows
from bayes_est.formulas.learn import learn_encoding
from bayes_est.formulas.specification import Specification
from bayes_est.tables.columns import Places, Table
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns


def build_design(
    formulas: str | Sequence[str],
    data: object,
    *,
    response: ResponseKind = "number",
    weights: str | None = None,
    trials: str | None = None,
    se: str | None = None,
    event: str | None = None,
    missing: str = "drop",
) -> Design:
    """Read the columns that the formulas use, and turn their complete rows into arrays.

    Parameters
    ----------
    formulas
        The response's formula, then any that have a family parameter on their left.
    data
        A pandas, Polars or Arrow table, a dict of arrays, or the path of a file.
    response
        What the family takes as its response.
    weights, trials, se, event
        Names of columns: whole repeat counts, binomial trials, known standard errors, and 1 for
        an observed or 0 for a right-censored response.
    missing
        ``"drop"`` leaves out and counts the rows with a gap; ``"raise"`` refuses them.

    Examples
    --------
    >>> table = {"y": [1, 2, 4], "x": [0, 1, 3], "g": ["a", "b", "b"]}
    >>> build_design("y ~ x + g", table).predictors[0].columns
    ('Intercept', 'x', 'g[b]')
    """
    specification = specify(formulas, response, weights=weights, trials=trials, se=se, event=event)
    return design_from(specification, read_columns(data, wanted_by(specification)), missing)


def specify(
    formulas: str | Sequence[str], response: ResponseKind, **roles: str | None
) -> Specification:
    """The specification of one formula or several. A role that is None is left out."""
    for role in roles.keys() - ROLES.keys():
        raise unknown_name("option", role, ROLES)
    return Specification(
        tuple(formulas) if isinstance(formulas, list | tuple) else (formulas,),  # type: ignore[arg-type]
        response,
        {role: column for role, column in roles.items() if column is not None},
    )


def wanted_by(specification: Specification) -> Wanted:
    """The columns that a specification uses."""
    return Wanted(specification.requests(), specification.formulas)


def design_from(specification: Specification, table: Table, missing: str) -> Design:
    """The design of the complete rows of a table that is already read."""
    kept = fitted_rows(table, specification.roles, missing)
    encoding = learn_encoding(specification, kept.table)
    Evaluator(kept.table, encoding.constants).check_comparisons(specification.responses)
    return encoding.design_of(kept)


def row_label(design: Design, i: int) -> str:
    """Row `i` of a design for a message: ``line 12`` of a file, or ``row 10`` by its label."""
    return Places(design.frame.index, design.lines).label(i)
