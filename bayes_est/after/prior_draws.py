"""Draws from the priors, and of group effects given their sds and correlations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.engine.prior import PriorTerm
from bayes_est.errors import BayesEstError, listing
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.layout import Layout, Spread
from bayes_est.problem.priors import prior_terms
from bayes_est.problem.protocol import Problem

MOST_TRIES = 4_000_000
"""How many candidates to draw before giving up on a prior that its range nearly excludes."""


def prior_draws(problem: Problem, n: int, rng: np.random.Generator) -> Floats:
    """(quantities, n): all but the group effects, as reported. An improper prior gives NaN."""
    if not isinstance(problem, FormulaProblem):
        from bayes_est.after.own_model import own_prior_draws

        return own_prior_draws(problem, n, rng)
    return problem.reporter(prior_parameters(problem, n, rng))


def prior_parameters(problem: FormulaProblem, n: int, rng: np.random.Generator) -> Floats:
    """(layout.size, n): the parameters as `Layout.predictors` takes them."""
    layout, terms = problem.layout, prior_terms(problem.layout, problem.priors)
    values = np.repeat(problem.ranges.lower[:, None], n, axis=1)
    thresholds = layout.with_role("thresholds")
    for block in [thresholds, *([at] for at in terms if at not in thresholds)]:
        if free := {at: terms[at] for at in block if at in terms}:
            values[list(free)] = _within_range(problem, free, n, rng)
    for at, stated in problem.priors.items():
        values[at] -= sum(weight * values[other] for other, weight in stated.centring.items())
    return values


def _within_range(
    problem: FormulaProblem, terms: dict[int, PriorTerm], n: int, rng: np.random.Generator
) -> Floats:
    """Draws of increasing parameters, or of one, less those that fall outside their ranges."""
    from bayes_est.problem.interpret import Interpreter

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
    counts = [len(spread.levels) for spread in layout.spreads] if levels is None else levels
    draws = parameters.shape[1]
    return [
        scaled_effects(spread, parameters, rng.standard_normal((len(spread.columns), count, draws)))
        for spread, count in zip(layout.spreads, counts, strict=True)
    ]


def scaled_effects(spread: Spread, parameters: Floats, noise: Floats) -> Floats:
    """Standard normal noise (columns, levels, m), given each draw's covariance."""
    return np.array(spread.scaled(parameters, list(noise)))
