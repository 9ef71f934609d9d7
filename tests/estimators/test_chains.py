import dataclasses
import tracemalloc

import arviz_stats
import numpy as np
import pytest
from arviz_base import from_dict
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bayes_est.estimators.lms.chain_statistics import chain_statistics

DIAGNOSTICS = ["mcse_mean", "ess_bulk", "ess_tail", "ess_far_tail", "r_hat", "pareto_k"]
IN_UNITS = ["mean", "sd", "mcse_mean"]


def autoregressive(rng, shape, correlation):
    return lfilter([1], [1, -correlation], rng.normal(size=shape))


def with_rejections(rng, shape):
    moved = np.where(rng.random(shape) < 0.6, np.arange(shape[-1]), 0)
    return np.take_along_axis(rng.normal(size=shape), np.maximum.accumulate(moved, -1), -1)


SERIES = {
    "independent": lambda rng, shape: rng.normal(size=shape),
    "antithetic": lambda rng, shape: autoregressive(rng, shape, -0.7),
    "correlated": lambda rng, shape: autoregressive(rng, shape, 0.7),
    "sticky": lambda rng, shape: autoregressive(rng, shape, 0.995),
    "repeated": with_rejections,
    "apart": lambda rng, shape: rng.normal(size=shape) + 3 * np.arange(shape[1])[:, None],
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "counts": lambda rng, shape: rng.poisson(3, shape),
    "boolean": lambda rng, shape: autoregressive(rng, shape, 0.5) > 0.3,
    "rare": lambda rng, shape: rng.random(shape) < 0.03,
}


def arviz_pareto_k(series):
    """ArviZ gives NaN or raises for a tied tail, so each tail is asked for alone."""
    efficiency = array_stats.ess(series, method="tail", prob=0.05, relative=True)
    shapes = []
    for tail in ("left", "right"):
        try:
            shapes.append(array_stats.pareto_khat(series, r_eff=efficiency, tail=tail))
        except ValueError:
            shapes.append(np.nan)
    return np.fmax.reduce(shapes, initial=-np.inf)


def arviz_statistics(values):
    return {
        "mean": values.mean(axis=(1, 2)),
        "sd": values.std(axis=(1, 2), ddof=1),
        "mcse_mean": array_stats.mcse(values),
        "ess_bulk": array_stats.ess(values),
        "ess_tail": array_stats.ess(values, method="tail", prob=0.89),
        "ess_far_tail": array_stats.ess(values, method="tail", prob=0.05),
        "r_hat": array_stats.rhat(values),
        "pareto_k": [arviz_pareto_k(series) for series in values],
    }


def assert_matches(statistics, expected, tolerance=1e-9):
    for name, value in expected.items():
        actual = getattr(statistics, name)
        np.testing.assert_allclose(actual, value, rtol=tolerance, atol=1e-12, err_msg=name)


@pytest.mark.filterwarnings("ignore:::arviz_stats")
@pytest.mark.parametrize("kind", SERIES)
@pytest.mark.parametrize(("chains", "draws"), [(4, 500), (4, 251), (3, 67), (2, 1000), (8, 36)])
def test_statistics_equal_arviz(kind, chains, draws):
    values = SERIES[kind](np.random.default_rng(draws), (6, chains, draws))
    expected = arviz_statistics(values.astype(float))
    assert_matches(chain_statistics(values), expected)


@pytest.mark.filterwarnings("ignore:::arviz_stats")
@pytest.mark.parametrize("draws", range(4, 42))
def test_short_chains_equal_arviz(draws):
    values = autoregressive(np.random.default_rng(draws), (3, 2, draws), 0.8)
    expected = arviz_statistics(values)
    expected["pareto_k"] = array_stats.pareto_khat(values)
    shaped = np.isfinite(expected["pareto_k"])
    statistics = chain_statistics(values)
    np.testing.assert_allclose(statistics.pareto_k[shaped], expected.pop("pareto_k")[shaped], 1e-9)
    assert_matches(statistics, expected)


def test_columns_equal_the_default_summary_of_arviz():
    values = with_rejections(np.random.default_rng(1), (5, 3, 167))
    posterior = from_dict({"posterior": {"x": np.moveaxis(values, 0, -1)}})
    summary = arviz_stats.summary(posterior, round_to="none")
    names = ["mean", "sd", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"]
    assert_matches(chain_statistics(values), {name: summary[name] for name in names})


def test_one_chain_is_judged_by_its_halves():
    values = np.random.default_rng(2).normal(size=(2, 1, 1000))
    values[1, 0, 500:] += 1
    statistics = chain_statistics(values)
    assert statistics.r_hat[0] < 1.01 < 1.1 < statistics.r_hat[1]
    assert_matches(statistics, {"ess_bulk": array_stats.ess(values)})


@pytest.mark.parametrize("unit", [1e-20, 1e-250, 1e250])
def test_units_make_no_difference(unit):
    values = autoregressive(np.random.default_rng(3), (3, 4, 300), 0.5)
    expected = arviz_statistics(values)
    scaled = dataclasses.asdict(chain_statistics(values * unit))
    # The two draws beside the median tie when folded, unless rounding parts them.
    np.testing.assert_allclose(scaled.pop("r_hat"), expected["r_hat"], rtol=1e-4)
    for name, value in scaled.items():
        np.testing.assert_allclose(value / (unit if name in IN_UNITS else 1), expected[name], 1e-9)


def test_a_small_spread_about_a_large_mean_keeps_its_digits():
    values = 1e8 + 0.01 * autoregressive(np.random.default_rng(4), (3, 4, 300), 0.5)
    expected = arviz_statistics(values - 1e8)
    statistics = chain_statistics(values)
    np.testing.assert_allclose(statistics.mean - 1e8, expected.pop("mean"), atol=np.spacing(1e8))
    np.testing.assert_allclose(statistics.r_hat, expected.pop("r_hat"), rtol=1e-4)
    assert_matches(statistics, expected)


@pytest.mark.filterwarnings("error")
def test_undefined_diagnostics_are_nan_and_leave_other_quantities_alone():
    values = np.random.default_rng(5).normal(size=(5, 4, 100))
    values[0] = 0.1
    values[1:4, 2, 7] = np.nan, np.inf, -np.inf
    statistics = chain_statistics(values)
    assert (statistics.mean[0], statistics.sd[0]) == (0.1, 0)
    assert np.isnan(statistics.mean[1:4]).all()
    for name in DIAGNOSTICS:
        assert np.isnan(getattr(statistics, name)[:4]).all()
        assert getattr(statistics, name)[4] == pytest.approx(arviz_statistics(values[4:])[name][0])


@pytest.mark.filterwarnings("error")
def test_three_draws_give_moments_and_no_diagnostics():
    values = np.array([[[1.0, 2.0, 3.0]]])
    statistics = chain_statistics(values)
    assert (statistics.mean[0], statistics.sd[0]) == (2, 1)
    assert np.isnan([getattr(statistics, name) for name in DIAGNOSTICS]).all()


@pytest.mark.filterwarnings("error")
def test_chains_stuck_in_different_places_fail():
    statistics = chain_statistics(np.repeat(np.arange(4.0), 200).reshape(1, 4, 200))
    assert statistics.r_hat[0] > 100
    assert statistics.ess_bulk[0] < 10


def test_pareto_shape_is_the_reciprocal_of_the_tail_index():
    values = np.random.default_rng(6).pareto([[[1.0]], [[2.0]]], size=(2, 4, 25_000))
    # Three standard errors, (1 + k) / sqrt(950), of a fit to a tail of 950 draws.
    np.testing.assert_allclose(chain_statistics(values).pareto_k, [1, 0.5], atol=0.2)


def test_memory_does_not_grow_with_the_quantities():
    series = np.random.default_rng(7).normal(size=(4, 500))
    values = np.broadcast_to(series, (1000, 4, 500))
    tracemalloc.start()
    statistics = chain_statistics(values)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < values.nbytes / 3
    np.testing.assert_allclose(statistics.ess_bulk, array_stats.ess(series), rtol=1e-9)
