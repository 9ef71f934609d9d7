"""The top of the page, and the sections that say what was fitted."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING

from bayes_est import __version__
from bayes_est.problem.formula import FormulaProblem
from bayes_est.report.equations import formula_equations, model_equations
from bayes_est.report.evidence import Evidence
from bayes_est.report.parts import Section
from bayes_est.storage.container import LIBRARIES
from bayes_est.views import facts
from bayes_est.views.facts import Fact, counted

if TYPE_CHECKING:
    from bayes_est.result import Fit


@dataclass(frozen=True)
class Opening:
    """What was fitted, whether it can be trusted, and what to do if not."""

    titles: Sequence[str]
    subtitle: str
    tone: str
    verdict: str
    support: str
    findings: Sequence[Fact]


def opening(fit: Fit) -> Opening:
    problem, findings = fit.problem, fit.diagnostics.findings
    if isinstance(problem, FormulaProblem):
        titles = problem.design.encoding.formulas
        subtitle = f"{facts.family_line(problem)} · rows: {facts.rows_line(problem)}"
    else:
        variables = list(dict.fromkeys(name.partition("[")[0] for name in problem.names))
        titles = (f"PyMC model of {facts.some_names(variables)}",)
        subtitle = counted(len(problem.names), "reported value")
    listed = [facts.finding_fact(finding) for finding in findings]
    support = facts.worst_statistics(fit)
    return Opening(titles, subtitle, facts.tone(fit), facts.verdict(fit), support, listed)


def model(evidence: Evidence) -> Section:
    problem = evidence.fit.problem
    if not isinstance(problem, FormulaProblem):
        return Section(
            "The model as PyMC states it.",
            "~ means “is drawn from”, and f(…) is a function of the variables that it names.",
            equations=model_equations(problem.pymc_model),
        )
    defaults = sum(stated.default for stated in problem.priors.values())
    whose = {0: "No prior is a default.", len(problem.priors): "Every prior is a default."}
    return Section(
        whose.get(defaults, f"{defaults:,} of the {len(problem.priors):,} priors are defaults."),
        "i counts the rows, and ~ means “is drawn from”. A normal distribution's second argument "
        "is its sd. Default priors are weak, and scaled to the data so that units do not matter.",
        equations=formula_equations(problem),
    )


def record(evidence: Evidence) -> Section:
    fit = evidence.fit
    data = [fact for fact in facts.model_facts(fit) if fact.label != "Priors"]
    if evidence.spreads:
        lines = [f"{s.group}: {counted(len(s.levels), 'level')}" for s in evidence.spreads]
        data.append(Fact("Groups", tuple(dict.fromkeys(lines))))
    libraries = [f"{name} {version(name)}" for name in LIBRARIES]
    software = [f"bayes_est {__version__}", f"Python {platform.python_version()}", *libraries]
    listed = [*data, facts.mle_fact(fit.mle), facts.sampler_fact(fit)]
    return Section(
        f"The same data, options and versions with seed={fit.seed} repeat this fit on one machine.",
        "",
        facts=[*map(facts.brief, listed), Fact("Report made with", (", ".join(software),))],
    )
