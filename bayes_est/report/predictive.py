"""Statistics of the observed response, set against those of its replicates."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayes_est.after.replicates import replicates
from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError
from bayes_est.report.densities import LARGEST

if TYPE_CHECKING:
    from bayes_est.result import Fit

DRAWS = 600
MOST_ROWS = 3000
MOST_RESPONSES = 6
MOST_LEVELS = 12
SURPRISING = 0.005
"""A statistic is flagged if no more than this share of the replicates reach it."""
FEWEST_FOR_TRENDS = 20
BANDS = 12

type Statistic = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Response:
    """One response's observed values (rows,), and its replicates (draws, rows)."""

    name: str
    observed: Floats
    simulated: Floats
    levels: tuple[str, ...]
    discrete: bool

    @cached_property
    def fitted(self) -> Floats:
        """Each row's mean in the even replicates, so that its noise is not that of `held_out`."""
        return self.simulated[::2].mean(axis=0)

    @property
    def held_out(self) -> Floats:
        return self.simulated[1::2]

    @cached_property
    def has_trend(self) -> bool:
        """Whether the rows' predictions differ by clearly more than the noise of simulation."""
        noise = self.simulated.var(axis=0).mean() / len(self.simulated[::2])
        return len(self.observed) >= FEWEST_FOR_TRENDS and bool(self.fitted.var() > 4 * noise)

    def checked_levels(self, most: int) -> range:
        """The first few levels; of two, only the second, which says all there is to say."""
        count = len(self.levels)
        return range(1, 2) if count == 2 else range(min(count, most))

    def indicator(self, level: int) -> Response:
        """Whether the response is at one of its levels."""
        observed, simulated = ((y == level) * 1.0 for y in (self.observed, self.simulated))
        return Response(self.levels[level], observed, simulated, ("no", "yes"), True)


@dataclass(frozen=True)
class Check:
    """A statistic of the data, the central 95% of the replicates', and the share beyond it."""

    name: str
    observed: float
    low: float
    high: float
    beyond: float

    @property
    def surprising(self) -> bool:
        return self.beyond <= SURPRISING


def responses(fit: Fit) -> list[Response]:
    """The first few of a fit's responses, with their replicates."""
    drawn = replicates(fit, DRAWS, MOST_ROWS)
    if not (np.abs(drawn.simulated) < LARGEST).all():
        raise BayesEstError("Some simulated responses overflow. Give firmer priors.")
    binary = drawn.discrete and all(
        np.isin(y, (0, 1)).all() for y in (drawn.observed, drawn.simulated)
    )
    levels = drawn.levels or (("0", "1") if binary else ())
    return [
        Response(name, drawn.observed[:, at], drawn.simulated[..., at], levels, drawn.discrete)
        for at, name in enumerate(drawn.responses[:MOST_RESPONSES])
    ]


def checks(response: Response) -> list[Check]:
    """The statistics that suit the values of a response."""
    with np.errstate(all="ignore"):
        found = [
            _check(name, f, response.observed, response.simulated) for name, f in _margins(response)
        ]
        if response.has_trend and len(response.levels) <= 2:
            found += [
                _check(name, f, response.observed, response.held_out)
                for name, f in _trends(response)
            ]
    return [check for check in found if np.isfinite(check.observed + check.low + check.high)]


def _check(name: str, statistic: Statistic, observed: Floats, simulated: Floats) -> Check:
    value, values = float(statistic(observed[None])[0]), statistic(simulated)
    low, high = np.quantile(values, [0.025, 0.975])
    # Ties count on both sides, and the data count as one more replicate, so the share is never 0.
    reached = min(np.sum(values >= value), np.sum(values <= value))
    return Check(name, value, low, high, (reached + 1) / (len(values) + 1))


def _share_at(value: float) -> Statistic:
    return lambda y: np.mean(y == value, axis=1)


def _margins(response: Response) -> Iterator[tuple[str, Statistic]]:
    if response.levels:
        for at in response.checked_levels(MOST_LEVELS):
            yield f"share that is {response.levels[at]}", _share_at(at)
        return
    yield "mean", lambda y: y.mean(axis=1)
    if len(response.observed) == 1:
        return
    yield "sd", lambda y: y.std(axis=1)
    if response.discrete:
        yield "share of zeros", _share_at(0)
    else:
        yield "skewness", lambda y: np.mean(_standardised(y) ** 3, axis=1)
        yield "smallest value", lambda y: y.min(axis=1)
    yield "largest value", lambda y: y.max(axis=1)


def _trends(response: Response) -> Iterator[tuple[str, Statistic]]:
    """Correlations of the residuals with the predictions, which show what the margins cannot."""
    fitted, x = response.fitted, _standardised(response.fitted)
    bend = x**2 - 1 - np.mean(x**3) * x

    def residuals(y: Floats) -> Floats:
        # Shrinkage gives the observed residuals a slope, which is no fault, so it is taken out.
        return y - fitted - np.mean((y - fitted) * x, axis=1, keepdims=True) * x

    def correlation(values: Floats, other: Floats) -> Floats:
        return np.mean(_standardised(values) * _standardised(other), axis=1)

    # Predictions in two clumps can show no curve.
    if bend.std() > 0.5:
        yield "curvature of residuals", lambda y: correlation(residuals(y), bend)
    if not response.levels:
        yield "fanning of residuals", lambda y: correlation(np.abs(residuals(y)), x)


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / centred.std(axis=-1, keepdims=True)


def residual_band(response: Response) -> Floats:
    """(3, bands): predictions in order, and the central 95% of replicated residuals near each."""
    fitted = response.fitted
    bands = np.array_split(np.argsort(fitted), min(BANDS, len(fitted) // 5))
    ends = [
        np.quantile(response.held_out[:, rows] - fitted[rows], [0.025, 0.975]) for rows in bands
    ]
    places = [fitted.min(), *(fitted[rows].mean() for rows in bands), fitted.max()]
    return np.vstack([places, np.transpose([ends[0], *ends, ends[-1]])])
