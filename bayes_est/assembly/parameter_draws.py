"""A formula model's rows at many values of its parameters, a few rows at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import Layout, elements_of
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.observation import Observation
from bayes_est.declarations.family import Parameter
from bayes_est.declarations.links import UNIT, find_link
from bayes_est.declarations.term import Effects
from bayes_est.errors import unknown_name
from bayes_est.formulas.records import Predictor, Selection
from bayes_est.numerics.correlation import correlations

AT_ONCE = 2**17
"""Rows times draws in one chunk, whose arrays should stay in the processor's cache."""


@dataclass(frozen=True)
class Points:
    """m values of a formula model's parameters and group effects."""

    layout: Layout
    parameters: Floats
    """(size, m)."""
    effects: Sequence[Floats]
    """For each block, (columns, levels, m)."""
    unseen: Sequence[Floats] = ()
    """The same for new groups. An array with one level serves them all."""

    @classmethod
    def of(cls, problem: FormulaModel, values: Floats) -> Points:
        """From values of ``problem.names``, (quantities, ...). The effects are not copied."""
        if not values.size:
            return cls(problem.layout, np.empty((problem.layout.size, 0)), ())
        with np.errstate(all="ignore"):
            return cls(problem.layout, *problem.unpack(values.reshape(len(values), -1)))

    @property
    def count(self) -> int:
        return self.parameters.shape[1]

    @property
    def scalars(self) -> list[Floats]:
        return [self.parameters[scalar.at] for scalar in self.layout.scalars]

    def chunks(self, rows: int) -> Iterator[slice]:
        step = max(1, AT_ONCE // self.count)
        return (slice(first, min(first + step, rows)) for first in range(0, rows, step))

    def etas(self, predictors: Sequence[Predictor], rows: Selection = slice(None)) -> list[Floats]:
        """Each linear predictor at some rows, (rows, m)."""
        taken = [predictor.take(rows) for predictor in predictors]
        if not self.unseen:
            return self.layout.etas(taken, self.parameters, self.effects)
        effects, own = list(self.effects), np.arange(len(taken[0].matrix))
        for k, block in enumerate(self.layout.effect_blocks):
            if block.is_grouping and (term := block.rows(taken)):
                effects[k] = _by_row(term, effects[k], self.unseen[k])
        for at, each in enumerate(taken):
            renumbered = (replace(x, codes=own) if x.is_grouping else x for x in each.effects)
            taken[at] = replace(each, effects=tuple(renumbered))
        return self.layout.etas(taken, self.parameters, effects)


def _by_row(term: Effects, known: Floats, unseen: Floats) -> Floats:
    beyond = term.codes - len(term.levels)
    new = beyond >= 0
    effects = known[:, np.where(new, 0, term.codes)]
    effects[:, new] = unseen[:, beyond[new] % unseen.shape[1]]
    return effects


def expected(
    observation: Observation,
    etas: Sequence[Floats],
    points: Points,
    options: Mapping,
    parameter: str | None = None,
) -> list[Floats]:
    """The expected response, (rows, m), for each of its `outcomes` or for its only one.

    A `parameter` of the distribution takes its place, on that parameter's own scale.
    """
    if (own := find_parameter(observation.layout, parameter)) is None:
        means = observation.mean(etas, points.scalars, options)
    else:
        with np.errstate(all="ignore"):
            means = observation.layout.keywords(etas, points.scalars, options)[own.name]
        means = list(correlations(means)) if own.role == "correlation" else means
    listed = means if isinstance(means, list) else [means]
    return [m if np.shape(m) == etas[0].shape else m + np.zeros_like(etas[0]) for m in listed]


def find_parameter(layout: Layout, name: object) -> Parameter | None:
    """The distribution's parameter of that name. None and "mean" are the expected response."""
    known = {each.name: each for each in layout.family.parameters}
    if name is None or (isinstance(name, str) and name in {"mean", *known}):
        return known.get(name or "")
    raise unknown_name(f"parameter of the {layout.family.name} family", name, ["mean", *known])


def outcomes(problem: FormulaModel, parameter: str | None = None) -> pd.Index | None:
    """The labels of what `expected` gives, or None if it gives just one thing."""
    kind, design = problem.observation.support.kind, problem.design
    name = "level" if design.levels else "response"
    if own := find_parameter(problem.layout, parameter):
        labels = [label for label, _ in elements_of(own, design.levels or design.responses)]
        return pd.Index(labels, name=name) if own.labels else None
    several = kind in ("ordered", "category", "numbers")
    return pd.Index(design.levels or design.responses, name=name) if several else None


def is_bounded(problem: FormulaModel, parameter: str | None = None) -> bool:
    """Whether a link holds what `expected` gives between two bounds, so that it has a mean."""
    layout = problem.layout
    if (own := find_parameter(layout, parameter)) is None:
        return layout.link.bounds == UNIT or problem.observation.support.kind == "category"
    link = next((lp.link for lp in layout.predictors if lp.parameter is own), find_link(own.link))
    return own.role == "correlation" or bool(np.isfinite(link.bounds).all())
