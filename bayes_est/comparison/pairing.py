"""The rows of two fits paired, or the reason why they are of other data."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Integers
from bayes_est.problems.answers import Observed

SAME_ROWS = (
    "Fit both to the same rows, dropping first those with a missing value in any used column."
)

KEEP_LABELS = "Rows are paired by label, so fit both to the same rows of one table, with its index."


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
