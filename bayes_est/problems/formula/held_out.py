"""Rows that are left out of a formula model: their likelihood, and the model without them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.assembly.model import FormulaModel, Saved
from bayes_est.assembly.parameter_draws import AT_ONCE, Points
from bayes_est.assembly.prior_draws import new_effects
from bayes_est.formulas.encoding import take_rows
from bayes_est.formulas.records import Selection, present
from bayes_est.problems.formula.group_integral import GroupIntegral

MOST_INTEGRATED = 40
"""More effects than this are left as they were drawn."""
A_SEARCH, A_GRADIENT = 1e7, 300
"""In evaluations of a row, what the plainest search for a mode and a gradient cost besides rows."""


def formula_held_out(problem: FormulaModel, values: Floats, task: str) -> "FormulaHeldOut":
    problem.require_rows(task)
    observation = problem.observation
    columns = observation.kernel.prepare(observation.data(problem.design))
    return FormulaHeldOut(problem, Points.of(problem, values), columns)


@dataclass(frozen=True)
class FormulaHeldOut:
    """See `HeldOut` for what each member means."""

    problem: Any
    draws: Points
    prepared: list[Floats]

    def refit_cost(self, gradients: float) -> float:
        problem = self.problem
        if problem.layout.parameter_blocks:
            return math.inf
        rows = len(problem.rows.weights) * (1 + problem.layout.size / 20) + 5 * problem.effects
        searches = 1 if not problem.effects else 4 if problem.is_normal_linear else 15
        return searches * (A_SEARCH + 1000 * rows) + gradients * (A_GRADIENT + rows)

    def each(self, rows: Selection) -> Floats:
        etas, data = self.draws.etas(self.problem.design.predictors, rows), self.prepared
        kernel = self.problem.observation.kernel
        return kernel.log_density(etas, self.draws.scalars, [each[rows, None] for each in data])

    @cached_property
    def _members(self) -> dict[int, sparse.csr_array]:
        """For each block that has groups, (rows, levels): 1 where a row takes a level's effects."""
        predictors, blocks = self.problem.design.predictors, self.problem.layout.effect_blocks
        return {
            k: reduce(add, map(abs, block.rows(predictors).matrices)).sign()
            for k, block in enumerate(blocks)
            if not block.is_basis
        }

    def in_small_groups(self, remaining: Floats, most: int) -> Mask:
        small = (each @ (remaining @ each <= most) for each in self._members.values())
        return sum(small, np.zeros(len(remaining))) > 0

    @np.errstate(all="ignore")
    def joint(
        self, rows: Integers, counts: Floats, remaining: Floats, rng: Any, seen: bool
    ) -> Floats:
        problem, blocks = self.problem, self.problem.layout.effect_blocks
        lost = [
            (k, level)
            for k, members in self._members.items()
            for level in np.flatnonzero((counts @ members[rows] > 0) & (remaining @ members == 0))
        ]
        size = sum(len(blocks[k].columns) for k, _ in lost)
        if not 0 < size <= MOST_INTEGRATED:
            parts = self.draws.chunks(len(rows))
            return np.sum([counts[part] @ self.each(rows[part]) for part in parts], axis=0)
        design, step = take_rows(problem.design, rows), max(16, AT_ONCE // (len(rows) + size**2))
        concave = problem.layout.link.name in problem.family.log_concave
        rough = not (concave and problem.family.smooth) or any(
            problem.layout.predictors[blocks[k].predictor].source for k, _ in lost
        )
        found = []
        for first in range(0, self.draws.count, step):
            some = np.s_[..., first : first + step]
            effects = [each[some] for each in self.draws.effects]
            points = Points(problem.layout, self.draws.parameters[some], effects)
            integral, own = self._integral(design, counts, points, lost, size)
            if problem.is_normal_linear:
                found.append(integral.exact())
            else:
                found.append(integral.sampled(rng, own if seen else None, rough))
        return np.concatenate(found)

    def _integral(
        self, design: Any, counts: Floats, points: Points, lost: list[Any], size: int
    ) -> tuple[GroupIntegral, Floats]:
        """Over the effects of some levels of some blocks; and those effects as they were drawn."""
        observation, blocks = self.problem.observation, points.layout.effect_blocks
        factor, own = np.zeros((points.count, size, size)), np.zeros((points.count, size))
        columns, end = dict[int, Floats](), 0
        for k, level in lost:
            block = blocks[k]
            at = slice(end, end := end + len(block.columns))
            factor[:, at, at] = np.moveaxis(np.array(block.factor(points.parameters)), -1, 0)
            own[:, at] = points.effects[k][:, level].T
            z = columns.setdefault(block.predictor, np.zeros((len(counts), size)))
            for column, codes, values in block.rows(design.predictors).entries:
                z[:, at.start + column] += values * (codes == level)
        etas = points.etas(design.predictors)
        for number, z in columns.items():
            etas[number] = etas[number] - z @ own.T
        kernels, data = (observation.kernel, observation.smooth_kernel), observation.data(design)
        steps = [each.step for each in self.problem.units.levels]
        return GroupIntegral(
            *kernels, data, counts, etas, points.scalars, columns, steps, factor
        ), own

    def refit(self, remaining: Floats) -> tuple[Any, Callable[[Floats, Any], Floats]]:
        """It keeps the priors, the encoding and the centring that all the rows gave.

        A group that has no row left is dropped, and its effects are drawn from their distribution.
        """
        problem, layout, rows = self.problem, self.problem.layout, np.flatnonzero(remaining)
        design = take_rows(problem.design, rows)
        if design.weights is not None:
            design = replace(design, options={**design.options, "weights": remaining[rows]})
        predictors = [replace(p, effects=tuple(map(present, p.effects))) for p in design.predictors]
        blocks, kept, end = [], [np.ones(len(problem.reporter.names), dtype=bool)], 0
        for block in layout.effect_blocks:
            levels = block.rows(predictors).levels
            effects = slice(end, end := end + len(block.columns) * len(levels))
            blocks.append(replace(block, levels=levels, effects=effects))
            kept += [np.isin(block.levels, levels)] * len(block.columns)
        stays = np.concatenate(kept)

        def whole(values: Floats, rng: np.random.Generator) -> Floats:
            flat = values.reshape(len(values), -1)
            drawn = new_effects(layout, problem.reporter.parameters(flat), None, rng)
            filled = np.vstack([flat[: len(kept[0])], *(np.concatenate(u) for u in drawn)])
            filled[stays] = flat
            return filled.reshape(-1, *values.shape[1:])

        fewer = replace(
            problem,
            design=replace(design, predictors=tuple(predictors)),
            observation=replace(
                problem.observation, layout=replace(layout, effect_blocks=tuple(blocks))
            ),
            saved=Saved(problem.priors, {"constant": problem.constant[stays]}),
        )
        return fewer, whole
