"""An exact test that ranks are uniform, from the whole of their empirical distribution.

With N independent ranks among B values, the count below value b is Binomial(N, b / B). The
statistic is the smallest tail probability of any of those counts (Säilynoja, Bürkner and Vehtari,
2022). Its null distribution is computed exactly, so ties cost the test nothing.
"""

from bisect import bisect_left
from functools import lru_cache

import numpy as np
from scipy import special

from bayes_est.arrays import Floats, Integers


@lru_cache(maxsize=4)
def _tails(count: int, bins: int) -> Floats:
    """(bins - 1, count + 1): the lesser tail probability of each count below each bin's end."""
    counts, shares = np.arange(count + 1), np.arange(1, bins)[:, None] / bins
    below = special.bdtr(counts, count, shares)
    above = special.bdtr(count - counts, count, 1 - shares)
    return np.minimum(below, above)


def _chance_of_reaching(level: float, count: int, bins: int) -> float:
    """The probability that some count's tail is at most `level`.

    Independent Poisson counts in the bins, given their total, are the multinomial ones.
    """
    steps, rate = np.arange(count + 1), count / bins
    step = np.trim_zeros(np.exp(steps * np.log(rate) - rate - special.gammaln(steps + 1)), "b")
    inside = np.eye(1, count + 1)[0]
    for allowed in _tails(count, bins) > level * (1 + 1e-9):
        inside = np.convolve(inside, step)[: count + 1] * allowed
    total = np.exp(count * np.log(count) - count - special.gammaln(count + 1))
    chance = 1 - np.convolve(inside, step)[count] / total
    # The subtraction loses a tiny chance, which is then close to the sum over the counts.
    return float(min(chance, 1.0) if chance > 1e-9 else 2 * (bins - 1) * level)


def p_value(ranks: Integers, bins: int) -> float:
    """For ranks from 0 to ``bins - 1``."""
    below = np.cumsum(np.bincount(ranks, minlength=bins))[:-1]
    level = _tails(len(ranks), bins)[np.arange(bins - 1), below].min()
    return _chance_of_reaching(level, len(ranks), bins)


def band(count: int, bins: int, chance: float) -> Floats:
    """(2, bins - 1): the least and greatest counts of ranks whose p-value is not below `chance`."""
    tails = _tails(count, bins)
    levels = np.unique(tails)
    first = bisect_left(levels, chance, key=lambda level: _chance_of_reaching(level, count, bins))
    allowed = tails >= levels[min(first, len(levels) - 1)]
    return np.array([allowed.argmax(axis=1), count - allowed[:, ::-1].argmax(axis=1)], dtype=float)
