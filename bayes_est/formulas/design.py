"""From formulas and a table to a design."""

from collections.abc import Sequence
from typing import Any

from bayes_est.declarations.support import ResponseKind
from bayes_est.errors import unknown_name
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.fitted_rows import fitted_rows
from bayes_est.formulas.learn import learn_encoding
from bayes_est.formulas.specification import Specification
from bayes_est.models import OPTIONS
from bayes_est.tables.columns import Places, Table
from bayes_est.tables.headers import Wanted


def specify(
    formulas: str | Sequence[str], response: ResponseKind, terms: Any = (), **roles: str | None
) -> Specification:
    """The specification of one formula or several. A role that is None is left out."""
    for role in roles.keys() - OPTIONS.keys():
        raise unknown_name("option", role, OPTIONS)
    return Specification(
        tuple(formulas) if isinstance(formulas, list | tuple) else (formulas,),  # type: ignore[arg-type]
        response,
        {role: column for role, column in roles.items() if column is not None},
        terms,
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
