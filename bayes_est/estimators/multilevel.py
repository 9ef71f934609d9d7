"""The marginal MLE of a multilevel model, and the conditional modes of its effects."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.declare.correlation import pairs
from bayes_est.engine.constrain import Ranges
from bayes_est.estimators.iterative import Found, Search, exact_fit, fits_exactly, tabulate
from bayes_est.estimators.kinks import is_kinked
from bayes_est.estimators.likelihood import BOUNDARY, MLE, NOT_CONVERGED, NOT_IDENTIFIED, no_mle
from bayes_est.estimators.optimise import WIDTH
from bayes_est.problem.coordinates import Coordinates, coordinates_for
from bayes_est.problem.layout import Layout
from bayes_est.problem.modes import highest_maximum

if TYPE_CHECKING:
    from bayes_est.problem.formula import FormulaProblem

KINKED = "Laplace's method needs a smooth likelihood, and this family's has kinks"
TOLERANCE = 1e-11
CENSORED_WIDTH = 1e-2
"""A censored row's slope by a shape comes from differences of differences. Over a shorter step,
in standard errors, their rounding passes for curvature."""
ON_BOUNDARY = 1e-3
"""A value within this many standard errors of a boundary lies on it."""


# An overflow ends as a search that has not converged, which is reported.
@np.errstate(all="ignore")
def marginal_mle(problem: FormulaProblem, interval: float) -> MLE:
    exact = problem.is_normal_linear
    method = "marginal (exact)" if exact else "marginal (Laplace's method)"
    if fits_exactly(problem):
        return exact_fit(Search.of(problem))
    if is_kinked(problem):
        return no_mle(problem.reporter.names, KINKED, method)
    layout, search, marginal = problem.layout, Search.of(problem), problem.marginal()
    coordinates = _signed_coordinates(search)
    probe = coordinates.probe
    f = partial(probe.through, lambda values: marginal(values - coordinates.shift))
    width = WIDTH if problem.observation.censor is None else CENSORED_WIDTH
    optimum = highest_maximum(
        problem, f, coordinates, coordinates.start, tolerance=TOLERANCE, width=width
    )
    if marginal.gave_up:
        return no_mle(problem.reporter.names, NOT_CONVERGED, method)

    signed, jacobian = probe(optimum.x) + coordinates.origin, probe.jacobian(optimum.x)
    values, slopes = _unsigned(layout, signed)
    hidden, notes = _boundaries(search, signed, optimum.standard_errors(jacobian), values)
    found = Found(optimum, values, slopes[:, None] * jacobian, method, notes)
    mle = tabulate(search, found, interval)
    if not optimum.converged:
        return mle
    # A correlation has nowhere to run to: if the search lost it, the likelihood is level there.
    hidden += [at for at in layout.group_partials if np.isnan(mle.table["mle"].iloc[at])]
    mle.table.iloc[hidden] = np.nan
    reasons = {**mle.reasons, **{layout.names[at]: NOT_IDENTIFIED for at in hidden}}
    modes = marginal.effects(signed - problem.units.origin)
    for spread in layout.spreads:
        lost = mle.table["mle"].iloc[spread.sds].isna().to_numpy()
        modes[spread.effects][np.repeat(lost, len(spread.levels))] = np.nan
    return replace(mle, reasons=reasons, effects=pd.Series(modes, index=layout.effect_names))


def _signed_coordinates(search: Search) -> Coordinates:
    """Coordinates in which sds take either sign and partial correlations are angles."""
    units, layout, ranges = search.problem.units, search.problem.layout, search.ranges
    lower, upper, start = ranges.lower.copy(), ranges.upper.copy(), units.start
    opened = ranges.free & (np.arange(layout.size) >= layout.spreads[0].sds.start)
    for spread in layout.spreads:
        # A negative sd would turn the sign of a fixed correlation.
        opened[spread.sds] &= not np.any(lower[spread.partials][~ranges.free[spread.partials]])
        lower[spread.partials] = upper[spread.partials] = np.arcsin(lower[spread.partials])
    lower[opened], upper[opened] = -np.inf, np.inf
    coordinates = coordinates_for(units, Ranges(lower, upper, ranges.follows), start)
    steps = np.ones(layout.size)
    steps[ranges.free] = coordinates.steps
    for spread in layout.spreads:
        steps[spread.sds] = np.where(opened, start, 1.0)[spread.sds]
    return replace(coordinates, steps=steps[ranges.free])


def _unsigned(layout: Layout, signed: Floats) -> tuple[Floats, Floats]:
    """The same covariances with positive sds and partial correlations, and their derivatives."""
    values, slopes = signed.copy(), np.ones(layout.size)
    for spread in layout.spreads:
        angles, width = signed[spread.partials], len(spread.columns)
        sign = np.where(signed[spread.sds] < 0, -1.0, 1.0)
        values[spread.sds], slopes[spread.sds] = sign * signed[spread.sds], sign
        # A negative cosine turns the rest of its row; a negative diagonal turns its column.
        for at, angle, (row, column) in zip(
            range(spread.partials.start, spread.partials.stop), angles, pairs(width), strict=True
        ):
            turn = sign[row] * sign[column]
            values[at], slopes[at] = turn * np.sin(angle), turn * np.cos(angle)
            sign[row] *= 1.0 if np.cos(angle) >= 0 else -1.0
    return values, slopes


def _boundaries(
    search: Search, signed: Floats, se: Floats, values: Floats
) -> tuple[list[int], dict[int, str]]:
    """Put values on the boundary that they have reached.

    Returns the correlations that a zero sd leaves without meaning, and a note for each value moved.
    """
    layout, free = search.problem.layout, search.ranges.free
    hidden, notes = [], {}
    for spread in layout.spreads:
        units = search.problem.units.start[spread.sds]
        zero = np.abs(signed[spread.sds]) < ON_BOUNDARY * np.maximum(se[spread.sds], 1e-2 * units)
        zero &= free[spread.sds]
        for at in spread.sds.start + np.flatnonzero(zero):
            values[at], notes[int(at)] = 0.0, BOUNDARY
        # Lines that all meet at the centre still differ at zero, in step with their slopes.
        meet = bool(spread.centres) and zero[0] and np.any(values[spread.sds][1:] * spread.centres)
        if meet:
            notes[spread.partials.start] = notes.pop(spread.sds.start)
        for at, (row, column) in enumerate(pairs(len(zero)), start=spread.partials.start):
            if free[at] and (zero[row] or zero[column]):
                hidden += [] if meet and column == 0 and not zero[row] else [at]
            elif free[at] and abs(np.cos(signed[at])) < ON_BOUNDARY * max(se[at], 1e-2):
                values[at], notes[at] = np.sign(values[at]), BOUNDARY
    return hidden, notes
