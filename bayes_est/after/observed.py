"""What a fit's likelihood is the probability of, so that two fits can be told comparable."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.after.rows import require_rows
from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.protocol import Problem

SAME_ROWS = "Fit both to the same rows, dropping first those with a gap in any used column."
KEEP_LABELS = "Rows are paired by label, so fit both to the same rows of one table, with its index."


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
    frame: pd.DataFrame | None = None
    """The used columns of those rows, under their labels."""

    def taken(self, rows: Integers) -> Observed:
        """The same rows of a table in another order."""
        return replace(
            self,
            values=self.values.reshape(len(rows), -1)[rows].ravel(),
            weights=self.weights[rows],
            discrete=self.discrete[rows],
            censored=self.censored[rows],
            labels=None if self.labels is None else self.labels[rows],
            frame=None if self.frame is None else self.frame.iloc[rows],
        )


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
        design.frame,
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


def pairing(first: Observed, second: Observed) -> Integers | str:
    """Where the second likelihood has each row of the first, or why they are of other data."""
    if len(first.weights) != len(second.weights):
        return f"they use {len(first.weights):,} and {len(second.weights):,} rows. {SAME_ROWS}"
    places = np.arange(len(first.weights))
    if first.frame is None or second.frame is None:
        return _difference(first, second) or places
    ours, theirs, why = first.frame.index, second.frame.index, None
    if ours.equals(theirs):
        return _difference(first, second) or places
    if ours.is_unique and theirs.is_unique and ours.nlevels == theirs.nlevels:
        by_label = theirs.get_indexer(ours)
        if (by_label >= 0).all() and not (why := _difference(first, second.taken(by_label))):
            return by_label
    kept: Any = first.kept, second.kept
    if not why and len(kept[0]) == len(kept[1]) and np.any(kept[0] != kept[1]):
        return f"they dropped different rows. {SAME_ROWS}"
    if _known_by_values(first, second):
        return _difference(first, second) or places
    return (
        why or f"their rows have different labels, or repeated ones in another order. {KEEP_LABELS}"
    )


def _known_by_values(first: Any, second: Any) -> bool:
    """Whether one table has lost its labels, and the values show that no row has moved."""
    numbered = (
        np.array_equal(each.frame.index, np.flatnonzero(each.kept)) for each in (first, second)
    )
    shared = first.frame.columns.intersection(second.frame.columns)
    ours, theirs = (each.frame[shared].to_numpy(object) for each in (first, second))
    if not any(numbered) or not np.array_equal(ours, theirs):
        return False
    # Equal neighbours could have changed places unseen, as they do when a table is sorted.
    values = first.values.reshape(len(ours), -1)
    alike = (values[1:] == values[:-1]).all(axis=1) & (ours[1:] == ours[:-1]).all(axis=1)
    distinct = len(pd.DataFrame(np.column_stack([values, ours])).drop_duplicates())
    return distinct == len(ours) or np.sum(~alike) > 2 * distinct


def _shuffled_column(first: Observed, second: Observed) -> str | None:
    """A column of both tables that has the same values in other rows."""
    if first.frame is None or second.frame is None:
        return None
    for name in first.frame.columns.intersection(second.frame.columns):
        ours, theirs = (each[name].to_numpy() for each in (first.frame, second.frame))
        alike = ours.dtype == theirs.dtype and np.array_equal(np.sort(ours), np.sort(theirs))
        if alike and not np.array_equal(ours, theirs):
            return str(name)
    return None


def _difference(first: Observed, second: Observed) -> str | None:
    """Why paired rows are not the same data, and what to do; None if they are."""
    if not _same_values(first, second):
        names = " and ".join(repr(" + ".join(each.responses)) for each in (first, second))
        return (
            f"their responses, {names}, hold different values. Fit the same rows under the same "
            "labels, and let the family do any transforming: 'lognormal' on y in place of log(y)."
        )
    if (name := _shuffled_column(first, second)) is not None:
        return f"column {name!r} has its values in other rows, as after a sort. {KEEP_LABELS}"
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
