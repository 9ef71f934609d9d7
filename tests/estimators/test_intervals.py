"""Interval ends, sds and probabilities against distributions that SciPy knows."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, special, stats

from bayes_est.estimators.lms.intervals import estimate_intervals
from bayes_est.estimators.lms.means import FullAverager, posterior_means, probability
from bayes_est.sampling.draws import Draws

SHAPE = (4, 500)
ENDS = np.array([0.025, 0.975])


def normal_draws(seed, size=3, memory=0.0, shape=SHAPE):
    """Standard normal coordinates, each a stationary autoregression."""
    noise = np.random.default_rng(seed).normal(size=(*shape, size))
    noise[:, 1:] *= np.sqrt(1 - memory**2)
    x = signal.lfilter([1], [1, -memory], noise, axis=1)
    return Draws(np.moveaxis(x, 2, 0), {}, x, -x, size)


def log_gamma_draws(seed, memory, shape=3):
    x = np.log(special.gammaincinv(shape, special.ndtr(normal_draws(seed, 2, memory).position)))
    return Draws(np.moveaxis(x, 2, 0), {}, x, shape - np.exp(x), 2)


def intervals(draws, values, interval=0.95):
    values = np.reshape(values, (-1, *draws.values.shape[1:]))
    return estimate_intervals(draws, values, values.mean(axis=(1, 2)), interval)


def test_a_normal_posterior_has_exact_ends_through_any_monotone_curve():
    draws = normal_draws(0)
    z = (draws.values[0] + 2 * draws.values[1]) / np.sqrt(5)
    curves = [lambda z: 1e9 + z, lambda z: 1e-200 * z, np.exp, lambda z: special.expit(-3 * z)]
    found = intervals(draws, [curve(z) for curve in curves], 0.9)
    exact = np.sort([curve(stats.norm.ppf([0.05, 0.95])) for curve in curves], axis=1).T
    errors = np.array([found.mcse_lower, found.mcse_upper])
    assert (abs([found.lower, found.upper] - exact) < 3 * errors).all()
    assert (errors < 0.01 * found.sd).all()
    assert_allclose(found.sd[:2], [1, 1e-200], rtol=2e-3)


def mixture_ppf(share):
    """Of 0.974 N(0, 1) + 0.026 N(30, 1)."""
    first = share < 0.974
    return special.ndtri(share / 0.974) if first else 30 + special.ndtri((share - 0.974) / 0.026)


STUDIES = {
    "skewed": (log_gamma_draws, lambda x: x[0], stats.loggamma(3).ppf),
    "skewed and curved": (log_gamma_draws, lambda x: np.exp(x[0]), stats.gamma(3).ppf),
    "bounded": (log_gamma_draws, lambda x: special.expit(x[0] - x[1]), stats.beta(3, 3).ppf),
    "of two directions": (log_gamma_draws, lambda x: np.exp(x).sum(axis=0), stats.gamma(6).ppf),
    "not monotone": (normal_draws, lambda x: x[0] ** 2, stats.chi2(1).ppf),
    "heavy-tailed": (normal_draws, lambda x: x[0] / x[1], stats.cauchy.ppf),
    "discrete": (
        normal_draws,
        lambda x: np.searchsorted(stats.poisson(6).cdf(range(40)), special.ndtr(x[0])),
        stats.poisson(6).ppf,
    ),
    "beside a gap": (
        normal_draws,
        lambda x: x[0] + 30 * (x[1] > special.ndtri(0.974)),
        np.vectorize(mixture_ppf),
    ),
    "with a jump": (
        normal_draws,
        lambda x: x[0] + 5 * (x[0] > 1.95),
        lambda p: special.ndtri(p) + np.array([0, 5]),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_the_errors_of_the_ends_are_honest_for_chains_with_memory(name):
    """If 95% are covered, fewer than 105 of 120 has a chance of under 1 in 1,000."""
    make, function, ppf = STUDIES[name]
    covered, exact = [], ppf(ENDS)
    for seed in range(120):
        draws = make(seed, memory=0.5)
        found = intervals(draws, function(draws.values))
        errors = np.r_[found.mcse_lower, found.mcse_upper]
        covered.append(abs(np.r_[found.lower, found.upper] - exact) <= 1.96 * errors * (1 + 1e-9))
    assert np.sum(covered, axis=0).min() >= 105


def test_a_nearly_normal_posterior_has_its_slight_skew_in_the_ends():
    exact = stats.loggamma(3000)
    for seed in range(5):
        draws = log_gamma_draws(seed, 0.3, shape=3000)
        found = intervals(draws, draws.values[0])
        misses = np.r_[found.lower, found.upper, found.sd] - [*exact.ppf(ENDS), exact.std()]
        errors = np.r_[found.mcse_lower, found.mcse_upper, found.mcse_sd]
        # The skew moves each end by 0.009 sd.
        assert (abs(misses) < 3 * errors).all() and errors.max() < 0.002 * exact.std()


def test_a_wall_that_the_scores_know_nothing_of_leaves_the_end_plain():
    exact, draws = stats.truncnorm(-np.inf, 1.8), normal_draws(8, size=1)
    x = exact.ppf(special.ndtr(draws.position))
    found = intervals(replace(draws, position=x, score=-x), x)
    assert abs(found.upper - exact.ppf(0.975)) < 4 * found.mcse_upper


def test_a_skewed_posterior_is_sharpened_at_both_ends():
    exact = stats.gamma(3)
    for seed in range(5):
        draws = log_gamma_draws(seed, 0.3)
        found = intervals(draws, np.exp(draws.values[0]))
        assert_allclose(np.r_[found.lower, found.upper], exact.ppf(ENDS), atol=0.04 * exact.std())
        assert abs(found.sd - exact.std()) < 4 * found.mcse_sd < 0.04 * exact.std()


@pytest.mark.parametrize("spoil", ["divergence", "no scores", "wrong scores", "not finite"])
def test_without_usable_scores_the_ends_and_the_sd_are_plain(spoil):
    draws = normal_draws(1)
    changes = {
        "divergence": {"stats": {"diverging": np.eye(*SHAPE, dtype=bool)}},
        "no scores": {"position": np.empty((*SHAPE, 0)), "score": np.empty((*SHAPE, 0))},
        "wrong scores": {"score": draws.position},
        "not finite": {"score": draws.score * np.nan},
    }
    found, flat = intervals(replace(draws, **changes[spoil]), draws.values), draws.values
    assert_allclose([found.lower, found.upper], np.quantile(flat, ENDS, axis=(1, 2)), rtol=1e-12)
    assert_allclose(found.sd, flat.std(axis=(1, 2), ddof=1))
    theory = np.sqrt(0.025 * 0.975 / 2000) / stats.norm.pdf(1.96)
    assert 0.8 < np.mean([found.mcse_lower, found.mcse_upper]) / theory < 1.5


def test_constant_and_undefined_rows_leave_their_neighbours_alone():
    draws = normal_draws(2)
    z, rare = draws.values[0], np.eye(*SHAPE, dtype=bool)
    with np.errstate(invalid="ignore"):
        found = intervals(
            draws, [0 * z + 7, np.where(rare, np.nan, z), np.where(rare, np.inf, z), z]
        )
    table = np.array([found.lower, found.upper, found.sd, found.mcse_lower, found.mcse_upper])
    assert_array_equal(table[:, 0], [7, 7, 0, 0, 0])
    assert np.isnan(table[:, 1]).all() and found.mcse_sd[0] == 0
    assert np.isnan(found.sd[2]) and abs(found.upper[2] - 1.96) < 4 * found.mcse_upper[2]
    assert_allclose(table[:3, 3], [-1.96, 1.96, 1], atol=2e-3)


@pytest.mark.parametrize("shape", [(1, 10), (1, 2001), (2, 333), (3, 135), (7, 99)])
@pytest.mark.parametrize("interval", [1e-6, 0.5, 0.99, 1 - 1e-9])
def test_ends_are_in_order_and_in_range_for_any_run_and_interval(shape, interval):
    draws = normal_draws(3, shape=shape)
    values = special.ndtr(draws.values)
    found = intervals(draws, values, interval)
    assert (np.diff([0 * found.sd, found.lower, found.median, found.upper], axis=0) >= 0).all()
    assert (found.upper < 1).all()
    assert (abs(found.lower - (1 - interval) / 2) < 4 * found.mcse_lower).all()
    assert (abs(found.sd - 12**-0.5) < 4 * found.mcse_sd).all()


def test_a_mode_that_was_left_out_widens_every_error():
    draws = normal_draws(4)
    found = intervals(replace(draws, neglected=0.01), draws.values[0])
    # It can move the mean of an indicator by 0.01 of its sd.
    assert found.mcse_upper > 0.01 * np.sqrt(0.025 * 0.975) / stats.norm.pdf(1.96)
    assert found.mcse_sd > 0.01


def test_a_probability_is_sharpened_by_its_margin():
    draws, bounds = log_gamma_draws(5, 0.3), np.array([0.7, 2.5, 6.0])
    margins = np.exp(draws.values[0]).ravel() - bounds[:, None]
    found, exact = probability(margins, FullAverager(draws, 0.01)), stats.gamma(3).sf(bounds)
    assert (abs(found.lms - exact) < 4 * found.mcse).all()
    assert (found.mcse < 0.2 * np.sqrt(exact * (1 - exact) / 2000)).all()
    assert (abs(found.sd - np.sqrt(exact * (1 - exact))) < 4 * found.mcse_sd).all()


def test_a_probability_that_the_draws_barely_see_keeps_an_honest_error():
    draws, bounds = normal_draws(6), np.array([-9, -3.6, 3, 3.3, 3.6, 9])
    margins = np.vstack([draws.values[0].ravel() - bounds[:, None], np.ones(2000)])
    found = probability(margins, FullAverager(draws, 0.01))
    assert (abs(found.lms[:-1] - stats.norm.sf(bounds)) < 3 * found.mcse[:-1]).all()
    assert found.lms.min() >= 0 and (found.lms[-1], found.mcse[-1]) == (1, 0)


def test_the_margin_of_a_bound_on_one_parameter_is_found_from_its_indicator():
    draws = normal_draws(7, size=30)
    x = draws.values.reshape(30, -1)
    events = np.array([x[4] > 0.3, x[20] < -1, x[0] * x[1] > 0], dtype=float)
    found = posterior_means(events, FullAverager(draws, 0.01), 0.95, bounded=True)
    assert (abs(found.lms - [*stats.norm.sf([0.3, 1]), 0.5]) < 4 * found.mcse).all()
    assert found.mcse[:2].max() < 0.002
