"""The table that answers any question put to a fit: its posterior, its MLE and its checks."""

import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Mask
from bayes_est.diagnostics.convergence import judge
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.estimators.lms.chain_statistics import chain_statistics
from bayes_est.estimators.lms.estimates import Estimates
from bayes_est.estimators.lms.means import explain_missing, full_averager, posterior_means
from bayes_est.prediction.delta_method import Question, delta_method
from bayes_est.problems.answers import Tails
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.threads import one_blas_thread

COLUMNS = (
    *("lms", "mcse", "sd", "lower", "upper", "mle", "mle_se"),
    *("median", "mcse_lower", "mcse_upper"),
)
REMEDIES = {
    "r_hat": "Fit again with more draws; chains that stay apart point to several modes.",
    "ess": "Fit again with more draws.",
    "precision": "The column mcse gives the error. To lessen it, fit with a smaller precision.",
}


def answers(
    fit: FitRecord,
    question: Question,
    index: pd.Index,
    *,
    bounded: Mask | bool = False,
    what: str = "the answer {}",
) -> pd.DataFrame:
    """A frame of `COLUMNS`, with a row for each answer.

    Parameters
    ----------
    question
        From m values of ``fit.problem.names``, (names, m), to (answers, m). It is called at the
        draws, the remote points, the MLE and points about it, never with NaN or with m = 0. Each
        column must depend on its own point alone. An answer that is undefined is NaN throughout.
    bounded
        Whether all the answers, or which of them, lie between bounds and so have a mean.
    what
        Names some answers in a warning, with their labels at the braces.
    """
    draws, settings = fit.run.draws, fit.settings
    with one_blas_thread(), np.errstate(all="ignore"):
        values = question(draws.values.reshape(len(draws.values), -1))
        bounded = np.broadcast_to(bounded, len(values))
        remote = None if bounded.all() else _at_remote_points(fit, question)
        table, meanless = pd.DataFrame(np.nan, index, list(COLUMNS)), np.zeros_like(bounded)
        average = full_averager(draws, settings.precision)
        for kind in np.unique(bounded):
            rows = np.flatnonzero(bounded == kind)
            far = None if remote is None else remote[rows]
            found = posterior_means(
                values[rows], average, settings.interval, remote=far, bounded=kind
            )
            meanless[rows] = found.meanless
            for at, name in enumerate(COLUMNS):
                table.iloc[rows, at] = getattr(found, name, np.nan)
        spread = (table["upper"] - table["lower"]).to_numpy()
        table["mle"], table["mle_se"] = delta_method(fit, question, spread)
        events = np.isin(values, (0, 1)).all(axis=1) & (np.ptp(values, axis=1) > 0)
        table.loc[events, "mle_se"] = np.nan
        doubts = _doubts(fit, values, table, events)
    explain_missing(table, what, index[meanless])
    if doubts:
        table.attrs["warnings"] = doubts
        warnings.warn(" ".join(doubts), ConvergenceWarning, stacklevel=4)
    return table


def _at_remote_points(fit: FitRecord, question: Question) -> Floats | None:
    points = np.empty(0)
    with suppress(BayesEstError):  # A fit that was loaded without its family has only the draws.
        points = fit.problem.remote_points(fit.run.draws.values)
    return question(points) if points.size else None


def _doubts(fit: FitRecord, values: Floats, table: pd.DataFrame, events: Mask) -> list[str]:
    """What the parameters' checks find. The precision of a probability is a share of 1."""
    draws, settings = fit.run.draws, fit.settings
    values = values.reshape(len(values), *draws.values.shape[1:])
    raw = chain_statistics(values)
    raw = replace(raw, sd=np.where(events, 1.0, table["sd"]))
    verdict = judge(
        replace(draws, values=values, stats={}),
        Estimates(table["lms"].to_numpy(), table["mcse"].to_numpy(), raw),
        [repr(", ".join(map(str, x)) if isinstance(x, tuple) else str(x)) for x in table.index],
        np.zeros(len(values), dtype=bool),
        None if settings.draws else settings.precision,
        Tails(bounded=np.True_),
    )
    return [
        each.message
        + f" So it is with {len(each.parameters) - 1:,} more." * (len(each.parameters) > 1)
        + f" {REMEDIES[each.code]}"
        for each in verdict.findings
        if each.code in REMEDIES
    ]
