"""Marginal means, and what they share with effects: the request, and the table of answers."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.assembly.parameter_draws import Points
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.formulas.encoding import table_of
from bayes_est.prediction.answers import answers
from bayes_est.prediction.averages import average_of
from bayes_est.prediction.delta_method import Question
from bayes_est.prediction.derivatives import Rows
from bayes_est.prediction.estimand import Estimand
from bayes_est.prediction.population import (
    Grid,
    Population,
    group_columns,
    known_columns,
    population_of,
)
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.arguments import share
from bayes_est.tables.columns import Categories

NUMBERS_AT_ONCE = 2**22
"""Answers times draws."""


@dataclass(frozen=True)
class Request:
    """The options that means and effects have in common, checked."""

    estimand: Estimand
    population: Population
    grid: Grid
    interval: float

    @classmethod
    def of(
        cls,
        fit: FitRecord,
        task: str,
        moved: Sequence[str] = (),
        *,
        by: Any,
        at: Any,
        data: object,
        weights: Any,
        balanced: Any,
        interval: Any,
        **estimated: Any,
    ) -> Request:
        estimand = Estimand.of(fit, task, **estimated)
        encoding = estimand.problem.design.encoding
        names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
        if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise BayesEstError(f"by must name a column, or list different ones; got {by!r:.60}.")
        if not isinstance(balanced, bool | np.bool_):
            raise BayesEstError(f"balanced must be True or False; got {balanced!r}.")
        if balanced and weights is not None and weights is not False:
            raise BayesEstError(
                "balanced=True counts each combination of levels once, so it takes no weights. "
                "Leave one of the two out."
            )
        level = fit.settings.interval if interval is None else share("interval", interval)
        grid = Grid.of(encoding, at, names)
        needed = [*encoding.specification.predictor_columns(groups=estimand.groups != "typical")]
        optional = known_columns(encoding)
        if estimand.groups == "average":
            optional += group_columns(encoding)
        by, needed, optional = (
            [name for name in each if name not in grid.table.columns]
            for each in (names, [x for x in (*needed, *moved) if x not in optional], optional)
        )
        population = population_of(
            estimand.problem, by, data, weights, bool(balanced), needed, optional
        )
        return cls(estimand, population, grid, level)

    def batches(self, answers_each: int = 1) -> Iterator[tuple[Population, Rows]]:
        estimand = self.estimand
        encoding, draws = estimand.problem.design.encoding, estimand.fit.run.draws.values[0].size
        most = max(1, NUMBERS_AT_ONCE // (draws * estimand.width * answers_each))
        grouped = estimand.groups != "typical"
        fitted = None
        if estimand.problem.has_rows:
            fitted = Rows(table_of(estimand.problem.design), encoding.constants, groups=grouped)
        for batch in self.population.batches(self.grid, most):
            table, codes = batch.table, np.zeros(len(batch.table), dtype=np.int64)
            # Where the effects are integrated out, a row needs no group: it is in a new one.
            new = {x: Categories(codes, (f"a new {x}",), False) for x in group_columns(encoding)}
            table = replace(table, columns=new | dict(table.columns))
            rows = Rows(table, encoding.constants, groups=grouped, fitted=fitted)
            yield batch, replace(rows, allow_new_groups=estimand.allow_new_groups)

    @cached_property
    def fit(self) -> FitRecord:
        """With the interval that was asked for."""
        fit = self.estimand.fit
        asked = replace(fit, settings=replace(fit.settings, interval=self.interval))
        vars(asked)["mle"] = fit.mle
        return asked

    def question(self, values: Callable[[Points, bool], Floats]) -> Question:
        """From `values`, which gives (keys, outcomes, m) and is told whether it has the draws."""

        def asked(named: Floats) -> Floats:
            points = Points.of(self.estimand.problem, named)
            drawn = points.count == self.fit.run.draws.values[0].size
            return values(points, drawn).reshape(-1, points.count)

        return asked

    def index(self, keys: pd.DataFrame) -> pd.Index:
        columns = [column.repeat(self.estimand.width) for _, column in keys.items()]
        if (outcomes := self.estimand.outcomes) is not None:
            columns.append(pd.Series(np.tile(outcomes, len(keys)), name=outcomes.name))
        index = pd.MultiIndex.from_arrays(columns or [["mean"]])
        return index.get_level_values(0) if index.nlevels == 1 else index

    def joined(
        self, tables: Sequence[pd.DataFrame], scale: str, undefined: Sequence[str] = ()
    ) -> pd.DataFrame:
        """The batches' tables as one. `undefined` says why any of their rows are NaN."""
        table = pd.concat(tables)
        table.attrs = {"scale": scale, "interval": self.interval, "ok": tables[0].attrs["ok"]}
        if reasons := list(dict.fromkeys([*undefined, *self.estimand.undefined])):
            warnings.warn(" ".join(reasons), ConvergenceWarning, stacklevel=4)
        if reasons := reasons + [each.attrs["reason"] for each in tables if "reason" in each.attrs]:
            table.attrs["reason"] = " ".join(reasons)
        if doubts := [x for each in tables for x in each.attrs.get("warnings", ())]:
            table.attrs["warnings"] = doubts
        if self.population.dropped:
            table.attrs["dropped"] = self.population.dropped
        return table


def means(fit: FitRecord, **options: Any) -> pd.DataFrame:
    """The table behind `Fit.means`."""
    request = Request.of(fit, "means", **options)
    estimand, tables = request.estimand, []
    for batch, rows in request.batches():
        average = average_of(estimand, batch, rows.predictors(estimand.problem.design.encoding))
        asked = request.fit, request.question(average), request.index(batch.keys)
        tables.append(answers(*asked, bounded=estimand.is_bounded, what="the mean {}"))
    return request.joined(tables, estimand.scale)
