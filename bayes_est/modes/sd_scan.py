"""The profile of a multilevel model along one group sd, from very large down to zero.

The likelihood can have several maxima: where groups are alike, slopes follow the differences
between groups, and where they differ, those within. A precise study can make one of its own too.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from bayes_est.arrays import Floats
from bayes_est.modes.search import MARGIN, Search, Top, is_regular
from bayes_est.numerics.optimise import Optimum

STEP = 2.0
"""The ratio of neighbouring sds. Their slopes show a maximum that falls between them."""
FAR = 6.0
"""At this many times the sd of a known mode, that mode's curvature is no guide."""
LEVEL = 0.05
"""The profile counts as level once it can gain no more than this on the way to zero."""
SLACK = 12.0
"""The scan keeps to tops that are this much higher than the search's floor."""


@dataclass(frozen=True)
class Axis:
    """One group sd among the coordinates of a search."""

    column: int
    """Its place among all the group columns."""
    coordinate: int
    at: Callable[[float], float]
    """From the sd to its coordinate, which is not finite outside its range."""
    current: float
    """Its value at the mode that the scan starts from."""
    largest: float
    information: Callable[[Floats], Floats]
    """From x to the likelihood's curvature along each level's effect."""
    log_prior: Callable[[Floats], Floats]


def scan(search: Search, axis: Axis, base: Optimum, start: Floats) -> None:
    """Maximise over everything else at a ladder of sds, and climb from that profile's maxima.

    Rungs that cannot matter are skipped. As an sd falls from s to s', the log-likelihood gains at
    most ``½ Σ log((1 + I s²) / (1 + I s'²))``, summed over the levels with their information I.
    """
    k, others = axis.coordinate, np.delete(search.basis, axis.coordinate, axis=1)
    near = base.root @ null_space(base.root[[k]]) if is_regular(base) else None
    ladder = axis.largest / STEP ** np.arange(60)
    ladder = ladder[np.isfinite([axis.at(sd) for sd in ladder])]
    if not len(ladder):
        return
    prior, information = axis.log_prior(ladder), axis.information(base.x)

    def moved(x: Floats, sd: float) -> Floats:
        return np.where(np.arange(len(x)) == k, axis.at(sd), x)

    def profile(x: Floats, sd: float, root: Floats | None) -> tuple[Top, float]:
        top = search.climb(moved(x, sd), others, root, measured=sd > FAR * axis.current)
        search.trail.append((axis.column, top))
        return top, float(search.f(top.x)[1][k])

    room = 0.5 * np.log1p(np.outer(ladder**2, information)).sum(axis=1)
    rung, above, falling, low = 0, None, False, None
    while True:
        sd, x = ladder[rung], base.x
        if above is not None and search.f(moved(above.x, sd))[0] > search.f(moved(x, sd))[0]:
            x = above.x
        top, slope = profile(x, sd, near)
        if not rung and np.isfinite(top.value):
            information = np.maximum(information, axis.information(top.x))
            room = 0.5 * np.log1p(np.outer(ladder**2, information)).sum(axis=1)
        higher = top if above is None or top.value > above.value else above
        turned = (slope > 0) == (higher is top) or (falling and slope > 0)
        passed = turned and (falling or higher is top)
        if (passed or (room[rung] < LEVEL and slope <= 0)) and higher.value > search.floor:
            search.visit(higher.x, base.root)
        low = top if low is None and room[rung] < 1 else low
        reach = top.value + room[rung] - room + prior - prior[rung]
        worthwhile = (reach > search.floor + SLACK) | (top.value == -np.inf)
        worthwhile[: rung + 1 + (room[rung] < 1)] = False
        if room[rung] < LEVEL or not worthwhile.any():
            break
        rung, falling = int(np.argmax(worthwhile)), slope <= 0
        above = top if np.isfinite(top.value) else None

    # At one sd the rest can have two modes too, so the model without this term is a start as well.
    low = low or profile(start, ladder[min(np.sum(room > 1), len(ladder) - 1)], near)[0]
    if low.value > search.floor - MARGIN:
        search.visit(low.x, base.root)
