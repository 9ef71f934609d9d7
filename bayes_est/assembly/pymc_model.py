"""A formula model as a plain ``pm.Model``, row by row, whose free variables are those reported.

PyMC draws from its prior any free variable that a trace lacks. So a coefficient or a group effect
is free under its own name, and only its transform centres or standardises it for a sampler.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from bayes_est.arrays import Floats, Tensor
from bayes_est.assembly.layout import EffectBlock, split_effects
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.priors import prior_terms
from bayes_est.assembly.reported import as_reported
from bayes_est.assembly.variables import free_names, free_values, level_dimension, variable_name
from bayes_est.declarations.priors import Prior


class Standardised(transforms.Transform):
    """The variable less one of its arguments, and over its rough posterior sd if it has a scale.

    Given the `information` that the data hold about it, it is non-centred where they are weak and
    centred where they are strong.
    """

    name = "standardised"
    ndim_supp = 0

    def __init__(self, centre: int, scale: int | None = None, information: Any = 0.0) -> None:
        self._centre, self._scale, self._information = centre, scale, information

    def _frame(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        sd = pt.ones(()) if self._scale is None else inputs[self._scale]
        return inputs[self._centre], sd / pt.sqrt(1 + self._information * sd**2)

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        centre, unit = self._frame(inputs)
        return (value - centre) / unit

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        centre, unit = self._frame(inputs)
        return centre + unit * value

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.log(self._frame(inputs)[1]) + pt.zeros_like(value)


def build_pymc_model(problem: FormulaModel, start: Floats) -> pm.Model:
    """Every reported parameter is a variable of the model, under its own name."""
    layout, design = problem.layout, problem.design
    with pm.Model(
        coords={level_dimension(layout, s): s.levels for s in layout.effect_blocks}, model=None
    ) as model:
        values = _parameters(problem, start)
        effects = [_effects(problem, block, values) for block in layout.effect_blocks]
        etas = layout.etas(design.predictors, values, effects)
        name = variable_name(" + ".join(design.responses))
        name += "_observed" * (name in model.named_vars)
        rows = _rows(problem, etas, [values[scalar.at] for scalar in layout.scalars])
        model.register_rv(rows, name, observed=design.y[:, 0] if rows.ndim == 1 else design.y)
    return model


def _rows(problem: FormulaModel, etas: list[Tensor], scalars: list[Tensor]) -> Tensor:
    """The rows' distribution. A row's density counts its weight, and its draw is as `predict`'s.

    That is one observation, censored at the limits but followed to its event.
    """
    observation, design = problem.observation, problem.design
    data = observation.data(design)
    if design.weights is None and design.event is None:
        return observation.distribution(etas, scalars, data)
    unended = [*design.y.T, *observation.extras_of(None, {**design.options, "event": None})]

    def draw(*arguments: Tensor) -> Tensor:
        return observation.distribution(arguments[: len(etas)], arguments[len(etas) : -1], unended)

    def density(y: Tensor, *arguments: Tensor) -> Tensor:
        row = observation.distribution(arguments[: len(etas)], arguments[len(etas) :], data)
        return design.repeats * pm.logp(row, y)

    core = "(k)" if observation.responses > 1 else ""
    signature = f"{','.join(['()'] * (len(etas) + len(scalars)))}->{core or '()'}"
    return pm.CustomDist.dist(*etas, *scalars, dist=draw, logp=density, signature=signature)


def _parameters(problem: FormulaModel, rough: Floats) -> list[Tensor]:
    layout, stated, ranges = problem.layout, problem.priors, problem.ranges
    terms, free, thresholds = (
        prior_terms(layout, stated),
        free_names(problem),
        layout.with_role("thresholds"),
    )
    start = free_values(problem, rough)
    values: dict[int, Tensor] = {
        at: pt.constant(v, dtype="float64") for at, v in problem.choices.fixed.items()
    }
    # A centred prior refers to the slopes, and a slope's may refer to a hierarchy's parameters.
    for at in sorted(
        stated, key=lambda at: (bool(stated[at].centring), bool(stated[at].hierarchy))
    ):
        term, low, high = terms[at], ranges.lower[at], ranges.upper[at]
        centre = -sum(weight * values[other] for other, weight in stated[at].centring.items())
        if at in thresholds:
            earlier = [values[other] for other in thresholds if other < at]
            floor = (
                pt.max(pt.stack([np.float64(low), *earlier])) if earlier or low > -np.inf else None
            )
            values[at] = _threshold(free[at], term.prior, centre, floor, high, start[free[at]])
        elif block := stated[at].hierarchy:
            sd = term.prior.arguments["sigma"] * block.scale(at, values, pt.stack)
            lp, step = (
                layout.predictors[block.predictor],
                problem.units.levels[block.predictor].step,
            )
            columns = problem.units.columns[lp.source]
            information = (
                columns.count * (columns.own_spread[at - lp.at.start + lp.skipped] / step) ** 2
            )
            transform = Standardised(-2, -1, information)
            values[at] = pm.Normal(free[at], 0.0, sd, default_transform=transform)
        elif stated[at].centring:
            values[at] = _centred(free[at], term.prior, centre)
        else:
            ends = (0.0, 1.0) if term.shift else (low, high)
            variable = term.prior.variable(free[at], default_transform=_within(*ends))
            values[at] = (variable - term.shift) / term.weights[at] if term.shift else variable

    reported = as_reported(layout, [values[at] for at in range(layout.size)])
    for at, name in enumerate(map(variable_name, layout.names)):
        if free.get(at) != name:
            pm.Deterministic(name, pt.as_tensor(reported[at]))
    return [values[at] for at in range(layout.size)]


def _within(low: float, high: float) -> Any:
    """PyMC's own choice of transform misses the support of some priors, and any narrower range."""
    if (low, high) == (0, np.inf):
        return transforms.log
    ends = [float(end) if np.isfinite(end) else None for end in (low, high)]
    return None if ends == [None, None] else transforms.Interval(*ends)


def _centred(name: str, prior: Prior, centre: Tensor) -> Tensor:
    """A variable whose distance from `centre` has the prior."""
    return pm.CustomDist(
        name,
        centre,
        dist=lambda centre, size: centre + prior.dist(size=size),
        logp=lambda value, centre: pm.logp(prior.dist(), value - centre),
        default_transform=Standardised(centre=1),
    )


def _threshold(
    name: str, prior: Prior, centre: Any, floor: Tensor | None, ceiling: float, start: float
) -> Tensor:
    """The same, for one that its transform holds above the thresholds before it."""
    top = ceiling if np.isfinite(ceiling) else None
    transform = transforms.Interval(
        bounds_fn=lambda *inputs: (None if floor is None else inputs[-1], top)
    )
    return pm.CustomDist(
        name,
        pt.as_tensor(centre).astype("float64"),
        np.float64(-np.inf) if floor is None else floor,
        logp=lambda value, centre, floor: pt.switch(
            value > floor, pm.logp(prior.dist(), value - centre), -np.inf
        ),
        default_transform=Standardised(centre=-2) if floor is None and top is None else transform,
        # An initval would stop PyMC from computing log densities from a trace.
        support_point=lambda *_: pt.constant(start, dtype="float64"),
    )


def _effects(problem: FormulaModel, block: EffectBlock, values: list[Tensor]) -> list[Tensor]:
    """Each column's effects, normal given those before: the slopes, and then the first column."""
    factor, term = block.factor(values), block.rows(problem.design.predictors)
    weights = problem.design.repeats / problem.units.levels[block.predictor].step ** 2
    information = [
        weights @ z.power(2) for z in replace(term, values=block.centred(term.values)).matrices
    ]
    effects: dict[int, Tensor] = {}
    earlier: list[tuple[Tensor, Tensor]] = []
    for k in [*range(1, len(factor)), 0]:
        row, mean = pt.stack(factor[k]), 0.0
        for axis, standard in earlier:
            row, mean = row - (row @ axis) * axis, mean + (row @ axis) * standard
        sd = pt.sqrt(row @ row) if len(factor) > 1 else factor[k][0]
        name, dims = variable_name(block.variables[k]), level_dimension(problem.layout, block)
        transform = Standardised(-2, -1, information[k])
        effects[k] = pm.Normal(name, mean, sd, dims=dims, default_transform=transform)
        earlier.append((row / sd, (effects[k] - mean) / sd))
    return [effects[k] for k in range(len(factor))]


def pymc_starts(
    problem: FormulaModel, points: Floats, effects: Floats | None = None
) -> list[dict[str, Any]]:
    """The free variables' values at each of several parameter vectors, and any effects for each."""
    starts, layout = [free_values(problem, values) for values in points], problem.layout
    names = [variable_name(name) for block in layout.effect_blocks for name in block.variables]
    for start, own in zip(starts, () if effects is None else effects, strict=False):
        columns = (column[:, 0] for term in split_effects(layout, own) for column in term)
        start |= dict(zip(names, columns, strict=True))
    return starts
