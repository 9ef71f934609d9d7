"""The posterior of a formula model, made ready for NUTS: found, whitened and started."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.engine.conditional import NOWHERE, Conditional, conditional
from bayes_est.engine.constrain import constrain
from bayes_est.engine.probe import Probe, flat_density
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.estimators.optimise import Optimum, maximise
from bayes_est.problem.likeness import Mode, likeness
from bayes_est.problem.propriety import refuse_exact_fit
from bayes_est.problem.target import Density, Reported, Target

if TYPE_CHECKING:
    from bayes_est.problem.formula import FormulaProblem

ROUGHLY = 1e-2
"""The gain in log density that a mode for whitening may leave."""
DISPERSION = 2.0
"""Chains start this many posterior sds wide."""


def posterior_target(problem: FormulaProblem, chains: int, rng: np.random.Generator) -> Target:
    refuse_exact_fit(problem)
    coordinates, layout = problem.coordinates, problem.layout
    if not coordinates.ranges.free.any() and not layout.effects:
        raise BayesEstError("Every parameter is fixed, so there is nothing to estimate.")
    start, steps, form = starting_point(problem), coordinates.steps, None
    if layout.spreads:
        form, start = _conditional_form(problem, start)

    def stack(foot: Density, inner: Callable[[Density], Density] = problem.with_prior) -> Density:
        mixed = coordinates.mixed(inner(foot))
        return constrain(conditional(mixed, form) if form else mixed, coordinates.ranges, True)

    density = stack(problem.table.density(coordinates.shift))
    smooth = density
    if problem.smooth_table is not problem.table:
        smooth = stack(problem.smooth_table.density(coordinates.shift))
    lead = len(start)
    padded = np.pad(start, (0, density.size - lead))
    mode = _find_mode(smooth, padded, np.eye(density.size, lead) * steps)
    regular = mode.converged and mode.root.shape[1] == lead
    centre, basis = (mode.x, mode.root[:lead]) if regular else (padded, np.diag(steps))

    outputs = Probe(partial(stack, inner=lambda foot: foot), layout.size + layout.effects)
    report = _Report(problem, outputs, form, lead)
    return Target(
        density,
        centre,
        basis,
        regular,
        _starts(density, centre, basis, DISPERSION if regular else 0.5, chains, rng),
        report,
        unbounded=report.moved_by(mode),
    )


def starting_point(problem: FormulaProblem) -> Floats:
    """Where the search for the mode begins: rough values, or the user's."""
    coordinates, names, initvals = problem.coordinates, problem.layout.names, problem.initvals
    if not initvals:
        return coordinates.start
    values = problem.values_at(coordinates.start)
    for name, value in initvals.items():
        if name not in names:
            raise unknown_name("parameter in initvals", name, names)
        values[names.index(name)] = value
    start = coordinates.locate(values)
    if not np.isfinite(start).all():
        raise BayesEstError(f"initvals={dict(initvals)} puts a parameter outside its range.")
    return start


def _find_mode(
    f: Callable[[Floats], tuple[float, Floats]], start: Floats, basis: Floats
) -> Optimum:
    mode = maximise(f, start, basis, tolerance=ROUGHLY)
    if not np.isfinite(mode.value):
        raise BayesEstError(
            "The data have no probability at the starting values. Check that the priors, the fixed "
            "values and the link allow every row's response, or give initvals."
        )
    return mode


def _conditional_form(problem: FormulaProblem, start: Floats) -> tuple[Conditional, Floats]:
    """The map to the effects, and the marginal mode in the coordinates that it leaves."""
    coordinates, layout, marginal = problem.coordinates, problem.layout, problem.marginal()
    partials = [at for s in layout.spreads for at in range(s.partials.start, s.partials.stop)]

    def in_angles(values: Floats) -> Floats:
        change = values - coordinates.shift
        change[partials] = np.arcsin(change[partials])
        return change

    def likelihood(values: Floats) -> tuple[float, Floats]:
        value, gradient = marginal(change := in_angles(values))
        gradient[partials] /= np.cos(change[partials])
        return value, gradient

    probe = Probe(lambda foot: coordinates.stack(problem.with_prior(foot), True), layout.size)
    found = _find_mode(partial(probe.through, likelihood), start, np.diag(coordinates.steps))
    x = found.x if found.converged and not found.flat.size else start
    unmixed = Probe(lambda foot: constrain(foot, coordinates.ranges, False), layout.size)(x)
    prior = coordinates.mixed(problem.with_prior(flat_density(layout.size)))
    mode = Mode(unmixed, in_angles(probe(x)))
    form = likeness(marginal, coordinates, prior, mode, problem.integrates_exactly)
    x = x.copy()
    x[_standardised(problem, form, parameters_only=True)] = 0.0
    return form, x


def _standardised(problem: FormulaProblem, form: Conditional, parameters_only: bool) -> Integers:
    """The coordinates of x that the conditional map takes as standard normal."""
    free = np.pad(problem.coordinates.ranges.free, (0, form.sampled), constant_values=True)
    sources = form.sources[: form.pattern.columns]
    wanted = (sources != NOWHERE) & ((sources < form.parameters) | (not parameters_only))
    return (np.cumsum(free) - 1)[sources[wanted]]


def _starts(
    density: Density,
    centre: Floats,
    basis: Floats,
    width: float,
    chains: int,
    rng: np.random.Generator,
) -> Floats:
    """Dispersed points, drawn in towards the centre while the density there is negligible."""
    moves = width * rng.standard_normal((chains, len(centre)))
    moves[:, : len(basis)] = moves[:, : len(basis)] @ basis.T
    floor = density(centre)[0] - 20 - 2 * width**2 * len(centre)
    for move in moves:
        while move.any() and not density(centre + move)[0] > floor:
            move *= 0.5
    return centre + moves


@dataclass(frozen=True)
class _Report:
    """From draws of x to the reported quantities."""

    problem: FormulaProblem
    outputs: Probe
    form: Conditional | None
    lead: int

    def __call__(self, x: Floats, score: Floats, rng: np.random.Generator) -> Reported:
        if self.form is None:
            return Reported(self._values(self.outputs, x))
        # Given the sds, z + score has the same mean as z, and no variance if z is standard normal.
        nudged, own = x.copy(), _standardised(self.problem, self.form, parameters_only=False)
        nudged[:, own] += score[:, own]
        smoothed = self._values(self.outputs, nudged)
        integrated = self.problem.layout.effects - self.form.sampled
        if not integrated:
            return Reported(self._values(self.outputs, x), smoothed)
        coordinates, whole = self.problem.coordinates, self.form.with_every_effect()
        outputs = Probe(
            lambda foot: constrain(
                conditional(coordinates.mixed(foot), whole), coordinates.ranges, False
            ),
            self.form.parameters + whole.sampled,
        )
        noise = rng.standard_normal((len(x), integrated))
        drawn = np.hstack([x[:, : self.lead], noise, x[:, self.lead :]])
        return Reported(self._values(outputs, drawn), smoothed)

    def _values(self, outputs: Probe, x: Floats) -> Floats:
        size, raw = self.problem.layout.size, outputs.each(x).T
        parameters = raw[:size] + self.problem.coordinates.origin[:, None]
        return np.vstack([self.problem.reporter(parameters), raw[size:]])

    def moved_by(self, mode: Optimum) -> tuple[str, ...]:
        """The parameters along which the posterior does not fall away."""
        if not mode.flat.size:
            return ()
        names = self.problem.layout.names
        loose = mode.undetermined(self.outputs.jacobian(mode.x, len(names)))
        return tuple(name for name, is_loose in zip(names, loose, strict=True) if is_loose)
