"""Interval ends, sds and probabilities: sharpened where that helps, with errors of their own."""

from dataclasses import dataclass, fields

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.estimators.lms.control_variates import (
    DISAGREEMENT,
    REQUIRED_GAIN,
    finest_error,
    series_error,
)
from bayes_est.estimators.lms.cross_fit import corrected_by_own_terms, cut_folds
from bayes_est.estimators.lms.estimates import UNSURE_MASS
from bayes_est.estimators.lms.projection import SINGLE, Projection, Projector
from bayes_est.estimators.lms.quantiles import sorted_quantiles
from bayes_est.estimators.lms.series import chunks, settled_moments, standardise
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.sampling.draws import Draws

CHUNK_ELEMENTS = 2**15
LEAST_IN_TAIL = 10
"""With fewer draws beyond a point, nothing can be fitted to them."""
COVERED = 1.96
LOPSIDED = 4
NEAR = 0.3
CAUTION_FOR_SQUARES = 2.0
"""Squares are skewed, so that a run with too small an sd has too small an error as well."""
FINEST = 1e-3
"""The least error to claim for an end or an sd, in sds."""


@dataclass(frozen=True)
class Intervals:
    """For each quantity. The last two are those of the raw draws."""

    sd: Floats
    mcse_sd: Floats
    lower: Floats
    mcse_lower: Floats
    upper: Floats
    mcse_upper: Floats
    median: Floats
    plain_sd: Floats


def estimate_intervals(draws: Draws, values: Floats, means: Floats, interval: float) -> Intervals:
    """The sd and the equal-tailed interval of any functions of a fit's draws.

    Parameters
    ----------
    values
        (quantities, chains, draws).
    means
        The best estimates of their means.

    Examples
    --------
    >>> z = np.random.default_rng(0).normal(size=(4, 500, 1))
    >>> draws = Draws(z.transpose(2, 0, 1), {}, position=z, score=-z)
    >>> found = estimate_intervals(draws, draws.values, np.zeros(1), 0.95)
    >>> found.lower.round(2), found.upper.round(2), found.sd.round(2)
    (array([-1.96]), array([1.96]), array([1.]))
    """
    table = np.empty((len(fields(Intervals)), len(values)))
    with one_blas_thread(), np.errstate(all="ignore"):
        tails = _Tails(draws)
        for rows, chunk in chunks(values, CHUNK_ELEMENTS):
            table[:, rows] = tails.intervals(chunk, means[rows], (1 - interval) / 2)
    return Intervals(*table)


def estimate_probabilities(draws: Draws, margins: Floats) -> tuple[Floats, Floats]:
    """P(margin > 0) and its error, for margins (events, chains, draws); NaN if not sharpened."""
    table = np.empty((2, len(margins)))
    with one_blas_thread(), np.errstate(all="ignore"):
        tails = _Tails(draws)
        for rows, chunk in chunks(margins, CHUNK_ELEMENTS):
            table[:, rows] = tails.probabilities(chunk)
    return table[0], table[1]


@dataclass(frozen=True)
class _Share:
    """The probability of an event that resembles z ≤ t, and the density of z at t."""

    mean: Floats
    error: Floats
    kept: Mask
    """Whether it is better than the plain share of the draws."""
    density: Floats
    doubt: Floats
    """Roughly the density's error."""
    exact: Mask
    """Whether the event is z ≤ t itself, to within one draw."""


class _Tails:
    """The estimators for one fit, which take a few quantities at a time."""

    def __init__(self, draws: Draws) -> None:
        self.chains, self.total = draws.values.shape[1], draws.values[0].size
        self.folds, self.project = cut_folds(*draws.values.shape[1:]), Projector(draws)
        self.neglected = UNSURE_MASS * draws.neglected

    def intervals(self, chunk: Floats, means: Floats, tail: float) -> list[Floats]:
        """The fields of `Intervals`. An upper end is found as the lower end of the negative."""
        standard, centre, sd = self._standardised(chunk)
        values, count = chunk.reshape(len(chunk), -1), len(chunk)
        ordered = np.sort(values, axis=1)
        ordered[np.isnan(ordered[:, -1])] = np.nan
        lower, median, upper = sorted_quantiles(ordered, tail, 0.5, 1 - tail)
        below = np.concatenate([values <= lower[:, None], values >= upper[:, None]])
        squares = np.square(standard, dtype=SINGLE)
        caution = np.repeat([1, 1, CAUTION_FOR_SQUARES], count)
        plain = series_error(np.concatenate([below, squares]), self.chains, caution)
        projection = self.project(standard)
        spread = self._sd(squares, plain[-count:], (means - centre) / sd, projection)
        ends, errors = self._lower_ends(
            np.concatenate([ordered, -ordered[:, ::-1]]),
            np.r_[lower, -upper],
            below,
            plain[:-count],
            tail,
            projection and projection.with_negatives(count),
        )
        # The ends of a very narrow interval may be within their errors of the median.
        lower, upper = np.minimum(ends[:count], median), np.maximum(0.0 - ends[count:], median)
        return [*(sd * spread), lower, errors[:count], upper, errors[count:], median, sd]

    def probabilities(self, chunk: Floats) -> Floats:
        found = np.full((2, len(chunk)), np.nan)
        if (projection := self.project(self._standardised(chunk)[0])) is None:
            return found
        margins = chunk.reshape(len(chunk), -1)[projection.rows]
        below, ordered = margins <= 0, np.sort(margins, axis=1)
        t = _interpolated(np.zeros(len(below)), ordered, np.sort(projection.z, axis=1))
        plain = series_error(below.astype(SINGLE), self.chains)
        share, count = self._share(below, t, projection, plain), below.sum(axis=1)
        kept = share.kept & (np.minimum(count, self.total - count) >= LEAST_IN_TAIL)
        kept &= (share.mean > 0) & (share.mean < 1)
        sd = np.sqrt(share.mean * (1 - share.mean))
        error = np.hypot(np.maximum(share.error, FINEST * sd), self.neglected * sd)
        found[:, projection.rows[kept]] = 1 - share.mean[kept], error[kept]
        return found

    def _standardised(self, chunk: Floats) -> tuple[Floats, Floats, Floats]:
        """Rows that are constant, or not finite, are left as zeros."""
        centre, sd, varying = settled_moments(chunk)
        standard = np.zeros((len(chunk), self.total))
        if varying.any():
            rows, centre[varying], sd[varying] = standardise(chunk[varying])
            standard[varying] = rows.reshape(len(rows), -1)
        return standard, centre, sd

    def _corrected(
        self, table: Floats, plain_error: Floats, caution: float = 1.0
    ) -> tuple[Floats, Floats, Mask]:
        """The mean and its error with these control variates, and whether they should be used."""
        corrected = corrected_by_own_terms(table, self.folds)
        mean = corrected.mean(axis=1).astype(float)
        error = series_error(corrected, self.chains, caution)
        agrees = abs(mean - table[:, 0].mean(axis=1)) <= DISAGREEMENT * np.hypot(error, plain_error)
        return mean, error, agrees & (error**2 < REQUIRED_GAIN * plain_error**2)

    def _sd(
        self, squares: Floats, error: Floats, mean: Floats, projection: Projection | None
    ) -> Floats:
        """(2, quantities): the sd and its error, in units of the draws' sd."""
        variance = np.ones(len(squares))
        if projection is not None:
            rows, table = projection.rows, projection.spread_table(squares[projection.rows])
            moment, sharper, kept = self._corrected(table, error[rows], CAUTION_FOR_SQUARES)
            moment -= mean[rows] ** 2
            kept &= moment > 0
            variance[rows[kept]], error[rows[kept]] = moment[kept], sharper[kept]
        sd = np.sqrt(variance)
        # The error of the mean enters squared, which is all that is left for a fair coin.
        error = np.maximum(error / (2 * sd), max(FINEST, 2 / self.total))
        return np.array([sd, np.hypot(error, self.neglected)])

    def _share(self, below: Mask, t: Floats, projection: Projection, plain: Floats) -> _Share:
        table, density, doubt = projection.tail_table(below, t)
        mean, error, kept = self._corrected(table, plain)
        # The event and z ≤ t differ at so few draws that a run may see none. The misfit near t
        # says how many to expect.
        offset = projection.z - t[:, None].astype(SINGLE)
        near = (np.abs(offset) < NEAR).astype(SINGLE)
        misfit = np.vecdot(projection.misfit, near) / np.maximum(near.sum(axis=1), 1)
        expected = self.total * np.maximum(density, 0) * misfit
        seen = np.count_nonzero(below != (offset <= 0), axis=1)
        unseen = np.maximum(expected + np.sqrt(expected) - seen, 0) / self.total**2
        return _Share(mean, np.sqrt(error**2 + unseen), kept, density, doubt, expected < 1)

    def _lower_ends(
        self,
        ordered: Floats,
        ends: Floats,
        below: Mask,
        plain: Floats,
        tail: float,
        projection: Projection | None,
    ) -> tuple[Floats, Floats]:
        """From the draws' own `ends`, which draws are `below` them, and that share's error."""
        sd = np.sqrt(tail * (1 - tail))
        # Ties at an end hide how often the chains pass it, so credit no more than independence.
        plain, neglect = np.fmax(plain, sd / np.sqrt(self.total)), self.neglected * sd
        errors = _plain_error(ordered, ends, tail, np.hypot(plain, neglect))
        if projection is None or tail * self.total < LEAST_IN_TAIL:
            return ends, errors
        rows, z = projection.rows, np.sort(projection.z, axis=1)
        ordered, (t,) = ordered[rows], sorted_quantiles(z, tail)
        share = self._share(below[rows], t, projection, plain[rows])
        # Halley's step on the log of the probability, which is nearly straight in z.
        rate = share.density / share.mean
        step = np.log(tail / share.mean) / rate
        step *= 1 + step * (t + rate) / 2
        error = np.hypot(np.hypot(share.error, neglect), step * share.doubt) / share.density
        # The draws around the end carry a step in z over to the quantity, unless it jumps there.
        place = int(tail * self.total)
        half = int(min(place / 2, 3 * np.sqrt(place) + 5))
        window = ordered[:, place - half : place + half + 1]
        rise, width = window[:, -1] - window[:, 0], z[:, place + half] - z[:, place - half]
        moved = np.where(
            share.exact, _interpolated(t + step, z, ordered), ends[rows] + step * rise / width
        )
        kept = share.kept & (np.diff(window, axis=1).max(axis=1) < rise / 2)
        kept &= abs(np.log(share.density * width * self.total / (2 * half))) < 1
        kept &= (ordered[:, 0] < moved) & (moved < ordered[:, -1])
        error = np.maximum(np.maximum(error, FINEST) * rise / width, finest_error(0.0, moved))
        ends[rows[kept]], errors[rows[kept]] = moved[kept], error[kept]
        return ends, errors


def _interpolated(at: Floats, known: Floats, values: Floats) -> Floats:
    """``np.interp`` for each row."""
    beside = np.count_nonzero(known <= at[:, None].astype(known.dtype), axis=1)
    beside = np.arange(len(at)), beside.clip(1, known.shape[1] - 1) - np.array([[1], [0]])
    (left, right), (low, high) = known[beside], values[beside]
    return low + np.nan_to_num((at - left) / (right - left)).clip(0, 1) * (high - low)


def _plain_error(ordered: Floats, end: Floats, tail: float, error: Floats) -> Floats:
    """The error of a lower quantile of sorted rows, from the `error` of the share below it.

    The quantiles at the two ends of that share's confidence interval hold the true one between
    them. Beside a gap or a tie one is much the further, and then it alone counts.
    """
    low, high = sorted_quantiles(ordered, tail - COVERED * error, tail + COVERED * error)
    if (short := (tail - COVERED * error) * ordered.shape[1] < 1).any():
        # Where the draws run out, the tail goes on as an exponential with the last draws' scale.
        last = min(LEAST_IN_TAIL, ordered.shape[1] - 1)
        scale = ordered[:, last] - ordered[:, :last].mean(axis=1)
        low = low - short * scale * (COVERED + max(0.0, -np.log(tail * ordered.shape[1])))
    near, far = np.sort([end - low, high - end], axis=0)
    return np.where(far > LOPSIDED * near, far, (near + far) / 2) / COVERED
