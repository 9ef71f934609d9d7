"""The MLE of a formula model by Newton's method, with errors from the observed information."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.declare.links import IDENTITY, UNIT, find_link
from bayes_est.engine.constrain import Ranges
from bayes_est.estimators.kinks import is_kinked, maximise_kinked
from bayes_est.estimators.least_squares import EXACT
from bayes_est.estimators.likelihood import (
    ALIASED,
    BOUNDARY,
    COLUMNS,
    MLE,
    NO_FINITE_ESTIMATE,
    NOT_CONVERGED,
    NOT_IDENTIFIED,
    mle_table,
    no_mle,
    wald_interval,
)
from bayes_est.estimators.optimise import Optimum
from bayes_est.problem.coordinates import coordinates_for
from bayes_est.problem.factor import find_basis
from bayes_est.problem.layout import Layout
from bayes_est.problem.modes import highest_maximum
from bayes_est.problem.priors import narrowed
from bayes_est.problem.reported import is_plain_sample

if TYPE_CHECKING:
    from bayes_est.problem.formula import FormulaProblem


@dataclass(frozen=True)
class Search:
    """The space of an MLE: each parameter's own range, and no more columns than the rank."""

    problem: FormulaProblem
    ranges: Ranges
    aliased: list[int]

    @classmethod
    def of(cls, problem: FormulaProblem) -> Search:
        units, fixed = problem.units, dict(problem.choices.fixed)
        aliased = []
        for slot in problem.layout.slots:
            columns, places = (
                units.columns[slot.source],
                np.arange(slot.at.start - slot.skipped, slot.at.stop),
            )
            own = places >= slot.at.start
            allowed = ~(np.isin(places, list(fixed)) & own)
            basis = columns.basis if allowed.all() else find_basis(columns.x, allowed)
            aliased += places[basis.aliased & allowed & own].tolist()
            fixed |= dict.fromkeys(places[~basis.kept & allowed & own].tolist(), 0.0)
            if slot.skipped and basis.aliased[0]:
                aliased += problem.layout.with_role("thresholds")
        return cls(problem, narrowed(units.ranges, problem.layout, fixed, {}), aliased)


@dataclass(frozen=True)
class Found:
    """A maximum, in the parameters' own terms."""

    optimum: Optimum
    values: Floats
    jacobian: Floats
    """Of the values by the optimum's coordinates."""
    method: str
    notes: Mapping[int, str] = field(default_factory=dict)
    """Parameters whose value stands but has no standard error, and why."""


def iterative(problem: FormulaProblem, interval: float) -> MLE:
    search = Search.of(problem)
    if fits_exactly(problem):
        return exact_fit(search)
    coordinates = coordinates_for(problem.units, search.ranges, problem.units.start)
    probe = coordinates.probe
    values, method = _without_newton(problem, search.ranges)
    known = None if values is None else coordinates.locate(values)
    if is_kinked(problem):
        optimum = maximise_kinked(problem, coordinates, known)
    else:
        density = coordinates.stack(problem.table.density(coordinates.shift), False)
        start = coordinates.start if known is None else known
        optimum = highest_maximum(problem, density, coordinates, start)
    if values is None:
        values = probe(optimum.x) + coordinates.origin
    found = Found(optimum, values, probe.jacobian(optimum.x), method)
    return tabulate(search, found, interval)


def _is_simple(problem: FormulaProblem) -> bool:
    """Whether there is one formula, and no censoring or known errors."""
    options = problem.layout.known, problem.observation.censor
    return len(problem.design.predictors) == 1 and options == (None, None)


def fits_exactly(problem: FormulaProblem) -> bool:
    """Whether a linear predictor meets every response, so that the scale can shrink for ever."""
    units, layout = problem.units, problem.layout
    open_scale = bool(layout.with_role("scale")) and not problem.choices.fixed
    linear = _is_simple(problem) and units.is_linear(layout.slots[0])
    return open_scale and linear and not any(scale.residual for scale in units.columns[0].scales)


def exact_fit(search: Search) -> MLE:
    """The coefficients that meet every response, with no spread left for anything else."""
    layout, names = search.problem.layout, search.problem.reporter.names
    table = np.full((len(COLUMNS), len(names)), np.nan)
    table[0, : layout.size] = search.problem.units.origin
    why = {s.at: EXACT if s.parameter.role == "scale" else NOT_IDENTIFIED for s in layout.scalars}
    why |= {at: BOUNDARY for s in layout.spreads for at in range(s.sds.start, s.sds.stop)}
    why |= dict.fromkeys(layout.group_partials, NOT_IDENTIFIED)
    why |= dict.fromkeys(search.aliased, ALIASED)
    table[0, [at for at in why if why[at] not in (EXACT, BOUNDARY)]] = np.nan
    reasons, free = {names[at]: why[at] for at in sorted(why)}, int(search.ranges.free.sum())
    return MLE(mle_table(names, *table), np.inf, "closed form (an exact fit)", free, reasons)


def _without_newton(problem: FormulaProblem, ranges: Ranges) -> tuple[Floats | None, str]:
    """The family's own answer where it has one, and the name of the method that applies."""
    family, layout, design = problem.family, problem.layout, problem.design
    first, values, method = layout.slots[0].at, np.where(ranges.free, np.nan, ranges.lower), ""
    every_level = not design.levels or len(np.unique(design.y)) == len(design.levels)
    if _is_simple(problem) and every_level and ranges.free[first.stop :].all():
        weights, free = problem.rows.weights, ranges.free[first]
        with np.errstate(all="ignore"):
            if family.closed_form and is_plain_sample(design, layout) and free.all():
                _fill(values, layout, family.closed_form(design.y[:, 0], weights, design.trials))
                method = "closed form"
            elif family.solver and layout.link is IDENTITY and free.any():
                held = layout.predictors(design.predictors, np.nan_to_num(values)[:, None])[0]
                x, y = design.predictors[0].matrix[:, free], (design.y - held)[:, 0]
                values[first][free], others = family.solver(x, y, weights)
                _fill(values, layout, others)
                method = "iterative (the family's own solver)"
    inside = ((values > ranges.lower) & (values < ranges.upper)) | ~ranges.free
    return (values, method) if method and inside.all() else (None, "iterative (Newton's method)")


def _fill(values: Floats, layout: Layout, by_name: Mapping[str, Any]) -> None:
    """Put the family's parameters in their places, each slot's as an intercept."""
    for slot in (s for s in layout.slots if s.parameter.name in by_name):
        value = np.atleast_1d(by_name[slot.parameter.name])[slot.element]
        values[slot.at] = slot.link.forward(value)
    for scalar in layout.scalars:
        values[scalar.at] = np.atleast_1d(by_name[scalar.parameter.name])[scalar.element]


def _at_certainty(layout: Layout, value: Floats, diverging: Mask) -> list[int]:
    """The probabilities whose logits ran away, and which therefore have an MLE of 0 or 1."""
    shares = (s.at for s in layout.scalars if find_link(s.parameter.link).bounds == UNIT)
    return [at for at in shares if diverging[at] and min(value[at], 1 - value[at]) < 1e-6]


def tabulate(search: Search, found: Found, interval: float) -> MLE:
    """The reported quantities with their errors, and NaN with a reason where there is none."""
    problem, optimum, reporter = search.problem, found.optimum, search.problem.reporter
    names = reporter.names
    if not optimum.converged:
        return no_mle(names, NOT_CONVERGED, found.method)
    with np.errstate(all="ignore"):
        value = reporter(found.values[:, None])[:, 0]
        jacobian = reporter.jacobian(found.values) @ found.jacobian
        se = optimum.standard_errors(jacobian)
    extra = len(names) - problem.layout.size
    bounds = problem.units.ranges.lower, problem.units.ranges.upper
    low, high = (
        np.append(b, [end] * extra)
        for b, end in zip(bounds, problem.layout.link.bounds, strict=True)
    )
    table = np.array([value, se, *wald_interval(value, se, low, high, interval)])

    diverging = optimum.diverging(jacobian)
    missing = dict.fromkeys(np.flatnonzero(optimum.undetermined(jacobian)).tolist(), NOT_IDENTIFIED)
    missing |= dict.fromkeys(np.flatnonzero(diverging).tolist(), NO_FINITE_ESTIMATE)
    missing |= dict.fromkeys(search.aliased, ALIASED)
    certain = _at_certainty(problem.layout, value, diverging)
    table[0, certain] = np.round(value[certain])
    notes = {**found.notes, **dict.fromkeys(certain, BOUNDARY)}
    table[:, [at for at in missing if at not in notes]] = np.nan
    table[1:, list(notes)] = np.nan
    reasons = {names[at]: why for at, why in sorted((missing | notes).items())}
    loglik = optimum.value + problem.loglik_constant
    return MLE(
        mle_table(names, *table), loglik, found.method, int(search.ranges.free.sum()), reasons
    )
