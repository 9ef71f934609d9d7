"""The weighted average of an estimand, or of its slope, over the rows of each cell."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.assembly.parameter_draws import Points
from bayes_est.declarations.term import Effects
from bayes_est.formulas.fitted_rows import option_columns
from bayes_est.formulas.records import Predictor, options_at
from bayes_est.models import OPTIONS
from bayes_est.prediction.estimand import Estimand
from bayes_est.prediction.population import Population, distinct
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import in_threads

type Predictors = Sequence[Predictor]


@dataclass(frozen=True)
class Arrays:
    """The design of some rows, or its derivative."""

    predictors: Predictors
    """Without the terms that are integrated out of every row."""
    loadings: Mapping[int, Floats]
    """For each block, the products of a row's values that are integrated out. Their product with
    the block's flattened covariance is a variance."""

    def columns(self) -> Iterator[np.ndarray]:
        for each in self.predictors:
            arrays = [each.matrix, *(x for term in each.effects for x in (term.codes, term.values))]
            arrays += [array for part in each.nonlinear for array in part.arrays.values()]
            for array in arrays + [each.offset] * (each.offset is not None):
                yield from np.reshape(array, (len(each.matrix), -1)).T
        yield from (column for each in self.loadings.values() for column in each.T)

    def take(self, rows: Any) -> Arrays:
        loadings = {number: each[rows] for number, each in self.loadings.items()}
        return Arrays([each.take(rows) for each in self.predictors], loadings)


@dataclass(frozen=True)
class Average:
    """Distinct rows in the order of their cells, with weights that sum to 1 in each."""

    estimand: Estimand
    design: Arrays
    rate: Arrays | None
    options: Mapping[str, Floats]
    weights: Floats
    cells: Integers
    empty: Mask
    """The cells that have no weight."""
    unseen: Mapping[int, int]
    """How many new groups the blocks have."""

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return sum(map(len, self.design.columns()))

    def __call__(self, points: Points, drawn: bool) -> Floats:
        """(cells, outcomes, m). At the posterior's own draws, new groups' effects are drawn too."""
        estimand, layout = self.estimand, points.layout
        points = _with_new_groups(estimand, points, self.unseen, drawn)
        covariances = {}
        for number in () if drawn and self.unseen else self.design.loadings:
            factor = np.array(layout.effect_blocks[number].factor(points.parameters))
            covariances[number] = np.einsum("ikm,jkm->ijm", factor, factor).reshape(
                -1, points.count
            )

        def chunk(part: slice) -> tuple[slice, list[Floats]]:
            cells, weights = self.cells[part], self.weights[part]
            own = weights[None] if cells[0] == cells[-1] else _by_cell(weights, cells - cells[0])
            found = self._rows(points, covariances, part)
            return slice(cells[0], cells[-1] + 1), [own @ each for each in found]

        total = np.zeros((len(self.empty), estimand.width, points.count))
        fit, parts = estimand.fit, list(points.chunks(len(self.cells)))
        with Progress(drawn and fit.settings.progress, "Averaging", "parts") as progress:
            progress.expect(len(parts))
            for cells, sums in in_threads(chunk, parts, fit.threads):
                total[cells] += np.stack(sums, axis=1)
                progress.advance(1)
        total[self.empty] = np.nan
        return total

    def _rows(self, points: Points, covariances: Mapping[int, Floats], part: slice) -> list[Floats]:
        def variances(arrays: Arrays) -> dict[int, Floats]:
            found: dict[int, Any] = {}
            for number, covariance in covariances.items():
                at, own = (
                    points.layout.effect_blocks[number].predictor,
                    arrays.loadings[number][part],
                )
                found[at] = (
                    found.get(at, 0) + (own[:1] if (own == own[0]).all() else own) @ covariance
                )
            return found

        etas, options = points.etas(self.design.predictors, part), options_at(self.options, part)
        sds = {at: np.sqrt(np.abs(each)) for at, each in variances(self.design).items()}
        integral = partial(self.estimand.integral, points=points, options=options, near=sds)
        if self.rate is None:
            return integral(etas, sds)
        rates = points.etas(self.rate.predictors, part)
        rates += [np.where(sds[k] > 0, x / sds[k], 0) for k, x in variances(self.rate).items()]
        return _slopes(
            lambda x: integral(x[: len(etas)], dict(zip(sds, x[len(etas) :], strict=True))),
            [*etas, *sds.values()],
            rates,
        )


def _slopes(
    function: Callable[[list[Floats]], list[Floats]], at: list[Floats], rates: list[Floats]
) -> list[Floats]:
    """The derivative of a smooth function as its arguments move, by steps small on their scale."""

    def step(x: Floats) -> Any:
        return 1e-5 if -100 < x.min() <= x.max() < 100 else 1e-5 + 1e-7 * np.abs(x)

    paces = (np.abs(rate) / step(x) for x, rate in zip(at, rates, strict=True))
    pace = reduce(np.maximum, paces, np.finfo(float).tiny)
    moves = [rate / pace for rate in rates]
    behind, ahead = (function(list(map(move, at, moves))) for move in (np.subtract, np.add))
    return [(high - low) * (pace / 2) for low, high in zip(behind, ahead, strict=True)]


@dataclass(frozen=True)
class LinearAverage:
    """The average of a linear predictor is the predictor of the average row."""

    estimand: Estimand
    predictors: Predictors
    matrices: Mapping[int, Sequence[Any]]
    """For each block, the average of Z for each of a level's effects."""
    empty: Mask
    unseen: Mapping[int, int]
    size = 0

    def __call__(self, points: Points, drawn: bool) -> Floats:
        points = _with_new_groups(self.estimand, points, self.unseen, drawn)
        etas = points.layout.etas(self.predictors, points.parameters)
        for number, by_column in self.matrices.items():
            for z, effects in zip(by_column, points.effects[number], strict=True):
                etas[points.layout.effect_blocks[number].predictor] += z @ effects
        total = np.stack([etas[at] for at in self.estimand.linear or ()], axis=1)
        total[self.empty] = np.nan
        return total


def average_of(
    estimand: Estimand,
    population: Population,
    predictors: Predictors,
    derivative: Predictors | None = None,
    among: Mask | bool = True,
) -> Average | LinearAverage:
    """The average over a population's rows, or those `among` them, whose design is `predictors`."""
    weights, cells = population.weights * among, population.cells
    totals = np.bincount(cells, weights)
    weights, empty = weights / np.where(totals > 0, totals, 1)[cells], totals == 0
    blocks, unseen = estimand.problem.layout.effect_blocks, {}
    for number in estimand.grouped if estimand.groups == "own" else ():
        term = blocks[number].rows(predictors)
        if (count := int(term.codes.max()) + 1 - len(term.levels)) > 0:
            unseen[number] = count
    design = _arrays(estimand, predictors, predictors, unseen)
    rate = None if derivative is None else _arrays(estimand, derivative, predictors, unseen)

    if estimand.linear is not None and not any(each.nonlinear for each in predictors):
        share, own, matrices = _by_cell(weights, cells), (rate or design).predictors, {}
        for number, block in enumerate(blocks):
            if term := block.rows(own):
                term = replace(term, levels=range(len(term.levels) + unseen.get(number, 0)))
                matrices[number] = [share @ z for z in term.matrices]
        means = [
            replace(x, matrix=share @ x.matrix, effects=())
            if x.offset is None
            else replace(x, matrix=share @ x.matrix, effects=(), offset=share @ x.offset)
            for x in own
        ]
        return LinearAverage(estimand, means, matrices, empty, unseen)

    roles = estimand.problem.design.encoding.specification.roles
    options = option_columns(population.table, {x: roles[x] for x in roles if OPTIONS[x].replaces})
    columns = [cells, *design.columns(), *(rate.columns() if rate else ()), *options.values()]
    first, sets = distinct(columns, len(cells))
    weights = np.bincount(sets, weights)
    rows, weights = first[weights > 0], weights[weights > 0]
    options = {name: column[rows] for name, column in options.items()}
    design, rate = design.take(rows), rate and rate.take(rows)
    return Average(estimand, design, rate, options, weights, cells[rows], empty, unseen)


def _arrays(
    estimand: Estimand, predictors: Predictors, base: Predictors, unseen: Mapping[int, int]
) -> Arrays:
    """Of the design `base`, or of its derivative, whose loadings give half a variance's slope."""
    blocks, whole = estimand.problem.layout.effect_blocks, estimand.groups == "average"
    numbers = estimand.grouped if whole else unseen
    terms = {number: blocks[number].rows(predictors) for number in numbers}
    loadings = {k: _loadings(terms[k], blocks[k].rows(base), whole) for k in numbers}
    gone = [id(term) for term in terms.values() if whole]
    kept = [
        replace(x, effects=tuple(t for t in x.effects if id(t) not in gone)) for x in predictors
    ]
    return Arrays(kept, loadings)


def _loadings(term: Effects, base: Effects, whole: bool) -> Floats:
    rows, new = len(term.codes), whole | (term.codes >= len(term.levels))
    values = term.values * new.reshape(rows, -1)
    if term.is_grouping:
        return (values[:, :, None] * base.values[:, None, :]).reshape(rows, -1)
    levels: Any = range(int(term.codes.max()) + 1)
    first, second = (
        replace(term, values=x, levels=levels).matrices[0] for x in (values, base.values)
    )
    for each in (first, second):
        each.sum_duplicates()  # A row may belong to one level twice.
    return first.multiply(second).sum(axis=1)[:, None]


def _with_new_groups(
    estimand: Estimand, points: Points, unseen: Mapping[int, int], drawn: bool
) -> Points:
    """The same draws for each design, so that they cancel in a contrast as they should."""
    effects, rng = list(points.effects), estimand.fit.generator("new groups")
    for number, count in unseen.items():
        block = points.layout.effect_blocks[number]
        shape = len(block.columns), count, points.count
        new = block.scaled(points.parameters, rng.normal(size=shape)) if drawn else np.zeros(shape)
        effects[number] = np.concatenate([effects[number], new], axis=1)
    return replace(points, effects=effects)


def _by_cell(weights: Floats, cells: Integers) -> sparse.csr_array:
    """(cells, rows), for rows in the order of their cells."""
    starts = np.searchsorted(cells, np.arange(cells[-1] + 2))
    return sparse.csr_array((weights, np.arange(len(cells)), starts))
