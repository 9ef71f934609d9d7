"""What a fit's likelihood is the probability of, so that two fits can be told comparable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_est.after.rows import require_rows
from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.protocol import Problem


@dataclass(frozen=True)
class Observed:
    """The responses of a fit, with one entry for each row of its likelihood."""

    responses: tuple[str, ...]
    values: Floats
    """The rows' numbers end to end. A level is its position."""
    weights: Floats
    discrete: Mask
    censored: Integers
    """-1 or 1 for a row that is censored below or above, and otherwise 0."""
    labels: Any = None
    """Each row's level, if the response has levels."""
    kept: Mask | None = None
    """Which of the table's rows were used, if there is a table."""


def observed(problem: Problem) -> Observed:
    if not isinstance(problem, FormulaProblem):
        return _of_own_model(problem)
    require_rows(problem, "compare")
    design, observation = problem.design, problem.observation
    y, censored = design.y[:, 0], np.zeros(len(design.y), dtype=np.int64)
    if observation.censor is not None:
        *_, low, high = observation.data(design)
        censored = (y >= high).astype(np.int64) - (y <= low)
    return Observed(
        design.responses,
        design.y[:, np.argsort(design.responses)].ravel(),
        problem.design.repeats,
        np.full(len(y), observation.support.discrete),
        censored,
        np.array(design.levels)[y.astype(int)] if design.levels else None,
        np.isin(np.arange(len(y) + design.dropped), design.rows),
    )


def _of_own_model(problem: Problem) -> Observed:
    from bayes_est.after.own_model import censoring, observed_values, observed_variables

    variables = observed_variables(problem, "compare")
    values = [observed_values(problem, rv) for rv in variables]
    sizes = [len(each) for each in values]
    return Observed(
        tuple(rv.name for rv in variables),
        np.concatenate(values, axis=None),
        np.ones(sum(sizes)),
        np.repeat([not rv.dtype.startswith("float") for rv in variables], sizes),
        np.concatenate([censoring(problem, rv) for rv in variables]),
    )


def difference(first: Observed, second: Observed) -> str | None:
    """Why two likelihoods are not of the same data, and what to do; None if they are."""
    same_rows = "Fit both to the same rows, dropping first those with a gap in any used column."
    if len(first.weights) != len(second.weights):
        return f"they use {len(first.weights):,} and {len(second.weights):,} rows. {same_rows}"
    tables = [each.kept for each in (first, second) if each.kept is not None]
    if len(tables) == 2 and len(tables[0]) == len(tables[1]) and np.any(tables[0] != tables[1]):
        return f"they dropped different rows. {same_rows}"
    if not _same_values(first, second):
        names = " and ".join(repr(" + ".join(each.responses)) for each in (first, second))
        return (
            f"their responses, {names}, hold different values. Fit the same rows in the same "
            "order, and let the family do any transforming: 'lognormal' on y in place of log(y)."
        )
    if np.any(first.weights != second.weights):
        return "their rows have different weights. Give both the same weights=."
    if np.any(first.discrete != second.discrete):
        return (
            "one gives the response a probability and the other a density, which are on different "
            "scales. Use two discrete families or two continuous ones."
        )
    if np.any(first.censored != second.censored):
        return "they censor different rows. Give both the same event= and censor=."
    return None


def _same_values(first: Observed, second: Observed) -> bool:
    """Levels may be in another order, or have other names."""
    if first.labels is not None and np.array_equal(first.labels, second.labels):
        return True
    alike = first.values.shape == second.values.shape
    return alike and np.allclose(first.values, second.values, rtol=1e-12, atol=0)
