"""Learning an encoding from the fitted rows: levels, and the constants of the transforms."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.encoding import Encoding, response_key
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.expressions import Expression, function_name, settings
from bayes_est.formulas.fitted_rows import role_values
from bayes_est.formulas.groupings import grouping_key, grouping_of
from bayes_est.formulas.parser import name_of
from bayes_est.formulas.parts import learn_constants
from bayes_est.formulas.predictors import PredictorBuilder
from bayes_est.formulas.specification import Specification
from bayes_est.formulas.transforms import TRANSFORMS, Constants
from bayes_est.tables import limits
from bayes_est.tables.cells import NA
from bayes_est.tables.columns import TRUTH, Categories, Column, Table

type Names = tuple[str, ...]


@dataclass(frozen=True)
class _Learner(Evaluator):
    """An evaluator that learns each transform's constants as it meets the transform."""

    constants: dict[str, Constants] = field(default_factory=dict)
    weights: Floats | None = None

    def constants_for(self, call: ast.Call, x: Floats) -> Constants:
        if (key := ast.unparse(call)) not in self.constants:
            weights = np.ones(len(x)) if self.weights is None else self.weights
            learn = TRANSFORMS[function_name(call)].learn
            self.constants[key] = learn(x, weights, **settings(call))
        return self.constants[key]


def learn_encoding(
    specification: Specification,
    table: Table,
    constants: Mapping[str, Constants] | None = None,
    outcomes: Names = (),
    learnt: Mapping[str, Any] | None = None,
) -> Encoding:
    """Learn from a table that has at least one row and no missing values.

    If it is part of a larger table, `constants` and `learnt` are what the transforms and the terms
    learnt there, and `outcomes` the two values that a binary response has there. A part may lack a
    level that a formula compares with, so its comparisons are not checked. Nor are those of the
    responses, which in a simulation are placeholders.
    """
    weights = role_values(table, specification.roles, "weights")
    learner = _Learner(table, dict(constants or {}), weights=weights)
    responses = specification.responses
    if constants is None:
        learner.check_comparisons(x for x in specification.expressions if x not in responses)
    levels = {}
    for expression in (*responses, *specification.offsets, *specification.read_as("number")):
        learner.value(expression)
    if specification.has_levels:
        levels[response_key(specification)] = outcomes or _response_levels(specification, learner)
    for factor in specification.factors():
        if isinstance(value := learner.value(factor), Categories):
            levels[factor.key] = _several(value.present(), "The factor", factor.label)
            _refuse_identifier(factor, len(levels[factor.key]), specification, table)
    for by in specification.groupings:
        present = grouping_of(by, learner).present()
        levels[grouping_key(by)] = _several(present, "The grouping", name_of(by))
    column_levels = {
        name: column.present() if isinstance(column, Categories) else None
        for name, column in table.columns.items()
    }
    readings = {
        name: words + _note_on_na(table.columns[name])
        for name, words in describe(specification, column_levels, levels).items()
    }
    builder = PredictorBuilder(specification, levels, learner)
    repeats = np.ones(len(table)) if weights is None else weights
    learnt = learnt or {
        call.key: learn_constants(call, builder.arguments(call), repeats)
        for call in specification.calls()
        if call.term.learn
    }
    return Encoding(specification, column_levels, levels, learner.constants, readings, learnt)


def _several(levels: Names, what: str, name: str) -> Names:
    if len(levels) < 2:
        raise BayesEstError(
            f"{what} {name!r} has only one level, {levels[0]!r}, in the complete rows, and needs "
            "at least two. Take it out of the model, or add rows with another level."
        )
    return levels


def _refuse_identifier(
    factor: Expression, count: int, specification: Specification, table: Table
) -> None:
    rows_are_summaries = specification.roles.keys() - {"event"}
    if count == len(table) > limits.SINGLE_ROW_LEVELS and not rows_are_summaries:
        raise BayesEstError(
            f"The factor {factor.label!r} has a different level in each of the {count:,} rows, as "
            f"an identifier does. Remove it, or make it a group term: (1 | {factor.label})."
        )


def _response_levels(specification: Specification, learner: Evaluator) -> Names:
    response = specification.responses[0]
    name, column = response.label, learner.categories(response)
    levels = column.present()
    if specification.response == "binary":
        for pair in (("0", "1"), TRUTH):
            if len(levels) == 1 and levels[0] in pair:
                return pair
        if len(levels) > 2:
            raise _not_binary(name, column, learner.table)
    elif specification.response == "ordered":
        _check_ordered(response, learner)
    remedy = "For measurements or counts, choose a family for numbers."
    limits.check_limit(len(levels), limits.RESPONSE_LEVELS, f"Levels of {name!r}", remedy)
    return _several(levels, "The response", name)


def _not_binary(name: str, column: Categories, table: Table) -> BayesEstError:
    counts = np.bincount(column.codes)
    row = int(counts[column.codes].argmin())
    return BayesEstError(
        f"The response {name!r} must have two values, but it has {listing(column.present(), 6)}. "
        f"The rarest is {column.levels[column.codes[row]]!r}, in {table.places.label(row)}. "
        "Recode it, or choose a family for counts or for several categories."
    )


def _check_ordered(response: Expression, learner: Evaluator) -> None:
    name, value = response.label, learner.value(response)
    if isinstance(value, Categories):
        # Categories that nobody ranked are sorted, or stand in the order in which they were met.
        numbers = pd.to_numeric(pd.Series(value.present()), errors="coerce")
        if not (value.ordered or value.is_truth or numbers.is_monotonic_increasing):
            raise BayesEstError(
                f"The response {name!r} is text or an unordered categorical, so the order of its "
                f"levels is unknown. List all {len(numbers):,} from lowest to highest, as in "
                f"C({name}, levels=[lowest, ..., highest]), or pass a pandas Categorical with "
                "its categories in that order and ordered=True."
            )
    elif (fractional := value != np.floor(value)).any():
        row = int(fractional.argmax())
        raise BayesEstError(
            f"The ordered response {name!r} has {value[row]:g} in "
            f"{learner.table.places.label(row)}. Use whole numbers, or write C({name}) to make "
            "each value a level."
        )


def describe(
    specification: Specification,
    column_levels: Mapping[str, Names | None],
    levels: Mapping[str, Names],
) -> dict[str, str]:
    """How each column was read, in words."""
    uses: dict[str, dict[str, None]] = defaultdict(dict)
    for name, words in _uses(specification, column_levels, levels):
        uses[name][words] = None
    return {name: "; ".join(uses[name]) for name in column_levels}


def _note_on_na(column: Column) -> str:
    """``NA`` among levels can be read in two ways, so the choice is shown."""
    if not isinstance(column, Categories):
        return ""
    if column.na_is_missing:
        return "; 'NA' is missing, not a level"
    return "; 'NA' is a level, not missing" if set(NA) & set(column.levels) else ""


def _uses(
    specification: Specification,
    column_levels: Mapping[str, Names | None],
    levels: Mapping[str, Names],
) -> Iterator[tuple[str, str]]:
    response = _response_words(specification, levels.get(response_key(specification), ()))
    yield from ((name, response) for each in specification.responses for name in each.columns)
    for factor in specification.factors():
        known = levels.get(factor.key)
        for name in factor.columns:
            if known and factor.label == name and factor.contrasts:
                yield name, f"category, {factor.contrasts.words} contrasts of {listing(known, 10)}"
            elif known and factor.label == name:
                yield name, f"category, reference {known[0]!r} ({len(known):,} levels)"
            else:
                yield name, "number" if column_levels[name] is None else "category"
    yield from ((name, "number") for x in specification.read_as("number") for name in x.columns)
    yield from ((name, "offset") for each in specification.offsets for name in each.columns)
    for by in specification.groupings:
        within = f" {name_of(by)}" if len(by) > 1 else ""
        kind = "group" if by[0] in specification.read_as("group") else "category"
        words = f"{kind}{within} ({len(levels[grouping_key(by)]):,} levels)"
        yield from ((name, words) for each in by for name in each.columns)
    yield from ((name, role) for role, name in specification.roles.items())


def _response_words(specification: Specification, levels: Names) -> str:
    if specification.response == "binary":
        return f"response, success is {levels[1]!r}"
    if specification.response == "ordered":
        return f"response, in the order {listing(levels, 10)}"
    if specification.response == "category":
        return f"response, reference {levels[0]!r} ({len(levels):,} levels)"
    return "response, number"
