"""The fit of one group among many, in which each parameter means what it does in the others."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.assembly.layout import lay_out
from bayes_est.assembly.prior_choices import PriorSpec
from bayes_est.declarations.family import Family
from bayes_est.diagnostics.findings import Finding
from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.encoding import Design, Encoding, response_key
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.fitted_rows import Kept, fitted_rows
from bayes_est.formulas.learn import learn_encoding
from bayes_est.problems.build import problem_for
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runner.record import FitRecord
from bayes_est.runner.run import run
from bayes_est.sampling.settings import Settings
from bayes_est.tables.columns import Table


@dataclass(frozen=True)
class Fitted:
    """What is kept of one group's fit."""

    summary: pd.DataFrame
    """With the group effects last."""
    effects: int
    """How many of the summary's rows are group effects."""
    findings: tuple[Finding, ...]
    rows: int
    dropped: int


@dataclass(frozen=True)
class Plan:
    """What the groups share."""

    encoding: Encoding
    """That of all groups together."""
    settings: Settings
    missing: str
    family: Family
    link: str | None
    priors: PriorSpec
    censor: object
    initvals: Mapping[str, float] | None

    def check(self, table: Table) -> FormulaProblem:
        """The model of all groups with none of their rows, so that only an option can be wrong."""
        none = np.arange(0)
        design = self.encoding.design_of(Kept(table.take(none), none, 0))
        return problem_for(design, self.family, self.link, self.priors, self.censor)

    def problem(self, table: Table, everywhere: frozenset[str]) -> FormulaProblem:
        """One group's model. `everywhere` names the parameters of all groups together."""
        design = self._design(table)
        absent = everywhere.difference(lay_out(design, self.family, self.link).names)
        priors = _without(absent, self.priors)
        problem = problem_for(design, self.family, self.link, priors, self.censor)
        return replace(problem, initvals=_without(absent, self.initvals))

    def _design(self, table: Table) -> Design:
        whole, specification = self.encoding, self.encoding.specification
        kept = fitted_rows(table, specification.roles, self.missing)
        binary = specification.response == "binary"
        outcomes = whole.levels[response_key(specification)] if binary else ()
        own = learn_encoding(specification, kept.table, whole.constants, outcomes, whole.learnt)
        for key, label, needed in self._needed_levels(kept.table):
            if lacking := [level for level in needed if level not in own.levels[key]]:
                raise BayesEstError(
                    f"This group has no row with {listing(lacking)} in {label!r}, so its "
                    "parameters would not mean what they do in the other groups. Merge levels, "
                    f"or put first in C({label}, levels=[...]) a reference that every group has."
                )
        return own.design_of(kept)

    def _needed_levels(self, table: Table) -> Iterator[tuple[str, str, tuple[str, ...]]]:
        """The levels that define parameters: references, all under contrasts, and ranks."""
        whole, specification = self.encoding, self.encoding.specification
        if specification.has_levels:
            levels = whole.levels[key := response_key(specification)]
            needed = levels if specification.response == "ordered" else levels[:1]
            yield key, specification.responses[0].label, needed
        builder = whole.builder(Evaluator(table, whole.constants))
        plans = (plan for call in specification.calls() for plan in builder.plans(call))
        blocks = (parts for plan in plans for _, parts in plan.blocks)
        contrasted = {part.label for parts in blocks for part in parts if part.first}
        for factor in specification.factors():
            if factor.label in contrasted:
                levels = whole.levels[factor.key]
                yield factor.key, factor.label, levels if factor.contrasts else levels[:1]


def fit_group(shared: tuple[Plan, frozenset[str]], member: tuple[Table, int]) -> Fitted | str:
    """Fit a table with a seed, or say why that failed."""
    (plan, everywhere), (table, seed) = shared, member
    try:
        problem, settings = plan.problem(table, everywhere), replace(plan.settings, seed=seed)
        fit = FitRecord(problem, settings, run(problem, settings))
        summary, rows = fit.summary(group_effects=True), len(problem.design.y)
        return Fitted(summary, problem.effects, fit.diagnostics.findings, rows, fit.dropped)
    except BayesEstError as error:
        return str(error)
    except Exception as error:  # Whatever one group meets, the others still finish.
        return f"{type(error).__name__}: {error}"


def _without(names: frozenset[str], choices: Any) -> Any:
    if not isinstance(choices, Mapping):
        return choices
    return {name: choice for name, choice in choices.items() if name not in names}
