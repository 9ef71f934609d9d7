"""Which values of a column are compared with which."""

from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Encoding
from bayes_est.prediction.estimand import chosen
from bayes_est.prediction.population import read_values
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.tables.columns import Categories, level_name

RULES: dict[str, Any] = {
    "reference": lambda values: ((values[0], other) for other in values[1:]),
    "all": lambda values: combinations(values, 2),
    "sequential": pairwise,
}
MOST_PAIRS = 20_000


class Pair(NamedTuple):
    """Two levels or numbers. The effect is per unit, where they lie `step` units apart."""

    label: str
    before: str | float
    after: str | float
    step: float = 1.0


def pairs_of(problem: FormulaProblem, column: str, given: Any, pairs: Any, sign: str) -> list[Pair]:
    """There are none for a column of many numbers, unless they are listed.

    The column's `given` values stand in for the fitted ones, where those were not kept.
    """

    def pair(before: Any, after: Any) -> Pair:
        label = f"{column}[{level_name(after)}]"
        if pairs != "reference":
            label += f" {sign} {column}[{level_name(before)}]"
        return Pair(label, before, after)

    encoding, pairs = problem.design.encoding, "reference" if pairs is None else pairs
    if not isinstance(pairs, str):
        return [pair(*each) for each in _listed(encoding, column, pairs)]
    rule, values = RULES[chosen("choice of pairs", pairs, RULES)], _levels(encoding, column)
    if not values:
        values = np.unique(problem.design.frame[column] if problem.has_rows else given).tolist()
        if not any(column in x.columns for x in encoding.specification.read_as("factor")):
            if len(values) == 2 and (problem.has_rows or values == [0, 1]):
                return [Pair(column, values[0], values[1], values[1] - values[0])]
            if pairs == "reference":
                return []
            raise BayesEstError(
                f"pairs={pairs!r} compares levels, and {column!r} holds numbers. List the values "
                "to compare, as in pairs=[(after, before)], or leave pairs out for the slope."
            )
    if pairs == "all" and (count := len(values) * (len(values) - 1) // 2) > MOST_PAIRS:
        raise BayesEstError(
            f"pairs='all' makes {count:,} pairs of {column!r}; the most is {MOST_PAIRS:,}. List "
            "those that you need, as in pairs=[(after, before)]."
        )
    return [pair(*each) for each in rule(values)]


def _listed(encoding: Encoding, column: str, pairs: Any) -> list[tuple[Any, Any]]:
    listed = isinstance(pairs, list | tuple) and len(pairs) > 0
    if not listed or not all(isinstance(x, list | tuple) and len(x) == 2 for x in pairs):
        raise BayesEstError(
            f"pairs must be 'reference', 'all', 'sequential', or a list such as [(after, before)]; "
            f"got {pairs!r:.60}."
        )
    found = []
    for each in pairs:
        own = read_values(encoding, "pairs", column, each).columns[column]
        after, before = [own.levels[k] for k in own.codes] if isinstance(own, Categories) else own
        found.append((before, after))
    return list(dict.fromkeys(found))


def _levels(encoding: Encoding, column: str) -> list[Any]:
    """The column's levels in the order of its coefficients, so with the reference first."""
    own = encoding.column_levels[column] or ()
    for factor in encoding.specification.factors():
        whole = factor.columns == (column,) and factor.label == column
        if whole and set(stated := encoding.levels.get(factor.key, ())) == set(own):
            return list(stated)
    return list(own)
