"""What was learnt from the fitted rows, and how it turns any table into arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Integers
from bayes_est.declarations.support import ResponseKind
from bayes_est.declarations.term import Term
from bayes_est.errors import BayesEstError
from bayes_est.formulas import stored_encoding as stored
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.fitted_rows import Kept, keep_rows, option_columns
from bayes_est.formulas.predictors import PredictorBuilder
from bayes_est.formulas.records import NewRows, Predictor
from bayes_est.formulas.specification import Specification
from bayes_est.formulas.transforms import Constants
from bayes_est.models import OPTIONS
from bayes_est.tables.columns import Categories, Column, Places, Request, Table
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns


@dataclass(frozen=True)
class Encoding:
    """Formulas together with the levels and constants that their fitted rows gave them."""

    specification: Specification
    column_levels: Mapping[str, tuple[str, ...] | None]
    """For each used column, its levels in the fitted rows, or None if it holds numbers."""
    levels: Mapping[str, tuple[str, ...]]
    """The levels of each factor, each grouping, and the response if it has any."""
    constants: Mapping[str, Constants]
    """What each call of a transform, such as ``scale`` or ``ns``, has learnt."""
    readings: dict[str, str]
    """How each column was read, in words."""
    learnt: Mapping[str, Any]
    """What each use of a term has learnt."""

    @property
    def formulas(self) -> tuple[str, ...]:
        """The formulas as they were written."""
        return self.specification.formulas

    @property
    def columns(self) -> tuple[str, ...]:
        """The used columns."""
        return tuple(self.column_levels)

    def design(self, data: object) -> Design:
        """The design of another table, response included. Rows with a missing value are dropped."""
        table = read_columns(data, Wanted({name: self._request(name) for name in self.columns}))
        return self.design_of(keep_rows(table, self.specification.roles))

    def design_of(self, kept: Kept) -> Design:
        """The design of rows that are already read."""
        specification, table = self.specification, kept.table
        evaluator = Evaluator(table, self.constants)
        builder = self.builder(evaluator)
        responses = specification.responses
        levels = self.levels[response_key(specification)] if specification.has_levels else ()
        y = np.empty((len(table), len(responses)), order="F")
        for target, response in zip(y.T, responses, strict=True):
            target[:] = (
                evaluator.conform(evaluator.categories(response), levels, response.label).codes
                if levels
                else evaluator.numbers(response)
            )
        return Design(
            responses=tuple(response.label for response in responses),
            y=y,
            levels=levels,
            predictors=builder.build(),
            options=option_columns(table, specification.roles),
            frame=table.to_frame(),
            rows=kept.rows,
            dropped=kept.dropped,
            encoding=self,
            lines=table.places.lines,
        )

    def apply(
        self, new: object, *, new_groups: Literal["raise", "sample"] = "raise", groups: bool = True
    ) -> NewRows:
        """The predictors of rows to predict, which need no response.

        Parameters
        ----------
        new
            A table or a path.
        new_groups
            Whether an unseen group is an error, or is numbered on from the known ones.
        groups
            If false, the group terms are left out and their columns are not needed.
        """
        if new_groups not in ("raise", "sample"):
            raise BayesEstError(f"new_groups must be 'raise' or 'sample', not {new_groups!r}.")
        roles = self.specification.roles
        needed = self.specification.predictor_columns(groups=groups)
        requests = {
            roles[role]: Request("number", required=False)
            for role in roles
            if OPTIONS[role].default is not None
        } | {name: self._request(name) for name in needed}
        table = read_columns(new, Wanted(requests))
        complete = table.complete()
        rows = table.take(np.flatnonzero(complete))
        builder = self.builder(Evaluator(rows, self.constants))
        builder = replace(builder, groups=groups, allow_new_groups=new_groups == "sample")
        wanted = {role: name for role, name in roles.items() if OPTIONS[role].default is not None}
        return NewRows(builder.build(), complete, table.places.index, option_columns(rows, wanted))

    def builder(self, evaluator: Evaluator) -> PredictorBuilder:
        return PredictorBuilder(self.specification, self.levels, evaluator, self.learnt)

    def _request(self, name: str) -> Request:
        levels = self.column_levels[name]
        return Request("number") if levels is None else Request("category", levels)

    def to_dict(self) -> dict[str, Any]:
        """The encoding as plain JSON values."""
        return {
            "formulas": list(self.formulas),
            "response": self.specification.response,
            "roles": dict(self.specification.roles),
            "columns": {name: x and list(x) for name, x in self.column_levels.items()},
            "levels": {key: list(levels) for key, levels in self.levels.items()},
            "constants": {key: list(numbers) for key, numbers in self.constants.items()},
            "readings": dict(self.readings),
            "learnt": dict(self.learnt),
            "dot": list(self.specification.dot),
            "pi": self.specification.has_pi,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], terms: Sequence[Term] = ()) -> Encoding:
        """Rebuild an encoding from `to_dict`. The formulas are parsed again; no code is run."""
        roles = stored.entries(saved, "roles", stored.text)
        formulas, response = saved.get("formulas"), saved.get("response")
        if not isinstance(formulas, list) or response not in get_args(ResponseKind.__value__):
            raise stored.damaged("formulas")
        try:
            dot = stored.names(saved["dot"]) if saved.get("dot") else ()
        except TypeError:
            raise stored.damaged("dot") from None
        encoding = cls(
            Specification(
                tuple(formulas), saved["response"], roles, terms, dot, bool(saved.get("pi"))
            ),
            stored.entries(saved, "columns", lambda x: None if x is None else stored.names(x)),
            stored.entries(saved, "levels", stored.names),
            stored.entries(saved, "constants", stored.numbers),
            stored.entries(saved, "readings", stored.text),
            stored.entries(saved, "learnt", dict) if "learnt" in saved else {},
        )
        encoding._check_parts_agree()
        return encoding

    def _check_parts_agree(self) -> None:
        """Every part is used in the design of a table without rows."""
        if self.specification.requests().keys() != set(self.columns):
            raise stored.damaged("columns")
        if not self.specification.roles.keys() <= OPTIONS.keys():
            raise stored.damaged("roles")
        if self.specification.terms:
            return  # A user's function need not work without rows.
        try:
            self.design({name: np.empty(0) for name in self.columns})
        except (LookupError, ValueError):
            raise stored.damaged("levels or constants") from None


def response_key(specification: Specification) -> str:
    """Where an encoding keeps the response's levels."""
    return "~" + specification.responses[0].key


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
    options: Mapping[str, Floats]
    """The columns of the response options that are in use. Weights are all positive."""
    frame: pd.DataFrame
    """The used columns at the kept rows, after reading, under the table's own row labels."""
    rows: Integers
    """The position of each kept row in the table."""
    dropped: int
    """How many rows had a missing value in a used column."""
    encoding: Encoding
    lines: Integers | None = None
    """The line of each kept row, if the table is a text file or a worksheet."""

    weights = property(lambda self: self.options.get("weights"))
    trials = property(lambda self: self.options.get("trials"))
    se = property(lambda self: self.options.get("se"))
    event = property(lambda self: self.options.get("event"))

    @property
    def repeats(self) -> Floats:
        """How many observations each row stands for."""
        return np.ones(len(self.y)) if self.weights is None else self.weights


def take_rows(design: Design, rows: Integers) -> Design:
    """Some rows of a design, as arrays alone. Every level and every group stays in the model."""
    return replace(
        design,
        y=design.y[rows],
        predictors=tuple(each.take(rows) for each in design.predictors),
        options={name: column[rows] for name, column in design.options.items()},
        frame=_numbered(len(rows)),
        rows=design.rows[rows],
        lines=None,
    )


@lru_cache(maxsize=64)
def _numbered(rows: int) -> pd.DataFrame:
    return pd.DataFrame(index=pd.RangeIndex(rows))


def table_of(design: Design, rows: int | None = None) -> Table:
    """The columns that a design was made from, or their first rows."""
    frame = design.frame.iloc[:rows]
    columns: dict[str, Column] = {
        str(name): Categories(each.cat.codes.to_numpy(np.int64), tuple(each.cat.categories), True)
        if isinstance(each.dtype, pd.CategoricalDtype)
        else each.to_numpy(float)
        for name, each in frame.items()
    }
    return Table(columns, Places(frame.index, design.lines))
