"""A formula model in words."""

import numpy as np

from bayes_est.assembly.model import FormulaModel
from bayes_est.problems.answers import Description
from bayes_est.text.summaries import fact, some_names


def describe_formula(problem: FormulaModel) -> Description:
    """The formulas, the family, the rows, how each column was read, and the priors."""
    encoding, family, rows = problem.design.encoding, family_line(problem), rows_line(problem)
    facts = [
        fact("Model", encoding.formulas),
        fact("Family", [family]),
        fact("Rows", [rows]),
        fact("Columns", [f"{name}: {reading}" for name, reading in encoding.readings.items()]),
        fact("Priors", prior_lines(problem)),
    ]
    return Description(encoding.formulas, f"{family} · rows: {rows}", facts)


def family_line(problem: FormulaModel) -> str:
    """The family, its link and any limits of censoring."""
    line = f"{problem.family.name}, {problem.layout.link.name} link"
    limits = [limit for limit in problem.observation.censor or () if np.isfinite(limit)]
    censored = " and ".join(f"{limit:.15g}" for limit in limits)
    return f"{line}, censored at {censored}" if limits else line


def rows_line(problem: FormulaModel) -> str:
    """How many rows were used, censored and dropped."""
    design = problem.design
    total = len(design.y) if design.weights is None else round(design.weights.sum())
    if design.weights is None or not problem.has_rows:
        used = f"{total:,} used"
    else:
        used = f"{len(design.y):,} used, which the weights repeat to {total:,}"
    if problem.observation.censor is not None:
        censored = design.repeats @ np.abs(problem.observation.censored(design))
        used += f", of which {censored:,.0f} censored"
    if design.dropped:
        return f"{used}; {design.dropped:,} dropped for a missing value in a used column"
    return f"{used}; none dropped"


def prior_lines(problem: FormulaModel) -> list[str]:
    """One line for each different prior or fixed value, the user's before the defaults."""
    names = problem.layout.names
    sharing: dict[str, list[str]] = {}
    for at, value in problem.choices.fixed.items():
        sharing.setdefault(f"fixed at {value:.15g}", []).append(names[at])
    for at, stated in sorted(problem.priors.items(), key=lambda item: item[1].default):
        sharing.setdefault(f"~ {stated}{' (default)' * stated.default}", []).append(names[at])
    return [f"{some_names(shared)} {text}" for text, shared in sharing.items()]
