"""Coordinates in which a multilevel posterior is close to standard normal."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.engine.conditional import NOWHERE, Conditional, conditional
from bayes_est.engine.constrain import constrain
from bayes_est.engine.probe import Probe, flat_density
from bayes_est.estimators.map.search import FormulaPosterior, in_angles
from bayes_est.numerics.density import Density
from bayes_est.numerics.optimise import Optimum
from bayes_est.tuned.coordinates import Coordinates
from bayes_est.tuned.gaussian_approximation import Mode, gaussian_approximation
from bayes_est.tuned.laplace import Marginal

KNEE = 0.7
"""Where a group sd's scale turns from logarithmic to linear, in posterior sds."""
LEVELS_FOR_KNEE = 10
"""With fewer levels an sd's right tail is heavy, and only its logarithm tames it."""
FAR, SHOULDER = 6.0, 5.0
"""So it is where the profile, this many posterior sds above the mode, has fallen by less."""


@dataclass(frozen=True)
class Chart:
    """The map from the sampler's x to ``[parameters - origin, effects]``."""

    coordinates: Coordinates
    form: Conditional | None = None
    share: Callable[[Density], Density] | None = None
    """Cuts out one mode's part of the density."""

    def over(self, inner: Density) -> Density:
        """The density of x, Jacobians included."""
        mixed = self.coordinates.mixed(inner)
        mixed = self.share(mixed) if self.share else mixed
        standard = conditional(mixed, self.form) if self.form else mixed
        return constrain(standard, self.coordinates.ranges, jacobian=True)

    @property
    def standardised(self) -> Integers:
        """The coordinates of x that the conditional map takes as standard normal."""
        if self.form is None:
            return np.zeros(0, dtype=np.int64)
        free = np.pad(self.coordinates.ranges.free, (0, self.form.sampled), constant_values=True)
        sources = self.form.sources[: self.form.pattern.columns]
        return (np.cumsum(free) - 1)[sources[sources != NOWHERE]]


def marginal_at(problem: FormulaPosterior, x: Floats) -> Marginal:
    """The search's own, with each effect left at its highest mode for this point."""
    finder = problem.posterior_search
    finder.search.refresh(x)
    assert finder.marginal is not None
    return finder.marginal


# Where the likelihood overflows, so does the chart, and the search that follows refuses it.
@np.errstate(all="ignore")
def multilevel_chart(
    problem: FormulaPosterior, points: list[Floats], peak: Optimum | None
) -> tuple[Chart, list[Floats]]:
    """The chart that is fitted at the first point, which `peak` describes, and each one's place."""
    coordinates, size = problem.coordinates, problem.layout.size
    marginal = marginal_at(problem, points[0])
    unmixed = Probe(lambda foot: constrain(foot, coordinates.ranges, False), size).each(
        np.array(points)
    )
    mode = Mode(unmixed[0], in_angles(problem, problem.values_at(points[0]) - coordinates.origin))
    prior = coordinates.mixed(problem.with_prior(flat_density(size)))
    form = gaussian_approximation(marginal, coordinates, prior, mode, problem.integrates_exactly)

    knees = np.inf if peak is None else _knees(problem, peak, unmixed[0])
    ranges = replace(coordinates.ranges, knees=knees)
    chart = Chart(replace(coordinates, ranges=ranges), form)
    places = np.array([ranges.coordinates(values) for values in unmixed])
    places[:, chart.standardised[chart.standardised < len(points[0])]] = 0.0
    return chart, list(places)


def _knees(problem: FormulaPosterior, mode: Optimum, values: Floats) -> Floats:
    """A knee for each group sd whose posterior reaches towards zero.

    The logarithm of such an sd has a narrow peak and a long left tail, which no single step size
    suits. On a scale that is linear above the knee, the two are about equally wide.
    """
    ranges, knees = problem.coordinates.ranges, np.full(len(values), np.inf)
    coordinate, search = np.cumsum(ranges.free) - 1, problem.posterior_search.search
    for block in problem.layout.effect_blocks:
        for at in range(block.sds.start, block.sds.stop):
            if len(block.levels) < LEVELS_FOR_KNEE or np.isfinite(ranges.upper[at]):
                continue
            row = mode.root[coordinate[at]]
            width = float(np.linalg.norm(row))
            move = 2.5 * mode.root @ row / width
            if width < 0.1 or search.f(mode.x - move)[0] <= search.f(mode.x + move)[0]:
                continue
            far = mode.x + np.log1p(FAR * width) * (np.arange(len(row)) == coordinate[at])
            others = np.delete(search.basis, coordinate[at], axis=1)
            if search.climb(far, others, goal=0.1).value < mode.value - SHOULDER:
                knees[at] = KNEE * width * (values[at] - ranges.lower[at])
    return knees
