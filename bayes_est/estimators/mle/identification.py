"""Group sds and correlations that no data of this design could determine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import EffectBlock, LinearPredictor
from bayes_est.declarations.links import IDENTITY
from bayes_est.declarations.term import Effects
from bayes_est.formulas.records import INTERCEPT
from bayes_est.numerics.correlation import pairs
from bayes_est.tuned.model import TunedModel

SINGULAR = 1e-12
INVOLVED = 1e-5


@dataclass(frozen=True)
class Unidentified:
    parameters: list[int]
    directions: int
    """How many combinations of them leave the likelihood unchanged."""


def unidentified(problem: TunedModel) -> Unidentified:
    """The covariance of the predictors is linear in the terms' variances and covariances.

    Where that map is singular, a whole line of them fits equally well. An optimiser cannot be
    relied on to see this, since the line may meet the allowed values in a single point.
    """
    layout, found, directions = problem.layout, set[int](), 0
    for number, lp in enumerate(layout.predictors):
        terms = zip(layout.effect_blocks, problem.rows.terms, strict=True)
        own = [(block, term) for block, (_, term) in terms if block.predictor == number]
        if not own:
            continue
        residual = _residual(problem, lp)
        null = _null_space(problem, own, bool(residual))
        directions += null.shape[1]
        for direction in null.T:
            moves = np.split(direction, np.cumsum([len(s.columns) ** 2 for s, _ in own]))
            found.update(residual * int(abs(moves[-1].sum()) > INVOLVED))
            for (block, term), move in zip(own, moves, strict=False):
                found.update(_moved(block, _sizes(term, problem.rows.weights), move))
    return Unidentified(sorted(found - set(problem.choices.fixed)), directions)


def _residual(problem: TunedModel, lp: LinearPredictor) -> list[int]:
    """The parameters that would make up for an independent effect in each row."""
    layout, fixed = problem.layout, problem.choices.fixed
    if lp.source:
        return []
    single = problem.design.trials is not None and problem.design.trials.max() <= 1
    if single or problem.observation.support.kind in ("binary", "ordered"):
        # The link stands for a residual of fixed size, against which all else is measured.
        return [] if fixed else list(range(layout.size))
    normal = (layout.family.transformed or [layout.family])[0].least_squares
    scales = layout.with_role("scale")[lp.element :][:1] * (normal and layout.link is IDENTITY)
    return [at for at in scales if at not in fixed]


def _sizes(term: Effects, weights: Floats) -> Floats:
    squares = weights @ term.values**2 / weights.sum()
    sizes = np.sqrt(squares.reshape(len(term.columns), -1).sum(axis=1))
    return np.where(sizes > 0, sizes, 1.0)


def _cross_products(first: Effects, second: Effects) -> Floats:
    """``ZᵀZ`` between two blocks, as (columns, columns, pairs of levels that meet)."""
    if not (first.is_grouping and second.is_grouping):
        return np.array(
            [[(a.T @ b).toarray().ravel() for b in second.matrices] for a in first.matrices]
        )
    cell = np.unique(first.codes * len(second.levels) + second.codes, return_inverse=True)[1]
    return np.array([[np.bincount(cell, a * b) for b in second.values.T] for a in first.values.T])


def _null_space(
    problem: TunedModel, terms: list[tuple[EffectBlock, Effects]], residual: bool
) -> Floats:
    """Columns of changes to each term's covariance matrix, and last to the residual variance."""
    weights, fixed = problem.rows.weights, problem.choices.fixed
    root = np.sqrt(weights)[:, None]
    scaled = [replace(x, values=root * x.values / _sizes(x, weights)) for _, x in terms]
    blocks: list[list[Floats]] = [[np.zeros(0)] * len(terms) for _ in terms]
    for i, j in combinations_with_replacement(range(len(terms)), 2):
        sums = _cross_products(scaled[i], scaled[j])
        products = np.einsum("acn,bdn->abcd", sums, sums, optimize=sums.size > 1e4)
        blocks[i][j] = products.reshape(len(sums) ** 2, -1)
        blocks[j][i] = blocks[i][j].T
    squares = [x.values.T @ x.values if x.is_grouping else np.sum(x.values**2) for x in scaled]
    traces = np.concatenate(squares, axis=None)[None]
    gram = np.block([[np.block(blocks), traces.T], [traces, weights.sum()]])

    free, at = [], 0
    for block, _ in terms:
        width = len(block.columns)
        elements = [(k, k) for k in range(width)] + pairs(width)
        for place, (row, column) in enumerate(elements, start=block.sds.start):
            if place not in fixed:
                free.append(
                    np.isin(
                        range(len(gram)), [at + row * width + column, at + column * width + row]
                    )
                )
        at += width**2
    basis = np.reshape(free + [np.arange(len(gram)) == at] * residual, (-1, len(gram))).T.astype(
        float
    )
    products = basis.T @ gram @ basis
    sizes = np.sqrt(np.diag(products).clip(min=0))
    sizes = np.where(sizes > 1e-7 * sizes.max(initial=0.0), sizes, sizes.max(initial=0.0) or 1.0)
    strength, axes = np.linalg.eigh(products / np.outer(sizes, sizes))
    null = basis @ (axes[:, strength < SINGULAR] / sizes[:, None])
    return null / np.abs(null).max(axis=0, initial=0.0)


def _moved(block: EffectBlock, sizes: Floats, move: Floats) -> Iterator[int]:
    """The reported sds and correlations that a change of the standardised covariance moves."""
    width = len(sizes)
    back = np.array(block.uncentred(list(np.diag(1 / sizes))))
    back /= np.linalg.norm(back, axis=1, keepdims=True)
    moved = np.abs(back @ move.reshape(width, width) @ back.T) > INVOLVED
    yield from (block.sds.start + k for k in range(width) if moved[k, k])
    for at, (row, column) in enumerate(pairs(width), start=block.partials.start):
        if moved[row, column] or moved[row, row] or moved[column, column]:
            yield at


def unlimited_sds(problem: TunedModel) -> Iterator[str]:
    """Where each group has only successes or only failures, a larger sd always fits better."""
    layout, design = problem.layout, problem.design
    if not problem.has_rows or problem.observation.support.kind != "binary":
        return
    for block in (each for each in layout.effect_blocks if each.is_grouping):
        codes = block.rows(design.predictors).codes
        rows = np.bincount(codes, design.repeats)
        successes = np.bincount(codes, design.repeats * design.y[:, 0])
        alike = rows.max() > 1 and np.all((successes == 0) | (successes == rows))
        free = block.sds.start not in problem.choices.fixed
        if alike and free and block.columns[0] == INTERCEPT:
            yield layout.names[block.sds.start]
