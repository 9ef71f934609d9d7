"""What every view says about a fit, as plain strings with no active characters in them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from bayes_est.diagnostics.findings import Finding
from bayes_est.estimators.likelihood import MLE
from bayes_est.problem.formula import FormulaProblem
from bayes_est.views.characters import visible
from bayes_est.views.numbers import at_place, mle_cells, percent, posterior_cells

if TYPE_CHECKING:
    from bayes_est.result import Fit

MOST_ROWS = 40
LAST_ROWS = 8
"""A shortened table keeps its end, where the residual and group sds are."""
MOST_LINES = 12
NAMES_WIDTH = 80
ELLIPSIS = "…"


@dataclass(frozen=True)
class Fact:
    """A short label, and the lines that go beside it."""

    label: str
    lines: tuple[str, ...]


def tone(fit: Fit) -> Literal["good", "warning", "error"]:
    """The verdict in one word, from which a view takes its colour."""
    if not fit.diagnostics.ok:
        return "error"
    return "warning" if fit.diagnostics.findings else "good"


def verdict(fit: Fit) -> str:
    """One or two plain sentences on whether the numbers can be trusted."""
    if not fit.diagnostics.ok:
        return "This fit cannot be trusted. Do not use its estimates until the errors are mended."
    trusted = "The computation can be trusted"
    if warnings := len(fit.diagnostics.findings):
        return f"{trusted}, but read the {'warnings' if warnings > 1 else 'warning'} below."
    return f"{trusted}: the chains converged and every check passed."


def worst_statistics(fit: Fit) -> str:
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


def finding_fact(finding: Finding) -> Fact:
    """A finding under its severity: the message, whom else it concerns, and the remedy."""
    unnamed = [name for name in finding.parameters if name not in finding.message]
    also = f" Also: {some_names(unnamed)}." if unnamed else ""
    return _fact(finding.severity.title(), [finding.message + also, f"Remedy: {finding.remedy}"])


def estimates_table(fit: Fit, group_effects: bool = False) -> pd.DataFrame:
    """The LMS estimates beside the MLE, as strings under the headings that are shown."""
    return summary_table(fit.summary(group_effects), fit.settings.interval)


def summary_table(summary: pd.DataFrame, interval: float) -> pd.DataFrame:
    """The same from a summary that is indexed by parameter."""
    lower, upper = _end_headings(interval)
    cells = [posterior_cells(row, interval) for row in summary.itertuples()]
    return _table(cells, summary.index, ["LMS", "± MCSE", "sd", lower, upper, "MLE", "se"])


def mle_alone_table(mle: MLE) -> pd.DataFrame:
    """The MLE alone, in the same form."""
    cells = [mle_cells(row) for row in mle.table.itertuples()]
    return _table(cells, mle.table.index, ["MLE", "se", "lower", "upper"])


def shortened(table: pd.DataFrame, most: int = MOST_ROWS) -> pd.DataFrame:
    """A table of strings with its middle replaced by a count, if it has over `most` rows."""
    if len(table) <= most:
        return table
    label = f"{ELLIPSIS} {len(table) - most + 1:,} more"
    gap = pd.DataFrame("", pd.Index([label], name=table.index.name), table.columns)
    return pd.concat([table.iloc[: most - LAST_ROWS - 1], gap, table.iloc[-LAST_ROWS:]])


def legend(fit: Fit) -> str:
    """What the table's headings mean."""
    return (
        "LMS is the posterior mean and MCSE its Monte Carlo error; sd and the "
        f"{percent(fit.settings.interval)} interval describe the posterior. MLE is the "
        "maximum-likelihood estimate and se its standard error."
    )


def fit_facts(fit: Fit) -> list[Fact]:
    """Everything that follows the table: the MLE, the model and its data, and the run."""
    search = [_fact("Search", [f"for modes: {fit.run.search}"])] if fit.run.search else []
    return [mle_fact(fit.mle), *model_facts(fit), *search, sampler_fact(fit)]


def mle_fact(mle: MLE) -> Fact:
    """The method, the maximum, and why any value is missing."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in mle.reasons.items():
        by_reason.setdefault(reason, []).append(name)
    reasons = [f"{some_names(names)}: {reason}" for reason, names in by_reason.items()]
    maximum = f"; log-likelihood {at_place(mle.loglik, -2)}" if np.isfinite(mle.loglik) else ""
    return _fact("MLE", [mle.method + maximum, *reasons])


def model_facts(fit: Fit) -> list[Fact]:
    """The formulas, the family, the rows, how each column was read, and the priors."""
    problem = fit.problem
    if not isinstance(problem, FormulaProblem):
        size = counted(len(problem.names), "reported value")
        return [_fact("Model", [f"a PyMC model with its own priors and data; {size}"])]
    encoding = problem.design.encoding
    return [
        _fact("Model", encoding.formulas),
        _fact("Family", [family_line(problem)]),
        _fact("Rows", [rows_line(problem)]),
        _fact("Columns", [f"{name}: {reading}" for name, reading in encoding.readings.items()]),
        _fact("Priors", prior_lines(problem)),
    ]


def family_line(problem: FormulaProblem) -> str:
    """The family, its link and any limits of censoring."""
    line = f"{problem.family.name}, {problem.layout.link.name} link"
    limits = [limit for limit in problem.observation.censor or () if np.isfinite(limit)]
    censored = " and ".join(f"{limit:.15g}" for limit in limits)
    return f"{line}, censored at {censored}" if limits else line


def rows_line(problem: FormulaProblem) -> str:
    """How many rows were used, censored and dropped."""
    design = problem.design
    total = len(design.y) if design.weights is None else round(design.weights.sum())
    if design.weights is None or not problem.has_rows:
        used = f"{total:,} used"
    else:
        used = f"{len(design.y):,} used, which the weights repeat to {total:,}"
    if problem.observation.censor is not None:
        y, *_, low, high = problem.observation.data(design)
        used += f", of which {design.repeats @ ((y <= low) | (y >= high)):,.0f} censored"
    if design.dropped:
        return f"{used}; {design.dropped:,} dropped for a gap in a used column"
    return f"{used}; none dropped"


def prior_lines(problem: FormulaProblem) -> list[str]:
    """One line for each different prior or fixed value, the user's before the defaults."""
    names = problem.layout.names
    sharing: dict[str, list[str]] = {}
    for at, value in problem.choices.fixed.items():
        sharing.setdefault(f"fixed at {value:.15g}", []).append(names[at])
    for at, stated in sorted(problem.priors.items(), key=lambda item: item[1].default):
        sharing.setdefault(f"~ {stated}{' (default)' * stated.default}", []).append(names[at])
    return [f"{some_names(shared)} {text}" for text, shared in sharing.items()]


def sampler_fact(fit: Fit) -> Fact:
    """The sampler that ran, its length and the seed."""
    run = fit.run
    chains, draws = run.draws.values.shape[1:]
    length = f"{counted(chains, 'chain')} of {draws:,} draws, after {run.effort.tune:,} of warm-up"
    restarts = f" and {counted(run.restarts, 'restart')}" if run.restarts else ""
    return _fact("Sampler", [run.sampler, f"{length}{restarts}; seed {fit.seed}"])


def brief(fact: Fact) -> Fact:
    """The fact with the middle of a long list replaced by a count."""
    lines, kept = fact.lines, MOST_LINES - 3
    if len(lines) <= MOST_LINES:
        return fact
    gap = f"{ELLIPSIS} {len(lines) - MOST_LINES + 1:,} more"
    return Fact(fact.label, (*lines[:kept], gap, *lines[-2:]))


def some_names(names: Sequence[str]) -> str:
    """As many names as fill most of a line, at least one, and a count of the rest."""
    shown = max(1, sum(end <= NAMES_WIDTH for end in accumulate(len(name) + 2 for name in names)))
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def counted(count: int, noun: str) -> str:
    """``no chains``, ``1 chain``, ``4 chains``."""
    return f"{f'{count:,}' if count else 'no'} {noun}{'s' * (count != 1)}"


def _end_headings(interval: float) -> tuple[str, str]:
    return f"{50 * (1 - interval):.8g}%", f"{50 * (1 + interval):.8g}%"


def _table(cells: list[dict[str, str]], names: Iterable[str], headings: list[str]) -> pd.DataFrame:
    index = pd.Index([visible(name) for name in names], name="parameter")
    return pd.DataFrame([list(row.values()) for row in cells], index, headings)


def _fact(label: str, lines: Iterable[str]) -> Fact:
    return Fact(label, tuple(map(visible, lines)))
