"""The search of a user's own model, of whose structure nothing is known.

It climbs from draws of the prior, and sweeps each coordinate across its prior with the others held
at a mode. While that keeps turning up new modes it goes on, within a budget of gradients.
"""

from collections.abc import Callable

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.modes.search import Search, towards
from bayes_est.numerics.optimise import Optimum

FIRST_STARTS = 12
RIDGE_WIDTHS = (10, 30, 30, 100, 100, 300)
"""Further starts lie so many posterior sds from the highest mode."""
BATCH = 32
"""The search ends once so many starts in a row find nothing new."""
MOST_SWEPT = 40
FIRST_POINTS = 32
MOST_POINTS = 6000
"""Of one sweep, at first and once it has been refined where it is rugged."""
MOST_CLIMBED = 6
"""The most maxima of one sweep to climb from."""
MOST_GRADIENTS = 40_000
WORK = 1e8
"""Gradients × observations, which lowers the budget of a large model."""


def budget_for(observations: int, size: int) -> int:
    fewest, most = 30 * size + 2000, 30 * size + MOST_GRADIENTS
    return int(np.clip(WORK / (observations + size**2), fewest, most))


def explore(search: Search, draws: Callable[[int], Floats], reach: Floats, budget: int) -> None:
    """Look for further maxima.

    `draws` gives so many points across the prior, always the same. `reach` is the longest sane move
    of each coordinate from a mode.
    """
    searched, rng = search.basis.any(axis=1), np.random.default_rng(0)
    origin = search.first.x if search.first.converged else draws(1)[0]

    def visit(x: Floats) -> None:
        if search.gradients < budget:
            step = np.where(searched, x - origin, 0.0)
            search.visit(towards(lambda x: search.f(x)[0], origin, step))

    for x in draws(3):
        visit(x)
    if not search.maxima:
        return  # Around a funnel every climb runs on without end.
    for x in draws(FIRST_STARTS)[3:]:
        visit(x)
    # A vague prior knows nothing of the ridge that the data leave, as when x is a calendar year.
    ridge = search.highest
    for width in RIDGE_WIDTHS:
        move = np.clip(width * ridge.root @ rng.normal(size=ridge.root.shape[1]), -reach, reach)
        visit(ridge.x + move)
        visit(ridge.x - move)
    swept: list[Optimum] = []
    used, known = FIRST_STARTS, 1
    while search.gradients < budget:
        highest = sorted(search.maxima, key=lambda each: -each.value)[:3]
        if fresh := [each for each in highest if not any(each is done for done in swept)]:
            swept.append(fresh[0])
            prior = draws(max(used, 2 * FIRST_POINTS))
            for k in np.flatnonzero(searched)[:MOST_SWEPT]:
                room = min(MOST_POINTS, (budget - search.gradients) // 4)
                for x in _sweep(search, fresh[0].x, k, prior[:, k], room):
                    visit(x)
        if len(search.heights) == known:
            return
        known, used = len(search.heights), used + BATCH
        for x in draws(used)[-BATCH:]:
            # Under vague priors, a start that keeps part of a good fit is far more likely to help.
            keeps = rng.random(len(x)) < rng.choice([0.0, 0.6])
            visit(np.where(keeps, search.highest.x, x))


def _sweep(search: Search, mode: Floats, k: int, prior: Floats, room: int) -> list[Floats]:
    """The highest other maxima along one coordinate, searched closely where it is rough."""
    if room < FIRST_POINTS or not np.ptp(prior):
        return []

    def along(points: Floats) -> Floats:
        found = (search.f(np.where(np.arange(len(mode)) == k, t, mode)) for t in points)
        return np.column_stack([points, [(value, slope[k]) for value, slope in found]])

    inner = np.quantile(prior, np.linspace(0, 1, FIRST_POINTS - 6))
    beyond = np.ptp(prior) * np.array([0.1, 0.25, 0.5])
    table = along(np.unique([*inner, *inner[0] - beyond, *inner[-1] + beyond]))
    with np.errstate(all="ignore"):
        while len(_maxima(table, mode[k])) and len(rough := _rough(table)[: room - len(table)]):
            table = np.vstack([table, along((table[rough, 0] + table[rough + 1, 0]) / 2)])
            table = table[np.argsort(table[:, 0], kind="stable")]
        maxima = _maxima(table, mode[k])
    return [np.where(np.arange(len(mode)) == k, t, mode) for t in table[maxima[:MOST_CLIMBED], 0]]


def _maxima(table: Floats, known: float) -> Integers:
    """The higher end of each interval with a maximum other than the known one, highest first."""
    t, value, slope = table.T
    rise = np.diff(value)
    rises, falls = slope[:-1] > 0, slope[1:] < 0
    holds = (rises & (falls | (rise < -1e-6))) | (falls & (rise > 1e-6))
    holds &= np.isfinite(rise) & ~((t[:-1] <= known) & (known <= t[1:]))
    ends = np.unique(np.flatnonzero(holds) + (rise[holds] > 0))
    return ends[np.argsort(-value[ends], kind="stable")]


def _rough(table: Floats) -> Integers:
    """The intervals, widest first, whose ends do not fit one smooth curve, and their neighbours."""
    t, value, slope = table.T
    width = np.diff(t)
    before, after = slope[:-1] * width, slope[1:] * width
    misfit = np.abs(np.diff(value) - (before + after) / 2)
    rough = np.isfinite(misfit) & (misfit > 0.05 + 0.2 * (np.abs(before) + np.abs(after)))
    at = np.flatnonzero(np.convolve(rough, np.ones(3), "same") * (width > 1e-7 * np.ptp(t)))
    return at[np.argsort(-width[at], kind="stable")]
