"""The modes of a user's hierarchical model, whose joint density has no mode that means anything.

Given its scales the rest is close to normal, so Laplace's method integrates it out at each rung of
a ladder of scales. A maximum of that profile stands for a mode.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.modes.search import ROUGHLY, Search, is_regular
from bayes_est.modes.weights import log_mass
from bayes_est.numerics.optimise import Optimum, maximise

STEP = 0.6
"""Between rungs, in the scale's logarithm."""
MOST_RUNGS = 18
MOST_SCALES = 4
VALLEY = 0.5


def profile_modes(search: Search, scales: Integers, prior: Floats) -> list[Optimum]:
    """The modes, if there are several. `scales` are coordinates of x, and `prior` its draws."""
    scales = scales[:MOST_SCALES]
    others = np.delete(search.basis, scales, axis=1)
    tops = np.quantile(prior[:, scales], 0.95, axis=0) + STEP
    start = search.origin.copy()
    for moved in [scales, *scales[:, None][: len(scales) * (len(scales) > 1)]]:
        rungs = tops[np.isin(scales, moved)] - STEP * np.arange(MOST_RUNGS)[:, None]
        down = list(_profile(search, start, others, moved, rungs))
        masses = _masses(down)
        if np.nanmax(np.diff(masses, 2), initial=0.0) > 1:
            # The rest can have two modes at one scale, so the way back may take another branch.
            x = next((each.x for each in down[::-1] if is_regular(each)), start)
            up = list(_profile(search, x, others, moved, rungs[::-1]))[::-1]
            down = [up[k] if gain > 0 else down[k] for k, gain in enumerate(_masses(up) - masses)]
            masses = _masses(down)
        if len(maxima := _maxima(masses)) > 1:
            return [_as_mode(down, masses, at, scales, moved) for at in maxima]
        start = down[maxima[0]].x if maxima else start
    return []


def _profile(
    search: Search, x: Floats, others: Floats, moved: Integers, rungs: Floats
) -> Iterator[Optimum]:
    for rung in rungs:
        x = x.copy()
        x[moved] = rung
        yield (found := maximise(search.f, x, others, tolerance=ROUGHLY))
        x = found.x if is_regular(found) else x


def _masses(profile: Sequence[Optimum]) -> Floats:
    def mass(each: Optimum) -> float:
        return each.value + np.linalg.slogdet(each.root[each.basis.any(axis=1)])[1]

    return np.array([mass(each) if is_regular(each) else np.nan for each in profile])


def _maxima(masses: Floats) -> list[int]:
    """The rungs that are the highest between valleys, the highest first."""
    found: list[int] = []
    for at in np.argsort(-masses)[: np.isfinite(masses).sum()]:
        dips = (np.nanmin(masses[min(at, k) : max(at, k) + 1]) for k in found)
        if all(dip < masses[at] - VALLEY for dip in dips):
            found.append(int(at))
    return found


def _as_mode(
    profile: Sequence[Optimum], masses: Floats, at: int, scales: Integers, moved: Integers
) -> Optimum:
    """A parabola through the neighbouring rungs gives the mode's mass and its width."""
    top, width, mass = profile[at], STEP, masses[at]
    if 0 < at < len(masses) - 1 and (bend := -np.diff(masses[at - 1 : at + 2], 2)[0]) > 1:
        width = STEP / np.sqrt(bend)
        mass += (masses[at + 1] - masses[at - 1]) ** 2 / (8 * bend)
    own = np.eye(len(top.x))[:, scales] * np.where(np.isin(scales, moved), width, STEP / 3)
    mode = replace(top, root=np.hstack([top.root, own]), value=0.0)
    return replace(mode, value=mass + np.log(width) - log_mass(mode))
