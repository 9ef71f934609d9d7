"""Transforms that learn constants from the fitted rows, and apply the same ones to new rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError
from bayes_est.tables import limits

type Constants = tuple[float, ...]


@dataclass(frozen=True)
class Transform:
    """``learn(x, weights, **settings)`` gives the constants of ``apply(x, constants, ...)``."""

    learn: Callable[..., Constants]
    apply: Callable[..., Floats]


def _mean(x: Floats, weights: Floats) -> float:
    # The second pass recovers the digits that a large common part of x takes from the first.
    rough = np.average(x, weights=weights)
    return float(rough + np.average(x - rough, weights=weights))


def _learn_scale(x: Floats, weights: Floats) -> Constants:
    if x.min() == x.max():
        raise BayesEstError(f"every row holds {x[0]:g}, so there is no spread. Remove the term.")
    mean = _mean(x, weights)
    size = np.abs(x - mean).max()
    variance = np.sum(weights * ((x - mean) / size) ** 2) / (weights.sum() - 1)
    return mean, float(size * np.sqrt(variance))


def _whole(name: str, value: Any, low: int, high: int) -> int:
    if type(value) is not int or not low <= value <= high:
        raise BayesEstError(f"{name} must be a whole number from {low} to {high}, not {value!r}.")
    return value


def checked_degree(degree: Any) -> int:
    return _whole("degree", degree, 1, limits.DEGREE)


def _learn_poly(x: Floats, weights: Floats, degree: int = 1, raw: bool = False) -> Constants:
    checked_degree(degree)
    if raw:
        return ()
    if (distinct := len(np.unique(x))) <= degree:
        raise BayesEstError(
            f"degree {degree} needs more distinct values than the {distinct} here. Lower it."
        )
    return recurrence(x, weights, degree)


def recurrence(x: Floats, weights: Floats, degree: int) -> Constants:
    """The mean and sd, then each step's norm and shift in the three-term recurrence."""
    mean, sd = _learn_scale(x, weights)
    z = (x - mean) / sd
    norm = np.sqrt(weights.sum())
    constants = [mean, sd, norm]
    previous, current = np.zeros_like(z), np.full_like(z, 1 / norm)
    for _ in range(degree):
        shift = np.sum(weights * z * current**2)
        following = (z - shift) * current - norm * previous
        norm = np.sqrt(np.sum(weights * following**2))
        previous, current = current, following / norm
        constants += [shift, norm]
    return tuple(map(float, constants))


def _poly(x: Floats, constants: Constants, degree: int = 1, raw: bool = False) -> Floats:
    limits.check_memory(len(x), checked_degree(degree))
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)
    mean, sd, *steps = constants
    z = (x - mean) / sd
    columns = [np.zeros_like(z), np.full_like(z, 1 / steps[0])]
    for before, shift, norm in zip(steps[:-1:2], steps[1::2], steps[2::2], strict=True):
        columns.append(((z - shift) * columns[-1] - before * columns[-2]) / norm)
    return np.array(columns[2:]).T


def _quantiles(x: Floats, weights: Floats, shares: Floats) -> Floats:
    """Linearly interpolated quantiles of the rows as if each were repeated by its weight."""
    order = np.argsort(x)
    ends = np.cumsum(weights[order])
    position = shares * (ends[-1] - 1)
    low, high = (
        x[order[np.searchsorted(ends, rank, side="right")]]
        for rank in (np.floor(position), np.ceil(position))
    )
    return low + (position - np.floor(position)) * (high - low)


def _learn_spline(
    x: Floats, weights: Floats, df: int | None = None, degree: int = 3, knots: Any = None
) -> Constants:
    return _knots("bs", x, weights, df, knots, checked_degree(degree), (x.min(), x.max()))


def _learn_natural(
    x: Floats, weights: Floats, df: int | None = None, knots: Any = None, boundary: Any = None
) -> Constants:
    if boundary is None:
        return _knots("ns", x, weights, df, knots, 1, (x.min(), x.max()))
    if not (_are_numbers(boundary) and len(boundary) == 2 and boundary[0] < boundary[1]):
        raise BayesEstError(f"boundary must be two numbers, the lower first, not {boundary!r}.")
    within = (boundary[0] <= x) & (x <= boundary[1])
    if knots is None and df not in (None, 1) and not within.any():
        raise BayesEstError(f"no row lies within the boundary {boundary!r}. Widen it.")
    return _knots("ns", x[within], weights[within], df, knots, 1, boundary)


def _are_numbers(values: Any) -> bool:
    is_list = isinstance(values, list | tuple)
    return is_list and all(type(x) in (int, float) and abs(x) < 1e308 for x in values)


def _knots(
    name: str, x: Floats, weights: Floats, df: int | None, knots: Any, least: int, ends: Any
) -> Constants:
    """The knots between the two ends, and those. With no knots a spline has `least` columns."""
    example = f"{name}(x, knots=[1, 2])"
    if knots is None:
        count = _whole("df", least if df is None else df, least, limits.SPLINE_COLUMNS) - least
        shares = np.arange(1, count + 1) / (count + 1)
        knots = _quantiles(x, weights, shares).tolist() if count else []
    elif df is not None:
        raise BayesEstError(f"give either df or a list of knots, as in {example}.")
    if not _are_numbers(knots):
        raise BayesEstError(f"knots must be numbers in a list, as in {example}, not {knots!r}.")
    limits.check_limit(len(knots) + least, limits.SPLINE_COLUMNS, "Columns", "Use fewer knots.")
    points = [ends[0], *sorted(knots), ends[1]]
    if not all(points[i] < points[i + 1] for i in range(len(knots) + 1)):
        raise BayesEstError(
            f"the knots must differ and lie strictly between {ends[0]:g} and {ends[1]:g}, but "
            f"they are {knots}. Lower df, or state the knots, as in {example}."
        )
    return tuple(map(float, points))


def _spline(x: Floats, constants: Constants, degree: int = 3, **_: Any) -> Floats:
    """The B-spline basis without its first member. The end pieces continue beyond the data."""
    from scipy.interpolate import BSpline

    knots = np.pad(constants, checked_degree(degree), mode="edge")
    count = len(knots) - degree - 1
    limits.check_memory(len(x), count)
    return BSpline(knots, np.eye(count)[:, 1:], degree)(x)


def _natural(x: Floats, constants: Constants, **_: Any) -> Floats:
    """The cubic splines with no curvature at either end, continued as straight lines.

    Any basis of them gives the same curve. This one is R's, so that the coefficients agree too:
    what two Householder reflections, with LINPACK's signs, leave orthogonal to the two conditions.
    """
    from scipy.interpolate import BSpline

    low, width = constants[0], constants[-1] - constants[0]
    knots, z = np.pad((np.array(constants) - low) / width, 3, mode="edge"), (x - low) / width
    limits.check_memory(len(x), len(constants) - 1)
    members = np.eye(len(knots) - 4)[:, 1:]
    for end in (0.0, 1.0):
        normal = BSpline(knots, members, 3)(end, nu=2)
        normal[0] += np.linalg.norm(normal) * (-1 if normal[0] < 0 else 1)
        members = (members - 2 * np.outer(members @ normal, normal) / (normal @ normal))[:, 1:]
    spline, within = BSpline(knots, members, 3), z.clip(0, 1)
    basis, beyond = spline(within), z != within
    basis[beyond] += spline(within[beyond], nu=1) * (z - within)[beyond, None]
    return basis


TRANSFORMS = {
    "center": Transform(lambda x, weights: (_mean(x, weights),), lambda x, at: x - at[0]),
    "scale": Transform(_learn_scale, lambda x, at: (x - at[0]) / at[1]),
    "poly": Transform(_learn_poly, _poly),
    "bs": Transform(_learn_spline, _spline),
    "ns": Transform(_learn_natural, _natural),
}
