"""Prior draws, simulated responses, replicates and shares of variance."""

import numpy as np
import pymc as pm
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import bayes_est as be
from bayes_est.assembly.simulate import Simulator
from bayes_est.estimators.lms.quantiles import central_interval
from bayes_est.goodness_of_fit.responses import replicates
from bayes_est.goodness_of_fit.variance import group_shares, r_squared
from bayes_est.problems.build import as_problem
from tests.after.simulated import simulate

close = np.testing.assert_allclose
DATA = simulate("gaussian", 300, 0, group_sd=1.0)


def follows(sample, distribution):
    return stats.kstest(np.ravel(sample), distribution.cdf).pvalue > 1e-3


def drawn(model, data=None, **settings):
    problem = as_problem(model, data, **settings)
    values = problem.prior_draws(2000, np.random.default_rng(0))
    return dict(zip(problem.names, values, strict=False))


@pytest.mark.parametrize("method", ["linear", "hazen", "inverted_cdf"])
@pytest.mark.parametrize(("count", "interval"), [(8, 0.99), (401, 0.5), (1717, 0.95)])
def test_intervals_are_numpys_quantiles(method, count, interval):
    draws = np.random.default_rng(0).normal(size=(7, count))
    expected = np.quantile(draws, [(1 - interval) / 2, (1 + interval) / 2], axis=1, method=method)
    close(central_interval(draws, interval, method), expected)


def test_prior_draws_respect_centring_truncation_and_lkj():
    data = DATA.assign(x=DATA.x + 100)
    priors = {"sigma": be.Prior("Normal", mu=-1, sigma=1), "cor(g)": be.Prior("LKJ", eta=2)}
    p = drawn("y ~ x + (x + z | g)", data, priors=priors)
    centred = stats.norm(data.y.mean(), 2.5 * data.y.std(ddof=0))
    assert follows(p["Intercept"] + p["x"] * data.x.mean(), centred)
    assert follows(p["sigma"], stats.truncnorm(1, np.inf, loc=-1))
    for pair in ("Intercept,x", "Intercept,z", "x,z"):
        assert follows(p[f"cor({pair}|g)"], stats.beta(2.5, 2.5, loc=-1, scale=2))


def test_prior_thresholds_are_order_statistics():
    data, prior = simulate("ordinal", 50, 0), be.Prior("Uniform", lower=0, upper=1)
    p = drawn("y ~ x", data, family="ordinal", priors={"cut": prior})
    assert follows(p["cut[1]"], stats.beta(1, 2)) and follows(p["cut[2]"], stats.beta(2, 1))
    p = drawn("y ~ x", data, family="ordinal", priors={"cut[1]": 0.5, "cut[2]": prior})
    assert (p["cut[1]"] == 0.5).all() and follows(p["cut[2]"], stats.uniform(0.5, 0.5))


def test_improper_priors_give_nan():
    p = drawn("y ~ x + z", DATA, priors={"x": be.Prior("Flat")})
    assert [bool(np.isnan(each).all()) for each in p.values()] == [True, True, False, False]
    with pm.Model() as model:
        pm.Deterministic("twice", 2 * pm.Exponential("rate", 1))
        pm.Gamma("after", pm.HalfFlat("flat"), 1)
    p = drawn(model)
    assert follows(p["twice"], stats.expon(scale=2)) and np.isnan([p["flat"], p["after"]]).all()


@pytest.mark.parametrize(
    ("distribution", "twin"),
    [
        (lambda mu, s: pm.Gumbel.dist(mu, s), stats.gumbel_r(1, 2)),
        (
            lambda mu, s: pm.Truncated.dist(pm.Logistic.dist(mu, s), lower=-1e3),
            stats.logistic(1, 2),
        ),
        (lambda mu, s: pm.StudentT.dist(3, mu=mu, sigma=s), stats.t(3, 1, 2)),
        (lambda mu, s: pm.Laplace.dist(mu, s), stats.laplace(1, 2)),
    ],
)
def test_a_users_family_is_simulated_with_own_and_with_shared_noise(distribution, twin):
    family = be.Family(
        "own", [be.Parameter("mu"), be.Parameter("s", "log", role="scale")], distribution
    )
    simulator = Simulator(as_problem("y ~ x", DATA, family=family).observation)
    etas, scalars = [np.ones((2, 2000))], [np.full(2000, 2.0)]
    assert follows(simulator(etas, scalars, [], np.random.default_rng(0)), twin)
    first, second = simulator.with_shared_noise(etas, scalars, [], 0)
    assert follows(first, twin) and (first == second).all()


def test_replicates_count_weights_and_repeat_with_the_seed():
    fit = be.fit("y ~ 1", {"y": [0, 10], "w": [900, 100]}, weights="w", seed=1)
    whole, some, again = (next(replicates(fit, 50, rows)) for rows in (5000, 200, 200))
    assert whole.simulated.shape == (50, 1000, 1) and whole.observed.mean() == 1
    close([whole.simulated.mean(), whole.simulated.std()], [1, 3], atol=0.1)
    assert len(some.observed) == 200 and (some.simulated == again.simulated).all()


def test_replicates_are_censored_as_the_data_were():
    life, end = np.random.default_rng(0).exponential(size=(2, 2000))
    data = {"y": np.minimum(life, end), "seen": life < end}
    fit = be.fit("y ~ 1", data, family="exponential", event="seen", seed=1)
    (check,) = replicates(fit, 40, 2000)
    assert check.simulated.mean() == pytest.approx(check.observed.mean(), rel=0.03)


def test_an_own_model_replicates_its_rows():
    y = DATA[["y", "z"]].to_numpy()
    with pm.Model() as model:
        pm.MvNormal("y", pm.Normal("m", shape=2), np.cov(y.T), observed=y)
    fit = be.fit(model, seed=1)
    (check,) = replicates(fit, 40, 1000)
    assert check.responses == ("y[0]", "y[1]") and (check.observed == y).all()
    close(np.cov(check.simulated.reshape(-1, 2).T), np.cov(y.T), atol=0.1)
    assert fit.loo().n_data_points == 300


def test_r_squared_is_near_that_of_least_squares():
    ours = r_squared(be.fit("y ~ x + z", DATA, seed=1))
    assert ours.mean == pytest.approx(smf.ols("y ~ x + z", DATA).fit().rsquared, abs=0.01)
    assert ours.lower < ours.mean < ours.upper


def test_group_shares_are_the_intraclass_correlation():
    fit = be.fit("y ~ x + (x | g)", DATA, seed=1)

    def share(p):
        a, b = p["sd(Intercept|g)"], p["sd(x|g)"]
        between = (
            a**2 + 2 * p["cor(Intercept,x|g)"] * a * b * DATA.x.mean() + b**2 * np.mean(DATA.x**2)
        )
        return between / (between + p["sigma"] ** 2)

    table = group_shares(fit)
    close(table.loc["g", ["lower", "upper"]], fit.estimate(share)[["lower", "upper"]])
    assert table["share"].sum() == pytest.approx(1)
    assert group_shares(be.fit("y ~ x", DATA, seed=1)) is None
