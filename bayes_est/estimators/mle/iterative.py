"""The MLE of a formula model by Newton's method, with errors from the observed information."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.assembly.layout import Layout
from bayes_est.assembly.priors import narrowed
from bayes_est.assembly.reported import is_plain_sample
from bayes_est.declarations.links import IDENTITY, UNIT, find_link
from bayes_est.estimators.mle.identification import Unidentified, unidentified
from bayes_est.estimators.mle.kinks import WIDTHS, is_kinked, maximise_kinked
from bayes_est.estimators.mle.least_squares import EXACT
from bayes_est.estimators.mle.result import (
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
from bayes_est.modes.formula import FormulaSearch
from bayes_est.modes.search import Search
from bayes_est.numerics.optimise import TOLERANCE, WIDTH, Optimum, maximise
from bayes_est.numerics.qr import find_basis
from bayes_est.numerics.ranges import Ranges
from bayes_est.tuned.coordinates import coordinates_for
from bayes_est.tuned.model import TunedModel


@dataclass(frozen=True)
class Space:
    """The space of an MLE: each parameter's own range, and no more columns than the rank."""

    problem: TunedModel
    ranges: Ranges
    aliased: list[int]

    @cached_property
    def unidentified(self) -> Unidentified:
        return unidentified(self.problem)

    @classmethod
    def of(cls, problem: TunedModel) -> Space:
        units, fixed = problem.units, dict(problem.choices.fixed)
        aliased = []
        for lp in problem.layout.predictors:
            columns, places = (
                units.columns[lp.source],
                np.arange(lp.at.start - lp.skipped, lp.at.stop),
            )
            own = places >= lp.at.start
            allowed = ~(np.isin(places, list(fixed)) & own)
            basis = columns.basis if allowed.all() else find_basis(columns.x, allowed)
            aliased += places[basis.aliased & allowed & own].tolist()
            fixed |= dict.fromkeys(places[~basis.kept & allowed & own].tolist(), 0.0)
            if lp.skipped and basis.aliased[0]:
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


class Maxima:
    """The peaks of a likelihood that a search has found."""

    def __init__(self, space: Space, finder: FormulaSearch) -> None:
        self.space, self.finder = space, finder
        finder.for_the_likelihood()

    def values(self, x: Floats) -> Floats:
        """The parameters at a point of the search."""
        return self.finder.values(x)

    def locate(self, values: Floats) -> Floats:
        return self.finder.locate(values)

    @property
    def peaks(self) -> list[Floats]:
        """The parameters at each, the highest first."""
        ordered = sorted(self.finder.search.maxima, key=lambda each: -each.value)
        return [self.values(each.x) for each in ordered]

    def rises_from(self, draws: Floats) -> bool:
        """Climb from the likeliest of some parameters, (m, size). Is the highest peak a new one?"""
        search, before = self.finder.search, self.finder.search.highest
        with np.errstate(all="ignore"):
            points = [self.locate(values) for values in draws]
            search.visit(max(points, key=lambda x: search.f(x)[0]), before.root)
        return search.highest is not before


class RowMaxima(Maxima):
    """Of a model without group terms. Where it has kinks, they are of its smooth approximation."""

    def __init__(self, space: Space) -> None:
        problem = space.problem
        coordinates = coordinates_for(problem.units, space.ranges, problem.units.start)
        self.known, self.method = _without_newton(problem, space.ranges)
        start = coordinates.start if self.known is None else coordinates.locate(self.known)
        density = coordinates.stack(problem.smooth_table.density(coordinates.shift), False)
        self.kinked, steps = is_kinked(problem), np.diag(coordinates.steps)
        width = WIDTHS[0] if self.kinked and problem.family.rounded is None else WIDTH
        first = maximise(density, start, steps, width=width)
        search = Search(density, start, steps, first, width)
        super().__init__(space, FormulaSearch(problem, coordinates, search))


def iterative(maxima: RowMaxima, interval: float) -> MLE:
    search, coordinates = maxima.finder.search, maxima.finder.coordinates
    if (optimum := search.highest) is not search.first:
        optimum = search.measured(optimum, TOLERANCE)
    if maxima.kinked:
        known = None if maxima.known is None else coordinates.locate(maxima.known)
        optimum = maximise_kinked(maxima.space.problem, coordinates, optimum, known)
    values = maxima.values(optimum.x) if maxima.known is None else maxima.known
    found = Found(optimum, values, coordinates.probe.jacobian(optimum.x), maxima.method)
    return tabulate(maxima.space, found, interval)


def _is_simple(problem: TunedModel) -> bool:
    """Whether there is one formula, and no censoring or known errors."""
    options = problem.layout.known, problem.observation.censor
    return len(problem.design.predictors) == 1 and options == (None, None)


def fits_exactly(problem: TunedModel) -> bool:
    """Whether a linear predictor meets every response, so that the scale can shrink for ever."""
    units, layout = problem.units, problem.layout
    open_scale = bool(layout.with_role("scale")) and not problem.choices.fixed
    linear = _is_simple(problem) and units.is_linear(layout.predictors[0])
    return open_scale and linear and not any(scale.residual for scale in units.columns[0].scales)


def exact_fit(space: Space) -> MLE:
    """The coefficients that meet every response, with no spread left for anything else."""
    layout, names = space.problem.layout, space.problem.reporter.names
    table = np.full((len(COLUMNS), len(names)), np.nan)
    table[0, : layout.size] = space.problem.units.origin
    why = {s.at: EXACT if s.parameter.role == "scale" else NOT_IDENTIFIED for s in layout.scalars}
    why |= {at: BOUNDARY for s in layout.effect_blocks for at in range(s.sds.start, s.sds.stop)}
    why |= dict.fromkeys(layout.group_partials, NOT_IDENTIFIED)
    why |= dict.fromkeys(space.aliased, ALIASED)
    table[0, [at for at in why if why[at] not in (EXACT, BOUNDARY)]] = np.nan
    reasons, free = {names[at]: why[at] for at in sorted(why)}, int(space.ranges.free.sum())
    return MLE(mle_table(names, *table), np.inf, "closed form (an exact fit)", free, reasons)


def _without_newton(problem: TunedModel, ranges: Ranges) -> tuple[Floats | None, str]:
    """The family's own answer where it has one, and the name of the method that applies."""
    family, layout, design = problem.family, problem.layout, problem.design
    first, values, method = layout.predictors[0].at, np.where(ranges.free, np.nan, ranges.lower), ""
    every_level = not design.levels or len(np.unique(design.y)) == len(design.levels)
    if _is_simple(problem) and every_level and ranges.free[first.stop :].all():
        weights, free = problem.rows.weights, ranges.free[first]
        with np.errstate(all="ignore"):
            if family.closed_form and is_plain_sample(design, layout) and free.all():
                _fill(values, layout, family.closed_form(design.y[:, 0], weights, design.trials))
                method = "closed form"
            elif family.solver and layout.link is IDENTITY and free.any():
                held = layout.etas(design.predictors, np.nan_to_num(values)[:, None])[0]
                x, y = design.predictors[0].matrix[:, free], (design.y - held)[:, 0]
                values[first][free], others = family.solver(x, y, weights)
                _fill(values, layout, others)
                method = "iterative (the family's own solver)"
    inside = ((values > ranges.lower) & (values < ranges.upper)) | ~ranges.free
    return (values, method) if method and inside.all() else (None, "iterative (Newton's method)")


def _fill(values: Floats, layout: Layout, by_name: Mapping[str, Any]) -> None:
    """Put the family's parameters in their places, each predictor's as an intercept."""
    for lp in (s for s in layout.predictors if s.parameter.name in by_name):
        value = np.atleast_1d(by_name[lp.parameter.name])[lp.element]
        values[lp.at] = lp.link.forward(value)
    for scalar in layout.scalars:
        values[scalar.at] = np.atleast_1d(by_name[scalar.parameter.name])[scalar.element]


def _at_certainty(layout: Layout, value: Floats, diverging: Mask) -> list[int]:
    """The probabilities whose logits ran away, and which therefore have an MLE of 0 or 1."""
    shares = (s.at for s in layout.scalars if find_link(s.parameter.link).bounds == UNIT)
    return [at for at in shares if diverging[at] and min(value[at], 1 - value[at]) < 1e-6]


def tabulate(space: Space, found: Found, interval: float) -> MLE:
    """The reported quantities with their errors, and NaN with a reason where there is none."""
    problem, optimum, reporter = space.problem, found.optimum, space.problem.reporter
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
    missing |= dict.fromkeys(space.aliased, ALIASED)
    certain = _at_certainty(problem.layout, value, diverging)
    table[0, certain] = np.round(value[certain])
    notes = {**found.notes, **dict.fromkeys(certain, BOUNDARY)}
    table[:, [at for at in missing if at not in notes]] = np.nan
    table[1:, list(notes)] = np.nan
    reasons = {names[at]: why for at, why in sorted((missing | notes).items())}
    loglik = optimum.value + problem.loglik_constant
    free, root = int(space.ranges.free.sum()), jacobian @ optimum.root
    return MLE(mle_table(names, *table), loglik, found.method, free, reasons, root=root)
