"""Doubts about the model. They leave a fit ``ok``, since its numbers are right for that model."""

from bayes_est.diagnostics.findings import Finding
from bayes_est.estimators.likelihood import (
    ALIASED,
    BOUNDARY,
    MLE,
    NO_FINITE_ESTIMATE,
    NOT_IDENTIFIED,
)
from bayes_est.problem.protocol import Problem
from bayes_est.sampling.run import Run

_FROM_THE_MLE = {
    NO_FINITE_ESTIMATE: (
        "separation",
        "The likelihood keeps rising as {} grows without limit, so there is no finite MLE and the "
        "posterior rests on the prior.",
        "Choose these priors with care, or merge the levels or drop the terms that separate the data.",
    ),
    ALIASED: (
        "collinear",
        "The columns of {} are linearly dependent, so their separate posteriors rest on the prior.",
        "Drop one of these terms, or merge levels so that no cell is empty.",
    ),
    NOT_IDENTIFIED: (
        "not_identified",
        "The data cannot determine {}: not identified, so the posterior rests on the prior.",
        "Fix one of these parameters, give it a firm prior, or simplify the model.",
    ),
    BOUNDARY: (
        "boundary",
        "The MLE of {} lies on the boundary of its range, where it has no standard error.",
        "Nothing is wrong with the LMS estimate, which allows for values away from the boundary.",
    ),
}


def model_findings(problem: Problem, run: Run, mle: MLE) -> tuple[Finding, ...]:
    findings = []
    for reason, (code, message, remedy) in _FROM_THE_MLE.items():
        if names := tuple(name for name, why in mle.reasons.items() if why == reason):
            findings.append(
                Finding(code, "warning", names, message.format(", ".join(names[:6])), remedy)
            )
    return tuple(findings)
