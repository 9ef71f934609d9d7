"""Calibration passes for right fits and fails for wrong ones, by a test of the stated size."""

from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayes_est as be
from bayes_est.studies.calibration.uniformity import band, p_value

ROWS = pd.DataFrame({"x": np.random.default_rng(3).normal(size=30), "g": np.arange(30) % 6})
SLOPES = {"Intercept": be.Prior("Normal", 0, 1), "x": be.Prior("Normal", 0, 1)}
SCALE = be.Prior("Gamma", 4, 4)


def calibrate(*arguments, **options):
    return be.calibrate(*arguments, **{"seed": 1, "cores": 1, "replicates": 80} | options)


def test_p_values_are_exact_over_every_possible_sample():
    values = np.array([p_value(np.array(ranks), 4) for ranks in product(range(4), repeat=5)])
    for value in np.unique(values):
        assert np.mean(values <= value + 1e-12) == pytest.approx(value, abs=1e-9)


def test_the_band_holds_exactly_the_samples_that_pass():
    rng, (low, high) = np.random.default_rng(1), band(60, 100, 0.3)
    passed = []
    for ranks in rng.integers(100, size=(200, 60)):
        below = np.cumsum(np.bincount(ranks, minlength=100))[:-1]
        passed.append(((below >= low) & (below <= high)).all())
        assert passed[-1] == (p_value(ranks, 100) >= 0.3)
    assert np.mean(passed) == pytest.approx(0.7, abs=4 * np.sqrt(0.21 / 200))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "family", "priors", "quantities"),
    [
        ("y ~ x", "gaussian", {"sigma": SCALE}, 4),
        ("y ~ x", "bernoulli", {}, 3),
        ("y ~ x + (1 | g)", "gaussian", {"sigma": SCALE, "sd(Intercept|g)": SCALE}, 6),
    ],
)
def test_right_fits_pass(formula, family, priors, quantities):
    result = calibrate(formula, ROWS, family=family, priors=SLOPES | priors, size=25)
    assert result.ok, result
    assert result.ranks.shape == (80, quantities)
    assert repr(result).startswith("Calibrated")


@pytest.mark.slow
def test_data_from_another_model_fail_and_the_plot_shows_it():
    heavier = {"family": "student_t", "priors": SLOPES | {"sigma": 1, "nu": 2}}
    result = calibrate("y ~ x", ROWS, priors=SLOPES | {"sigma": 1}, simulate_from=heavier)
    assert not result.ok
    assert repr(result).startswith("Not calibrated")
    titles = [axes.get_title("left") for axes in result.plot().axes]
    assert titles == ["Intercept", "x", "log likelihood"]


def counts_model(shape):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", shape, 1), observed=[1, 4])
    return model


@pytest.mark.slow
def test_a_pymc_model_passes_on_its_own_data_and_fails_on_anothers():
    model = counts_model(3)
    assert calibrate(model, replicates=20).ok
    assert not calibrate(model, replicates=20, simulate_from=counts_model(20)).ok
    np.testing.assert_array_equal(model.rvs_to_values[model["y"]].data, [1, 4])


def test_bad_input_is_named():
    with pm.Model() as improper:
        pm.Normal("y", pm.Flat("mu"), observed=[1.0])
    priors = SLOPES | {"sigma": 1}
    for arguments, options, message in [
        (("y ~ x", ROWS), {"priors": SLOPES}, "'sigma'"),
        (("y ~ x", ROWS), {"priors": priors, "simulate_from": "y ~ 1"}, "dict"),
        (("y ~ x", ROWS), {"priors": priors, "simulate_from": {"prior": {}}}, "'priors'"),
        (("y ~ x", ROWS), {"priors": priors, "replicates": 3}, "replicates"),
        ((improper,), {}, "'mu' cannot be drawn"),
        ((improper, ROWS), {}, "leave out 'data'"),
        ((counts_model(3),), {"simulate_from": {}}, "observes 'y'"),
    ]:
        with pytest.raises(be.BayesEstError, match=message):
            calibrate(*arguments, **options)
