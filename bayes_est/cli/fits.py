"""Fits as the commands show them: with findings in the command's words, and an exit status."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import bayes_est as be
from bayes_est.cli.streams import NOT_OK, SUCCESS, complain, remark
from bayes_est.cli.wording import reworded
from bayes_est.diagnostics.findings import Diagnostics, Finding
from bayes_est.errors import BayesEstError
from bayes_est.many_fits.collection import FitMany
from bayes_est.printing.console import verdict_text
from bayes_est.text.characters import visible


def loaded(paths: Sequence[str]) -> dict[str, "be.Fit"]:
    """Saved fits, each under its path."""
    if len(set(paths)) < len(paths):
        raise BayesEstError(f"{max(paths, key=paths.count)!r} is given twice. Give each fit once.")
    return {path: in_our_words(be.load(path)) for path in paths}


def in_our_words(fit: "be.Fit") -> "be.Fit":
    findings = _reworded(fit.diagnostics.findings, fit.problem.names)
    return replace(fit, saved_mle=fit.mle, saved_diagnostics=Diagnostics(findings))


def all_in_our_words(fits: FitMany, theirs: Sequence[str]) -> FitMany:
    outcomes = [
        reworded(each, theirs)
        if isinstance(each, str)
        else replace(each, findings=_reworded(each.findings, each.summary.index))
        for each in fits.outcomes
    ]
    return replace(fits, outcomes=outcomes)


def _reworded(findings: Iterable[Finding], names: Iterable[str]) -> tuple[Finding, ...]:
    return tuple(
        replace(x, message=reworded(x.message, names), remedy=reworded(x.remedy, names))
        for x in findings
    )


def status(fits: Mapping[str, "be.Fit"], doubts: Sequence[str] = ()) -> int:
    """What comes from a fit that cannot be trusted cannot be trusted either.

    Nor can an answer that has `doubts` of its own.
    """
    untrusted = {path: each for path, each in fits.items() if not each.diagnostics.ok}
    for path, each in untrusted.items():
        remark(f"{visible(path)}: {verdict_text(each)}")
    for doubt in doubts:
        complain("error", reworded(doubt, (x for fit in fits.values() for x in fit.problem.names)))
    return NOT_OK if untrusted or doubts else SUCCESS
