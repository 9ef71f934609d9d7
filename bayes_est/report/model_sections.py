"""The top of the page, and the sections that say what was fitted."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from bayes_est.diagnostics.findings import finding_fact
from bayes_est.estimators.mle.result import mle_fact
from bayes_est.figures.evidence import Evidence
from bayes_est.printing import facts
from bayes_est.report.parts import Section
from bayes_est.runner.record import FitRecord
from bayes_est.storage.container import LIBRARIES
from bayes_est.text.summaries import Fact, brief, counted
from bayes_est.version import __version__


@dataclass(frozen=True)
class Opening:
    """What was fitted, whether it can be trusted, and what to do if not."""

    titles: Sequence[str]
    subtitle: str
    tone: str
    verdict: str
    support: str
    findings: Sequence[Fact]


def opening(fit: FitRecord) -> Opening:
    said, support = fit.problem.description(), facts.worst_statistics(fit)
    listed = [finding_fact(finding) for finding in fit.diagnostics.findings]
    return Opening(said.titles, said.subtitle, facts.tone(fit), facts.verdict(fit), support, listed)


def model(evidence: Evidence) -> Section:
    equations = evidence.fit.problem.equations()
    return Section(equations.origin, equations.reading, equations=equations.lines)


def record(evidence: Evidence) -> Section:
    fit = evidence.fit
    data = [fact for fact in fit.problem.description().facts if fact.label != "Priors"]
    if evidence.effect_blocks:
        lines = [f"{s.group}: {counted(len(s.levels), 'level')}" for s in evidence.effect_blocks]
        data.append(Fact("Groups", tuple(dict.fromkeys(lines))))
    libraries = [f"{name} {version(name)}" for name in LIBRARIES]
    software = [f"bayes_est {__version__}", f"Python {platform.python_version()}", *libraries]
    listed = [*data, mle_fact(fit.mle), facts.sampler_fact(fit)]
    return Section(
        f"The same data, options and versions with seed={fit.seed} repeat this fit on one machine.",
        "",
        facts=[*map(brief, listed), Fact("Report made with", (", ".join(software),))],
    )
