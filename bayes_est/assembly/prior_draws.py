"""Draws from the priors, and of group effects given their sds and correlations."""

from collections.abc import Sequence

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import Layout
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.priors import PriorTerm, prior_terms
from bayes_est.errors import BayesEstError, listing

MOST_TRIES = 4_000_000
"""How many candidates to draw before giving up on a prior that its range nearly excludes."""


def prior_parameters(problem: FormulaModel, n: int, rng: np.random.Generator) -> Floats:
    """(layout.size, n): the parameters as `Layout.etas` takes them."""
    layout, terms = problem.layout, prior_terms(problem.layout, problem.priors)
    values = np.repeat(problem.ranges.lower[:, None], n, axis=1)
    thresholds = layout.with_role("thresholds")
    for block in [thresholds, *([at] for at in terms if at not in thresholds)]:
        if free := {at: terms[at] for at in block if at in terms}:
            values[list(free)] = _within_range(problem, free, n, rng)
    for at, stated in problem.priors.items():
        values[at] *= stated.hierarchy.scale(at, values, np.stack) if stated.hierarchy else 1.0
    for at, stated in problem.priors.items():
        values[at] -= sum(weight * values[other] for other, weight in stated.centring.items())
    return values


def _within_range(
    problem: FormulaModel, terms: dict[int, PriorTerm], n: int, rng: np.random.Generator
) -> Floats:
    """Draws of increasing parameters, or of one, less those that fall outside their ranges."""
    from bayes_est.numerics.interpret import Interpreter

    if not all(term.prior.proper for term in terms.values()):
        return np.full((len(terms), n), np.nan)
    places, priors = list(terms), [term.prior for term in terms.values()]
    lower, upper = problem.ranges.lower.copy(), problem.ranges.upper[places, None]
    thresholds = problem.layout.with_role("thresholds")
    lower[thresholds] = np.maximum.accumulate(lower[thresholds])
    shift = np.array([[term.shift] for term in terms.values()])
    weight = np.array([[term.weights[at]] for at, term in terms.items()])
    kept, count = np.empty((len(terms), 0)), n
    while kept.shape[1] < n:
        if count > max(MOST_TRIES, 16 * n):
            raise BayesEstError(
                f"The prior of {listing(problem.layout.names[at] for at in places)} lies almost "
                "wholly outside the values allowed, so it cannot be drawn. Move it inside them."
            )
        drawn = Interpreter([], [prior.dist(size=count) for prior in priors])([], rng)
        values = (np.array(drawn) - shift) / weight
        # Draws from one prior are exchangeable, so sorting them stands for rejecting the unsorted.
        for prior in set(priors):
            alike = [each == prior for each in priors]
            values[alike] = np.sort(values[alike], axis=0)
        allowed = ((values >= lower[places, None]) & (values <= upper)).all(axis=0)
        allowed &= (np.diff(values, axis=0) > 0).all(axis=0)
        kept, count = np.hstack([kept, values[:, allowed]]), 4 * count
    return kept[:, :n]


def new_effects(
    layout: Layout, parameters: Floats, levels: Sequence[int] | None, rng: np.random.Generator
) -> list[Floats]:
    """For each group term, effects (columns, levels, m) drawn under parameters (size, m).

    `levels` gives each term's number of groups; None stands for the fitted numbers.
    """
    counts = [len(block.levels) for block in layout.effect_blocks] if levels is None else levels
    draws = parameters.shape[1]
    return [
        block.scaled(parameters, rng.standard_normal((len(block.columns), count, draws)))
        for block, count in zip(layout.effect_blocks, counts, strict=True)
    ]


def require_own_priors(
    problem: FormulaModel, purpose: str, remedy: str = "", hierarchies: bool = False
) -> None:
    """Refuse priors that are improper, or that are defaults and so were read from the data.

    With `hierarchies`, to choose a hierarchical prior is to choose the priors of its parameters.
    """
    names, chosen = problem.layout.names, {*problem.choices.priors, *problem.choices.fixed}
    for block in problem.layout.parameter_blocks if hierarchies else ():
        chosen |= {scalar.at for scalar in block.scalars if block.prior}
    if absent := [name for at, name in enumerate(names) if at not in chosen]:
        raise BayesEstError(
            f"{purpose} needs priors that do not depend on the data, as the defaults do. Give a "
            f"be.Prior or a number in priors= for {listing(absent)}{remedy}."
        )
    require_proper_priors(problem, purpose, remedy)


def require_proper_priors(problem: FormulaModel, purpose: str, remedy: str = "") -> None:
    names = problem.layout.names
    if improper := [names[at] for at, each in problem.priors.items() if not each.prior.proper]:
        raise BayesEstError(
            f"{purpose} needs proper priors. Give one in priors= for {listing(improper)}{remedy}."
        )
