import json
import pickle

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayes_est as be
from bayes_est.assembly.prior_text import parse_prior
from bayes_est.declarations.distributions import _catalogue
from bayes_est.declarations.priors import Prior
from bayes_est.errors import BayesEstError
from tests.checks import assert_means
from tests.kernels.running import compiled_scores

TWINS = {
    "Normal(1, 2)": stats.norm(1, 2),
    "Normal(tau=4)": stats.norm(0, 0.5),
    "HalfNormal(2)": stats.halfnorm(scale=2),
    "StudentT(3, 1, 2)": stats.t(3, 1, 2),
    "HalfStudentT(1, 2)": stats.halfcauchy(scale=2),
    "Cauchy(1, 2)": stats.cauchy(1, 2),
    "HalfCauchy(2)": stats.halfcauchy(scale=2),
    "Laplace(1, 2)": stats.laplace(1, 2),
    "AsymmetricLaplace(kappa=2, mu=1, b=4)": stats.laplace_asymmetric(2, 1, 0.25),
    "Logistic(1, 2)": stats.logistic(1, 2),
    "Exponential(2)": stats.expon(scale=0.5),
    "Exponential(scale=2)": stats.expon(scale=2),
    "Gamma(3, 2)": stats.gamma(3, scale=0.5),
    "Gamma(mu=6, sigma=3)": stats.gamma(4, scale=1.5),
    "InverseGamma(3, 2)": stats.invgamma(3, scale=2),
    "LogNormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "Weibull(1.5, 2)": stats.weibull_min(1.5, scale=2),
    "Beta(2, 3)": stats.beta(2, 3),
    "Beta(mu=0.25, nu=8)": stats.beta(2, 6),
    "Kumaraswamy(2.5, 1)": stats.beta(2.5, 1),
    "Uniform(-1, 3)": stats.uniform(-1, 4),
    "Uniform(upper=3)": stats.uniform(0, 3),
    "Triangular(lower=1, c=2, upper=5)": stats.triang(0.25, 1, 4),
    "Pareto(3, 2)": stats.pareto(3, scale=2),
    "TruncatedNormal(1, 2, lower=0, upper=inf)": stats.truncnorm(-0.5, np.inf, 1, 2),
    "TruncatedNormal(1, 2, lower=-inf, upper=0)": stats.truncnorm(-np.inf, -0.5, 1, 2),
    "TruncatedNormal(lower=30, upper=31)": stats.truncnorm(30, 31),
    "Gumbel(1000, 1)": stats.gumbel_r(1000, 1),
    "Moyal(1, 2)": stats.moyal(1, 2),
    "SkewNormal(3, 1, 2)": stats.skewnorm(3, 1, 2),
    "SkewStudentT(2, 3)": stats.jf_skew_t(2, 3),
    "ExGaussian(1, 2, nu=3)": stats.exponnorm(1.5, 1, 2),
    "Wald(mu=2, lam=4, alpha=1)": stats.invgauss(0.5, 1, 4),
    "VonMises(0, 2)": stats.vonmises_line(2),
    "Rice(3, 2)": stats.rice(1.5, scale=2),
    "ChiSquared(5)": stats.chi2(5),
    "LogitNormal(1, 0.5)": stats.johnsonsb(-2, 2),
    "Lognormal(1, tau=4)": stats.lognorm(0.5, scale=np.e),
}


def test_every_distribution_that_can_be_a_prior_has_a_twin():
    usable = {name for name, entry in _catalogue().items() if isinstance(entry, dict)}
    without = usable - {text.partition("(")[0] for text in TWINS}
    assert without == {"Flat", "HalfFlat", "Reciprocal", "LKJ"}


@pytest.mark.parametrize("text", ["ChiSquared(5)", "LogitNormal(1, 0.5)", "Wald(2, 4, alpha=1)"])
def test_a_bounded_prior_gives_the_posterior_of_quadrature(text):
    y, twin = np.array([0.4, 1.3, -0.2]), TWINS.get(text, stats.invgauss(0.5, 1, 4))
    fit = be.fit("y ~ 1", {"y": y}, priors={"Intercept": parse_prior(text), "sigma": 1}, seed=1)
    likelihood = stats.norm(y.mean(), 1 / np.sqrt(3)).pdf
    assert fit.diagnostics.ok
    assert_means(
        fit, {"Intercept": twin.expect(lambda x: x * likelihood(x)) / twin.expect(likelihood)}
    )


@pytest.mark.parametrize("text", TWINS)
def test_a_prior_matches_scipy(text):
    prior, twin = parse_prior(text), TWINS[text]
    x, h = twin.ppf([0.01, 0.2, 0.6, 0.99]), 1e-7
    assert prior.proper
    assert prior.support() == twin.support()
    assert_allclose(prior.log_density(x), twin.logpdf(x), rtol=1e-11, atol=1e-11)
    logp, slope = compiled_scores(prior.kernel(), [x], [], list(prior.arguments.values()))
    assert_allclose(logp, twin.logpdf(x), rtol=1e-11, atol=1e-11)
    differences = (twin.logpdf(x + h) - twin.logpdf(x - h)) / (2 * h)
    assert_allclose(slope, differences, rtol=1e-5, atol=1e-6)
    outside = [end for end in np.add(twin.support(), [-0.5, 0.5]) if np.isfinite(end)]
    assert not (prior.log_density(outside) > -np.inf).any()


@pytest.mark.parametrize(
    ("name", "lower", "expected"),
    [
        ("Flat", -np.inf, [0, 0]),
        ("HalfFlat", 0, [-np.inf, 0]),
        ("Reciprocal", 0, [-np.inf, -np.log(4)]),
    ],
)
def test_improper_priors(name, lower, expected):
    prior = parse_prior(name)
    assert (str(prior), prior.proper, prior.support()) == (name, False, (lower, np.inf))
    assert_allclose(prior.log_density([-1, 4]), expected)
    assert_allclose(compiled_scores(prior.kernel(), [[-1, 4]], [], [])[0], expected)
    assert_allclose(pm.logp(prior.dist(), np.array([-1.0, 4])).eval(mode="FAST_COMPILE"), expected)


@pytest.mark.parametrize("text", ["Reciprocal", "HalfNormal(3)", "Pareto(3, 0.5)"])
def test_a_pymc_variable_has_the_same_density_and_stays_in_the_support(text):
    prior = parse_prior(text)
    with pm.Model() as model:
        prior.variable("x", shape=2)
    (name,) = model.initial_point()
    logp = model.compile_logp(jacobian=False, mode="FAST_COMPILE")({name: np.array([-1.0, 1])})
    assert_allclose(logp, prior.log_density(prior.support()[0] + np.exp([-1, 1])).sum(), rtol=1e-13)


def test_new_values_share_a_kernel():
    assert Prior("Normal", mu=0, sigma=1).kernel() is Prior("Normal", mu=5, sigma=9).kernel()


def test_a_prior_is_a_value():
    prior = Prior("Normal", mu=np.int64(12346), sigma=2.54321e-7)
    assert str(prior) == "Normal(mu=12346, sigma=2.543e-07)"
    assert str(Prior("Normal", mu=12346, sigma=500)) == "Normal(mu=12350, sigma=500)"
    copies = {
        pickle.loads(pickle.dumps(prior)),
        Prior.from_dict(json.loads(json.dumps(prior.to_dict()))),
        Prior("Normal", sigma=2.54321e-7, mu=12346),
        Prior("Normal", 12346, 2.54321e-7),
    }
    assert copies == {prior}
    assert prior != Prior("Normal", mu=12346, sigma=1)
    with pytest.raises(AttributeError):
        prior.name = "Cauchy"


def test_lkj_is_carried_but_has_no_density_of_one_value():
    prior = parse_prior("LKJ(2)")
    assert prior.arguments == {"eta": 2}
    with pytest.raises(BayesEstError, match="correlation matrix"):
        prior.kernel()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("normal(0, 1)", "Did you mean 'Normal'"),
        ("Poisson(3)", "discrete"),
        ("Dirichlet(a=1)", "multivariate"),
        ("Truncated", "numbers alone"),
        ("Normal(sd=1)", "'sd'.*'sigma'"),
        ("Flat(mu=1)", "no arguments"),
        ("StudentT(mu=0)", "needs a value for 'nu'"),
        ("Gamma(alpha=2)", "cannot be defined by 'alpha'"),
        ("Normal(sigma=1, tau=1)", "cannot be defined"),
        ("Gamma(2, 1, mu=3)", "would ignore 'mu'"),
        ("Normal(0, mu=1)", "given twice"),
        ("HalfCauchy(1, 2)", "too many"),
        ("Normal(0, -1)", "out of range"),
        ("Normal(0, 0)", "out of range"),
        ("Normal(tau=-1)", "out of range"),
        ("Cauchy(0, -1)", "out of range"),
        ("Gamma(mu=-1, sigma=1)", "out of range"),
        ("Beta(mu=0.5, sigma=3)", "out of range"),
        ("Uniform(2, 1)", "out of range"),
        ("Triangular(0, 1, 2)", "out of range"),
        ("LKJ(eta=0)", "out of range"),
        ("Uniform(0, inf)", "finite upper"),
        ("Normal([0, 1], 1)", "one number for mu"),
        ("Normal('0', 1)", "one number for mu"),
        *[
            (text, "Cannot read")
            for text in ["", "Normal(0", "Normal(x, 1)", "pm.Normal()", "True", "1e999", "1 + 1"]
        ],
    ],
)
def test_a_bad_prior_is_explained(text, message):
    with pytest.raises(BayesEstError, match=message):
        parse_prior(text)


def test_a_number_fixes_the_parameter():
    assert [parse_prior(text) for text in (" 2.5 ", "-3", "1e-3")] == [2.5, -3, 0.001]
