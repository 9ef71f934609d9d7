"""A formula model as a plain ``pm.Model``: row by row, with non-centred group effects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from bayes_est.arrays import Floats, Tensor
from bayes_est.declare.priors import Prior
from bayes_est.problem.labelled import level_dimension, variable_name
from bayes_est.problem.layout import Spread
from bayes_est.problem.priors import prior_terms
from bayes_est.problem.reported import as_reported

if TYPE_CHECKING:
    from bayes_est.problem.formula import FormulaProblem

CENTRED = "{}_centred"
PARTIAL = "{}_partial"
STANDARD = "{}_standard"


def plain_model(problem: FormulaProblem) -> pm.Model:
    """Every reported parameter is a variable of the model, under its own name."""
    layout, design = problem.layout, problem.design
    with pm.Model(coords={level_dimension(s): s.levels for s in layout.spreads}) as model:
        values = _parameters(problem)
        etas = []
        for slot, matrix in zip(layout.slots, layout.matrices(design.predictors), strict=True):
            offset = design.predictors[slot.source].offset
            eta = (
                pt.dot(matrix, pt.stack(values[slot.at])) if slot.columns else pt.zeros(len(matrix))
            )
            etas.append(eta if offset is None else eta + offset)
        for spread in layout.spreads:
            term = design.predictors[layout.slots[spread.slot].source].groups[spread.term]
            for column, effect in zip(term.values.T, _effects(spread, values), strict=True):
                etas[spread.slot] += column * effect[term.codes]

        data = problem.observation.data(design)
        scalars = [values[scalar.at] for scalar in layout.scalars]
        y = design.y[:, 0] if design.y.shape[1] == 1 else design.y
        name = variable_name(" + ".join(design.responses))
        name += "_observed" * (name in model.named_vars)
        model.register_rv(problem.observation.distribution(etas, scalars, data), name, observed=y)
        if design.weights is not None:
            density = problem.observation.declared_density(etas, scalars, data)
            pm.Potential("repeated_rows", (design.weights - 1) @ density)
    return model


def _parameters(problem: FormulaProblem) -> list[Tensor]:
    layout, stated = problem.layout, problem.priors
    terms, names = prior_terms(layout, stated), [variable_name(name) for name in layout.names]
    values: dict[int, Tensor] = {
        at: pt.constant(v, dtype="float64") for at, v in problem.choices.fixed.items()
    }
    raw_names = _free_names(problem)
    raw = _thresholds(problem, raw_names)
    # A centred prior refers to the slopes, so those come first.
    for at in sorted(stated, key=lambda at: bool(stated[at].centring)):
        term, low, high = terms[at], problem.ranges.lower[at], problem.ranges.upper[at]
        options: dict[str, Any] = {}
        if not term.shift and (low, high) != term.prior.support():
            ends = (float(end) if np.isfinite(end) else None for end in (low, high))
            options["default_transform"] = transforms.Interval(*ends)
        if at not in raw:
            raw[at] = term.prior.variable(raw_names[at], **options)
        others = sum(weight * values[other] for other, weight in stated[at].centring.items())
        plain = raw_names[at] == names[at]
        values[at] = raw[at] if plain else (raw[at] - term.shift - others) / term.weights[at]

    reported = as_reported(layout, [values[at] for at in range(layout.size)])
    for at, name in enumerate(names):
        if raw_names.get(at) != name:
            pm.Deterministic(name, pt.as_tensor(reported[at]))
    return [values[at] for at in range(layout.size)]


def _thresholds(problem: FormulaProblem, names: dict[int, str]) -> dict[int, Tensor]:
    """The free thresholds, each with its own prior, and kept above the one before."""
    ranges, fixed = problem.ranges, problem.choices.fixed
    free: dict[int, Tensor] = {}
    floor = pt.constant(-np.inf, dtype="float64")
    (start,) = plain_starts(problem, problem.values_at(problem.coordinates.start)[None])
    for at in problem.layout.with_role("thresholds"):
        floor = pt.maximum(floor, ranges.lower[at])
        if at not in fixed:
            floored = ranges.follows[at] or np.isfinite(ranges.lower[at])
            prior, ceiling = problem.priors[at].prior, ranges.upper[at]
            floor = free[at] = _between(names[at], prior, floor, floored, ceiling, start[names[at]])
    return free


def _between(
    name: str, prior: Prior, floor: Tensor, floored: bool, ceiling: float, start: float
) -> Tensor:
    """A variable with the prior's density, which its transform holds between two ends."""
    top = ceiling if np.isfinite(ceiling) else None
    interval = transforms.Interval(bounds_fn=lambda *inputs: (inputs[-1] if floored else None, top))
    return pm.CustomDist(
        name,
        floor,
        logp=lambda value, floor: pt.switch(value > floor, pm.logp(prior.dist(), value), -np.inf),
        default_transform=interval if floored or top is not None else None,
        initval=start,
    )


def _free_names(problem: FormulaProblem) -> dict[int, str]:
    """The name of the free variable behind each parameter."""
    patterns = {
        at: PARTIAL if stated.prior.name == "LKJ" else CENTRED if stated.at_means else "{}"
        for at, stated in problem.priors.items()
    }
    return {at: p.format(variable_name(problem.layout.names[at])) for at, p in patterns.items()}


def _effects(spread: Spread, values: list[Tensor]) -> list[Tensor]:
    names, dims = [variable_name(name) for name in spread.variables], level_dimension(spread)
    standard = [pm.Normal(STANDARD.format(name), dims=dims) for name in names]
    effects = spread.scaled(values, standard)
    return [pm.Deterministic(*each, dims=dims) for each in zip(names, effects, strict=True)]


def plain_starts(problem: FormulaProblem, points: Floats) -> list[dict[str, Any]]:
    """The free variables' values at each of several parameter vectors."""
    terms, names = prior_terms(problem.layout, problem.priors), _free_names(problem)
    return [
        {
            names[at]: term.shift + sum(weight * values[i] for i, weight in term.weights.items())
            for at, term in terms.items()
        }
        for values in points
    ]
