"""A formula model's rows at many values of its parameters, a few rows at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import Layout
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.observation import Observation
from bayes_est.formulas.records import GroupTerm, Predictor, Selection, take_predictor

AT_ONCE = 2**17
"""Rows times draws in one chunk, whose arrays should stay in the processor's cache."""


@dataclass(frozen=True)
class Points:
    """m values of a formula model's parameters and group effects."""

    layout: Layout
    parameters: Floats
    """(size, m)."""
    effects: Sequence[Floats]
    """For each group term, (columns, levels, m); none for the population."""
    unseen: Sequence[Floats] = ()
    """The same for new groups. An array with one level serves them all."""

    @classmethod
    def of(cls, problem: FormulaModel, values: Floats, groups: bool = True) -> Points:
        """From values of ``problem.names``, (quantities, ...). The effects are not copied."""
        if not values.size:
            return cls(problem.layout, np.empty((problem.layout.size, 0)), ())
        with np.errstate(all="ignore"):
            parameters, effects = problem.unpack(values.reshape(len(values), -1))
        return cls(problem.layout, parameters, effects if groups else ())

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
        taken = [take_predictor(predictor, rows) for predictor in predictors]
        if not self.unseen:
            return self.layout.etas(taken, self.parameters, self.effects)
        terms = group_terms(self.layout, taken)
        by_row = list(map(_by_row, terms, self.effects, self.unseen))
        own = np.arange(len(taken[0].matrix))
        taken = [replace(p, groups=tuple(replace(t, codes=own) for t in p.groups)) for p in taken]
        return self.layout.etas(taken, self.parameters, by_row)


def group_terms(layout: Layout, predictors: Sequence[Predictor]) -> list[GroupTerm]:
    """The rows' term for each of the layout's blocks."""
    return [
        predictors[layout.predictors[s.predictor].source].groups[s.term]
        for s in layout.effect_blocks
    ]


def _by_row(term: GroupTerm, known: Floats, unseen: Floats) -> Floats:
    beyond = term.codes - len(term.levels)
    new = beyond >= 0
    effects = known[:, np.where(new, 0, term.codes)]
    effects[:, new] = unseen[:, beyond[new] % unseen.shape[1]]
    return effects


def expected(
    observation: Observation, etas: Sequence[Floats], points: Points, trials: Any, se: Any
) -> list[Floats]:
    """The expected response, (rows, m), for each of its levels or columns or for its only one."""
    means = observation.mean(etas, points.scalars, trials, se)
    listed = means if isinstance(means, list) else [means]
    return [m if np.shape(m) == etas[0].shape else m + np.zeros_like(etas[0]) for m in listed]


def column_at(values: Floats | None, rows: Selection, absent: float) -> Any:
    """Some rows of an optional column, ready to broadcast against draws."""
    return absent if values is None else values[rows, None]
