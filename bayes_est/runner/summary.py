"""The tables that set a run's estimates out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Mask
from bayes_est.estimators.lms.intervals import Intervals, estimate_intervals
from bayes_est.estimators.lms.means import without_mean
from bayes_est.estimators.mle.result import COLUMNS, MLE
from bayes_est.runner.run import Run

POSTERIOR_COLUMNS = ("lms", "mcse", "sd", "lower", "upper")
RAW_COLUMNS = ("mean", "mcse_mean", "ess_bulk", "ess_tail", "r_hat")
ERROR_COLUMNS = ("mcse_lower", "mcse_upper", "mcse_sd")
_HEADINGS = pd.Index([*POSTERIOR_COLUMNS, *COLUMNS, *RAW_COLUMNS, "median", *ERROR_COLUMNS])


def interval_ends(values: Floats, interval: float) -> Floats:
    """(2, quantities): the equal-tailed interval of draws (quantities, ...)."""
    flat, shares = values.reshape(len(values), -1), [(1 - interval) / 2, (1 + interval) / 2]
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


def run_intervals(run: Run, rows: slice, interval: float, precision: float) -> Intervals:
    """The sds and intervals of some of a run's quantities."""
    lms, mcse, run_sd = (
        x[rows] for x in (run.estimates.lms, run.estimates.mcse, run.estimates.raw.sd)
    )
    found = estimate_intervals(run.draws, run.draws.values[rows], lms, interval)
    with np.errstate(all="ignore"):
        # Across modes the run's own sd is the better, since it counts modes that no draw chose.
        averaged = abs(run_sd / found.plain_sd - 1) > 1e-9
        # A run that met its precision by the draws' sd must still meet it by the one reported.
        least = np.where(
            mcse <= precision * run_sd, np.minimum(mcse / precision * (1 + 1e-9), run_sd), 0
        )
        sd = np.where(averaged, run_sd, np.maximum(found.sd, least))
        return replace(found, sd=sd, mcse_sd=np.hypot(found.mcse_sd, sd - found.sd))


def summarise(run: Run, names: Sequence[str], parts: Sequence[Intervals], mle: MLE) -> pd.DataFrame:
    """The table of a run's first quantities, whose intervals come in consecutive `parts`."""
    shown, estimates = slice(len(names)), run.estimates
    baseline = np.full((len(names), len(COLUMNS)), np.nan)
    baseline[: len(mle.table)] = mle.table.to_numpy()
    if mle.effects is not None and len(names) > len(mle.table):
        baseline[len(mle.table) :, 0] = mle.effects

    def joined(*columns: str) -> list[Floats]:
        return [np.concatenate([getattr(part, name) for part in parts]) for name in columns]

    columns = [
        estimates.lms[shown],
        estimates.mcse[shown],
        *joined("sd", "lower", "upper"),
        baseline,
        *(getattr(estimates.raw, name)[shown] for name in RAW_COLUMNS),
        *joined("median", *ERROR_COLUMNS),
    ]
    index = pd.Index(names, name="parameter")
    table = pd.DataFrame(np.column_stack(columns), index, _HEADINGS.copy(), copy=False)
    if (lacking := meanless(run, names)).any():
        table.loc[lacking, ["lms", "mcse", "sd", "mean", "mcse_mean", "mcse_sd"]] = np.nan
    return table
