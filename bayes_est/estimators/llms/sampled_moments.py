"""Means and covariances from draws of a prior.

Regressing the unknowns on n simulated observations would fit n coefficients to noise. Here only
the rows' conditional means are simulated, and their noise enters as the known diagonal that it is.
The result is the exact linear LMS estimator for the prior that puts equal mass on each draw.
"""

from collections.abc import Callable, Iterator

import numpy as np

from bayes_est.arrays import Floats, Integers, evenly
from bayes_est.errors import BayesEstError
from bayes_est.estimators.llms.factors import Factors, outer, whitening
from bayes_est.estimators.lms.tails import pareto_shape

type Rows = Callable[[Integers], tuple[Floats, Floats]]
"""Some rows' conditional means at each draw, (b, K, draws), and mean noise, (b, K, K)."""

LANDMARKS = 1024
"""The most outputs whose covariances with each other are all kept."""
AT_ONCE = 2**21
NEGLIGIBLE = 1e-4
"""A factor is left out if all the data would remove less than this share of its variance."""
HEAVY = 0.7
"""From this Pareto shape on, an average of draws does not settle."""
LARGEST_SHARE = 0.005


def draw_count(outputs: int) -> int:
    """As many draws as modest memory and time allow, for so many distinct outputs."""
    return int(np.clip(min(2**23 // min(outputs, LANDMARKS), 2**27 // outputs), 2**12, 2**16))


def blocks(rows: int, numbers_a_row: int) -> Iterator[Integers]:
    step = max(1, AT_ONCE // numbers_a_row)
    return (np.arange(first, min(first + step, rows)) for first in range(0, rows, step))


def landmark_rows(rows: int, outputs: int) -> Integers:
    """Evenly spaced rows; all of them if they are few."""
    return evenly(rows, LANDMARKS // outputs)


def sampled_factors(
    unknowns: Floats, reported: int, rows: Rows, count: int, landmarks: Integers, total: float
) -> Factors:
    """Factors for `count` distinct rows, of which up to `total` in all will be observed.

    They are the principal components of the landmarks' means. What they leave of any other row's
    mean counts as noise.
    """
    draws, centre = unknowns.shape[1], unknowns.mean(axis=1)
    signal, noise = rows(landmarks)
    whitened = (whitening(noise) @ _deviations(signal)).reshape(-1, draws)
    strength, axes = np.linalg.eigh(whitened @ whitened.T)
    kept = strength > max(NEGLIGIBLE * len(landmarks) / total, 1e-13 * strength[-1])
    basis = whitened.T @ (axes[:, kept] / np.sqrt(strength[kept]))

    def project(signal: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        deviations = _deviations(signal)
        refuse_heavy_tails(deviations**2, "the response")
        loadings = (deviations.reshape(-1, draws) @ basis).reshape(*signal.shape[:2], -1)
        return signal.mean(axis=2), loadings, noise + outer(deviations) - outer(loadings)

    parts = [project(signal, noise)]
    if len(landmarks) < count:
        parts = [project(*rows(block)) for block in blocks(count, signal[0].size)]
    mean, loadings, noise = map(np.concatenate, zip(*parts, strict=True))
    deviations = _deviations(unknowns)
    gain, own = deviations @ basis, deviations[:reported]
    rest = own @ own.T - gain[:reported] @ gain[:reported].T
    return Factors(centre, gain, rest, mean, loadings, noise, f"{draws:,} draws from the prior")


def _deviations(draws: Floats) -> Floats:
    """Scaled so that their products are covariances."""
    if not np.isfinite(draws).all():
        raise _no_variance("the response")
    return (draws - draws.mean(axis=-1, keepdims=True)) / np.sqrt(draws.shape[-1])


def refuse_heavy_tails(squares: Floats, what: str) -> None:
    """Refuse to average squares, (..., draws), that a few draws rule."""
    flat = squares.reshape(-1, squares.shape[-1])
    totals = flat.sum(axis=1)
    if not np.isfinite(totals).all():
        raise _no_variance(what)
    shares = np.sort(np.divide(1, totals, out=np.zeros(len(flat)), where=totals > 0) @ flat)
    ruled = shares[-1] > LARGEST_SHARE * shares.sum()
    if ruled and pareto_shape(shares[None], np.ones(1))[0] > HEAVY:
        raise _no_variance(what)


def _no_variance(what: str) -> BayesEstError:
    return BayesEstError(
        f"Linear LMS needs variances, and under these priors that of {what} does not exist or has "
        "tails too heavy to simulate. Give firmer priors with lighter tails."
    )
