"""Statistics of the observed response, set against those of its replicates."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.goodness_of_fit.residuals import group_trends, line_and_bend, standardised, trends
from bayes_est.goodness_of_fit.responses import FEWEST_FOR_TRENDS, Response

MOST_LEVELS = 12
MOST_COVARIATES = 100
MOST_VARYING = 10
"""How many columns are searched for slopes that differ between groups."""
FALSE_ALARMS = 1 / 200
"""The most often that one statistic flags a true model."""
SURPRISING = 0.004
"""The largest p that is flagged. It leaves room, since p is exact only over the prior's draws."""
MOMENTS = (("mean", 0), ("variance", 1), ("skewness", 0), ("kurtosis", 0))
"""What the mean of each Hermite score measures, and what to add to it to give that."""

type Statistic = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Check:
    """A statistic of the data, the central 95% of the replicates', and its two-sided p-value."""

    name: str
    observed: float
    low: float
    high: float
    p: float
    where: str = ""
    """For the largest of several statistics, which one that is in the data."""

    @property
    def surprising(self) -> bool:
        return self.p <= SURPRISING

    @property
    def label(self) -> str:
        return f"{self.name} ({self.where})" if self.where else self.name


def checks(response: Response) -> list[Check]:
    """The statistics that suit the values of a response."""
    y, simulated = response.observed, response.simulated
    # The slopes' error adds 2d / n to the simulations' variance, whose own error is √(2 / m).
    slack = 0.0 if response.levels else 2**0.5 * response.crowding
    with np.errstate(all="ignore"):
        found = [_check(name, f(y[None])[0], f(simulated), slack) for name, f in _margins(response)]
        found += _of_levels(response) if response.levels else _of_numbers(response)
    return [check for check in found if np.isfinite(check.observed + check.low + check.high)]


def _check(name: str, value: float, values: Floats, slack: float, sd: float | None = None) -> Check:
    """Each simulation is first moved outwards by `slack` sds, to allow for a bias of that size."""
    if slack:
        values = values + slack * (sd or values.std()) * np.sign(values - np.median(values))
    low, high = np.quantile(values, [0.025, 0.975])
    # Ties count on both sides, and the data count as one more replicate, so p is never 0.
    rounding = 1e-9 * (high - low) + 1e-14 * abs(value)
    reached = min(np.sum(values >= value - rounding), np.sum(values <= value + rounding))
    return Check(name, float(value), low, high, min(1, 2 * (reached + 1) / (values.size + 1)))


def _largest(name: str, values: Floats, slack: float, labels: Sequence[str] = ()) -> Check:
    """The furthest from 0 of k statistics, (batches, 1 + replicates, k), with the data first.

    The data's statistics are averaged over the batches, which only narrows their distribution. Each
    replicate offers its own furthest, so trying many statistics raises no more false alarms.
    """
    observed, furthest = values[:, 0].mean(axis=0), np.abs(values[:, 1:]).max(axis=-1)
    at = int(np.abs(observed).argmax())
    check = _check(name, observed[at], np.append(-furthest, furthest), slack, sd=1.0)
    return replace(check, where=labels[at]) if labels else check


def _share_at(value: float) -> Statistic:
    return lambda y: np.mean(y == value, axis=1)


def _skewness(y: Floats) -> Floats:
    z = standardised(y)
    return np.mean(z * z * z, axis=1)


def _margins(response: Response) -> Iterator[tuple[str, Statistic]]:
    """Statistics of the values as they stand, where those of a true model match its replicates."""
    for at in response.checked_levels(MOST_LEVELS):
        yield f"share that is {response.levels[at]}", _share_at(at)
    if response.levels or response.is_imputed or response.is_crowded:
        return
    yield "mean", lambda y: y.mean(axis=1)
    if len(response.observed) == 1:
        return
    yield "sd", lambda y: y.std(axis=1)
    if response.drawn.discrete:
        yield "share of zeros", _share_at(0)
    else:
        yield "skewness", _skewness
        least = min(response.observed.min(), response.simulated.min())
        if 0 < least < np.median(response.observed) / 10:
            yield "skewness of logarithms", lambda y: _skewness(np.log(y))
        yield "smallest value", lambda y: y.min(axis=1)
    if response.drawn.censoring:
        yield "share censored above", _share_at(response.observed.max())
    else:
        yield "largest value", lambda y: y.max(axis=1)


def _of_numbers(response: Response) -> Iterator[Check]:
    degrees = range(1, min(len(MOMENTS), len(response.observed)) + 1)
    scores = [response.ranks.scores(degree) for degree in degrees]
    # Under wide priors the reference is exact for a location and a scale. Where values tie, a
    # slope's posterior is lopsided, and simulations of true models show a bias of about this size.
    slack = response.crowding * response.ranks.tied**0.5
    for (name, shift), score in zip(MOMENTS, scores, strict=False):
        means = score.mean(axis=-1) + shift
        yield _check(f"{name} of residuals", means[:, 0].mean(), means[:, 1:], slack)
    if (prediction := response.prediction()) is not None:
        line, bend = line_and_bend(prediction[:, None])
        if bend.any():
            yield _largest("curvature of residuals", trends(scores[0], bend), slack)
        yield _largest("fanning of residuals", trends(scores[1], line), slack)
    yield from _along(response, slack, {"": scores[0]}, *scores[1:2])


def _of_levels(response: Response) -> Iterator[Check]:
    """A level's residual is whether a row has it, less the chance of that."""
    slack = 0.4 * response.crowding  # As for counts, but these residuals are nearer the score.
    residuals = {}
    for at in response.checked_levels(MOST_LEVELS):
        level, has = response.levels[at], response.batches == at
        scores = has - has.mean(axis=1, keepdims=True, dtype=np.float32)
        residuals[f", for {level}" * (len(response.levels) > 2)] = scores
        if (prediction := response.prediction(at)) is not None:
            line, bend = line_and_bend(prediction[:, None])
            # A simulated prediction has its draw's error, which gives the residuals a slope.
            weights = bend if response.drawn.predictions is None else np.hstack([line, bend])
            if weights.any():
                yield _largest(f"calibration for {level}", trends(scores, weights), slack)
    yield from _along(response, slack, residuals)


def _along(
    response: Response, slack: float, residuals: Mapping[str, Floats], squares: Floats | None = None
) -> Iterator[Check]:
    """Patterns along the model's columns, in each kind of residual. A key ends their labels.

    `squares` are the scores that show a residual's size, if it has one.
    """
    columns = response.drawn.covariates
    if not columns or len(response.observed) < FEWEST_FOR_TRENDS:
        return
    names = sorted(columns, key=lambda name: -len(np.unique(columns[name])))[:MOST_COVARIATES]
    lines, bends = line_and_bend(np.array([columns[name] for name in names]))

    def search(name: str, labels: list[str], find: Statistic) -> Iterator[Check]:
        found = np.dstack([find(scores) for scores in residuals.values()])
        if found.any():
            yield _largest(name, found, slack, [a + end for end in residuals for a in labels])

    yield from search("trend along a predictor", names, partial(trends, weights=lines))
    yield from search("curvature along a predictor", names, partial(trends, weights=bends))
    for group, codes in response.drawn.groupings.items():
        by_group = partial(group_trends, lines=lines[:MOST_VARYING], codes=codes)
        yield from search(f"slopes that vary by {group}", names[:MOST_VARYING], by_group)
    if squares is not None:
        yield _largest("fanning along a predictor", trends(squares, lines), slack, names)
