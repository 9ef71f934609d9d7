"""Several modes of one posterior: which of them matter, and where a formula model's may hide."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import null_space

from bayes_est.arrays import Floats
from bayes_est.declare.priors import Prior
from bayes_est.engine.probe import Probe
from bayes_est.estimators.optimise import Optimum, maximise

if TYPE_CHECKING:
    from bayes_est.problem.formula import FormulaProblem

type Objective = Callable[[Floats], tuple[float, Floats]]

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
    """The modes of a density on `problem.coordinates`, or where the search failed.

    When a coefficient's prior disagrees with the data, the posterior can side with either: it can
    follow the data, or follow the prior and put the misfit down to a large sd. A search from the
    data's side would never see the second.
    """
    coordinates = problem.coordinates
    steps = np.diag(coordinates.steps)
    first = maximise(f, start, steps, tolerance=ROUGHLY)
    chosen = [at for at in problem.choices.priors if at < problem.layout.slots[-1].at.stop]
    if not chosen or not is_regular(first):
        return [first]

    values = problem.values_at(first.x)
    peaks = {at: _peak(problem.priors[at].prior, values[at]) for at in chosen}
    conflicts = sorted(
        (at for at in chosen if peaks[at][1] > CONFLICT), key=lambda at: -peaks[at][1]
    )
    sets = [[at] for at in conflicts[:MOST_RIVALS]] + [conflicts] * (len(conflicts) > 1)
    probe, found = Probe(lambda foot: coordinates.stack(foot, False), len(values)), [first]
    for held in sets:
        moved = values.copy()
        moved[held] = [peaks[at][0] + 1e-6 * (values[at] - peaks[at][0]) for at in held]
        if np.isfinite(x := coordinates.locate(moved)).all():
            rows = probe.jacobian(x)[held] @ steps
            others = steps @ null_space(rows / np.linalg.norm(rows, axis=1, keepdims=True))
            x = maximise(f, x, others, tolerance=ROUGHLY).x
            found.append(maximise(f, x, steps, tolerance=ROUGHLY))
    return modes_that_matter(found)


def _peak(prior: Prior, value: float) -> tuple[float, float]:
    """Roughly where a prior is highest, and by how much its log density there exceeds the value's.

    A prior's centre is among its arguments, or is zero.
    """
    points = np.array([value, 0.0, *prior.arguments.values()])
    heights = np.nan_to_num(prior.log_density(points), nan=-np.inf, posinf=-np.inf)
    return float(points[np.argmax(heights)]), float(heights.max() - heights[0])
