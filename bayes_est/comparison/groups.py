"""The groups of fitted rows that ``by=`` names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Integers
from bayes_est.errors import BayesEstError, listing
from bayes_est.problems.answers import Observed


@dataclass(frozen=True)
class Groups:
    codes: Integers
    labels: pd.Index

    @cached_property
    def rows(self) -> list[Integers]:
        """The rows of each group."""
        return np.split(
            np.argsort(self.codes, kind="stable"), np.cumsum(np.bincount(self.codes))[:-1]
        )


def named_columns(by: Any, observed: Observed) -> list[str] | None:
    """The columns that `by` names; None if it holds a label for each row."""
    if isinstance(by, str):
        return [by]
    short = isinstance(by, list | tuple) and 0 < len(by) < len(observed.weights)
    return list(by) if short and all(isinstance(each, str) for each in by) else None


def groups_of(by: Any, observed: Observed, option: str = "by") -> Groups:
    """From a used column or several, a Series under the table's labels, or a value for each row."""
    frame, count = observed.frame, len(observed.weights)
    if (names := named_columns(by, observed)) is not None:
        used = [] if frame is None else list(frame.columns)
        if frame is None or not set(names) <= set(used):
            raise BayesEstError(
                f"{option}={by!r} is not among the columns that this fit kept, which are "
                f"{listing(used) or 'none'}. Pass the values themselves, as in "
                f"{option}=data[{names[0]!r}]."
            )
        values = (
            pd.MultiIndex.from_frame(frame[names]).to_flat_index() if names[1:] else frame[names[0]]
        )
    elif np.ndim(by) != 1:
        raise BayesEstError(f"{option} must be a column's name or its values; got {by!r}.")
    elif isinstance(by, pd.Series) and frame is not None and by.index.is_unique:
        values = by.reindex(frame.index)
    else:
        values = pd.Series(np.asarray(by, dtype=object))
        if observed.kept is not None and len(values) == len(observed.kept):
            values = values[observed.kept]
    if len(values) != count or pd.isna(values).any():
        raise BayesEstError(
            f"{option} needs a value for each of the {count:,} fitted rows, and gives "
            f"{np.sum(pd.notna(values)):,}. A Series must have the table's own index."
        )
    codes, labels = pd.factorize(values, sort=True)
    if len(labels) < 2:
        raise BayesEstError(
            f"{option} must tell two or more groups apart; all rows are {labels[0]!r}."
        )
    return Groups(codes, pd.Index(list(labels), tupleize_cols=False))
