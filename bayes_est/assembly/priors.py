"""The prior of every parameter: the user's, exactly as reported, or a weak unit-free default."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import Layout, LinearPredictor, ParameterBlock
from bayes_est.assembly.prior_choices import Choices
from bayes_est.assembly.units import Level, Units
from bayes_est.declarations.family import PRIOR_WIDTH, weak_sd_prior
from bayes_est.declarations.links import IDENTITY, UNIT
from bayes_est.declarations.priors import Prior
from bayes_est.errors import BayesEstError
from bayes_est.numerics.correlation import matrix_size, pairs
from bayes_est.numerics.ranges import Ranges


@dataclass(frozen=True)
class PriorTerm:
    """A prior on ``shift + sum(weight * parameter)``, with the parameters given by position."""

    prior: Prior
    weights: Mapping[int, float]
    shift: float = 0.0


@dataclass(frozen=True)
class Stated:
    """One parameter's prior."""

    prior: Prior
    default: bool
    centring: Mapping[int, float] = field(default_factory=dict)
    """The prior is on the parameter plus these multiples of others: at the predictors' means."""
    recentred: bool = False
    """The prior is on a group term's sd or correlation where its columns are at their means."""
    hierarchy: ParameterBlock | None = None
    """The prior is on the coefficient divided by the scale that this block's prior gives it."""

    @property
    def at_means(self) -> bool:
        return bool(self.centring) or self.recentred

    def __str__(self) -> str:
        if self.hierarchy:
            return f"{self.hierarchy.prior} on the standardised column"
        return f"{self.prior} at the predictors' means" if self.at_means else str(self.prior)


def state_priors(units: Units, choices: Choices) -> dict[int, Stated]:
    """The prior of each parameter that is not fixed, by position."""
    stated = dict(_defaults(units))
    stated |= {at: replace(stated[at], recentred=True) for at in units.layout.recentred}
    stated |= {at: Stated(prior, default=False) for at, prior in choices.priors.items()}
    for block in units.layout.parameter_blocks:
        lp, unit = units.layout.predictors[block.predictor], units.levels[block.predictor].unit
        sds = units.columns[lp.source].spread[lp.skipped :]
        for at in block.governed:
            prior = Prior("Normal", mu=0, sigma=unit / sds[at - lp.at.start])
            stated[at] = Stated(prior, default=False, hierarchy=block)
    thresholds = units.layout.with_role("thresholds")
    if any(at in choices.priors or at in choices.fixed for at in thresholds):
        # Thresholds are ordered, so their priors must all be on one scale.
        stated |= {at: Stated(stated[at].prior, stated[at].default) for at in thresholds}
    return {at: stated[at] for at in sorted(stated) if at not in choices.fixed}


def _defaults(units: Units) -> Iterator[tuple[int, Stated]]:
    layout = units.layout
    widths = [_widths(units, *each) for each in zip(layout.predictors, units.levels, strict=True)]
    for lp, level, (slopes, reach) in zip(layout.predictors, units.levels, widths, strict=True):
        centres = np.zeros(len(slopes))
        if level.offset and not (lp.has_intercept or lp.skipped):
            centres -= level.offset * units.constant(lp)[0].round(12)
        for at, j in enumerate(range(lp.skipped, len(slopes)), start=lp.at.start):
            yield at, Stated(Prior("Normal", mu=centres[j], sigma=slopes[j]), True)
        if lp.has_intercept:
            prior = Prior("Normal", mu=level.centre, sigma=PRIOR_WIDTH * level.unit)
            yield lp.at.start, Stated(_widened(prior, reach), True, _means(units, lp, 1.0))
    for scalar in layout.scalars:
        prior = scalar.parameter.default_prior(units.scale(scalar.element))
        if scalar.parameter.role == "thresholds":
            means = _means(units, layout.predictors[0], -1.0)
            yield (
                scalar.at,
                Stated(_widened(prior, widths[0][1], units.levels[0].offset), True, means),
            )
        else:
            yield scalar.at, Stated(prior, True)
    for block in layout.effect_blocks:
        for at, unit in enumerate(units.sd_units(block), start=block.sds.start):
            yield at, Stated(weak_sd_prior(float(unit)), True)
        for at in range(block.partials.start, block.partials.stop):
            yield at, Stated(Prior("LKJ", eta=2.0), True)
    for scalar, scale in units.owned:
        yield scalar.at, Stated(scalar.parameter.default_prior(scale), True)


def _means(units: Units, lp: LinearPredictor, sign: float) -> dict[int, float]:
    columns = units.columns[lp.source]
    means = enumerate(columns.mean(columns.x)[lp.skipped :], start=lp.at.start)
    return {at: sign * float(mean) for at, mean in list(means)[lp.has_intercept :]}


def _widths(units: Units, lp: LinearPredictor, level: Level) -> tuple[Floats, float]:
    """Each column's prior sd, and what they add to the intercept's by the columns' skew."""
    columns = units.columns[lp.source]
    widths = PRIOR_WIDTH * level.unit / columns.own_spread
    if lp.link is IDENTITY and columns.y.size:
        return widths, 0.0
    matrix = units.design.predictors[lp.source].matrix
    mean, sd = columns.mean(columns.x), columns.rms(columns.x[1:])
    low, high, skew = matrix.min(axis=0), matrix.max(axis=0), np.zeros(len(widths))
    saturates = lp.link.bounds == UNIT or lp.link is IDENTITY
    for j in np.flatnonzero((high > low) & (sd > 0)):
        if np.isclose((high[j] - mean[j]) * (mean[j] - low[j]), sd[j] ** 2, 1e-6, 0):
            # A rare indicator has a tiny sd. On a link scale that would allow absurd effects, so
            # every two-valued column counts as if it were balanced.
            widths[j] *= 2 * sd[j] / (high[j] - low[j])
        elif saturates:
            # Far-out rows, such as the highest doses, set the sd but have probabilities of 0 or 1
            # under any slope that matters. The middle rows say how steep it could be.
            middle = _median(matrix[:, j], units.design.weights)
            gaps = np.abs(matrix[:, j] - middle)
            weights = None if units.design.weights is None else units.design.weights[gaps > 0]
            widths[j] *= max(1.0, sd[j] / _median(gaps[gaps > 0], weights))
            skew[j] = mean[j] - middle
    return widths, float(np.linalg.norm(widths * skew))


def _median(values: Floats, weights: Floats | None) -> float:
    return float(np.quantile(values, 0.5, method="inverted_cdf", weights=weights))


def _widened(prior: Prior, reach: float, shift: float = 0.0) -> Prior:
    arguments = dict(prior.arguments)
    if prior.name == "Normal" and "sigma" in arguments:
        arguments["sigma"] = math.hypot(arguments["sigma"], reach)
    if "mu" in arguments:
        arguments["mu"] += shift
    return Prior(prior.name, **arguments)


def prior_terms(layout: Layout, stated: Mapping[int, Stated]) -> dict[int, PriorTerm]:
    """The same priors as one-dimensional densities, with each LKJ split into its factors."""
    terms = {at: PriorTerm(s.prior, {at: 1.0, **s.centring}) for at, s in stated.items()}
    for block in layout.correlation_blocks:
        size = matrix_size(len(block))
        for at, (_, column) in zip(block, pairs(size), strict=True):
            if at in stated and stated[at].prior.name == "LKJ":
                marginal = lkj_marginal(stated[at].prior.arguments["eta"], size, column)
                terms[at] = PriorTerm(marginal, {at: 0.5}, shift=0.5)
    return terms


def narrowed(
    ranges: Ranges, layout: Layout, fixed: Mapping[int, float], priors: Mapping[int, Prior]
) -> Ranges:
    """The ranges that remain under fixed values and the supports of priors."""
    lower, upper, follows = ranges.lower.copy(), ranges.upper.copy(), ranges.follows.copy()
    for at, prior in priors.items():
        low, high = (-1.0, 1.0) if prior.name == "LKJ" else prior.support()
        if not max(low, lower[at]) < min(high, upper[at]):
            raise BayesEstError(
                f"The prior {prior} gives no weight to the values that {layout.names[at]!r} can "
                f"take, which lie between {lower[at]:g} and {upper[at]:g}."
            )
        lower[at], upper[at] = max(low, lower[at]), min(high, upper[at])
    for at, value in fixed.items():
        if not lower[at] < value < upper[at]:
            raise BayesEstError(
                f"{layout.names[at]!r} cannot be fixed at {value:g}: it must lie strictly between "
                f"{lower[at]:g} and {upper[at]:g}."
            )
        lower[at], upper[at], follows[at] = value, value, False
    for at in reversed(layout.with_role("thresholds")[:-1]):
        if lower[at] >= upper[at + 1]:
            raise BayesEstError(f"{layout.names[at]!r} must lie below {layout.names[at + 1]!r}.")
        upper[at] = min(upper[at], upper[at + 1])
    return Ranges(lower, upper, follows)


def lkj_marginal(eta: float, size: int, column: int) -> Prior:
    """The prior of ``(partial + 1) / 2`` in one column, under LKJ(eta)."""
    shape = eta + (size - 2 - column) / 2
    return Prior("Beta", alpha=shape, beta=shape)
