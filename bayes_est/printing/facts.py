"""What every view says about a fit, as plain strings with no active characters in them."""

from typing import Literal

import numpy as np
import pandas as pd

from bayes_est.estimators.mle.result import mle_fact
from bayes_est.runner.record import FitRecord
from bayes_est.text.numbers import percent, posterior_cells
from bayes_est.text.summaries import Fact, counted, fact, string_table


def tone(fit: FitRecord) -> Literal["good", "warning", "error"]:
    """The verdict in one word, from which a view takes its colour."""
    if not fit.diagnostics.ok:
        return "error"
    return "warning" if fit.diagnostics.findings else "good"


def verdict(fit: FitRecord) -> str:
    """One or two plain sentences on whether the numbers can be trusted."""
    if not fit.diagnostics.ok:
        return "This fit cannot be trusted. Do not use its estimates until the errors are mended."
    trusted = "The computation can be trusted"
    if warnings := len(fit.diagnostics.findings):
        return f"{trusted}, but read the {'warnings' if warnings > 1 else 'warning'} below."
    return f"{trusted}: the chains converged and every check passed."


def worst_statistics(fit: FitRecord) -> str:
    """The worst of the convergence statistics, over every quantity that is not fixed."""
    raw, free = fit.run.estimates.raw, ~fit.problem.constant
    divergences = counted(fit.run.draws.divergences, "divergence")
    if not free.any():
        return f"Every quantity is fixed; {divergences}."
    r_hat = raw.r_hat[free].max()
    ess = raw.least_ess[free].min()
    if np.isnan(r_hat + ess):
        return f"R-hat or the effective sample size is undefined; {divergences}."
    return f"Largest R-hat {r_hat:.3f}, smallest effective sample size {ess:,.0f}, {divergences}."


def estimates_table(fit: FitRecord, group_effects: bool = False) -> pd.DataFrame:
    """The LMS estimates beside the MLE, as strings under the headings that are shown."""
    return summary_table(fit.summary(group_effects), fit.settings.interval)


def summary_table(summary: pd.DataFrame, interval: float) -> pd.DataFrame:
    """The same from a summary that is indexed by parameter."""
    lower, upper = _end_headings(interval)
    cells = [posterior_cells(row, interval) for row in summary.itertuples()]
    return string_table(cells, summary.index, ["LMS", "± MCSE", "sd", lower, upper, "MLE", "se"])


def legend(fit: FitRecord) -> str:
    """What the table's headings mean."""
    return (
        "LMS is the posterior mean and MCSE its Monte Carlo error; sd and the "
        f"{percent(fit.settings.interval)} interval describe the posterior. MLE is the "
        "maximum-likelihood estimate and se its standard error."
    )


def fit_facts(fit: FitRecord) -> list[Fact]:
    """Everything that follows the table: the MLE, the model and its data, and the run."""
    search = [fact("Search", [f"for modes: {fit.run.search}"])] if fit.run.search else []
    return [mle_fact(fit.mle), *fit.problem.description().facts, *search, sampler_fact(fit)]


def sampler_fact(fit: FitRecord) -> Fact:
    """The sampler that ran, its length and the seed."""
    run = fit.run
    chains, draws = run.draws.values.shape[1:]
    length = f"{counted(chains, 'chain')} of {draws:,} draws, after {run.effort.tune:,} of warm-up"
    restarts = f" and {counted(run.restarts, 'restart')}" if run.restarts else ""
    return fact("Sampler", [run.sampler, f"{length}{restarts}; seed {fit.seed}"])


def _end_headings(interval: float) -> tuple[str, str]:
    return f"{50 * (1 - interval):.8g}%", f"{50 * (1 + interval):.8g}%"
