"""Prior predictive draws, against the distributions that the priors imply."""

import matplotlib
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_est as be

NORMAL_MEAN = {"Intercept": be.Prior("Normal", mu=5, sigma=3), "sigma": 4}


def test_a_plain_sample_needs_no_data():
    check = be.prior_predictive("y ~ 1", priors=NORMAL_MEAN, size=16, draws=4000, seed=1)
    y = check.responses["y"]
    assert y.shape == (4000, 16)
    assert stats.kstest(y[:, 0], stats.norm(5, 5).cdf).pvalue > 1e-3
    assert stats.kstest(y.mean(axis=1) - check.parameters.Intercept, "norm").pvalue > 1e-3
    row = check.summary().loc["mean(y)"]
    np.testing.assert_allclose(stats.norm(5, 10**0.5).cdf(row[:3]), [0.05, 0.5, 0.95], atol=0.03)
    assert np.isnan(row.observed) and "observed" not in repr(check)


def test_rows_of_one_group_share_its_effect():
    priors = {"Intercept": 0, "sigma": 1, "sd(Intercept|g)": 2}
    data = {"g": ["a", "a", "b"]}
    y = be.prior_predictive("y ~ (1 | g)", data, priors=priors, draws=8000, seed=1).responses["y"]
    np.testing.assert_allclose(np.cov(y.T), [[5, 4, 0], [4, 5, 0], [0, 0, 5]], atol=0.32)


def test_default_priors_use_the_response_and_show_it():
    matplotlib.get_backend()  # An automatic backend is settled on first use, by anyone.
    penguins, settings = be.penguins(), matplotlib.rcParams.copy()
    check = be.prior_predictive("body_mass_g ~ flipper_length_mm", penguins, seed=1)
    row = check.summary().loc["mean(body_mass_g)"]
    assert row.observed == pytest.approx(penguins.body_mass_g.mean())
    assert row["5%"] < row.observed < row["95%"]
    (axes,) = check.plot().axes
    assert max(axes.lines[-1].get_xdata()) == penguins.body_mass_g.max()
    assert dict.__eq__(matplotlib.rcParams, settings)


def test_levels_are_summarised_by_their_shares():
    data = {"y": ["a", "b", "c"], "w": [7000, 2000, 1000]}
    check = be.prior_predictive("y ~ 1", data, family="categorical", weights="w", seed=1)
    np.testing.assert_allclose(check.summary().observed, [0.7, 0.2, 0.1], atol=0.04)
    assert [each.get_text() for each in check.plot().axes[0].get_xticklabels()] == ["a", "b", "c"]


def test_a_pymc_model_is_simulated():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 3, 1), observed=[1, 4])
    check = be.prior_predictive(model, draws=4000, seed=1)
    twin = stats.nbinom(3, 0.5)
    assert check.responses["y"][:, 0].mean() == pytest.approx(twin.mean(), abs=4 * twin.std() / 63)
    assert check.summary().observed["max(y)"] == 4


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (None, {}, "or include the response"),
        ({"y": [1, 2, 4]}, {"priors": "reference"}, "proper"),
        (None, {"priors": NORMAL_MEAN, "draws": 0}, "draws"),
        (None, {"prior": NORMAL_MEAN}, "Did you mean 'priors'"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(be.BayesEstError, match=message):
        be.prior_predictive("y ~ 1", data, **options)
