"""Whether draws can be trusted, and how many more would make them so."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.diagnostics.findings import Diagnostics, Finding, Severity, worst_first
from bayes_est.estimators.lms.control_variates import finest_error
from bayes_est.estimators.lms.estimates import Estimates
from bayes_est.estimators.lms.means import NO_MEAN, USE_MEDIAN, without_mean
from bayes_est.estimators.lms.tails import HEAVY_TAIL
from bayes_est.problems.answers import Tails
from bayes_est.sampling.draws import Draws

MOST_R_HAT = 1.01
LEAST_ESS = 400
DRAWS_FOR_TAILS = 20_000
"""A tail that looks heavy is judged on this many effective draws: an error of 0.08 in its shape."""
OVERFLOWING = 1e300
LEAST_BFMI = 0.3
MOST_AT_DEPTH = 0.1


@dataclass(frozen=True, repr=False)
class Verdict(Diagnostics):
    """The faults of some draws."""

    shortfall: float
    """By what factor the draws must grow to mend the errors that more draws can mend."""


def judge(
    draws: Draws,
    estimates: Estimates,
    names: Sequence[str],
    constant: Mask,
    precision: float | None,
    tails: Tails | None = None,
) -> Verdict:
    """Apply every check. `precision` is None where the user fixed the number of draws."""
    tails = tails or Tails()
    derived, remote = tails.derived, tails.remote
    raw, findings, shortfall = estimates.raw, list(_sampler_findings(draws)), 1.0
    aside = np.zeros(len(names), dtype=bool)
    for at in np.flatnonzero(derived & ~constant):
        ordered = np.sort(draws.values[at], axis=None)
        (aside[at],) = without_mean(ordered[None], None if remote is None else remote[at, None])
        if aside[at]:
            name, median = names[int(at)], f"Its median is {np.median(ordered):.3g}."
            message = f"The posterior of {name} {NO_MEAN}, so it has no LMS estimate. {median}"
            findings.append(Finding("no_mean", "warning", (name,), message, USE_MEDIAN))
    constant, heavy = constant | aside, (raw.pareto_k > HEAVY_TAIL) & ~derived & ~tails.bounded
    ess = raw.least_ess
    defined = np.isfinite(raw.r_hat + ess + estimates.mcse)

    def check(code: str, need: Floats, message: str, remedy: str, shown: Floats) -> None:
        """`need` is each quantity's shortfall, and `shown` the figure for the message."""
        nonlocal shortfall
        failing = defined & ~constant & (need > 1)
        if failing.any():
            worst = np.flatnonzero(failing)[np.argmax(need[failing])]
            text = message.format(value=shown[worst], name=names[worst])
            findings.append(Finding(code, "error", worst_first(names, failing, need), text, remedy))
            shortfall = max(shortfall, need[worst])

    # Chains on an improper posterior run on until they strike the largest floating-point number.
    if draws.divergences and (far := (draws.values.max(axis=(1, 2)) > OVERFLOWING) & ~aside).any():
        findings.append(improper(list(compress(names, far))))
    if undefined := tuple(compress(names, ~defined & ~constant)):
        findings.append(_undefined(undefined))
    check(
        "r_hat",
        (raw.r_hat - 1) / (MOST_R_HAT - 1),
        f"The chains disagree: R-hat is {{value:.3f}} for {{name}}, above {MOST_R_HAT}.",
        "Chains that stay apart point to several modes, or to parameters that the data cannot tell "
        "apart: add a constraint or a firmer prior. If R-hat is only just too high, raise "
        "max_draws.",
        raw.r_hat,
    )
    check(
        "ess",
        LEAST_ESS / ess,
        f"The draws of {{name}} are worth only {{value:.0f}} independent ones; "
        f"{LEAST_ESS} are needed.",
        "Raise max_draws, or draws if you set it. Firmer priors or another parameterisation help.",
        ess,
    )
    if precision is not None:
        with np.errstate(all="ignore"):
            # No estimate can be finer than the spacing of the numbers that hold it.
            error = estimates.mcse / raw.sd * (estimates.mcse > finest_error(0.0, estimates.lms))
        check(
            "precision",
            np.where(derived & (raw.pareto_k > HEAVY_TAIL), 0.0, (error / precision) ** 2),
            f"The Monte Carlo error of {{name}} is {{value:.2%}} of its posterior sd, above the "
            f"{100 * precision:g}% asked for.",
            "Raise max_draws, or accept a larger precision.",
            error,
        )
    check(
        "heavy_tails",
        np.where(heavy, np.maximum(DRAWS_FOR_TAILS / ess, 1.5), 0.0),
        "The posterior of {name} has a heavy tail (Pareto shape {value:.2f}). Its variance, and "
        "perhaps its mean, does not exist, so the LMS estimate and its error are unreliable.",
        "Give it a prior with lighter tails, or report its interval or its logarithm instead.",
        raw.pareto_k,
    )
    # No number of draws gives a variance to a posterior that has none.
    hopeless = np.any(~constant & heavy & (ess >= DRAWS_FOR_TAILS))
    findings.sort(key=lambda finding: finding.severity)
    return Verdict(tuple(findings), 1.0 if hopeless else shortfall)


def improper(names: Sequence[str]) -> Finding:
    return Finding(
        "improper",
        "error",
        tuple(names),
        f"The posterior is improper: it does not fall away along {names[0]}, so it has no mean.",
        "Give these parameters proper priors, or drop the terms that the data cannot determine.",
    )


def _undefined(names: tuple[str, ...]) -> Finding:
    return Finding(
        "undefined",
        "error",
        names,
        f"The draws of {names[0]} never move or are not finite, so they cannot be checked.",
        "Look for overflow or a stuck chain: give firmer priors, other initvals, or a higher "
        "target_accept.",
    )


def _sampler_findings(draws: Draws) -> list[Finding]:
    findings, total = [], draws.values[0].size
    if draws.divergences:
        message = (
            f"{draws.divergences:,} of {total:,} transitions diverged, so the chains may have "
            "missed part of the posterior."
        )
        remedy = (
            "Give firmer priors where the data are few, or try target_accept=0.999. If the model "
            "is your own pm.Model, write group effects as sd * z and remove hard walls."
        )
        findings.append(Finding("divergences", "error", (), message, remedy))
    if (share := np.mean(draws.stats.get("reached_max_treedepth", 0))) > MOST_AT_DEPTH:
        message = f"{share:.0%} of transitions were cut off at the largest tree depth."
        remedy = "The posterior is long and narrow. Give firmer priors, or raise tune."
        findings.append(Finding("tree_depth", "warning", (), message, remedy))
    if (energy := draws.stats.get("energy")) is not None:
        with np.errstate(all="ignore"):
            bfmi = np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1))
        if bfmi < LEAST_BFMI:
            message = f"The chains move slowly between energy levels (BFMI {bfmi:.2f})."
            remedy = "This is the mark of a funnel or of heavy tails. Reparameterise the model."
            findings.append(Finding("energy", "warning", (), message, remedy))
    return findings


def out_of_time(seconds: float | None, draws: int, warm_up: bool, passed_checks: bool) -> Finding:
    """The finding of a run that ``max_time`` ended with so many draws a chain."""
    if warm_up:
        when = "during warm-up, so its draws are not yet from the posterior"
    elif passed_checks:
        when = f"at {draws:,} draws a chain. They pass every check, but no seed repeats this run"
    else:
        when = f"at {draws:,} draws a chain, before every check had passed"
    severity: Severity = "warning" if passed_checks and not warm_up else "error"
    message = f"max_time={seconds:g} stopped the run {when}."
    return Finding("max_time", severity, (), message, "Raise max_time, or leave it out.")
