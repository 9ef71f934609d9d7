"""What was learnt from the fitted rows, and how it turns any table into arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Integers
from bayes_est.declarations.support import ResponseKind
from bayes_est.errors import BayesEstError
from bayes_est.formulas import stored_encoding as stored
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.fitted_rows import ROLES, Kept, keep_rows, role_values
from bayes_est.formulas.predictors import PredictorBuilder
from bayes_est.formulas.records import NewRows, Predictor, take_predictor
from bayes_est.formulas.specification import Specification
from bayes_est.formulas.transforms import Constants
from bayes_est.tables.columns import Request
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
    """What each call of ``center``, ``scale``, ``poly`` or ``bs`` has learnt."""
    readings: dict[str, str]
    """How each column was read, in words."""

    @property
    def formulas(self) -> tuple[str, ...]:
        """The formulas as they were written."""
        return self.specification.formulas

    @property
    def columns(self) -> tuple[str, ...]:
        """The used columns."""
        return tuple(self.column_levels)

    def design(self, data: object) -> Design:
        """The design of another table, response included. Rows with a gap are dropped."""
        table = read_columns(data, Wanted({name: self._request(name) for name in self.columns}))
        return self.design_of(keep_rows(table, self.specification.roles))

    def design_of(self, kept: Kept) -> Design:
        """The design of rows that are already read."""
        specification, table = self.specification, kept.table
        evaluator = Evaluator(table, self.constants)
        builder = PredictorBuilder(specification, self.levels, evaluator)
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
            weights=role_values(table, specification.roles, "weights"),
            trials=role_values(table, specification.roles, "trials"),
            se=role_values(table, specification.roles, "se"),
            event=role_values(table, specification.roles, "event"),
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
            for role in ("trials", "se")
            if role in roles
        } | {name: self._request(name) for name in needed}
        table = read_columns(new, Wanted(requests))
        complete = table.complete()
        rows = table.take(np.flatnonzero(complete))
        builder = PredictorBuilder(
            self.specification,
            self.levels,
            Evaluator(rows, self.constants),
            groups=groups,
            allow_new_groups=new_groups == "sample",
        )
        trials, se = role_values(rows, roles, "trials"), role_values(rows, roles, "se")
        return NewRows(builder.build(), complete, table.places.index, trials, se)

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
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Encoding:
        """Rebuild an encoding from `to_dict`. The formulas are parsed again; no code is run."""
        roles = stored.entries(saved, "roles", stored.text)
        formulas, response = saved.get("formulas"), saved.get("response")
        if not isinstance(formulas, list) or response not in get_args(ResponseKind.__value__):
            raise stored.damaged("formulas")
        encoding = cls(
            Specification(tuple(formulas), saved["response"], roles),
            stored.entries(saved, "columns", lambda x: None if x is None else stored.names(x)),
            stored.entries(saved, "levels", stored.names),
            stored.entries(saved, "constants", stored.numbers),
            stored.entries(saved, "readings", stored.text),
        )
        encoding._check_parts_agree()
        return encoding

    def _check_parts_agree(self) -> None:
        """Every part is used in the design of a table without rows."""
        if self.specification.requests().keys() != set(self.columns):
            raise stored.damaged("columns")
        if not self.specification.roles.keys() <= ROLES.keys():
            raise stored.damaged("roles")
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


def take_rows(design: Design, rows: Integers) -> Design:
    """Some rows of a design, as arrays alone. Every level and every group stays in the model."""

    def some(column: Any) -> Any:
        return None if column is None else column[rows]

    columns = ("y", "weights", "trials", "se", "event", "rows")
    return replace(
        design,
        predictors=tuple(take_predictor(each, rows) for each in design.predictors),
        frame=_numbered(len(rows)),
        lines=None,
        **{name: some(getattr(design, name)) for name in columns},
    )


@lru_cache(maxsize=64)
def _numbered(rows: int) -> pd.DataFrame:
    return pd.DataFrame(index=pd.RangeIndex(rows))
