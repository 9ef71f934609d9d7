"""Effective sample sizes by Geyer's initial monotone sequence, as ArviZ defines them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayes_est.arrays import Floats, Mask

# The sequence of a well-tuned NUTS chain ends within a few lags, and this many dot products
# cost less than a transform.
DIRECT_LAGS = 16


def effective_size(halves: np.ndarray) -> Floats:
    """Return the effective sample size of each series in (quantities, split chains, draws).

    A series of zeros and ones that never changes counts in full.
    """
    quantities, chains, draws = halves.shape
    size = chains * draws
    means = halves.mean(axis=2)
    between = means.var(axis=1, ddof=1)
    # Zeros after each chain let one dot product serve all the chains of a series.
    padded = np.zeros((quantities, chains, draws + DIRECT_LAGS))
    centred = np.subtract(halves, means[:, :, None], out=padded[:, :, :draws])
    lags = 2 * max(1, (draws - 1) // 2)

    products = _first_products(padded)[:, :lags]
    constant = products[:, 0] + between == 0
    between[constant] = 1.0
    time, ended = _integrated_time(products / size, between, draws)
    slow = ~(ended | constant)
    if lags > DIRECT_LAGS and slow.any():
        products = _all_products(centred[slow])[:, :lags]
        time[slow], _ = _integrated_time(products / size, between[slow], draws)
    return size / np.where(constant, 1.0, np.maximum(time, 1 / np.log10(size)))


def _first_products(padded: Floats) -> Floats:
    flat = padded.reshape(len(padded), -1)
    shifted = sliding_window_view(flat, flat.shape[1] - DIRECT_LAGS + 1, axis=1)
    return np.vecdot(shifted[:, :1], shifted)


def _all_products(centred: Floats) -> Floats:
    # The shortest of 4, 5, 6 and 8 times a power of two that keeps the lags from wrapping.
    needed = 2 * centred.shape[2]
    power_of_two = 1 << (needed.bit_length() - 3)
    length = next(k * power_of_two for k in (4, 5, 6, 8) if k * power_of_two >= needed)
    spectrum = np.fft.rfft(centred, length)
    return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=1), length)


def _integrated_time(covariance: Floats, between: Floats, draws: int) -> tuple[Floats, Mask]:
    """Sum pairs of autocorrelations up to the first that is not positive; say if there was one."""
    variance = covariance[:, :1]
    rho = 1 - (variance * draws / (draws - 1) - covariance) / (variance + between[:, None])
    rho[:, 0] = 1.0
    pairs = rho[:, ::2] + rho[:, 1::2]
    stops = pairs <= 0
    ended = stops.any(axis=1)
    end = np.where(ended, stops.argmax(axis=1), pairs.shape[1] - 1)
    kept = np.arange(pairs.shape[1]) < end[:, None]
    total = (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1)
    # The even lag of the closing pair counts once, which steadies antithetic chains.
    rows = np.arange(len(rho))
    closing = rho[rows, 2 * end]
    closing = np.where(pairs[rows, end] >= 0, closing, np.maximum(closing, 0))
    return 2 * total - 1 + closing, ended
