"""What a fit gives, and how its priors and options behave."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayes_est as be
from tests.checks import assert_means, table

EIGHT = pd.DataFrame(
    {"x": [1, 2, 3, 4, 5, 6, 7, 8.0], "y": [2.1, 2.9, 5.2, 4.8, 7.5, 6.9, 9.9, 9.1]}
)


@pytest.fixture(scope="module")
def fit():
    return be.fit("body_mass_g ~ flipper_length_mm + sex + (1 | species)", be.penguins(), seed=1)


def test_the_summary_is_that_of_arviz(fit):
    theirs = az.summary(fit.idata, round_to="none", ci_prob=0.95, ci_kind="eti")
    theirs = theirs.rename(columns={"eti95_lb": "lower", "eti95_ub": "upper"})
    ours = fit.summary(group_effects=True)
    shared = ["mean", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"]
    assert list(ours.index) == list(theirs.index)
    assert_allclose(ours[shared], theirs[shared].astype(float), rtol=1e-8)
    # These have control variates, so they differ from ArviZ's by the error of its plain ones.
    by_variable = az.mcse(fit.idata, method="sd").data_vars.values()
    error = np.concatenate([np.ravel(each) for each in by_variable])
    assert (abs(ours["sd"] - theirs["sd"]) <= 4 * error).all()
    for end, share in (("lower", 0.025), ("upper", 0.975)):
        below = fit.run.draws.values <= ours[end].to_numpy()[:, None, None]
        error = np.sqrt(0.025 * 0.975 / ours["ess_tail"])
        assert (abs(below.mean(axis=(1, 2)) - share) <= 4 * error).all()


def test_the_run_meets_its_own_rules(fit):
    rows = fit.summary(group_effects=True)
    assert fit.diagnostics.ok and fit.dropped == 11
    assert (rows["mcse"] <= 0.01 * rows["sd"]).all() and rows["r_hat"].max() <= 1.01
    assert rows[["ess_bulk", "ess_tail"]].min(axis=None) >= 400


def test_functions_and_covariance_of_a_normal_posterior():
    y = np.array([1.2, 0.4, 2.2, 1.0])
    priors = {"Intercept": be.Prior("Normal", mu=0, sigma=1), "sigma": 2}
    fit, mean, variance = be.fit("y ~ 1", {"y": y}, priors=priors, seed=1), y.sum() / 8, 1 / 2
    for function, truth in [
        (lambda p: np.exp(p["Intercept"]), np.exp(mean + variance / 2)),
        (lambda p: p["Intercept"] > 0, stats.norm.cdf(mean / np.sqrt(variance))),
    ]:
        found = fit.estimate(function)
        assert abs(found["lms"] - truth) < 4 * found["mcse"]
    assert_allclose(fit.covariance(), [[variance, 0], [0, 0]], rtol=0.15)
    assert fit.summary().loc["sigma", ["lms", "mcse", "sd", "mle"]].tolist() == [2, 0, 0, 2]
    with pytest.warns(be.ConvergenceWarning, match="heavy tail"):
        fit.estimate(lambda p: 1 / p["Intercept"])
    with pytest.raises(be.BayesEstError, match="Did you mean 'Intercept'"):
        fit.estimate(lambda p: p["intercept"])


def test_a_plain_sample_under_a_link_reports_its_mean():
    fit = be.fit("y ~ 1", {"y": [0, 0, 1, 1, 0, 0]}, family="bernoulli", priors="reference", seed=1)
    assert_means(fit, {"mean": 1 / 3})
    assert_allclose(fit.mle.table.loc["mean", ["mle", "mle_se"]], [1 / 3, np.sqrt(2 / 54)], 1e-6)


@pytest.mark.parametrize(
    ("y_scale", "y_shift", "x_scale", "x_shift"),
    [(1e6, 0, 1, 0), (1e-6, 0, 1, 0), (1, 1e6, 1, 0), (1, 0, 1e-5, 0), (1, 0, 1, 1e6)],
)
def test_default_priors_have_no_units(y_scale, y_shift, x_scale, x_shift):
    plain = be.fit("y ~ x", EIGHT, seed=1)
    moved = be.fit("y ~ x", EIGHT * [x_scale, y_scale] + [x_shift, y_shift], seed=2)
    for name, back in {
        "x": lambda p: p["x"] * x_scale / y_scale,
        "sigma": lambda p: p["sigma"] / y_scale,
        "Intercept": lambda p: (p["Intercept"] + p["x"] * x_shift - y_shift) / y_scale,
    }.items():
        found = moved.estimate(back)
        assert_means(plain, {name: found["lms"]}, found["mcse"])


def test_default_priors_stay_weak_for_collinear_columns(reference):
    formula = "y ~ x1 + x2 + x3 + x4 + x5 + x6"
    rows = be.fit(formula, reference / "nist" / "linear" / "Longley.csv", seed=1).summary()
    assert ((rows["lms"] - rows["mle"]).abs() / rows["sd"]).drop("sigma").max() < 0.05


def hard_for_priors(name):
    rng = np.random.default_rng(0)
    if name == "doses":
        dose = np.repeat([0, 1, 3, 10, 30, 100, 300], 60)
        y = rng.logistic(size=len(dose)) < 0.25 * dose - 1.5
        return "y ~ dose", {"y": y, "dose": dose}, {"family": "bernoulli"}
    return "y ~ 1", {"y": np.maximum(rng.normal(-2, 1, 4000), 0)}, {"censor": (0, None)}


@pytest.mark.parametrize("name", ["doses", "mostly censored"])
def test_default_priors_stay_weak_where_the_sd_misleads(name):
    formula, data, options = hard_for_priors(name)
    default, flat = (
        be.fit(formula, data, priors=priors, precision=0.03, seed=1, **options).summary()
        for priors in (None, "reference")
    )
    assert ((default["lms"] - flat["lms"]).abs() < 0.5 * flat["sd"]).all()


def test_a_prior_on_the_intercept_is_not_centred():
    x = np.arange(100, 105.0)
    data = {"x": x, "y": 2 * x + [0.1, -0.2, 0, 0.3, -0.1]}
    fit = be.fit("y ~ x", data, priors={"Intercept": be.Prior("Normal", mu=0, sigma=0.01)}, seed=1)
    assert fit.diagnostics.ok
    assert_allclose(fit.summary()["lms"][["Intercept", "x"]], [0, 2], atol=0.01)


def test_a_bounded_slope_far_from_the_origin():
    """With flat priors and a known sigma, the slope's posterior is a truncated normal."""
    x, y = 2000 + EIGHT.x, np.array([0.3, -0.2, 0.5, 0.1, -0.4, 0.2, 0.0, -0.3])
    priors = {"Intercept": be.Prior("Flat"), "x": be.Prior("HalfFlat"), "sigma": 1}
    fit = be.fit("y ~ x", {"x": x, "y": y}, priors=priors, seed=1)
    centre, sd = np.polyfit(x, y, 1)[0], 42**-0.5
    slope = stats.truncnorm.mean(-centre / sd, np.inf, centre, sd)
    assert fit.diagnostics.ok
    assert_means(fit, {"x": slope, "Intercept": y.mean() - slope * x.mean()})


def test_the_narrowest_name_of_a_prior_wins():
    priors = {"*": 1.0, "species": 2.0, "species[Gentoo]": 3.0}
    mle = be.mle("body_mass_g ~ species + sex", be.penguins(), priors=priors)
    assert mle.table["mle"].iloc[1:4].tolist() == [2, 3, 1]


@pytest.mark.slow
def test_unscaled_wells_converge_and_agree_with_the_plain_sampler():
    formula, data = "switch ~ distance*arsenic + education + association", table("carData", "Wells")
    tuned = be.fit(formula, data.iloc[::6], family="bernoulli", seed=1)
    plain = be.fit(formula, data.iloc[::6], family="bernoulli", sampler="pymc", draws=700, seed=1)
    assert be.fit(formula, data, family="bernoulli", seed=1).diagnostics.ok and plain.diagnostics.ok
    assert_means(tuned, plain.summary()["lms"], plain.summary()["mcse"])
    assert "PyMC's own NUTS" in str(plain) and "nutpie" in str(tuned)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"xx": 1}}, "Did you mean 'x'"),
        ({"priors": {"x": [0, 1]}}, "must be a be.Prior"),
        ({"priors": {"x": "Normal(0, "}}, "Cannot read the prior"),
        ({"priors": {"sigma": -1}}, "cannot be fixed at -1"),
        ({"priors": {"sigma": be.Prior("Uniform", lower=-2, upper=-1)}}, "gives no weight"),
        ({"priors": {"x": be.Prior("LKJ", eta=1)}}, "correlation matrix"),
        ({"priors": "flat"}, "or 'reference'"),
        ({"family": "poison"}, "Did you mean 'poisson'"),
        ({"family": "poisson"}, "'y' holds 2.1 in row 0"),
        ({"family": "binomial"}, "needs trials="),
        ({"link": "logit"}, "link for the gaussian family"),
        ({"precision": 0}, "precision must be"),
        ({"interval": 95}, "interval must be"),
        ({"chains": 0}, "chains must be"),
        ({"seed": 1.5}, "seed must be"),
        ({"sampler": "stan"}, "Unknown sampler"),
        ({"initvals": {"sigma": -1}}, "within its range"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(be.BayesEstError, match=message):
        be.fit("y ~ x", EIGHT, **options)


@pytest.mark.parametrize("name", ["chain", "draw", "sigma", "Intercept"])
def test_a_name_that_is_taken_is_refused(name):
    with pytest.raises(be.BayesEstError, match=name):
        be.fit(f"y ~ {name}", EIGHT.rename(columns={"x": name}))


@pytest.mark.parametrize("name", ["body mass", "pre-test", "2nd", "class", "C", "km/h", "{x}"])
def test_awkward_names_are_kept(name):
    fit = be.fit(f"y ~ `{name}`", EIGHT.rename(columns={"x": name}), seed=1)
    assert fit.summary().index[1] == name
    assert len(az.summary(fit.idata)) == len(fit.pymc_model.free_RVs) == 3
