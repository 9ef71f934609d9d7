"""The tables that set a run's estimates out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Mask
from bayes_est.estimators.lms.means import without_mean
from bayes_est.estimators.mle.result import COLUMNS, MLE
from bayes_est.runner.run import Run

POSTERIOR_COLUMNS = ("lms", "mcse", "sd", "lower", "upper")
RAW_COLUMNS = ("mean", "mcse_mean", "ess_bulk", "ess_tail", "r_hat")


def interval_ends(values: Floats, interval: float) -> Floats:
    """(2, quantities): the equal-tailed interval of draws (quantities, ...)."""
    return _quantiles(values, [(1 - interval) / 2, (1 + interval) / 2])


def _quantiles(values: Floats, shares: Sequence[float]) -> Floats:
    flat = values.reshape(len(values), -1)
    parts = [flat[first : first + 512] for first in range(0, len(flat), 512)]
    with np.errstate(invalid="ignore"):
        return np.hstack([np.quantile(part, shares, axis=1) for part in parts])


def meanless(run: Run, names: Sequence[str]) -> Mask:
    """Which of a run's first quantities have no posterior mean. Its findings give the reason."""
    named = {finding.code: set(finding.parameters) for finding in run.findings}
    lacking, heavy = (
        np.array([name in named.get(code, ()) for name in names], dtype=bool)
        for code in ("no_mean", "heavy_tails")
    )
    for at in np.flatnonzero(heavy):
        (lacking[at],) = without_mean(np.sort(run.draws.values[at], axis=None)[None], None)
    return lacking


def summarise(run: Run, names: Sequence[str], mle: MLE, interval: float) -> pd.DataFrame:
    shown, estimates = slice(len(names)), run.estimates
    baseline = np.full((len(names), len(COLUMNS)), np.nan)
    baseline[: len(mle.table)] = mle.table.to_numpy()
    if mle.effects is not None and len(names) > len(mle.table):
        baseline[len(mle.table) :, 0] = mle.effects
    *ends, median = _quantiles(
        run.draws.values[shown], [(1 - interval) / 2, (1 + interval) / 2, 0.5]
    )
    columns = [
        *(column[shown] for column in (estimates.lms, estimates.mcse, estimates.raw.sd)),
        *ends,
        baseline,
        *(getattr(estimates.raw, name)[shown] for name in RAW_COLUMNS),
        median,
    ]
    table = pd.DataFrame(
        np.column_stack(columns),
        pd.Index(names, name="parameter"),
        [*POSTERIOR_COLUMNS, *COLUMNS, *RAW_COLUMNS, "median"],
    )
    if (lacking := meanless(run, names)).any():
        table.loc[lacking, ["lms", "mcse", "sd", "mean", "mcse_mean"]] = np.nan
    return table
