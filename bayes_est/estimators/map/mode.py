"""The MAP estimate: the posterior's mode on the scale of the reported parameters."""

from dataclasses import replace

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.priors import PriorTerm, lkj_marginal, prior_terms
from bayes_est.engine.prior import with_prior
from bayes_est.estimators.map import search
from bayes_est.estimators.map.search import FormulaPosterior
from bayes_est.estimators.mle.kinks import is_kinked
from bayes_est.estimators.mle.marginal_maxima import MarginalMaxima
from bayes_est.modes.search import ROUGHLY, is_regular
from bayes_est.numerics.density import Density
from bayes_est.numerics.optimise import Optimum, maximise
from bayes_est.numerics.optimise_steps import Objective
from bayes_est.tuned.laplace_correction import corrected
from bayes_est.tuned.quadrature import NestedIntegral

TOLERANCE = 1e-13
KINKED = {"Laplace", "AsymmetricLaplace", "Triangular"}
KINK_TOLERANCE = 1e-10
REACH = 3.0
"""How many standard errors, in each direction, a search among kinks begins with."""
MOST_CUTS = 300_000
"""In d dimensions the search takes about 40 d² cuts, so this serves up to some 80 parameters."""
AT_END = 1e-3
"""A parameter that runs to within this share of its first distance from a bound has met it."""


def posterior_mode(problem: FormulaPosterior) -> Floats:
    """The mode of each reported quantity, with any group effects integrated out; NaN if none."""
    coordinates, reporter = problem.coordinates, problem.reporter
    best = None if problem.layout.effect_blocks and is_kinked(problem) else _search(problem)
    if best is None or not best.converged:
        return np.full(len(reporter.names), np.nan)
    probe = coordinates.probe
    values, slopes = probe(best.x) + coordinates.origin, probe.jacobian(best.x)
    if not best.flat.size:
        return reporter(values[:, None])[:, 0]

    first, lost = probe(coordinates.start) + coordinates.origin, best.undetermined(slopes)
    for end in (problem.ranges.lower, problem.ranges.upper):
        reached = best.diverging(slopes) & (np.abs(values - end) < AT_END * np.abs(first - end))
        values[reached], lost[reached] = end[reached], False
    with np.errstate(all="ignore"):
        return reporter(np.where(lost, np.nan, values)[:, None])[:, 0]


def _search(problem: FormulaPosterior) -> Optimum:
    coordinates, terms = problem.coordinates, _reported_terms(problem)

    def stack(foot: Density) -> Density:
        return coordinates.stack(with_prior(foot, terms, coordinates.origin), False)

    rough = search.search_posterior(problem, stack, fine=True).search
    f = rough.f if problem.effects else stack(problem.table.density(coordinates.shift))
    start = rough.highest.x if is_regular(rough.highest) else search.starting_point(problem)
    best = maximise(f, start, rough.basis, tolerance=TOLERANCE, origin=rough.origin)
    if problem.effects and not problem.is_normal_linear and best.converged:
        best = _beyond_laplace(problem, f, best)
    has_kinks = is_kinked(problem) or any(t.prior.name in KINKED for t in terms)
    return _on_kinks(f, best) if has_kinks else best


def _beyond_laplace(problem: FormulaPosterior, f: Objective, top: Optimum) -> Optimum:
    """Where f rests on Laplace's method, correct it as the MLE does."""
    maxima, origin = problem.baseline.maxima, problem.coordinates.origin
    if isinstance(maxima, MarginalMaxima) and maxima.maximum.rungs is not None:
        return top
    sds = int(problem.ranges.free[problem.layout.effect_blocks[0].sds.start :].sum())

    def change_at(x: Floats) -> Floats:
        return search.in_angles(problem, problem.values_at(x) - origin)

    integral, start = NestedIntegral(problem.marginal()), problem.coordinates.start
    found = corrected(f, top, integral, change_at, sds, origin=start, tolerance=TOLERANCE)
    return replace(top, converged=False) if found is None else found[0]


def _on_kinks(f: Objective, rough: Optimum) -> Optimum:
    """Newton's method stalls on a kink, so it only measures the top's shape, over a wide step.

    The ellipsoid method then finds the top. It needs no curvature: each gradient rules out half of
    the region that is left, and bounds the gain that is still to be had.
    """
    best = maximise(f, rough.x, rough.basis, tolerance=ROUGHLY, width=1.0)
    size = len(best.x)
    if not is_regular(best) or not size:
        return best
    x, axes = best.x, REACH * np.sqrt(size) * best.root
    growth = size / np.sqrt(size**2 - 1) if size > 1 else 1.0
    for _ in range(MOST_CUTS):
        value, gradient = f(x)
        if value > best.value:
            best = replace(best, x=x, value=value)
        # Where there is no density, the cut turns back towards the best point.
        uphill = axes.T @ gradient if np.isfinite(value) else np.linalg.solve(axes, best.x - x)
        if not (gain := np.linalg.norm(uphill)) > KINK_TOLERANCE:
            return best
        step = axes @ uphill / gain
        x = x + step / (size + 1)
        axes = growth * axes + np.outer((size / (size + 1) - growth) * step, uphill / gain)
    return replace(best, converged=False)


def _reported_terms(problem: FormulaPosterior) -> list[PriorTerm]:
    """The priors as densities of the reported values.

    As a density of the correlations themselves LKJ is ``∏ (1 - partial²)^(eta - 1)``, so that every
    factor has the form of a matrix with two columns.
    """
    terms = prior_terms(problem.layout, problem.priors)
    for at, stated in problem.priors.items():
        if stated.prior.name == "LKJ":
            factor = lkj_marginal(stated.prior.arguments["eta"], 2, 0)
            terms[at] = PriorTerm(factor, terms[at].weights, terms[at].shift)
    return list(terms.values())


def conditional_modes(problem: FormulaPosterior, reported: Floats) -> Floats:
    """The mode of each group effect, given values of the reported quantities."""
    values = problem.reporter.parameters(reported[:, None])[:, 0]
    change = search.in_angles(problem, values - problem.coordinates.origin)
    return problem.marginal().effects(change)
