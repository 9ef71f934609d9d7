"""Equal-tailed intervals of many rows of draws, by selection in place of sorting."""

import math

import numpy as np

from bayes_est.arrays import Floats


def central_interval(draws: Floats, interval: float, method: str = "linear") -> Floats:
    """(2, rows): NumPy's quantiles by ``linear``, ``hazen`` or ``inverted_cdf``.

    NumPy vectorises a partition about one position only, so this is several times faster than
    ``np.quantile``. The rows of `draws` are reordered.
    """
    count, tail = draws.shape[1], (1 - interval) / 2
    ends = []
    for share in (tail, 1 - tail):
        position = {
            "linear": share * (count - 1),
            "hazen": min(max(share * count - 0.5, 0), count - 1),
            "inverted_cdf": math.ceil(share * count - 1e-9) - 1,
        }[method]
        ends.append(_order_statistic(draws, max(position, 0)))
    return np.array(ends)


def sorted_quantiles(ordered: Floats, *shares: float | Floats) -> list[Floats]:
    """NumPy's default quantiles of sorted rows. A share may be one for each row."""
    rows, found = np.arange(len(ordered)), []
    for share in shares:
        place = np.minimum(np.maximum(share, 0), 1) * (ordered.shape[1] - 1)
        low, high = ordered[rows, place.astype(int)], ordered[rows, np.ceil(place).astype(int)]
        found.append(np.where(low == high, low, low + place % 1 * (high - low)))
    return found


def _order_statistic(draws: Floats, position: float) -> Floats:
    below, part = int(position), position % 1
    if not part:
        draws.partition(below, axis=1)
        return draws[:, below].copy()
    if 2 * below < draws.shape[1]:
        draws.partition(below + 1, axis=1)
        low, high = draws[:, : below + 1].max(axis=1), draws[:, below + 1]
    else:
        draws.partition(below, axis=1)
        low, high = draws[:, below], draws[:, below + 1 :].min(axis=1)
    with np.errstate(invalid="ignore"):
        return np.where(low == high, low, low + part * (high - low))
