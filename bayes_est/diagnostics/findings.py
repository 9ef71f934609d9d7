"""What a fit has to say about itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.text.summaries import Fact, counted, fact, facts_text, some_names

type Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    """One fault of the computation, or one doubt about the model.

    Attributes
    ----------
    code : str
        A short fixed name, such as ``divergences``.
    severity : {"error", "warning"}
        An error means that the numbers cannot be trusted. A warning leaves the fit ``ok``.
    parameters : tuple of str
        The parameters concerned, the worst first.
    message, remedy : str
        What was found, and what to do.
    """

    code: str
    severity: Severity
    parameters: tuple[str, ...]
    message: str
    remedy: str


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """A fit's findings, errors first."""

    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        """Whether the computation can be trusted."""
        return not error_messages(self.findings)

    def __repr__(self) -> str:
        lines = [f"{'ok' if self.ok else 'Not ok'}, with {counted(len(self.findings), 'finding')}."]
        for finding in self.findings:
            shown = finding_fact(finding)
            lines.append(facts_text([replace(shown, lines=(finding.code, *shown.lines))]))
        return "\n\n".join(lines)


def error_messages(findings: Sequence[Finding]) -> list[str]:
    """Why the numbers cannot be trusted; empty if they can."""
    return [finding.message for finding in findings if finding.severity == "error"]


def worst_first(names: Sequence[str], chosen: Mask, badness: Floats) -> tuple[str, ...]:
    places = np.flatnonzero(chosen)
    return tuple(names[at] for at in places[np.argsort(-badness[places], kind="stable")])


def finding_fact(finding: Finding) -> Fact:
    """A finding under its severity: the message, whom else it concerns, and the remedy."""
    unnamed = [name for name in finding.parameters if name not in finding.message]
    also = f" Also: {some_names(unnamed)}." if unnamed else ""
    return fact(finding.severity.title(), [finding.message + also, f"Remedy: {finding.remedy}"])
