"""A maximum of the likelihood, and the table that reports it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.text.numbers import at_place, mle_cells
from bayes_est.text.summaries import (
    Fact,
    brief,
    fact,
    facts_text,
    shortened,
    some_names,
    string_table,
)
from bayes_est.text.terminal import table_text

COLUMNS = ("mle", "mle_se", "mle_lower", "mle_upper")
NO_FINITE_ESTIMATE = "no finite estimate"
NOT_IDENTIFIED = "not identified by the data"
ALIASED = "not identified, since the columns are linearly dependent"
BOUNDARY = "on the boundary of its range"
NO_SPREAD = "no finite estimate, since the model fits exactly and the likelihood has no bound"
NOT_CONVERGED = "the likelihood has no maximum that Newton's method could reach"


@dataclass(frozen=True, repr=False, eq=False)
class MLE:
    """Maximum-likelihood estimates.

    Attributes
    ----------
    table : pandas.DataFrame
        Indexed by parameter, with the columns ``mle mle_se mle_lower mle_upper``.
    loglik : float
        The log-likelihood at the maximum, with all its constants.
    method : str
        Starts with ``closed form``, ``iterative`` or ``marginal``.
    reason : str
        Why a value is NaN or on a boundary; empty if none is.
    free : int
        How many parameters were estimated, as AIC counts them.
    reasons : dict
        The same reasons, by parameter.
    effects : pandas.Series
        The conditional mode of each group effect, in a multilevel model.
    covariance : pandas.DataFrame
        Of the estimates, with ``mle_se²`` on its diagonal; NaN where ``mle_se`` is.
    """

    table: pd.DataFrame
    loglik: float
    method: str
    free: int
    reasons: Mapping[str, str]
    effects: pd.Series | None = None
    root: Floats | None = None
    """(parameters, directions), with ``root @ root.T`` the covariance. Unlike the covariance, it
    keeps the digits of a combination of nearly collinear estimates. The coefficients of any
    penalised basis follow in further rows."""

    @property
    def covariance(self) -> pd.DataFrame:
        se, names = self.table["mle_se"].to_numpy(), self.table.index
        root = np.full((len(se), 1), np.nan) if self.root is None else self.root[: len(se)]
        with np.errstate(all="ignore"):
            matrix = root @ root.T
        matrix[np.isnan(se)] = matrix[:, np.isnan(se)] = np.nan
        return pd.DataFrame(matrix, names, names)

    @property
    def reason(self) -> str:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.reasons.items():
            by_reason.setdefault(reason, []).append(name)
        return "; ".join(f"{', '.join(names)}: {why}" for why, names in by_reason.items())

    @property
    def aic(self) -> float:
        """Akaike's criterion, ``2 * free - 2 * loglik``."""
        return 2 * self.free - 2 * self.loglik

    def __repr__(self) -> str:
        cells = [mle_cells(row) for row in self.table.itertuples()]
        table = string_table(cells, self.table.index, ["MLE", "se", "lower", "upper"])
        return f"{table_text(shortened(table))}\n\n{facts_text([brief(mle_fact(self))])}"


def mle_table(names: Sequence[str], *columns: Floats) -> pd.DataFrame:
    """The table of estimates, standard errors, lower ends and upper ends."""
    index = pd.Index(names, name="parameter")
    return pd.DataFrame(np.column_stack(columns), index=index, columns=list(COLUMNS))


def no_mle(names: Sequence[str], reason: str, method: str = "iterative") -> MLE:
    """The result where nothing can be estimated."""
    blank = [np.full(len(names), np.nan)] * len(COLUMNS)
    return MLE(mle_table(names, *blank), np.nan, method, 0, dict.fromkeys(names, reason))


def wald_interval(
    value: Floats, se: Floats, lower: Floats, upper: Floats, interval: float
) -> tuple[Floats, Floats]:
    """Normal-theory intervals, on the log or logit scale where a parameter is bounded."""
    reach = special.ndtri((1 + interval) / 2) * se * np.array([[-1.0], [1.0]])
    with np.errstate(all="ignore"):
        above, below = value - lower, upper - value
        logit = np.log(above / below) + reach * (1 / above + 1 / below)
        ends = np.select(
            [
                se == 0,
                np.isfinite(lower) & np.isfinite(upper),
                np.isfinite(lower),
                np.isfinite(upper),
            ],
            [
                value,
                lower + (upper - lower) * special.expit(logit),
                lower + above * np.exp(reach / above),
                upper - below * np.exp(-reach / below),
            ],
            value + reach,
        )
    return ends[0], ends[1]


def mle_fact(mle: MLE) -> Fact:
    """The method, the maximum, and why any value is missing."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in mle.reasons.items():
        by_reason.setdefault(reason, []).append(name)
    reasons = [f"{some_names(names)}: {reason}" for reason, names in by_reason.items()]
    maximum = f"; log-likelihood {at_place(mle.loglik, -2)}" if np.isfinite(mle.loglik) else ""
    return fact("MLE", [mle.method + maximum, *reasons])
