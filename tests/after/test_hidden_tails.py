"""Answers whose draws alone mislead: means that do not exist, and alarms that are only chance."""

import warnings
from functools import cache

import numpy as np
import pytest
from scipy import stats

import bayes_est as be
from bayes_est.estimators.lms.chain_statistics import chain_statistics
from bayes_est.modes.search import Search

pytestmark = pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
FLAT = dict.fromkeys(["Intercept", "g"], be.Prior("Flat"))
SEEDS = range(1, 5)


@cache
def normal(seed):
    """The intercept is normal with mean 3 and sd 1, and so is x with mean 0."""
    table = {"y": [3.0] * 4, "x": [-1, -1, 1, 1]}
    priors = {"Intercept": be.Prior("Flat"), "x": be.Prior("Flat"), "sigma": 2}
    return be.fit("y ~ x", table, priors=priors, seed=seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rate_ratio_without_a_mean_has_none_however_it_is_asked(seed):
    # The ratio is beta prime (20, 1), whose tail falls as 1 / x.
    table = {"y": [1, 0, 9, 11], "g": list("aabb")}
    fit = be.fit("y ~ g", table, family="poisson", priors=FLAT, seed=seed)
    found = fit.estimate(["exp(g[b])", "100 * (1 - exp(g[b]))"])
    assert found[["lms", "mcse", "sd"]].isna().all(axis=None) and "reason" in found.attrs
    assert found["median"].iloc[0] == pytest.approx(stats.betaprime(20, 1).median(), rel=0.15)
    assert fit.effects("g", contrast="ratio")["lms"].isna().all()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_ratio_whose_denominator_changes_sign_has_no_mean(seed):
    fit = normal(seed)
    third = np.sort(fit.run.draws.values[0], axis=None)[2:4].mean()
    assert np.isnan(fit.estimate(lambda p: (10 + p["x"]) / (p["Intercept"] - third))["lms"])


@pytest.mark.parametrize("seed", SEEDS)
def test_hinges_jumps_logarithms_and_mild_exponentials_keep_their_means(seed):
    z = stats.norm()
    exact = {
        "(x > 1.4) * (x - 1.4)": z.pdf(1.4) - 1.4 * z.sf(1.4),
        "50 * (x > 1.5) + x": 50 * z.sf(1.5),
        "log(abs(x))": -(np.euler_gamma + np.log(2)) / 2,
        "exp(x)": np.exp(0.5),
        "x^2": 1,
    }
    found = normal(seed).estimate(list(exact))
    assert (abs(found["lms"] - list(exact.values())) < 4 * found["mcse"]).all()


def test_the_largest_of_many_r_hats_is_no_alarm_but_chains_that_differ_are():
    fit, rng = normal(1), np.random.default_rng(0)
    chains, length = fit.run.draws.values.shape[1:]
    # Stationary series with about 700 effective draws, of which some have an R-hat above 1.01.
    noise = rng.normal(size=(chains * length, 300))
    noise += np.roll(noise, 1, axis=0) + np.roll(noise, 2, axis=0) / 4
    raw = chain_statistics(noise.T.reshape(-1, chains, length))
    assert raw.r_hat.max() > 1.01 and raw.least_ess.min() > 400
    with warnings.catch_warnings(action="ignore"):
        said = fit.estimate(lambda _: noise).attrs.get("warnings", [])
        noise[:length, 0] += 1
        apart = fit.estimate(lambda _: noise).attrs["warnings"]
    assert "R-hat" not in " ".join(said) and "R-hat" in " ".join(apart)


def test_a_function_that_pools_the_draws_has_no_mle():
    found = normal(1).estimate(lambda p: p["Intercept"] - p["Intercept"].mean())
    assert found[["mle", "mle_se"]].isna().all()


def test_a_function_of_single_numbers_is_told_that_it_gets_arrays():
    with pytest.raises(ValueError, match="all the draws at once"):
        normal(1).estimate(lambda p: max(p["x"], 0))


def test_a_table_does_not_call_an_event_that_every_draw_has_seen_fixed():
    assert "fixed" not in be.table(normal(1).estimate("x < 9"), "markdown")


@pytest.mark.slow
def test_ends_beyond_the_draws_have_errors_that_cover():
    rows = [normal(seed).summary(interval=0.9999).loc["x"] for seed in range(1, 21)]
    end = stats.norm.isf(0.00005)
    misses = [abs(x.upper - end) > 1.96 * x.mcse_upper for x in rows]
    misses += [abs(x.lower + end) > 1.96 * x.mcse_lower for x in rows]
    assert np.mean(misses) <= 0.1


def test_a_binary_response_names_its_scale():
    fit = be.fit("low ~ 1", {"low": [0, 1, 1, 0, 1]}, family="bernoulli", seed=1)
    assert fit.means().attrs["scale"] == "probability that low is 1"


@pytest.mark.filterwarnings("error")
def test_held_coordinates_do_not_tell_maxima_apart():
    used, root = np.arange(12) % 3 > 0, np.random.default_rng(0).normal(size=(8, 8))
    precision = np.zeros((12, 12))
    precision[np.ix_(used, used)] = root @ root.T + np.eye(8)
    search = Search(
        lambda x: (-x @ precision @ x / 2, -precision @ x), used * 1.0, np.eye(12)[:, used]
    )
    search.visit(np.full(12, 2.0))
    search._keep(search.measured(search.climb(np.full(12, 3.0), search.basis)))
    assert len(search.maxima) == 1
