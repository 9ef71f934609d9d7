"""The search for the modes of a formula model's posterior."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.priors import Stated
from bayes_est.assembly.propriety import refuse_exact_fit
from bayes_est.engine.probe import Probe
from bayes_est.estimators.map.widening import widened_to
from bayes_est.estimators.mle import least_squares
from bayes_est.estimators.mle.baseline import Baseline
from bayes_est.estimators.mle.marginal_maxima import MarginalMaxima
from bayes_est.estimators.mle.result import MLE
from bayes_est.modes import formula
from bayes_est.modes.formula import FormulaSearch
from bayes_est.modes.search import Search
from bayes_est.modes.shoulders import shoulders
from bayes_est.modes.weights import Modes, weigh
from bayes_est.numerics.density import Density
from bayes_est.numerics.optimise_steps import Objective
from bayes_est.tuned.laplace import Marginal
from bayes_est.tuned.model import TunedModel
from bayes_est.tuned.quadrature import NestedIntegral, Rungs


class FormulaPosterior(TunedModel):
    """The default priors are widened to the MLE, and the search starts from its maxima."""

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.without_priors)

    def mle(self, interval: float, draws: Floats | None = None) -> MLE:
        return self.baseline.mle(interval, draws)

    def fitted_priors(self) -> dict[int, Stated]:
        stated = self.unwidened_priors
        # No least-squares estimate lies far out in a default prior.
        bounded = least_squares.applies(self) and self.design.se is None
        if bounded or not any(each.default for each in stated.values()):
            return stated
        return widened_to(self, next(iter(self.baseline.tables.values()), None) or self.mle(0.95))

    @cached_property
    def posterior_search(self) -> FormulaSearch:
        return search_posterior(self)

    @cached_property
    @np.errstate(all="ignore")
    def modes(self) -> Modes:
        """Those that matter, with the shoulders that the scans of the group sds passed over."""
        finder, layout, free = self.posterior_search, self.layout, self.ranges.free
        search = finder.search
        found = search.regular_modes()
        modes = weigh(found, lambda x: self.reporter(np.array([*map(finder.values, x)]).T))
        if not (self.effects and modes.kept):
            return modes
        rungs = [(column, top.x) for column, top in search.trail if top.value > search.floor]
        if not search.trail and (maxima := self.baseline.maxima):
            scanned = maxima.finder.search
            high = ((column, top.x) for column, top in scanned.trail if top.value > scanned.floor)
            rungs = [(k, finder.locate(_recentred(self, maxima.values(x)))) for k, x in high]
        sds = [at for b in layout.effect_blocks for at in range(b.sds.start, b.sds.stop)]
        placed = ((int(free[: sds[column]].sum()), x) for column, x in rungs)
        coefficients = int(free[: layout.predictors[-1].at.stop].sum())
        return replace(modes, shoulders=shoulders(search, modes.kept, placed, coefficients))


# Where the likelihood overflows, the search ends with no mode, and `posterior_target` says so.
@np.errstate(all="ignore")
def search_posterior(
    problem: FormulaPosterior, stack: Callable[[Density], Density] | None = None, fine: bool = False
) -> FormulaSearch:
    """The modes on `problem.coordinates`, with any group effects integrated out.

    `stack` puts other priors, or no Jacobian, on a likelihood. `fine` takes the MLE's quadrature.
    """
    coordinates, start = problem.coordinates, starting_point(problem)
    stack = stack or (lambda foot: coordinates.stack(problem.with_prior(foot), jacobian=True))
    searched = problem.choices.priors or not formula.has_one_mode(problem)
    maxima = problem.baseline.maxima if searched else None
    f: Objective
    if marginal := problem.marginal() if problem.effects else None:
        rungs = None
        if isinstance(maxima, MarginalMaxima):
            rungs = maxima.maximum.rungs if fine else maxima.rungs
        likelihood = marginal_likelihood(problem, marginal, rungs)
        f = partial(Probe(stack, problem.layout.size).through, likelihood)
    else:
        f = stack(problem.smooth_table.density(coordinates.shift))
    search = Search(f, start, np.diag(coordinates.steps))
    finder = FormulaSearch(
        problem, coordinates, search, marginal, lambda v: in_angles(problem, v - coordinates.origin)
    )
    if searched and len(start) and not search.first.flat.size:
        finder.for_the_posterior([_recentred(problem, v) for v in (maxima.peaks if maxima else ())])
    return finder


def _recentred(problem: FormulaPosterior, values: Floats) -> Floats:
    """The MLE's parameters as the posterior takes them, which a prior can make different."""
    if (other := problem.without_priors) is problem:
        return values
    return problem.reporter.parameters(other.reporter(values[:, None]))[:, 0]


def starting_point(problem: FormulaPosterior) -> Floats:
    """Where the search for the mode begins: rough values, or the user's."""
    refuse_exact_fit(problem)
    coordinates = problem.coordinates
    if not problem.initvals:
        return coordinates.start
    values, _ = formula.initial_values(problem, problem.values_at(coordinates.start))
    start = coordinates.locate(values)
    if not np.isfinite(start).all():
        raise formula.bad_initvals(problem)
    return start


def marginal_likelihood(
    problem: FormulaPosterior, marginal: Marginal, rungs: Rungs | None
) -> Objective:
    """The log-likelihood at the foot of `problem.coordinates`, with the effects integrated out."""
    partials = problem.layout.group_partials
    integral = NestedIntegral(marginal, wide=not formula.is_log_concave(problem))
    f = marginal if rungs is None else partial(integral.likelihood, rungs)

    def likelihood(values: Floats) -> tuple[float, Floats]:
        value, gradient = f(change := in_angles(problem, values))
        gradient[partials] /= np.cos(change[partials])
        return value, gradient

    return likelihood


def in_angles(problem: FormulaPosterior, values: Floats) -> Floats:
    """The same values as `Marginal` takes them."""
    change, partials = values - problem.coordinates.shift, problem.layout.group_partials
    change[partials] = np.arcsin(change[partials])
    return change
