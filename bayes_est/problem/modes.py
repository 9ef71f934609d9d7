"""Several modes of one posterior: which of them matter, and where a formula model's may hide."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import null_space

from bayes_est.arrays import Floats
from bayes_est.declare.priors import Prior
from bayes_est.estimators.optimise import Optimum, maximise
from bayes_est.estimators.optimise_steps import Objective
from bayes_est.problem.coordinates import Coordinates

if TYPE_CHECKING:
    from bayes_est.problem.formula import FormulaProblem

type Detour = tuple[Floats, list[int]]
"""Values of the parameters to search from, and which of them to hold at first."""

ROUGHLY = 1e-2
"""The gain in log density that a mode for whitening may leave."""
MINOR = 1e-3
"""A mode is left out when it would move the mean by less than this share of an sd."""
CONFLICT = 3.0
"""A prior is in conflict with a mode when its log density there is this far below its peak."""
MOST_RIVALS = 6


def is_regular(mode: Optimum) -> bool:
    return mode.converged and not mode.flat.size


def modes_that_matter(found: Iterable[Optimum]) -> list[Optimum]:
    """The distinct regular modes that could move the posterior mean, the heaviest first."""
    kept: list[Optimum] = []
    for mode in sorted(filter(is_regular, found), key=_log_mass, reverse=True):
        distances = [np.linalg.norm(np.linalg.solve(k.root, mode.x - k.x)) for k in kept]
        pull = np.exp(_log_mass(mode) - _log_mass(kept[0])) * distances[0] if kept else np.inf
        if pull > MINOR and min(distances, default=np.inf) > 1:
            kept.append(mode)
    return kept


def _log_mass(mode: Optimum) -> float:
    return mode.value + np.linalg.slogdet(mode.root)[1]


def towards(
    logp: Callable[[Floats], float], origin: Floats, step: Floats, floor: float = -np.inf
) -> Floats:
    """The step from the origin, halved until the log density is above the floor."""
    for _ in range(40):
        if logp(origin + step) > floor:
            return origin + step
        step = step / 2
    return origin


def find_modes(problem: FormulaProblem, f: Objective, start: Floats) -> list[Optimum]:
    """The modes of a posterior on `problem.coordinates`, or else where the search failed."""
    coordinates = problem.coordinates
    first = maximise(f, start, np.diag(coordinates.steps), tolerance=ROUGHLY)
    if not is_regular(first):
        return [first]
    values = problem.values_at(first.x)
    detours = [*_to_the_priors(problem, values), *_to_heavy_tails(problem, values)]
    detours += _to_the_mle(problem, values)
    return modes_that_matter([first, *(_by_way_of(f, coordinates, *each) for each in detours)])


def highest_maximum(
    problem: FormulaProblem, f: Objective, coordinates: Coordinates, start: Floats, **options: float
) -> Optimum:
    """Maximise a likelihood, looking for a higher peak where the family can have several."""
    steps = np.diag(coordinates.steps)
    best = maximise(f, start, steps, **options)
    for detour in _to_heavy_tails(
        problem, coordinates.probe(coordinates.start) + coordinates.origin
    ):
        rival = _by_way_of(f, coordinates, *detour)
        if rival.converged and (rival.value > best.value + ROUGHLY or not best.converged):
            best = maximise(f, rival.x, steps, **options)
    return best


def _by_way_of(f: Objective, coordinates: Coordinates, values: Floats, held: list[int]) -> Optimum:
    """Climb from some values, with a few parameters held there until the rest have settled."""
    x, steps = coordinates.locate(values), np.diag(coordinates.steps)
    if not np.isfinite(x).all():
        x = coordinates.start
    elif held:
        rows = coordinates.probe.jacobian(x)[held] @ steps
        others = steps @ null_space(rows / np.linalg.norm(rows, axis=1, keepdims=True))
        x = maximise(f, x, others, tolerance=ROUGHLY).x
    return maximise(f, x, steps, tolerance=ROUGHLY)


def _to_the_priors(problem: FormulaProblem, values: Floats) -> Iterator[Detour]:
    """When a coefficient's prior disagrees with the data, the posterior can side with either.

    It can follow the data, or follow the prior and put the misfit down to a large sd. A search
    from the data's side would never see the second.
    """
    chosen = problem.choices.priors
    peaks = {
        at: _peak(chosen[at], values[at]) for at in chosen if at < problem.layout.slots[-1].at.stop
    }
    conflicts = sorted(
        (at for at in peaks if peaks[at][1] > CONFLICT), key=lambda at: -peaks[at][1]
    )
    for held in [[at] for at in conflicts[:MOST_RIVALS]] + [conflicts] * (len(conflicts) > 1):
        moved = values.copy()
        moved[held] = [peaks[at][0] + 1e-6 * (values[at] - peaks[at][0]) for at in held]
        yield moved, held


def _to_the_mle(problem: FormulaProblem, values: Floats) -> Iterator[Detour]:
    """Slopes that vary about a distant zero need a correlation near ±1, behind a thin ridge."""
    if problem.without_priors is problem:
        return
    with np.errstate(all="ignore"):
        found = problem.reporter.parameters(problem.mle(0.95).table[["mle"]].to_numpy())[:, 0]
    found = np.where(np.isfinite(found), found, values)
    for spread in problem.layout.spreads:
        found[spread.sds] = np.maximum(found[spread.sds], 1e-3 * values[spread.sds])
        found[spread.partials] = np.clip(found[spread.partials], -1 + 1e-9, 1 - 1e-9)
    yield found, []


def _to_heavy_tails(problem: FormulaProblem, values: Floats) -> Iterator[Detour]:
    """A family with a shape beside its scale can cover all the rows, or treat many as outliers.

    Least squares leads to the first. The second is sought with the shape held small, from above
    and from below.
    """
    layout, roles = problem.layout, {parameter.role for parameter in problem.family.parameters[1:]}
    if not {"scale", "plain"} <= roles:
        return
    held = [at for at in layout.with_role("plain") if at not in problem.choices.fixed]
    for side in (1, -1):
        moved = values.copy()
        moved[held] = problem.units.start[held] / 10
        if layout.slots[0].has_intercept and 0 not in problem.choices.fixed:
            moved[0] += side * problem.units.levels[0].step
        yield moved, held


def _peak(prior: Prior, value: float) -> tuple[float, float]:
    """Roughly where a prior is highest, and by how much its log density there exceeds the value's.

    A prior's centre is among its arguments, or is zero.
    """
    points = np.array([value, 0.0, *prior.arguments.values()])
    heights = np.nan_to_num(prior.log_density(points), nan=-np.inf, posinf=-np.inf)
    return float(points[np.argmax(heights)]), float(heights.max() - heights[0])
