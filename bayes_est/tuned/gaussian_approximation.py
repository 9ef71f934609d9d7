"""The Gaussian approximation of a multilevel likelihood, taken at the marginal posterior mode.

`engine.conditional` refactorises it at every gradient, so how much of it follows the sds depends
on the cost. In full, the effects and the coefficients all do. Otherwise the coefficients are
taken as given, and each level of a crossed grouping is treated on its own, with the rest of the
factorisation held at the mode. Either way the posterior is exact.
"""

from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.engine.cholesky import Cholesky
from bayes_est.engine.conditional import NOWHERE, Conditional
from bayes_est.engine.sparsity import Sparsity, ramps
from bayes_est.numerics.density import Density
from bayes_est.tuned.coordinates import Coordinates
from bayes_est.tuned.laplace import Local, Marginal, covariance_factor
from bayes_est.tuned.ordering import Ordering

UPDATES = 6_000
"""The most updates a gradient for the full factorisation."""
UPDATES_WITH_FEW_LEVELS = 100_000
FEW_LEVELS = 30
"""With fewer levels than this, the coefficients' spread depends strongly on the group sd."""


@dataclass(frozen=True)
class Mode:
    """The marginal posterior mode."""

    unmixed: Floats
    """The parameters as `conditional` sees them."""
    change: Floats
    """The same as `Marginal` sees them."""


def gaussian_approximation(
    marginal: Marginal, coordinates: Coordinates, prior: Density, mode: Mode, exact: bool
) -> Conditional:
    """`prior` is the log prior of the unmixed parameters. `exact` integrates effects out."""
    ordering, layout = marginal.ordering, marginal.rows.layout
    effects, local = marginal.at_mode(mode.change)
    coupled, free = _coupled(marginal, coordinates)
    full = _is_affordable(marginal, len(coupled))
    free *= full
    within, border, corner = _blocks(marginal, coordinates, local, effects, mode.unmixed, coupled)
    first, second, element = _prior_elements(marginal)

    pattern = _pattern(ordering, len(coupled), free, full)
    if not full and ordering.head < ordering.size:
        prior_values = np.zeros(len(within))
        prior_values[ordering.pattern.locate(first, second)] = _precisions(marginal, mode)[element]
        _freeze_tail(ordering, within, prior_values, border)

    column, row = pattern.keys // pattern.size, pattern.rows
    likelihood, constant = np.zeros((2, pattern.length))
    inner, edge = row < ordering.size, (row >= ordering.size) & (column < ordering.size)
    last = column >= ordering.size
    in_corner = column[last] - ordering.size, row[last] - ordering.size
    likelihood[inner] = within[ordering.pattern.locate(column[inner], row[inner])]
    likelihood[edge] = border[column[edge], row[edge] - ordering.size]
    likelihood[last] = corner[in_corner]
    if free:
        constant[last] = _prior_corner(prior, mode.unmixed, coupled, free)[in_corner]

    integrated = (ordering.size if full else ordering.head) * exact
    sampled = ordering.size - integrated
    sources = np.concatenate([np.full(integrated, NOWHERE), layout.size + np.arange(sampled)])
    scale = layout.with_role("scale") if exact else []
    return Conditional(
        pattern,
        likelihood,
        constant,
        scale[0] if scale else NOWHERE,
        float(mode.change[scale[0]]) if scale else 1.0,
        np.array(
            [
                (s.sds.start, len(s.columns), len(s.levels), layout.size + s.effects.start)
                for s in layout.effect_blocks
            ]
        ),
        np.column_stack([pattern.locate(first, second), element]),
        np.concatenate([sources, coupled]),
        np.concatenate([layout.size + ordering.effects, coupled]),
        layout.size,
        sampled,
    )


def _coupled(marginal: Marginal, coordinates: Coordinates) -> tuple[Integers, int]:
    """The parameters that shift the effects' means, and how many of the first can be solved for."""
    layout = marginal.rows.layout
    places = np.arange(layout.size)
    own = np.concatenate([places[layout.predictors[k].at] for k in marginal.random])
    thresholds = np.array(layout.with_role("thresholds"), dtype=np.int64)
    solvable = coordinates.ranges.unbounded[own] & (len(thresholds) == 0)
    return np.concatenate([own[solvable], own[~solvable], thresholds]), int(solvable.sum())


def _is_affordable(marginal: Marginal, coupled: int) -> bool:
    ordering = marginal.ordering
    rest = np.arange(ordering.size - ordering.head + coupled) + 1.0
    heights = np.concatenate([np.diff(ordering.pattern.starts) + coupled, rest])
    fewest = min(len(block.levels) for block in marginal.rows.layout.effect_blocks)
    return heights @ heights / 2 <= (UPDATES if fewest >= FEW_LEVELS else UPDATES_WITH_FEW_LEVELS)


def _blocks(
    marginal: Marginal,
    coordinates: Coordinates,
    local: Local,
    effects: Floats,
    unmixed: Floats,
    coupled: Integers,
) -> tuple[Floats, Floats, Floats]:
    """A among the effects; then [A, b] in the effects' rows and in the coupled parameters'."""
    ordering, rows, layout = marginal.ordering, marginal.rows, marginal.rows.layout
    mix = coordinates.mix[:, coupled]
    border, corner = np.zeros((ordering.size, len(coupled) + 1)), 0.0
    thresholds = [scalar for scalar in layout.scalars if scalar.parameter.role == "thresholds"]
    for k, lp in enumerate(marginal.random):
        weight = np.maximum(-local.first[k, lp], 0)
        x = rows.matrices[lp] @ mix[layout.predictors[lp].at]
        weighted = weight[:, None] * x
        for scalar in thresholds:
            argument = len(layout.predictors) + layout.scalars.index(scalar)
            weighted -= np.outer(local.first[k, argument], mix[scalar.at])
        z = ordering.transposed(ordering.values * (ordering.predictors == lp)[:, None])
        linear = local.score[lp] + weight * (z.T @ effects) + weighted @ unmixed[coupled]
        joined = np.column_stack([weighted, linear])
        border += z @ joined
        corner = corner + x.T @ joined
    within = ordering.cross_products(ordering.values, marginal.curvature(local, convex=True))
    return within, border, np.asarray(corner)


def _pattern(ordering: Ordering, coupled: int, free: int, full: bool) -> Sparsity:
    size, head, effects = ordering.size + coupled + 1, ordering.head, ordering.size
    column, row = ordering.keys
    kept = (
        column < head
        if full
        else (column < head) | (ordering.blocks[column] == ordering.blocks[row])
    )
    columns = np.arange(effects + free)
    # From this row on, each column is dense.
    dense_from = np.where((columns >= head) & full, columns, effects)
    heights = size - dense_from
    dense = np.repeat(columns * size + dense_from, heights) + ramps(heights)
    keys = np.sort(np.concatenate([(column * size + row)[kept], dense]))
    owner = np.zeros(size, dtype=np.int64)
    if not full:
        owner[:effects] = ordering.blocks
    return Sparsity(size, keys, len(columns), owner)


def _prior_elements(marginal: Marginal) -> tuple[Integers, Integers, Integers]:
    """Pairs of variables, and the element of the terms' precision matrices that each pair takes."""
    variable = np.argsort(marginal.ordering.effects)
    parts, at = [], 0
    for block in marginal.rows.layout.effect_blocks:
        width = len(block.columns)
        by_column = variable[block.effects].reshape(width, -1)
        a, b = np.triu_indices(width)
        element = np.broadcast_to((at + a * width + b)[:, None], by_column[a].shape)
        parts.append(np.stack([by_column[a], by_column[b], element]).reshape(3, -1))
        at += width**2
    first, second, element = np.hstack(parts)
    return first, second, element


def _precisions(marginal: Marginal, mode: Mode) -> Floats:
    inverses = [
        np.linalg.inv(
            covariance_factor(mode.change[s.sds, None], mode.change[s.partials, None])[..., 0]
        )
        for s in marginal.rows.layout.effect_blocks
    ]
    return np.concatenate([(inverse.T @ inverse).ravel() for inverse in inverses])


def _freeze_tail(ordering: Ordering, within: Floats, prior: Floats, border: Floats) -> None:
    """Replace the tail's part of A and b by what is left once the head is eliminated at the mode.

    The border is set so that each level's conditional mean is right there, even though the
    levels' dependence on each other is dropped.
    """
    head, split = ordering.head, ordering.pattern.starts[-1]
    cholesky = Cholesky(ordering.pattern, within + prior)
    means = np.column_stack([cholesky.solve(column)[head:] for column in border.T])
    blocks = ordering.blocks[head:]
    lower = np.tril(cholesky.schur) * (blocks[:, None] == blocks)
    border[head:] = lower @ means + np.tril(lower, -1).T @ means
    within[split:] = lower.ravel(order="F") - prior[split:]


def _prior_corner(prior: Density, unmixed: Floats, coupled: Integers, free: int) -> Floats:
    """[A, b] of the solvable coefficients' prior, from differences of its gradient."""
    own, step = coupled[:free], 1e-4
    slope = prior(unmixed)[1][own]
    moved = unmixed + step * np.eye(len(unmixed))[own]
    hessian = np.array([prior(point)[1][own] - slope for point in moved]) / step
    strength, axes = np.linalg.eigh(-(hessian + hessian.T) / 2)
    precision = (axes * np.maximum(strength, 1e-10)) @ axes.T
    corner = np.zeros((free, len(coupled) + 1))
    corner[:, :free], corner[:, -1] = precision, slope + precision @ unmixed[own]
    return corner
