"""Interval ends, sds and probabilities: sharpened where that helps, with errors of their own."""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import ndtri

from bayes_est.arrays import Floats, Mask
from bayes_est.estimators.lms.control_variates import (
    DISAGREEMENT,
    REQUIRED_GAIN,
    finest_error,
    series_error,
)
from bayes_est.estimators.lms.cross_fit import corrected_by_own_terms, cut_folds
from bayes_est.estimators.lms.estimates import UNSURE_MASS
from bayes_est.estimators.lms.projection import (
    ROOT_TWO_PI,
    SINGLE,
    TABLE_START,
    Normal,
    Projection,
    Projector,
)
from bayes_est.estimators.lms.quantiles import sorted_quantiles
from bayes_est.estimators.lms.series import chunks, settled_moments, standardise
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.sampling.draws import Draws

CHUNK_ELEMENTS = 2**16
LEAST_IN_TAIL = 10
"""With fewer draws beyond a point, nothing can be fitted to them."""
COVERED = 1.96
LOPSIDED = 4
"""A side of a confidence interval that is so many times the other lies across a gap."""
NEAR = 0.3
"""The draws within so many sds of a point tell of the misfit there."""
CALM = 0.03
"""A score this close to a normal's leaves ends good to 0.003 sd with no regression."""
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
        """The fields of `Intervals`."""
        standard, centre, sd = self._standardised(chunk)
        values, rest = chunk.reshape(len(chunk), -1), np.ones(len(chunk), dtype=bool)
        ordered = np.sort(values, axis=1)
        ordered[np.isnan(ordered[:, -1])] = np.nan
        # The lower end, the upper end and the sd.
        found, errors = np.empty((2, 3, len(chunk)))
        projection, normal = self.project(standard, CALM * (tail * self.total >= LEAST_IN_TAIL))
        if normal is not None:
            rows = normal.rows
            found[:, rows], errors[:, rows], agrees = self._normal(normal, standard[rows], tail)
            found[:2, rows] = centre[rows] + sd[rows] * found[:2, rows]
            errors[:2, rows] = np.maximum(
                sd[rows] * errors[:2, rows], finest_error(0, centre[rows])
            )
            rest[rows] = ~agrees
        if rest.any():
            if projection is not None:
                projection = replace(projection, rows=np.cumsum(rest)[projection.rows] - 1)
            squares, mean = np.square(standard[rest], dtype=SINGLE), ((means - centre) / sd)[rest]
            found[2, rest], errors[2, rest] = self._sd(squares, mean, projection)
            found[:2, rest], errors[:2, rest] = self._ends(
                values[rest], ordered[rest], tail, projection
            )
        # The ends of a very narrow interval may be within their errors of the median.
        (median,) = sorted_quantiles(ordered, 0.5)
        ends = np.minimum(found[0], median), np.maximum(found[1], median)
        errors[:2] += np.fmax(abs(ends - found[:2]), 0)
        return [sd * found[2], sd * errors[2], ends[0], errors[0], ends[1], errors[1], median, sd]

    def _normal(self, normal: Normal, standard: Floats, tail: float) -> tuple[Floats, Floats, Mask]:
        """In standard units. The last says if the shares of draws beyond the ends bear them out."""
        found, parts = normal.estimates(tail)
        errors = series_error(parts.reshape(-1, self.total), self.chains).reshape(3, -1)
        spread = np.sqrt(tail * (1 - tail))
        slope = ROOT_TWO_PI * np.exp(ndtri(tail) ** 2 / 2)
        neglect = self.neglected * np.array([[spread * slope], [spread * slope], [1]])
        beyond = np.array([standard < found[0, :, None], standard > found[1, :, None]])
        shares = np.count_nonzero(beyond, axis=2) / self.total
        # Twice the error of independent draws allows for the chains' memory.
        agrees = abs(shares - tail) < np.minimum(2 * DISAGREEMENT * spread / self.total**0.5, tail)
        return found, np.hypot(np.maximum(errors, FINEST), neglect), agrees.all(axis=0)

    def probabilities(self, chunk: Floats) -> Floats:
        found = np.full((2, len(chunk)), np.nan)
        if (projection := self.project(self._standardised(chunk)[0])[0]) is None:
            return found
        margins = chunk.reshape(len(chunk), -1)[projection.rows]
        below, ordered = margins <= 0, np.sort(margins, axis=1)
        t = _interpolated(np.zeros(len(below)), ordered, np.sort(projection.z, axis=1))
        share, count = self._share(below, t, projection), below.sum(axis=1)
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

    def _corrected(self, table: Floats, caution: float = 1.0) -> tuple[Floats, Floats, Mask]:
        """The mean and its error with these control variates, and whether they should be used."""
        series, corrected = table[:, 0], corrected_by_own_terms(table, self.folds)
        mean = corrected.mean(axis=1).astype(float)
        error, plain_mean = series_error(corrected, self.chains, caution), series.mean(axis=1)

        def better(plain: Floats) -> Mask:
            agrees = abs(mean - plain_mean) <= DISAGREEMENT * np.hypot(error, plain)
            return agrees & (error**2 < REQUIRED_GAIN * plain**2)

        # Most beat even independent draws, which saves measuring the plain mean's own error.
        plain = np.sqrt((np.vecdot(series, series) / self.total - plain_mean**2) / self.total)
        if (doubtful := ~better(plain)).any():
            plain[doubtful] = series_error(series[doubtful], self.chains, caution)
        return mean, error, better(plain)

    def _sd(self, squares: Floats, mean: Floats, projection: Projection | None) -> Floats:
        """(2, quantities): the sd and its error, in units of the draws' sd."""
        variance, error = np.ones(len(squares)), np.full(len(squares), np.nan)
        if projection is not None:
            rows, table = projection.rows, projection.spread_table(squares[projection.rows])
            moment, sharper, kept = self._corrected(table, CAUTION_FOR_SQUARES)
            moment -= mean[rows] ** 2
            kept &= moment > 0
            variance[rows[kept]], error[rows[kept]] = moment[kept], sharper[kept]
        if (plain := np.isnan(error)).any():
            error[plain] = series_error(squares[plain], self.chains, CAUTION_FOR_SQUARES)
        sd = np.sqrt(variance)
        # The error of the mean enters squared, which is all that is left for a fair coin.
        error = np.maximum(error / (2 * sd), max(FINEST, 2 / self.total))
        return np.array([sd, np.hypot(error, self.neglected)])

    def _share(self, below: Mask, t: Floats, projection: Projection) -> _Share:
        table, density, doubt = projection.tail_table(below, t)
        mean, error, kept = self._corrected(table)
        kept &= abs(t) < TABLE_START
        # The event and z ≤ t differ at so few draws that a run may see none. The misfit near t
        # says how many to expect.
        if not projection.misfit.any():
            return _Share(mean, error, kept, density, doubt, np.ones(len(t), dtype=bool))
        offset = projection.z - t[:, None].astype(SINGLE)
        near = (np.abs(offset) < NEAR).astype(SINGLE)
        misfit = np.vecdot(projection.misfit, near) / np.maximum(near.sum(axis=1), 1)
        expected = self.total * np.maximum(density, 0) * misfit
        seen = np.count_nonzero(below != (offset <= 0), axis=1)
        unseen = np.maximum(expected + np.sqrt(expected) - seen, 0) / self.total**2
        return _Share(mean, np.sqrt(error**2 + unseen), kept, density, doubt, expected < 1)

    def _ends(
        self, values: Floats, ordered: Floats, tail: float, projection: Projection | None
    ) -> tuple[Floats, Floats]:
        """(2, quantities) ends, and errors. An upper end is the lower end of the negative."""
        lower, upper = sorted_quantiles(ordered, tail, 1 - tail)
        below = np.concatenate([values <= lower[:, None], values >= upper[:, None]])
        ends, ordered = np.concatenate([lower, -upper]), np.vstack([ordered, -ordered[:, ::-1]])
        sd, errors = np.sqrt(tail * (1 - tail)), np.full(len(ends), np.nan)
        if projection is not None and tail * self.total >= LEAST_IN_TAIL:
            both = projection.with_negatives(len(values))
            rows = both.rows
            moved, error, kept = self._sharpened(ordered[rows], below[rows], tail, both)
            ends[rows[kept]], errors[rows[kept]] = moved[kept], error[kept]
        if (plain := np.isnan(errors)).any():
            # Ties at an end hide how often the chains pass it, so independence is the most credit.
            error = series_error(below[plain].astype(SINGLE), self.chains)
            error = np.hypot(np.fmax(error, sd / np.sqrt(self.total)), self.neglected * sd)
            errors[plain] = _plain_error(ordered[plain], ends[plain], tail, error)
        return ends.reshape(2, -1) * [[1], [-1]], errors.reshape(2, -1)

    def _sharpened(
        self, ordered: Floats, below: Mask, tail: float, projection: Projection
    ) -> tuple[Floats, Floats, Mask]:
        """Lower ends with control variates, their errors, and whether they should be used."""
        z, neglect = np.sort(projection.z, axis=1), self.neglected * np.sqrt(tail * (1 - tail))
        (t,), (ends,) = sorted_quantiles(z, tail), sorted_quantiles(ordered, tail)
        share = self._share(below, t, projection)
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
            share.exact, _interpolated(t + step, z, ordered), ends + step * rise / width
        )
        kept = share.kept & (np.diff(window, axis=1).max(axis=1) < rise / 2)
        kept &= abs(np.log(share.density * width * self.total / (2 * half))) < 1
        kept &= (ordered[:, 0] < moved) & (moved < ordered[:, -1])
        error = np.maximum(np.maximum(error, FINEST) * rise / width, finest_error(0.0, moved))
        return moved, error, kept


def _interpolated(at: Floats, known: Floats, values: Floats) -> Floats:
    """``np.interp`` for each row."""
    beside = np.count_nonzero(known <= at[:, None].astype(known.dtype), axis=1)
    beside = np.arange(len(at)), beside.clip(1, known.shape[1] - 1) - np.array([[1], [0]])
    (left, right), (low, high) = known[beside], values[beside]
    return low + np.nan_to_num((at - left) / (right - left)).clip(0, 1) * (high - low)


def _plain_error(ordered: Floats, end: Floats, tail: float, error: Floats) -> Floats:
    """The error of a lower quantile of sorted rows, from the `error` of the share below it.

    The quantiles at the two ends of that share's confidence interval hold the true one between
    them. Beside a gap or a tie one is much the further, and then it alone counts. So it does where
    the draws run out, since the end then falls short.
    """
    low, high = sorted_quantiles(ordered, tail - COVERED * error, tail + COVERED * error)
    if (short := (tail - COVERED * error) * ordered.shape[1] < 1).any():
        # Where the draws run out, the tail goes on as an exponential with the last draws' scale.
        last = min(LEAST_IN_TAIL, ordered.shape[1] - 1)
        scale = ordered[:, last] - ordered[:, :last].mean(axis=1)
        low = low - short * scale * (COVERED + max(0.0, -np.log(tail * ordered.shape[1])))
    near, far = np.sort([end - low, high - end], axis=0)
    return np.where(short | (far > LOPSIDED * near), far, (near + far) / 2) / COVERED
