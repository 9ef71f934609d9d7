"""Doubts about the model. They leave a fit ``ok``, since its numbers are right for that model."""

from bayes_est.arrays import Floats
from bayes_est.diagnostics.conflict import prior_conflict
from bayes_est.diagnostics.dispersion import overdispersion
from bayes_est.diagnostics.findings import Finding
from bayes_est.estimators.lms.estimates import Estimates
from bayes_est.estimators.mle.result import (
    ALIASED,
    BOUNDARY,
    MLE,
    NO_FINITE_ESTIMATE,
    NOT_IDENTIFIED,
)
from bayes_est.problems.protocol import Problem

MOST_NAMED = 6

_WORDS = {
    "separation": (
        "The likelihood never stops rising along {}, so there is no finite MLE and the "
        "posterior rests on the prior.",
        "Choose these priors with care, or merge the levels or drop the terms that separate "
        "the data.",
    ),
    "limit": (
        "The likelihood keeps rising towards a limit of {}, so there is no MLE and the posterior "
        "rests on the prior at that end.",
        "The simpler model at that limit fits as well: use it, or choose this prior with care.",
    ),
    "constant_in_groups": (
        "The response never changes within a group, so only the prior limits {}.",
        "The response describes the groups, not the rows: fit one row for each group, without "
        "the group term.",
    ),
    "collinear": (
        "The columns of {} are linearly dependent, so their separate posteriors rest on the prior.",
        "Drop one of these terms, or merge levels so that no cell is empty.",
    ),
    "not_identified": (
        "The data cannot determine {}: not identified, so the posterior rests on the prior.",
        "Fix one of these parameters, give it a firm prior, or simplify the model.",
    ),
    "boundary": (
        "The MLE of {} lies on the boundary of its range, where it has no standard error.",
        "Nothing is wrong with the LMS estimate, which allows for values away from the boundary.",
    ),
}


def model_findings(
    problem: Problem, values: Floats, estimates: Estimates, mle: MLE
) -> tuple[Finding, ...]:
    found = likelihood_findings(problem, mle)
    found += prior_conflict(problem, values, estimates, mle)
    return (*found, *overdispersion(problem, values))


def unidentified(problem: Problem, mle: MLE) -> list[Finding]:
    """What the data cannot determine, which is known before any draw is taken."""
    codes = ("collinear", "not_identified", "constant_in_groups")
    return [each for each in likelihood_findings(problem, mle) if each.code in codes]


def likelihood_findings(problem: Problem, mle: MLE) -> list[Finding]:
    codes = {name: _code(problem, name, reason) for name, reason in mle.reasons.items()}
    codes |= problem.undetermined
    findings = []
    for code, (message, remedy) in _WORDS.items():
        if names := tuple(name for name, own in codes.items() if own == code):
            text = message.format(", ".join(names[:MOST_NAMED]))
            findings.append(Finding(code, "warning", names, text, remedy))
    return findings


def _code(problem: Problem, name: str, reason: str) -> str | None:
    """The finding that goes with the reason why an MLE is missing, if there is one."""
    if reason == NO_FINITE_ESTIMATE and name not in problem.shapes:
        return "separation"
    if reason.startswith(NO_FINITE_ESTIMATE):
        return "limit"
    codes = {ALIASED: "collinear", NOT_IDENTIFIED: "not_identified", BOUNDARY: "boundary"}
    return codes.get(reason)
