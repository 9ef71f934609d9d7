"""Answers that have no mean, though their largest draws do not show it.

An answer is a function of the parameters, so it can be followed between the draws and beyond them.
"""

import numpy as np

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.estimators.lms.intervals import estimate_intervals
from bayes_est.prediction.delta_method import Question
from bayes_est.sampling.draws import Draws

WIDE = 8.0
"""Draws that span so many interquartile ranges are examined. A normal's span five or six."""
HALVINGS, POLE = 30, 1e6
"""After so many halvings of the way to 0, 1 / x has grown by more than this, and 1 / √x has not."""
MOST_REACH = 3.3
"""How many times as far from the median the 97.5% point may be as the 90% point. It is 1.5 for a
normal, 4.1 for a Cauchy, and this for a lognormal whose logarithm has an sd of 1.63."""
EXPONENTIAL = 20.0
"""Twice as far out, a fourth power has not grown so many times."""


def has_hidden_tail(draws: Draws, question: Question, values: Floats, open_to: Mask) -> Mask:
    """Which of the rows `open_to` have a pole among the draws, or too long an exponential tail."""
    found, rows = np.zeros(len(values), dtype=bool), np.flatnonzero(open_to)
    least, low, high, most = np.quantile(values[rows], [0, 0.25, 0.75, 1], axis=1)
    if len(rows := rows[most - least > WIDE * (high - low)]):
        asked = draws, question, values[rows], rows
        found[rows] = _has_pole(*asked) | _explodes(*asked)
    return found


def _extremes(draws: Draws, values: Floats) -> tuple[Floats, Floats]:
    """Each row's least and greatest draw: the points (names, 2, rows), and the values (2, rows)."""
    which = np.array([values.argmin(axis=1), values.argmax(axis=1)])
    return draws.values.reshape(len(draws.values), -1)[:, which], values[range(len(values)), which]


def _each_at_its_own(question: Question, points: Floats, rows: Integers) -> Floats:
    return question(points)[rows, np.arange(len(rows))]


def _has_pole(draws: Draws, question: Question, values: Floats, rows: Integers) -> Mask:
    """Bisect the line from the least draw to the greatest, as for the place of the median.

    The two sides close on one value, unless a denominator passes through zero between them.
    """
    (ends, heights), median = _extremes(draws, values), np.median(values, axis=1)
    span, apart = heights[1] - heights[0], np.arange(len(rows))
    for _ in range(HALVINGS):
        middle = ends[..., apart].mean(axis=1)
        height = _each_at_its_own(question, middle, rows[apart])
        side = (height > median[apart]).astype(int)
        ends[:, side, apart], heights[side, apart] = middle, height
        if not len(apart := np.flatnonzero(heights[1] - heights[0] > span / 2)):
            break
    return heights[1] - heights[0] > POLE * span


def _explodes(draws: Draws, question: Question, values: Floats, rows: Integers) -> Mask:
    """Judge a tail by its 90% and 97.5% points, if the answer grows exponentially along it.

    These hardly move with the seed, where the few draws beyond them can miss a tail. Alone they
    would take a hinge, or a rare jump, for one.
    """
    (ends, heights), median = _extremes(draws, values), np.median(values, axis=1)
    centre = draws.values.mean(axis=(1, 2))[:, None]
    twice = [_each_at_its_own(question, 2 * ends[:, side] - centre, rows) for side in (0, 1)]
    steep = (twice - median) / (heights - median) > EXPONENTIAL
    if (some := steep.any(axis=0)).any():
        chains = values[some].reshape(-1, *draws.values.shape[1:])
        tails = (estimate_intervals(draws, chains, chains.mean((1, 2)), x) for x in (0.8, 0.95))
        near, far = (np.array([each.lower, each.upper]) - median[some] for each in tails)
        steep[:, some] &= far / near > MOST_REACH
    return steep.any(axis=0)
