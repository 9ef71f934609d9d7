"""Whether a posterior mean exists, and its error, against distributions with known answers."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import bayes_est as be
from bayes_est.estimators.lms.tails import lacks_mean
from tests.after.simulated import simulate
from tests.checks import assert_means, codes, table

close = np.testing.assert_allclose
pytestmark = pytest.mark.filterwarnings(
    "error::bayes_est.ConvergenceWarning", "ignore:The Monte Carlo error of 'function'"
)
EIGHT = {"y": [3, 8, 12, 21, 62, 5, 150, 9]}
SEEDS = range(1, 5)


def without_mean(ask, *arguments):
    with pytest.warns(be.ConvergenceWarning, match="mean does not exist"):
        found = ask(*arguments)
    assert "median" in found.attrs["reason"]
    return found


def counts_in_groups(groups, sd, rows):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(groups), rows)
    effects = sd * stats.norm.ppf((np.arange(groups) + 0.5) / groups)
    return {"y": rng.poisson(np.exp(2 + effects[g])), "g": g}


@pytest.mark.parametrize(
    ("distribution", "exists"),
    [
        (stats.cauchy(), False),
        (stats.pareto(1), False),
        (stats.levy_l(), False),
        (stats.norm(1e9, 1e-3), True),
        (stats.t(3), True),
        (stats.lognorm(1), True),
        (stats.chi2(1), True),
        (stats.bernoulli(0.002), True),
        (stats.poisson(0.3), True),
    ],
)
def test_clear_tails_get_one_verdict(distribution, exists):
    draws = np.sort(distribution.rvs((500, 2000), random_state=0).astype(float))
    assert np.mean(lacks_mean(draws) == exists) <= 0.01


@pytest.mark.parametrize("seed", SEEDS)
def test_a_small_lognormal_sample_has_a_median_and_no_mean(seed):
    fit = be.fit("y ~ 1", EIGHT, family="lognormal", priors="reference", seed=seed)
    row = without_mean(fit.predict).iloc[0]
    assert row[["mean", "mcse"]].isna().all() and row.drop(["mean", "mcse"]).notna().all()
    logs, rng = np.log(EIGHT["y"]), np.random.default_rng(0)
    variance = 8 * logs.var() / rng.chisquare(7, 400_000)
    exact = np.median(rng.normal(logs.mean(), np.sqrt(variance / 8)) + variance / 2)
    asked = without_mean(fit.estimate, lambda p: np.exp(p["Intercept"] + p["sigma"] ** 2 / 2))
    assert asked[["lms", "mcse", "sd"]].isna().all()
    close(np.log([row["median"], asked["median"]]), exact, atol=0.1)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_effect_on_a_small_lognormal_sample_has_no_mean(seed):
    fit = be.fit("y ~ x", EIGHT | {"x": np.arange(8)}, family="lognormal", seed=seed)
    row = without_mean(fit.effects, "x").loc["x"]
    assert np.isnan(row["lms"]) and row["lower"] < row["median"] < row["upper"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_lognormal_regression_on_many_rows_keeps_its_means(seed):
    x = np.linspace(-1, 1, 300)
    y = np.random.default_rng(0).lognormal(x, 2)
    fit = be.fit("y ~ x", {"x": x, "y": y}, family="lognormal", priors="reference", seed=seed)
    line, (squares,), *_ = np.polyfit(x, np.log(y), 1, full=True)
    variance, new = stats.invgamma(149, scale=squares / 2), np.array([-1, 0, 1.5])
    ours = fit.predict({"x": new})
    for at, row in zip(new, ours.itertuples(), strict=True):
        growth = (1 + 1 / 300 + at**2 / (x @ x)) / 2
        spread = variance.expect(lambda v, k=growth: np.exp(k * v), lb=1, ub=20)
        assert abs(row.mean - np.exp(np.polyval(line, at)) * spread) < 4 * row.mcse
    assert fit.effects("x").notna().all(axis=None)


def test_a_new_year_of_ticks_has_no_mean_and_a_known_year_has():
    fit = be.fit(
        "TICKS ~ cHEIGHT + (1|YEAR)", table("lme4", "grouseticks"), family="poisson", seed=1
    )
    found = without_mean(fit.predict, {"cHEIGHT": [0, 0], "YEAR": [96, 99]}, "sample")
    assert list(found["mean"].isna()) == [False, True] and "row '1'" in found.attrs["reason"]
    assert 1 < found["median"][1] < 10


@pytest.mark.parametrize("seed", SEEDS)
def test_a_tail_beyond_the_draws_is_found_among_few_similar_groups(seed):
    fit = be.fit("y ~ (1 | g)", counts_in_groups(4, 0.2, 50), family="poisson", seed=seed)
    assert without_mean(fit.predict, {"g": [99]}, "sample")["mean"].isna().all()


@pytest.mark.parametrize(
    ("groups", "sd", "prior"), [(60, 1.5, None), (40, 0.0, None), (3, 0.2, "HalfNormal(0.3)")]
)
def test_a_new_group_keeps_a_mean_that_many_groups_or_a_firm_prior_give(groups, sd, prior):
    priors = prior and {"sd(Intercept|g)": be.Prior("HalfNormal", sigma=0.3)}
    data = counts_in_groups(groups, sd, 5)
    fit = be.fit("y ~ (1 | g)", data, family="poisson", priors=priors, seed=1)
    ours = fit.predict({"g": [999]}, "sample").iloc[0]
    exact = fit.estimate(lambda p: np.exp(p["Intercept"] + p["sd(Intercept|g)"] ** 2 / 2))
    assert abs(ours["mean"] - exact["lms"]) < 4 * np.hypot(ours["mcse"], exact["mcse"])
    assert ours["mcse"] < 0.02 * ours["mean"]


def test_a_probability_always_has_a_mean():
    data = {"x": np.linspace(-2, 2, 30), "y": np.arange(30) % 7 + np.arange(30) > 17}
    fit = be.fit("y ~ x", data, family="bernoulli", seed=1)
    found = fit.predict({"x": [-6.0, 6.0]})
    assert ((found["mean"] > 0) & (found["mean"] < 1)).all()
    prior, none = stats.norm(-12, 2), {"y": [0], "n": [1]}
    priors = {"Intercept": be.Prior("Normal", mu=-12, sigma=2)}
    fit = be.fit("y ~ 1", none, family="binomial", trials="n", priors=priors, seed=1)
    hit, missed = (
        prior.expect(lambda x, k=k: special.expit(x) ** k * special.expit(-x)) for k in (1, 0)
    )
    assert_means(fit, {"mean": hit / missed})


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mean_that_nobody_asked_for_does_not_fail_the_fit(seed):
    life = stats.weibull_min(1.2, scale=50).ppf((np.arange(60) + 0.5) / 60)
    data = {"t": np.minimum(life, 10), "seen": life < 10}
    fit = be.fit("t ~ 1", data, family="weibull", event="seen", seed=seed)
    row = fit.summary().loc["mean"]
    assert data["seen"].sum() == 8 and fit.diagnostics.ok and "no_mean" in codes(fit)
    assert row[["lms", "mcse", "sd", "mean"]].isna().all() and "Its median is" in str(fit)
    assert row["lower"] < row["median"] < row["upper"] and row["lower"] < 47 < row["upper"]


def test_a_parameter_without_a_mean_has_none_in_the_summary():
    priors = {"x": be.Prior("Cauchy", 3, 1), "sigma": 1}
    data = {"y": [0.0, 1.0, 2.0], "x": [0, 0, 1e-12]}
    with pytest.warns(be.ConvergenceWarning, match="heavy tail"):
        fit = be.fit("y ~ x", data, priors=priors, draws=4000, seed=1)
    rows = fit.summary()
    assert list(rows["lms"].isna()) == [False, True, False]
    assert rows.loc["x", "median"] == pytest.approx(3, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_errors_of_predictions_cover(family):
    data, x = simulate(family, 12, 0).assign(x=[0, 1] * 6), np.array([-0.5, 0.5, 2])
    totals, scores = data.groupby("x").y.sum().to_numpy(), []
    # Under flat priors the two groups' means are independent: Student's t, or gamma.
    powers = np.column_stack([1 - x, x])
    exact = (
        powers @ totals / 6 if family == "gaussian" else special.poch(totals, powers).prod(1) / 6
    )
    for seed in range(25):
        fit = be.fit("y ~ x", data, family=family, priors="reference", seed=seed)
        found = fit.predict({"x": x})
        scores += [*(found["mean"] - exact) / found["mcse"]]
    assert np.mean(np.abs(scores) < 1.96) >= 0.9 and np.std(scores) > 0.2


@pytest.mark.parametrize(
    ("function", "excess"),
    [
        (lambda z: z + 50 * (z > 4), 50 * stats.norm.sf(4)),
        (lambda z: np.where(z > 4, 7.0, 0.0), 7 * stats.norm.sf(4)),
        (lambda z: 1.0 * (z > 4), stats.norm.sf(4)),
        (lambda z: np.maximum(z, -3.8), stats.norm.pdf(3.8) - 3.8 * stats.norm.sf(3.8)),
    ],
)
def test_the_error_allows_for_a_jump_that_no_draw_crossed(function, excess):
    for seed in SEEDS:
        data = pd.DataFrame({"y": [-1.0, 1.0, 2.0, -2.0]})
        fit = be.fit("y ~ 1", data, priors={"Intercept": be.Prior("Flat"), "sigma": 2}, seed=seed)
        found = fit.estimate(lambda p: function(p["Intercept"]))
        assert abs(found["lms"] - excess) < 2 * found["mcse"] < 0.15
    assert fit.estimate(lambda p: 3 * p["Intercept"] + 1)["mcse"] < 1e-4


def test_a_users_family_is_judged_too_and_estimates_after_loading_without_it(tmp_path):
    parameters = [be.Parameter("mu", "log"), be.Parameter("s", "log", role="scale")]
    family = be.Family(
        "own", parameters, lambda mu, s: pm.LogNormal.dist(pm.math.log(mu), s), support="positive"
    )
    fit = be.fit(
        "y ~ 1", EIGHT, family=family, priors={"s": be.Prior("HalfNormal", sigma=5)}, seed=1
    )
    assert "no_mean" in codes(fit) and without_mean(fit.predict)["mean"].isna().all()
    loaded = be.load(fit.save(tmp_path / "fit.nc"))
    assert loaded.summary().equals(fit.summary())
    assert_means(fit, {"s": (found := loaded.estimate(lambda p: p["s"]))["lms"]}, found["mcse"])


def test_a_small_probability_has_a_mean():
    fit = be.fit("am ~ wt", table("datasets", "mtcars"), family="bernoulli", seed=1)
    own = fit.estimate(lambda p: special.expit(p["Intercept"] + 5 * p["wt"]))
    predicted = fit.predict({"wt": [5]}).iloc[0]
    assert own["lms"] == pytest.approx(predicted["mean"], abs=4 * own["mcse"])


def test_the_printed_median_keeps_its_digits_beside_a_long_tail():
    from bayes_est.printing.frames import predictions_text

    row = {"median": 7.39, "lower": 1.38, "upper": 900.0}
    assert predictions_text(pd.DataFrame([row]).rename_axis("row")).split()[-3:] == [
        "7.4",
        "1.4",
        "900",
    ]
