"""The right-hand sides of the formulas as arrays, on levels that are already learnt."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declarations.term import Coefficients, Effects, Levels, Nonlinear, Part
from bayes_est.errors import BayesEstError
from bayes_est.formulas.algebra import Product
from bayes_est.formulas.calls import Call
from bayes_est.formulas.coding import ColumnPlan, plan_columns
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.expressions import Expression
from bayes_est.formulas.groupings import group_codes, grouping_key
from bayes_est.formulas.parser import Formula, name_of
from bayes_est.formulas.parts import parts_of
from bayes_est.formulas.records import Predictor
from bayes_est.formulas.specification import Specification
from bayes_est.tables import limits
from bayes_est.tables.columns import Column


@dataclass(frozen=True)
class PredictorBuilder:
    """Builds every predictor for the rows that `evaluator` holds."""

    specification: Specification
    levels: Mapping[str, tuple[str, ...]]
    evaluator: Evaluator
    learnt: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    groups: bool = True
    allow_new_groups: bool = False

    def build(self) -> tuple[Predictor, ...]:
        """The predictors, once their size is known to be within the limits."""
        specification, width = self.specification, 0
        used = specification.calls_by_formula(groups=self.groups)
        for call in (call for calls in used for call in calls):
            varying = limits.GROUP_COLUMNS, "Effects for each group"
            limit = (
                varying
                if call.read_as("group")
                else (limits.DESIGN_COLUMNS, "Columns in the design")
            )
            for plan in self.plans(call):
                plan.check_width(*limit)
                width += plan.width
        limits.check_memory(len(self.evaluator.table), width)
        parameters = [None, *(formula.left[0].label for formula in specification.parsed[1:])]
        return tuple(map(self._predictor, parameters, specification.parsed, used))

    def value(self, expression: Expression) -> Column:
        """An expression's numbers, or its codes on the learnt levels."""
        if expression.key not in self.levels:
            value = self.evaluator.value(expression)
            return value if isinstance(value, np.ndarray) else self.evaluator.numbers(expression)
        column = self.evaluator.categories(expression)
        return self.evaluator.conform(column, self.levels[expression.key], expression.label)

    def plans(self, call: Call) -> list[ColumnPlan]:
        return [self._plan(each.terms) for each in call.arguments if each.reading == "columns"]

    def arguments(self, call: Call) -> list[Any]:
        """Each argument's value, as the term reads it."""
        return [self._argument(*each) for each in call.arguments]

    def parts(self, call: Call) -> list[Part]:
        table, learnt = self.evaluator.table, self.learnt[call.key] if call.term.learn else {}
        parts = parts_of(call, self.arguments(call), learnt, len(table))
        for array in (array for part in parts for array in _arrays(part) if call.label):
            if not (finite := np.isfinite(array)).all():
                place = table.places.label(int(np.nonzero(~finite)[0][0]))
                raise BayesEstError(f"{call.label} is not finite in {place}. Correct the row.")
        return parts

    def _plan(self, terms: Sequence[Product]) -> ColumnPlan:
        return plan_columns(terms, {each: self.value(each) for term in terms for each in term})

    def _argument(self, reading: str, terms: tuple[Product, ...]) -> Any:
        if reading == "columns":
            names, own = (plan := self._plan(terms)).names()
            return Coefficients(self._matrix(plan, names), names, own)
        (by,) = terms
        if reading == "number":
            return self.evaluator.numbers(by[0])
        known = self.levels[grouping_key(by)]
        if reading == "factor":
            column = self.evaluator.conform(self.evaluator.categories(by[0]), known, by[0].label)
            return Levels(name_of(by), column.codes, known)
        codes = group_codes(by, self.evaluator, known, allow_new=self.allow_new_groups)
        return Levels(name_of(by), codes, known)

    def _predictor(self, parameter: str | None, formula: Formula, calls: list[Call]) -> Predictor:
        parts = [part for call in calls for part in self.parts(call)]
        linear = [part for part in parts if isinstance(part, Coefficients)]
        effects = tuple(part for part in parts if isinstance(part, Effects))
        columns = tuple(name for part in linear for name in part.names)
        if (name := _repeated(columns)) is not None:
            raise BayesEstError(
                f"Two coefficients would be called {name!r}. Rename the column in the table, or "
                "remove the repeated term."
            )
        varying = [(x, frozenset(each.name.split(":"))) for each in effects for x in each.columns]
        if (effect := _repeated([each for each in varying if each[0]])) is not None:
            group = ":".join(sorted(effect[1]))
            raise BayesEstError(
                f"{effect[0]!r} varies by {group!r} twice. Give each effect once: a term such as "
                f"(x | {group}) has an intercept of its own, which (0 + x | {group}) leaves out."
            )
        # Empty parts go last, so that the others keep their places when groups are left out.
        nonlinear = [part for part in parts if isinstance(part, Nonlinear)]
        offsets = [self.evaluator.numbers(offset) for offset in formula.offsets]
        return Predictor(
            parameter,
            columns,
            tuple(term for part in linear for term in part.terms),
            np.vstack([part.matrix.T for part in linear]).T if linear[1:] else linear[0].matrix,
            np.sum(offsets, axis=0) if offsets else None,
            effects,
            tuple(sorted(nonlinear, key=lambda part: not (part.arrays or part.parameters))),
        )

    def _matrix(self, plan: ColumnPlan, columns: Sequence[str]) -> Floats:
        matrix = plan.matrix(len(self.evaluator.table))
        for name, values in zip(columns, matrix.T, strict=True):
            if ":" in name and not (finite := np.isfinite(values)).all():
                place = self.evaluator.table.places.label(int(finite.argmin()))
                raise BayesEstError(f"{name!r} overflows in {place}. Rescale its columns.")
        return matrix


def _arrays(part: Part) -> Iterable[np.ndarray]:
    if isinstance(part, Nonlinear):
        return part.arrays.values()
    return [part.values if isinstance(part, Effects) else part.matrix]


def _repeated[T](items: Sequence[T]) -> T | None:
    return next((item for item, count in Counter(items).items() if count > 1), None)
