"""A fit and an MLE as they print."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from bayes_est.views import facts
from bayes_est.views.terminal import paragraph, table_text

if TYPE_CHECKING:
    from bayes_est.diagnostics.findings import Diagnostics
    from bayes_est.estimators.likelihood import MLE
    from bayes_est.result import Fit

LABEL_WIDTH = 9


def fit_text(fit: Fit, *, group_effects: bool = False, whole: bool = False) -> str:
    """The verdict, the estimates and the model. Long lists are shortened unless `whole`."""
    table, below = facts.estimates_table(fit, group_effects), facts.fit_facts(fit)
    if not whole:
        table, below = facts.shortened(table), [facts.brief(fact) for fact in below]
    return "\n\n".join(
        [
            verdict_text(fit),
            table_text(table),
            paragraph(facts.legend(fit)),
            _facts_text(below),
        ]
    )


def context_text(fit: Fit) -> str:
    """The printed fit without its estimates, to go beside an export of them."""
    return f"{verdict_text(fit)}\n\n{_facts_text(map(facts.brief, facts.fit_facts(fit)))}"


def verdict_text(fit: Fit) -> str:
    """The verdict, its evidence, and each finding with its remedy."""
    findings = [_facts_text([facts.finding_fact(each)]) for each in fit.diagnostics.findings]
    return "\n\n".join([f"{facts.verdict(fit)}\n{facts.worst_statistics(fit)}", *findings])


def diagnostics_text(diagnostics: Diagnostics) -> str:
    """Whether it is ok, and each finding under its code."""
    count = facts.counted(len(diagnostics.findings), "finding")
    lines = [f"{'ok' if diagnostics.ok else 'Not ok'}, with {count}."]
    for finding in diagnostics.findings:
        fact = facts.finding_fact(finding)
        lines.append(_facts_text([replace(fact, lines=(finding.code, *fact.lines))]))
    return "\n\n".join(lines)


def mle_text(mle: MLE) -> str:
    """The estimates, the method and the reason for any that is missing."""
    table = table_text(facts.shortened(facts.mle_alone_table(mle)))
    return f"{table}\n\n{_facts_text([facts.brief(facts.mle_fact(mle))])}"


def _facts_text(shown: Iterable[facts.Fact]) -> str:
    return "\n".join(
        paragraph(line, ("" if number else fact.label).ljust(LABEL_WIDTH), hanging=2)
        for fact in shown
        for number, line in enumerate(fact.lines)
    )
