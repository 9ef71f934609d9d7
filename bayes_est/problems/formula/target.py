"""The posterior of a formula model, made ready for NUTS: found, whitened and started."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declarations.priors import Prior
from bayes_est.engine.constrain import constrain
from bayes_est.engine.mixture import share_of
from bayes_est.engine.probe import Probe
from bayes_est.errors import BayesEstError
from bayes_est.estimators.map.search import (
    FormulaPosterior,
    in_angles,
    starting_point,
)
from bayes_est.modes.folding import fold, partition_of
from bayes_est.modes.search import ROUGHLY, is_regular, towards
from bayes_est.numerics.density import Density
from bayes_est.numerics.optimise import Optimum, maximise
from bayes_est.numerics.target import Reported, Target
from bayes_est.problems.formula.chart import Chart, marginal_at, multilevel_chart

DISPERSION = 2.0
"""Chains start this many posterior sds wide."""


def posterior_target(problem: FormulaPosterior, chains: int, rng: np.random.Generator) -> Target:
    modes, coordinates = problem.modes, problem.coordinates
    if not modes.foldable:
        return _target(problem, modes.without_minor().kept, None, chains, rng)
    ranges = coordinates.ranges
    unmixed = Probe(lambda foot: constrain(foot, ranges, False), problem.layout.size)
    places, layout = modes.kept + modes.shoulders, problem.layout
    concave = layout.link.name in problem.family.log_concave
    own = max(lp.at.stop for lp in layout.predictors if not lp.source)
    partition = partition_of(places, ranges, unmixed, int(ranges.free[:own].sum()) * concave)
    parts = [
        _target(problem, [mode], partial(share_of, partition=partition, mode=k), 1, rng)
        for k, mode in enumerate(places)
    ]
    return fold(parts, coordinates.steps, chains, rng)


def _target(
    problem: FormulaPosterior,
    found: Sequence[Optimum],
    share: Callable[[Density], Density] | None,
    chains: int,
    rng: np.random.Generator,
) -> Target:
    """Whitened at the first of some modes, with chains in each; or a `share` of the posterior."""
    modes = list(found or [problem.posterior_search.search.first])
    places = [mode.x for mode in found] or [starting_point(problem)]
    chart = Chart(problem.coordinates)
    if problem.effects:
        chart, places = multilevel_chart(problem, places, found[0] if found else None)
    whole, chart = chart, replace(chart, share=share)
    shift, steps, lead = chart.coordinates.shift, np.diag(chart.coordinates.steps), len(places[0])
    density = chart.over(problem.with_prior(problem.table.density(shift)))
    if not density.size:
        raise BayesEstError("Every parameter is fixed, so there is nothing for NUTS to sample.")

    places = [np.pad(place, (0, density.size - lead)) for place in places]
    if problem.effects:
        smooth = chart.over(problem.with_prior(problem.smooth_table.density(shift)))
        span = np.eye(density.size, lead) @ steps
        modes = [maximise(smooth, place, span, tolerance=ROUGHLY) for place in places]
    if not np.isfinite(modes[0].value):
        raise BayesEstError(
            "The data have no probability at the starting values. Check that the priors, the fixed "
            "values and the link allow every row's response, or give initvals."
        )
    regular = all(map(is_regular, modes))
    homes = [(m.x, m.root[:lead]) for m in modes] if regular else [(x, steps) for x in places]
    width = DISPERSION if regular else 0.5
    starts = [_start(density, *homes[chain % len(homes)], width, rng) for chain in range(chains)]
    report = _Report(problem, whole, lead)
    return Target(
        density,
        *homes[0],
        regular and len(homes) == 1,
        np.array(starts),
        report,
        problem.observation.is_continuous,
        report.moved_by(modes[0]) or _sinking_sds(problem),
    )


def starting_points(
    problem: FormulaPosterior, chains: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Starts for PyMC in the modes that matter: the parameters and the effects of each chain."""
    steps, modes = problem.coordinates.steps, problem.modes.without_minor().kept
    homes = [(m.x, m.root) for m in modes] or [(starting_point(problem), 0.15 * np.diag(steps))]
    points, effects = np.zeros((chains, problem.layout.size)), np.zeros((chains, problem.effects))
    search = problem.posterior_search.search
    for chain in range(chains):
        centre, root = homes[chain % len(homes)]
        move = root @ rng.uniform(-2, 2, len(steps))
        points[chain] = problem.values_at(towards(lambda x: search.f(x)[0], centre, move))
        if problem.effects and modes:
            change = in_angles(problem, points[chain] - problem.coordinates.origin)
            effects[chain] = marginal_at(problem, centre).effects(change)
    return points, effects


def _sinking_sds(problem: FormulaPosterior) -> tuple[str, ...]:
    """Group sds under the prior 1/sd, which has infinite mass at zero whatever the data."""
    sds = (at for s in problem.layout.effect_blocks for at in range(s.sds.start, s.sds.stop))
    chosen = problem.choices.priors
    return tuple(problem.layout.names[at] for at in sds if chosen.get(at) == Prior("Reciprocal"))


def _start(
    density: Density, centre: Floats, basis: Floats, width: float, rng: np.random.Generator
) -> Floats:
    """A dispersed point, drawn in towards the centre while the density there is negligible."""
    move = width * rng.standard_normal(len(centre))
    move[: len(basis)] = basis @ move[: len(basis)]
    floor = density(centre)[0] - 20 - 2 * width**2 * len(centre)
    return towards(lambda x: density(x)[0], centre, move, floor)


class _Report:
    """From draws of x to the reported quantities."""

    def __init__(self, problem: FormulaPosterior, chart: Chart, lead: int) -> None:
        self._problem, self._chart, self._lead = problem, chart, lead
        size, form = problem.layout.size + problem.effects, chart.form
        self._outputs = self._with_every_effect = Probe(chart.over, size)
        self._integrated = problem.effects - form.sampled if form else 0
        if form and self._integrated:
            self._with_every_effect = Probe(
                replace(chart, form=form.with_every_effect()).over, size
            )

    def __call__(self, x: Floats, score: Floats, rng: np.random.Generator) -> Reported:
        noise = rng.standard_normal((len(x), self._integrated))
        drawn = np.hstack([x[:, : self._lead], noise, x[:, self._lead :]])
        values = self._values(self._with_every_effect, drawn)
        if self._chart.form is None:
            return Reported(values)
        # Given the sds, z + score has the same mean as z, and no variance if z is standard normal.
        # The effects are linear in z, so for a Gaussian likelihood this is their conditional mean.
        nudged, own = x.copy(), self._chart.standardised
        nudged[:, own] += score[:, own]
        return Reported(values, self._values(self._outputs, nudged))

    def _values(self, outputs: Probe, x: Floats) -> Floats:
        size, raw = self._problem.layout.size, outputs.each(x).T
        self._problem.layout.uncentre(raw[size:])
        parameters = raw[:size] + self._chart.coordinates.origin[:, None]
        return np.vstack([self._problem.reporter(parameters), raw[size:]])

    def moved_by(self, mode: Optimum) -> tuple[str, ...]:
        """The parameters along which the posterior does not fall away."""
        priors, names = self._problem.priors, self._problem.layout.names
        if not mode.flat.size or all(stated.prior.proper for stated in priors.values()):
            return ()
        loose = mode.undetermined(self._outputs.jacobian(mode.x, len(names)))
        return tuple(name for name, is_loose in zip(names, loose, strict=True) if is_loose)
