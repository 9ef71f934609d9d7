"""The MLE of a formula model by Newton's method, with errors from the observed information."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declare.links import IDENTITY
from bayes_est.engine.constrain import Ranges
from bayes_est.engine.probe import Probe
from bayes_est.estimators.likelihood import (
    ALIASED,
    MLE,
    NO_FINITE_ESTIMATE,
    NOT_CONVERGED,
    NOT_IDENTIFIED,
    mle_table,
    no_mle,
    wald_interval,
)
from bayes_est.estimators.optimise import Optimum, maximise
from bayes_est.problem.coordinates import coordinates_for
from bayes_est.problem.factor import find_basis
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
    coordinates = coordinates_for(problem.units, search.ranges, problem.units.start)
    probe = Probe(lambda foot: coordinates.stack(foot, False), problem.layout.size)
    exact = coordinates.stack(problem.table.density(coordinates.shift), False)
    kinked, steps = problem.family.rounded is not None, np.diag(coordinates.steps)

    values, method = _without_newton(problem, search)
    start = coordinates.start if values is None else coordinates.locate(values)
    if not kinked:
        optimum = maximise(exact, start, steps)
    else:
        smooth = coordinates.stack(problem.smooth_table.density(coordinates.shift), False)
        optimum = maximise(smooth, start, steps)
        x = start if values is not None else _descend_kinks(exact, optimum)
        optimum = replace(optimum, x=x, value=exact(x)[0])
    if values is None:
        values = probe(optimum.x) + coordinates.origin
    jacobian = probe.jacobian(optimum.x)
    if kinked and optimum.converged and not optimum.flat.size:
        optimum = replace(optimum, root=_root_from_scores(problem, values, jacobian, optimum.root))
    return tabulate(search, Found(optimum, values, jacobian, method), interval)


def _without_newton(problem: FormulaProblem, search: Search) -> tuple[Floats | None, str]:
    """The family's own answer where it has one, and the name of the method that applies."""
    family, layout, design = problem.family, problem.layout, problem.design
    predictor, weights = design.predictors[0], problem.rows.weights
    simple = (
        len(design.predictors) == 1 and layout.known is None and problem.observation.censor is None
    )
    values = np.zeros(layout.size)

    def fill(by_name: Mapping[str, Any]) -> None:
        for slot in (s for s in layout.slots if s.parameter.name in by_name):
            value = np.atleast_1d(by_name[slot.parameter.name])[slot.element]
            values[slot.at] = slot.link.forward(value)
        for scalar in layout.scalars:
            values[scalar.at] = np.atleast_1d(by_name[scalar.parameter.name])[scalar.element]

    method = ""
    if simple and search.ranges.free.all():
        with np.errstate(all="ignore"):
            if family.closed_form and is_plain_sample(design, layout):
                fill(family.closed_form(design.y[:, 0], weights, design.trials))
                method = "closed form"
            elif family.solver and layout.link is IDENTITY:
                y = design.y[:, 0] - (0.0 if predictor.offset is None else predictor.offset)
                values[layout.slots[0].at], others = family.solver(predictor.matrix, y, weights)
                fill(others)
                method = "iterative (the family's own solver)"
    inside = (values > search.ranges.lower) & (values < search.ranges.upper)
    return (values, method) if method and inside.all() else (None, "iterative (Newton's method)")


def _descend_kinks(exact: Any, smooth: Optimum) -> Floats:
    """From the rounded likelihood's maximum to the true one, smoothing less at each pass."""
    x = smooth.x
    for width in (1.0, 0.3, 0.1, 0.03):
        x = maximise(exact, x, smooth.basis, width=width).x
    return x


def _root_from_scores(
    problem: FormulaProblem, values: Floats, jacobian: Floats, root: Floats
) -> Floats:
    """A likelihood with kinks has no curvature, but its scores' outer product is the information."""
    rows, kernel, change = problem.rows, problem.working.kernel, values - problem.units.origin
    scores = kernel.scores(
        rows.predictors(change), rows.scalars(change), kernel.prepare(rows.data)
    )[1]
    directions = jacobian @ root
    layout = problem.layout
    along = sum(
        score[:, None] * (matrix @ directions[slot.at])
        for score, matrix, slot in zip(scores, rows.matrices, layout.slots, strict=False)
    )
    for score, scalar in zip(scores[len(layout.slots) :], layout.scalars, strict=True):
        along = along + np.outer(score, directions[scalar.at])
    strength, axes = np.linalg.eigh(np.transpose(along) @ (rows.weights[:, None] * along))
    return root @ axes / np.sqrt(strength) if strength.min() > 1e-9 else root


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

    missing = dict.fromkeys(np.flatnonzero(optimum.undetermined(jacobian)).tolist(), NOT_IDENTIFIED)
    missing |= dict.fromkeys(
        np.flatnonzero(optimum.diverging(jacobian)).tolist(), NO_FINITE_ESTIMATE
    )
    missing |= dict.fromkeys(search.aliased, ALIASED)
    table[:, [at for at in missing if at not in found.notes]] = np.nan
    table[1:, list(found.notes)] = np.nan
    reasons = {names[at]: why for at, why in sorted((missing | dict(found.notes)).items())}
    loglik = optimum.value + problem.loglik_constant
    return MLE(
        mle_table(names, *table), loglik, found.method, int(search.ranges.free.sum()), reasons
    )
