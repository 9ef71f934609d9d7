"""Every shipped family conforms, and families that are wrong in one way fail in that way."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_est as be
from bayes_est.models import NAMES, find_family
from tests.families.cases import REFERENCES, cumulative


@pytest.mark.parametrize("name", NAMES)
def test_shipped_family_conforms(name):
    result = be.check_family(name, REFERENCES[name])
    assert result.ok, result


@pytest.mark.parametrize(
    ("name", "link", "reference"),
    [
        ("ordinal", "probit", cumulative(stats.norm.cdf)),
        ("ordinal", "cloglog", cumulative(stats.gumbel_l.cdf)),
        ("beta", "cloglog", REFERENCES["beta"]),
        ("gaussian", "log", REFERENCES["gaussian"]),
        ("negative_binomial", "identity", REFERENCES["negative_binomial"]),
    ],
)
def test_other_links_conform(name, link, reference):
    result = be.check_family(name, reference, link=link)
    assert result.ok, result


def drawn_too_widely(mu, sigma):
    return pm.CustomDist.dist(
        mu,
        sigma,
        logp=lambda y, mu, sigma: pm.logp(pm.Normal.dist(mu, sigma), y),
        random=lambda mu, sigma, rng, size: rng.normal(mu, 1.2 * sigma, size),
    )


def least_squares_line(x, y, weights):
    coefficients = np.linalg.lstsq(x, y)[0]
    return coefficients, {"b": np.average(np.abs(y - x @ coefficients), weights=weights)}


MISTAKES = [
    ("density", "gamma", {"distribution": lambda mu, alpha: pm.Gamma.dist(alpha, mu / alpha)}),
    ("simulation", "gaussian", {"distribution": drawn_too_widely}),
    ("recovery", "gaussian", {"distribution": drawn_too_widely}),
    ("mean", "lognormal", {"mean": lambda mu, sigma: np.exp(mu)}),
    ("mean", "zero_inflated_poisson", {"mean": lambda mu, psi: (1 - psi) * mu}),
    ("mean", "poisson", {"mean": lambda rate: rate}),
    ("pointwise", "poisson", {"log_density": lambda y, mu: y * np.log(mu) - mu}),
    ("shortcuts", "poisson", {"log_density": lambda y, mu: -((y - mu) ** 2) / mu}),
    ("shortcuts", "student_t", {"least_squares": True}),
    ("shortcuts", "lognormal", {"transformed": (find_family("gaussian"), np.sqrt)}),
    ("closed form", "poisson", {"closed_form": lambda y, weights, trials: {"mu": y.mean()}}),
    ("concavity", "student_t", {"log_concave": ["identity"]}),
    ("solver", "laplace", {"solver": least_squares_line}),
]


@pytest.mark.parametrize(("check", "name", "mistake"), MISTAKES)
def test_a_mistake_fails_its_check(check, name, mistake):
    result = be.check_family(replace(find_family(name), **mistake), REFERENCES[name])
    assert check in result.failed, result
    assert not result.ok
    assert f"FAILED  {check}" in str(result)


def test_truth_sets_the_simulated_parameters():
    seen = []

    def reference(mu, alpha):
        seen.append(alpha[0])
        return REFERENCES["gamma"](mu, alpha)

    assert be.check_family("gamma", reference, truth={"alpha": 5000}).ok
    assert seen[0] == 5000
    with pytest.raises(be.BayesEstError, match="alpha"):
        be.check_family("gamma", reference, truth={"shape": 2})


def test_reference_must_be_a_function():
    with pytest.raises(be.BayesEstError, match="frozen SciPy"):
        be.check_family("poisson", stats.poisson(3))
