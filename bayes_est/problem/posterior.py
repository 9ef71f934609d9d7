"""The posterior of a formula model, made ready for NUTS: found, whitened and started."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declare.priors import Prior
from bayes_est.engine.probe import Probe
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.estimators.optimise import Optimum, maximise
from bayes_est.problem.groups.standardise import Chart, multilevel_chart
from bayes_est.problem.modes import ROUGHLY, find_modes, is_regular, towards
from bayes_est.problem.propriety import refuse_exact_fit
from bayes_est.problem.target import Density, Reported, Target

if TYPE_CHECKING:
    from bayes_est.problem.formula import FormulaProblem

DISPERSION = 2.0
"""Chains start this many posterior sds wide."""


def posterior_target(problem: FormulaProblem, chains: int, rng: np.random.Generator) -> Target:
    places, chart = [starting_point(problem)], Chart(problem.coordinates)
    if problem.effects:
        chart, places = multilevel_chart(problem, places[0])
    shift, steps, lead = chart.coordinates.shift, np.diag(chart.coordinates.steps), len(places[0])
    density = smooth = chart.over(problem.with_prior(problem.table.density(shift)))
    if problem.smooth_table is not problem.table:
        smooth = chart.over(problem.with_prior(problem.smooth_table.density(shift)))
    if not density.size:
        raise BayesEstError("Every parameter is fixed, so there is nothing for NUTS to sample.")

    places = [np.pad(place, (0, density.size - lead)) for place in places]
    if problem.effects:
        span = np.eye(density.size, lead) @ steps
        modes = [maximise(smooth, place, span, tolerance=ROUGHLY) for place in places]
    else:
        modes = find_modes(problem, smooth, places[0])
    if not np.isfinite(modes[0].value):
        raise BayesEstError(
            "The data have no probability at the starting values. Check that the priors, the fixed "
            "values and the link allow every row's response, or give initvals."
        )
    regular = all(map(is_regular, modes))
    homes = [(m.x, m.root[:lead]) for m in modes] if regular else [(x, steps) for x in places]
    width = DISPERSION if regular else 0.5
    starts = [_start(density, *homes[chain % len(homes)], width, rng) for chain in range(chains)]
    report = _Report(problem, chart, lead)
    return Target(
        density,
        *homes[0],
        regular and len(homes) == 1,
        np.array(starts),
        report,
        problem.observation.is_continuous,
        report.moved_by(modes[0]) or _sinking_sds(problem),
    )


def starting_point(problem: FormulaProblem) -> Floats:
    """Where the search for the mode begins: rough values, or the user's."""
    refuse_exact_fit(problem)
    coordinates, names, initvals = problem.coordinates, problem.layout.names, problem.initvals
    if not initvals:
        return coordinates.start
    values = problem.values_at(coordinates.start)
    for name, value in initvals.items():
        if name not in names:
            raise unknown_name("parameter in initvals", name, names)
        values[names.index(name)] = value if isinstance(value, int | float | np.number) else np.nan
    start = coordinates.locate(values) if np.isfinite(values).all() else values
    if not np.isfinite(start).all():
        raise BayesEstError(
            f"initvals must give each parameter a number within its range; got {dict(initvals)}."
        )
    return start


def _sinking_sds(problem: FormulaProblem) -> tuple[str, ...]:
    """Group sds under the prior 1/sd, which has infinite mass at zero whatever the data."""
    sds = (at for s in problem.layout.spreads for at in range(s.sds.start, s.sds.stop))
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

    def __init__(self, problem: FormulaProblem, chart: Chart, lead: int) -> None:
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
