"""A formula model's rows at many values of its parameters, a few rows at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import Layout
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.observation import Observation
from bayes_est.declarations.term import Effects
from bayes_est.formulas.records import Predictor, Selection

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
    observation: Observation, etas: Sequence[Floats], points: Points, options: Mapping
) -> list[Floats]:
    """The expected response, (rows, m), for each of its levels or columns or for its only one."""
    means = observation.mean(etas, points.scalars, options)
    listed = means if isinstance(means, list) else [means]
    return [m if np.shape(m) == etas[0].shape else m + np.zeros_like(etas[0]) for m in listed]
