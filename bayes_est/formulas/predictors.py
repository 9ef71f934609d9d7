"""The right-hand sides of the formulas as arrays, on levels that are already learnt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError
from bayes_est.formulas.coding import ColumnPlan, plan_columns
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.expressions import Expression
from bayes_est.formulas.groupings import group_codes, grouping_key
from bayes_est.formulas.parser import Formula, Grouped, name_of
from bayes_est.formulas.records import GroupTerm, Predictor
from bayes_est.formulas.specification import Specification
from bayes_est.tables import limits
from bayes_est.tables.columns import Column


@dataclass(frozen=True)
class PredictorBuilder:
    """Builds every predictor for the rows that `evaluator` holds."""

    specification: Specification
    levels: Mapping[str, tuple[str, ...]]
    evaluator: Evaluator
    groups: bool = True
    allow_new_groups: bool = False

    def build(self) -> tuple[Predictor, ...]:
        """The predictors, once their size is known to be within the limits."""
        formulas = self.specification.parsed
        factors = self.specification.factors(groups=self.groups)
        values = {factor: self.value(factor) for factor in factors}
        fixed = [plan_columns(formula.terms, values) for formula in formulas]
        varying = {
            each: plan_columns(each.terms, values) for x in formulas for each in self._grouped(x)
        }
        for plan in fixed:
            plan.check_width(limits.DESIGN_COLUMNS, "Columns in the design")
        for grouped, plan in varying.items():
            plan.check_width(limits.GROUP_COLUMNS, "Effects for each group")
            limits.check_limit(
                plan.width * grouped.correlated,
                limits.CORRELATED_COLUMNS,
                f"Correlated effects for each {name_of(grouped.by)!r}",
                "Let fewer terms vary, or make them independent with || in place of |.",
            )
        width = sum(plan.width for plan in (*fixed, *varying.values()))
        limits.check_memory(len(self.evaluator.table), width)
        parameters = [None, *(formula.left[0].label for formula in formulas[1:])]
        return tuple(
            self._predictor(parameter, formula, plan, varying)
            for parameter, formula, plan in zip(parameters, formulas, fixed, strict=True)
        )

    def value(self, expression: Expression) -> Column:
        """An expression's numbers, or its codes on the learnt levels."""
        if expression.key not in self.levels:
            value = self.evaluator.value(expression)
            return value if isinstance(value, np.ndarray) else self.evaluator.numbers(expression)
        column = self.evaluator.categories(expression)
        return self.evaluator.conform(column, self.levels[expression.key], expression.label)

    def _grouped(self, formula: Formula) -> tuple[Grouped, ...]:
        return formula.groups if self.groups else ()

    def _predictor(
        self,
        parameter: str | None,
        formula: Formula,
        plan: ColumnPlan,
        varying: Mapping[Grouped, ColumnPlan],
    ) -> Predictor:
        columns, terms = plan.names()
        if (name := _repeated(columns)) is not None:
            raise BayesEstError(
                f"Two coefficients would be called {name!r}. Rename the column in the table, or "
                "remove the repeated term."
            )
        groups = tuple(
            term for each in self._grouped(formula) for term in self._terms(each, varying[each])
        )
        effects = [(x, frozenset(term.group.split(":"))) for term in groups for x in term.columns]
        if (effect := _repeated(effects)) is not None:
            group = ":".join(sorted(effect[1]))
            raise BayesEstError(
                f"{effect[0]!r} varies by {group!r} twice. Give each effect once: a term such as "
                f"(x | {group}) has an intercept of its own, which (0 + x | {group}) leaves out."
            )
        offsets = [self.evaluator.numbers(offset) for offset in formula.offsets]
        offset = np.sum(offsets, axis=0) if offsets else None
        return Predictor(parameter, columns, terms, self._matrix(plan, columns), offset, groups)

    def _terms(self, grouped: Grouped, plan: ColumnPlan) -> Iterator[GroupTerm]:
        levels = self.levels[grouping_key(grouped.by)]
        codes = group_codes(grouped.by, self.evaluator, levels, allow_new=self.allow_new_groups)
        columns, _ = plan.names()
        values = self._matrix(plan, columns)
        step = len(columns) if grouped.correlated else 1
        for start in range(0, len(columns), step):
            span = slice(start, start + step)
            yield GroupTerm(name_of(grouped.by), columns[span], levels, codes, values[:, span])

    def _matrix(self, plan: ColumnPlan, columns: Sequence[str]) -> Floats:
        matrix = plan.matrix(len(self.evaluator.table))
        for name, values in zip(columns, matrix.T, strict=True):
            if ":" in name and not (finite := np.isfinite(values)).all():
                place = self.evaluator.table.places.label(int(finite.argmin()))
                raise BayesEstError(f"{name!r} overflows in {place}. Rescale its columns.")
        return matrix


def _repeated[T](items: Sequence[T]) -> T | None:
    return next((item for item, count in Counter(items).items() if count > 1), None)
