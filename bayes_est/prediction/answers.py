"""The table that answers any question put to a fit: its posterior, its MLE and its checks."""

import warnings
from contextlib import suppress
from dataclasses import fields, replace

import numpy as np
import pandas as pd
from scipy.special import chdtri

from bayes_est.arrays import Floats, Mask
from bayes_est.diagnostics.convergence import LEAST_ESS, judge
from bayes_est.diagnostics.findings import error_messages
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.estimators.lms.chain_statistics import ChainStatistics, chain_statistics
from bayes_est.estimators.lms.control_variates import HEADROOM
from bayes_est.estimators.lms.estimates import Estimates, allowing_for_neglect, estimate_means
from bayes_est.estimators.lms.means import (
    OWN_CODE,
    FullAverager,
    Posteriors,
    explain_missing,
    posterior_means,
    probability,
)
from bayes_est.prediction.delta_method import Question, delta_method
from bayes_est.prediction.hidden_tails import has_hidden_tail
from bayes_est.problems.answers import Tails
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.threads import one_blas_thread

COLUMNS = (
    *("lms", "mcse", "sd", "lower", "upper", "mle", "mle_se"),
    *("median", "mcse_lower", "mcse_upper"),
)
SMALL_STEP = 1e-3
FALSE_ALARM = 1e-4
"""How often the R-hats of a table may be blamed on chains that agree."""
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
    margins: Floats | None = None,
    least_error: Floats | float = 0.0,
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
    margins
        (answers, 2, draws). For an answer that is the event g > 0, the draws of g and then NaN. For
        one that is ``(g > 0) + (h > 0)`` less a constant, as a range is, those of both. Else NaN.
    least_error
        Monte Carlo errors below which none is claimed.
    """
    draws = fit.run.draws.values
    with one_blas_thread(), np.errstate(all="ignore"):
        values = question(draws.reshape(len(draws), -1))
        bounded = np.broadcast_to(bounded, len(values))
        found = _posteriors(fit, question, values, bounded, margins)
        hidden = has_hidden_tail(fit.run.draws, question, values, ~bounded & (found["sd"] > 0))
        found["meanless"][hidden] = 1
        found["lms"][hidden] = found["mcse"][hidden] = found["sd"][hidden] = np.nan
        events = np.isin(values, (0, 1)).all(axis=1) & (np.ptp(values, axis=1) > 0)
        _smooth(fit, question, values, found, ~events)
        found["mcse"] = np.maximum(found["mcse"], least_error)
        found["mle"], errors = delta_method(fit, question, found["upper"] - found["lower"])
        found["mle_se"] = np.where(events, np.nan, errors)
        table = pd.DataFrame({name: found[name] for name in COLUMNS}, index)
        doubts = _doubts(fit, values, table, events)
    explain_missing(table, what, map(_in_words, index[found["meanless"] == 1]))
    table.attrs |= {"interval": fit.settings.interval, "ok": not error_messages(fit.run.findings)}
    if doubts:
        table.attrs["warnings"] = doubts
        warnings.warn(" ".join(doubts), ConvergenceWarning, skip_file_prefixes=OWN_CODE)
    return table


def _posteriors(
    fit: FitRecord, question: Question, values: Floats, bounded: Mask, margins: Floats | None
) -> dict[str, Floats]:
    """The fields of `Posteriors`."""
    average, interval = FullAverager(fit.run.draws, fit.settings.precision), fit.settings.interval
    margins = np.full((len(values), 2, 1), np.nan) if margins is None else margins
    boundaries = np.isfinite(margins[:, :, 0]).sum(axis=1)
    compared = boundaries == 1
    found = {each.name: np.empty(len(values)) for each in fields(Posteriors)}

    def keep(rows: Mask, part: Posteriors) -> None:
        for name, column in found.items():
            column[rows] = getattr(part, name)

    if compared.any():
        keep(compared, probability(margins[compared, 0], average, interval))
    if (rows := bounded & ~compared).any():
        keep(rows, posterior_means(values[rows], average, interval, bounded=True))
    if (rows := ~bounded & ~compared).any():
        far = _at_remote_points(fit, question)
        remote = None if far is None else far[rows]
        keep(rows, posterior_means(values[rows], average, interval, remote=remote))
    for at in np.flatnonzero(boundaries == 2):
        sides = probability(margins[at], average, interval)
        share = sides.lms.sum() + values[at, 0] - np.sum(margins[at, :, 0] > 0)
        if sides.mcse.sum() < found["mcse"][at] and 0 <= share <= 1:
            found["lms"][at], found["mcse"][at] = share, sides.mcse.sum()
            found["sd"][at] = np.sqrt(share * (1 - share))
    return found


def _smooth(
    fit: FitRecord, question: Question, values: Floats, found: dict[str, Floats], open_to: Mask
) -> None:
    """Mend imprecise means with the terms of mean zero that steady the group effects' own.

    Any fixed combination of those terms has mean zero too. An answer's slopes give the best one.
    """
    draws, precision = fit.run.draws, fit.settings.precision
    rows = np.flatnonzero(open_to & (found["mcse"] > HEADROOM * precision * found["sd"]))
    if draws.smoothing is None or not len(rows):
        return
    terms, raw = draws.smoothing.reshape(len(draws.values), -1), fit.run.estimates.raw
    centre, sd = raw.mean[:, None], np.where(raw.sd > 0, raw.sd, 1.0)[:, None]
    few = len(terms) < terms.shape[1]
    moves = SMALL_STEP * (np.diagflat(raw.sd) if few else terms.astype(float))
    slopes = (question(centre + moves) - question(centre - moves))[rows] / (2 * SMALL_STEP)
    own = np.nan_to_num(slopes @ (terms / sd) if few else slopes).astype(np.float32)
    shape = (len(rows), *draws.values.shape[1:])
    means = estimate_means(draws, values[rows].reshape(shape), precision, own.reshape(shape))
    means = allowing_for_neglect(means, draws.neglected)
    better = means.mcse < found["mcse"][rows]
    found["lms"][rows[better]], found["mcse"][rows[better]] = means.lms[better], means.mcse[better]


def _at_remote_points(fit: FitRecord, question: Question) -> Floats | None:
    points = np.empty(0)
    with suppress(BayesEstError):  # A fit that was loaded without its family has only the draws.
        points = fit.problem.remote_points(fit.run.draws.values)
    return question(points) if points.size else None


def _in_words(label: object) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _r_hat_by_chance(raw: ChainStatistics, chains: int) -> Floats:
    """What the largest of so many R-hats can reach, if the chains agree.

    Sampling went on until the parameters' were low, which does not bind those of other quantities.
    With m half chains, 2 (R - 1) ESS (m - 1) / m is at most χ² on m - 1 degrees of freedom. Each
    R-hat is the larger of two.
    """
    halves = 2 * chains
    square = chdtri(halves - 1, FALSE_ALARM / (2 * len(raw.r_hat)))
    return 1 + halves / (halves - 1) * square / (2 * raw.least_ess)


def _doubts(fit: FitRecord, values: Floats, table: pd.DataFrame, events: Mask) -> list[str]:
    """What the parameters' checks find. The precision of a probability is a share of 1."""
    draws, settings = fit.run.draws, fit.settings
    values = values.reshape(len(values), *draws.values.shape[1:])
    raw = chain_statistics(values)
    raw = replace(raw, sd=np.where(events, 1.0, table["sd"]))
    if not error_messages(fit.run.findings):
        by_chance = raw.r_hat <= _r_hat_by_chance(raw, values.shape[1])
        by_chance &= raw.least_ess >= LEAST_ESS  # Chains that stay apart lose effective draws.
        raw = replace(raw, r_hat=np.where(by_chance, 1.0, raw.r_hat))
    verdict = judge(
        replace(draws, values=values, stats={}),
        Estimates(table["lms"].to_numpy(), table["mcse"].to_numpy(), raw),
        [repr(_in_words(label)) for label in table.index],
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
