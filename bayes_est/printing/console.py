"""A fit and an MLE as they print."""

from bayes_est.diagnostics.findings import finding_fact
from bayes_est.printing import facts
from bayes_est.runner.record import FitRecord
from bayes_est.text.summaries import brief, facts_text, shortened
from bayes_est.text.terminal import paragraph, table_text


def fit_text(fit: FitRecord, *, group_effects: bool = False, whole: bool = False) -> str:
    """The verdict, the estimates and the model. Long lists are shortened unless `whole`."""
    table, below = facts.estimates_table(fit, group_effects), facts.fit_facts(fit)
    if not whole:
        table, below = shortened(table), [brief(fact) for fact in below]
    return "\n\n".join(
        [
            verdict_text(fit),
            table_text(table),
            paragraph(facts.legend(fit)),
            facts_text(below),
        ]
    )


def context_text(fit: FitRecord) -> str:
    """The printed fit without its estimates, to go beside an export of them."""
    return f"{verdict_text(fit)}\n\n{facts_text(map(brief, facts.fit_facts(fit)))}"


def verdict_text(fit: FitRecord) -> str:
    """The verdict, its evidence, and each finding with its remedy."""
    findings = [facts_text([finding_fact(each)]) for each in fit.diagnostics.findings]
    return "\n\n".join([f"{facts.verdict(fit)}\n{facts.worst_statistics(fit)}", *findings])
