"""Shoulders: where a group sd's tail drags the coefficients far off, without making a second mode.

Chains go there too rarely for their errors to show it. So each shoulder is folded in as a mode is.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.modes.search import ROUGHLY, Search, is_regular
from bayes_est.modes.weights import MINOR, log_mass
from bayes_est.numerics.optimise import Optimum, maximise

WIDTH = 0.3
"""Of a shoulder in the sd's logarithm, so that the rungs of a scan overlap."""
DRAGGED = 2.5
"""How many sds the coefficients must have moved."""
EXCESS = 2.0
"""By how much the log density must exceed that of the normal about each mode."""
DEEPEST = 14.0
MOST_SHOULDERS = 4


def shoulders(
    search: Search, modes: Sequence[Optimum], rungs: Iterable[tuple[int, Floats]], coefficients: int
) -> tuple[Optimum, ...]:
    """Each rung is the coordinate of an sd, and a point near the top of its profile.

    The first coordinates are those of the `coefficients`.
    """
    found, main = list[Optimum](), modes[0]
    factor = np.linalg.qr(main.root[:coefficients].T, mode="r").T
    for k, x in rungs:
        dragged = np.linalg.norm(np.linalg.solve(factor, (x - main.x)[:coefficients]))
        if dragged < DRAGGED or (value := search.f(x)[0]) < main.value - DEEPEST:
            continue
        expected = max(m.value - _distance(m, x) ** 2 / 2 for m in (*modes, *found))
        if value < expected + EXCESS or len(found) == MOST_SHOULDERS:
            continue
        top = maximise(search.f, x, np.delete(search.basis, k, axis=1), tolerance=ROUGHLY)
        if is_regular(top) and abs(top.x[k] - main.x[k]) > WIDTH:
            ridge = WIDTH * (top.x - main.x) / abs(top.x[k] - main.x[k])
            shoulder = replace(top, root=np.column_stack([top.root, ridge]))
            if np.exp(log_mass(shoulder) - log_mass(main)) * _distance(main, top.x) > MINOR:
                found.append(shoulder)
    return tuple(found)


def _distance(mode: Optimum, x: Floats) -> float:
    return float(np.linalg.norm(np.linalg.solve(mode.root, x - mode.x)))
