"""The shape of a generalised Pareto distribution fitted to the tails of sorted draws.

The fit is Zhang and Stephens's, with the tail length and the prior on the shape that ArviZ uses.
"""

import numpy as np

from bayes_est.arrays import Floats, Integers, Mask

MIN_TAIL = 5
PRIOR_SHAPE, PRIOR_DRAWS = 0.5, 10

LEAST_DRAWS, MOST_IN_TAIL = 50, 1000
LEAST_REACH, DOMINANT_SHARE = 4.0, 0.04
"""A tail is examined if its last draw is so many times as far from the median as its first, and
holds this share of the sum of squares."""
MOST_HILL, MOST_OUTER_HILL = 0.75, 0.55
"""What Hill's estimate gives, over the outer 10% and 2% of the draws, soon after a Pareto
distribution loses its variance and so any Monte Carlo error. Both are 1 for a Cauchy."""
MOST_SHAPE = 0.8


def pareto_shape(ordered: Floats, efficiency: Floats) -> Floats:
    """Return the larger shape of the two tails of each sorted row of (quantities, draws).

    `efficiency` is the tails' effective sample size per draw. Moments of order below 1 / shape
    exist. A tail whose inner quarter is tied has no shape and counts as minus infinity.
    """
    quantities, size = ordered.shape
    if size <= MIN_TAIL:
        return np.full(quantities, np.nan)
    length = np.where(size * efficiency > 225, 3 * np.sqrt(size / efficiency), size / 5)
    length = np.tile(np.maximum(np.minimum(length.astype(int), size // 2), MIN_TAIL), 2)
    reach = length.max() + 1
    extremes = np.concatenate([ordered[:, ::-1][:, :reach], -ordered[:, :reach]])
    rows = np.arange(len(extremes))
    # Shorter tails end in zeros, which add nothing to the sums of the fit.
    excess = np.maximum(extremes - extremes[rows, length, None], 0)
    quartile = excess[rows, length - (length + 2) // 4]
    smooth = quartile > excess[rows, length - 1]
    shape = np.full(len(extremes), -np.inf)
    if smooth.any():
        shape[smooth], _ = fit_pareto(excess[smooth] / quartile[smooth, None], length[smooth])
    return shape.reshape(2, quantities).max(axis=0)


def fit_pareto(excess: Floats, length: Integers) -> tuple[Floats, Floats]:
    """The shape and scale of each row of descending excesses, in units of their first quartile."""
    count = length[:, None]
    points = 30 + np.sqrt(count).astype(int)
    steps = np.arange(points.max()) + 0.5
    grid = (np.sqrt(points / np.minimum(steps, points - 0.5)) - 1) / 3 - 1 / excess[:, :1]
    terms = grid[:, :, None] * excess[:, None, :]
    shapes = np.log1p(terms, out=terms).sum(axis=2) / count
    # At a grid point of zero the distribution is exponential, and its scale is the mean.
    exponential = np.repeat(excess.sum(axis=1, keepdims=True) / count, len(steps), axis=1)
    scales = np.divide(shapes, grid, out=exponential, where=grid != 0)
    profile = np.where(steps < points, -count * (np.log(scales) + shapes), -np.inf)
    weights = np.exp(profile - profile.max(axis=1, keepdims=True))
    ratio = np.vecdot(weights, grid) / weights.sum(axis=1)
    total = np.log1p(ratio[:, None] * excess).sum(axis=1)
    return (total + PRIOR_DRAWS * PRIOR_SHAPE) / (length + PRIOR_DRAWS), total / length / ratio


def lacks_mean(ordered: Floats) -> Mask:
    """Which sorted rows of (quantities, draws) have a tail too heavy for an average to settle.

    Hill's estimate of the Pareto shape, taken about the median, has half the noise of the
    generalised Pareto fit and so decides the clear cases alike for every seed. The fit adds those
    whose tail turns heavy only far out, as a ratio's does.
    """
    size = ordered.shape[1]
    lacking = np.isinf(ordered[:, [0, -1]]).any(axis=1)
    if size < LEAST_DRAWS:
        return lacking
    length, middle = min(size // 10, MOST_IN_TAIL), ordered[:, size // 2]
    with np.errstate(all="ignore"):
        reach, shoulder = (
            np.maximum(ordered[:, -at - 1] - middle, middle - ordered[:, at]) for at in (0, length)
        )
        suspect = np.flatnonzero(reach > LEAST_REACH * shoulder)
        gaps = (ordered[suspect] - middle[suspect, None]) / reach[suspect, None]
        dominated = np.vecdot(gaps, gaps) < 1 / DOMINANT_SHARE
        suspect, gaps = suspect[dominated], gaps[dominated]
        tails = np.stack([gaps[:, -length - 1 :], -gaps[:, length::-1]])
        logs = np.log(tails)
        hill, outer = (
            logs[..., -n:].mean(axis=2) - logs[..., -n - 1] for n in (length, length // 5)
        )
    # A rare event's tail begins at the median or ends in a cluster. A short one moves no average.
    trailing = (tails[..., 0] > 0) & (tails[..., -1] > np.maximum(0.1, 1.15 * tails[..., -5]))
    heavy = (trailing & (hill > MOST_HILL) & (outer > MOST_OUTER_HILL)).any(axis=0)
    lacking[suspect[heavy]] = True
    if (rest := ~heavy & (trailing & (tails[..., -1] == 1)).any(axis=0)).any():
        lacking[suspect[rest]] = pareto_shape(gaps[rest], np.ones(rest.sum())) > MOST_SHAPE
    return lacking


HEAVY_TAIL = 0.5
"""From this Pareto shape on there is no variance, and so no Monte Carlo error; from 1, no mean."""
