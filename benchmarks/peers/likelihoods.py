"""For every family, a response to simulate and the likelihood that a PyMC user would write.

Both take the linear predictor: a vector, or a matrix with a column for each where there are two.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit

TRIALS = 10
CUTS = (-1.0, 0.5, 2.0)


@dataclass(frozen=True)
class Likelihood:
    draw: Callable[[np.random.Generator, np.ndarray], np.ndarray]
    declare: Callable[[pt.TensorVariable, np.ndarray], object]
    predictors: int = 1


def spread() -> pt.TensorVariable:
    return pm.HalfNormal("spread", 2.5)


def shape() -> pt.TensorVariable:
    return pm.Gamma("shape", 2, 0.1)


def gamma(eta: pt.TensorVariable, y: np.ndarray) -> None:
    alpha = shape()
    pm.Gamma("y", alpha, alpha * pt.exp(-eta), observed=y)


def ordinal(eta: pt.TensorVariable, y: np.ndarray) -> None:
    ordered = pm.distributions.transforms.ordered
    # The first threshold is held at zero, since the predictor has an intercept.
    cuts = pm.Normal("cuts", 0, 5, shape=2, transform=ordered, initval=[1.5, 3])
    pm.OrderedLogistic("y", eta, pt.concatenate([[0.0], cuts]), compute_p=False, observed=y)


def mvnormal(eta: pt.TensorVariable, y: np.ndarray) -> None:
    factor, *_ = pm.LKJCholeskyCov("cov", n=2, eta=1, sd_dist=pm.HalfNormal.dist(2.5))
    pm.MvNormal("y", eta, chol=factor, observed=y)


LIKELIHOODS = {
    "gaussian": Likelihood(
        lambda rng, eta: rng.normal(eta), lambda eta, y: pm.Normal("y", eta, spread(), observed=y)
    ),
    "bernoulli": Likelihood(
        lambda rng, eta: rng.binomial(1, expit(eta)),
        lambda eta, y: pm.Bernoulli("y", logit_p=eta, observed=y),
    ),
    "binomial": Likelihood(
        lambda rng, eta: rng.binomial(TRIALS, expit(eta)),
        lambda eta, y: pm.Binomial("y", TRIALS, logit_p=eta, observed=y),
    ),
    "poisson": Likelihood(
        lambda rng, eta: rng.poisson(np.exp(eta)),
        lambda eta, y: pm.Poisson("y", pt.exp(eta), observed=y),
    ),
    "negative_binomial": Likelihood(
        lambda rng, eta: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
        lambda eta, y: pm.NegativeBinomial("y", mu=pt.exp(eta), alpha=shape(), observed=y),
    ),
    "zero_inflated_poisson": Likelihood(
        lambda rng, eta: rng.poisson(np.exp(eta)) * rng.binomial(1, 0.7, len(eta)),
        lambda eta, y: pm.ZeroInflatedPoisson("y", pm.Beta("psi", 1, 1), pt.exp(eta), observed=y),
    ),
    "student_t": Likelihood(
        lambda rng, eta: eta + rng.standard_t(4, len(eta)),
        lambda eta, y: pm.StudentT("y", shape(), mu=eta, sigma=spread(), observed=y),
    ),
    "laplace": Likelihood(
        lambda rng, eta: rng.laplace(eta), lambda eta, y: pm.Laplace("y", eta, spread(), observed=y)
    ),
    "lognormal": Likelihood(
        lambda rng, eta: rng.lognormal(eta),
        lambda eta, y: pm.LogNormal("y", eta, spread(), observed=y),
    ),
    "exponential": Likelihood(
        lambda rng, eta: rng.exponential(np.exp(eta)),
        lambda eta, y: pm.Exponential("y", pt.exp(-eta), observed=y),
    ),
    "gamma": Likelihood(lambda rng, eta: rng.gamma(3, np.exp(eta) / 3), gamma),
    "weibull": Likelihood(
        lambda rng, eta: np.exp(eta) * rng.weibull(1.5, len(eta)),
        lambda eta, y: pm.Weibull("y", spread(), pt.exp(eta), observed=y),
    ),
    "beta": Likelihood(
        lambda rng, eta: rng.beta(20 * expit(eta), 20 * expit(-eta)),
        lambda eta, y: pm.Beta("y", mu=pt.sigmoid(eta), nu=shape(), observed=y),
    ),
    "mvnormal": Likelihood(
        lambda rng, eta: rng.normal(eta) + rng.normal(size=(len(eta), 1)), mvnormal, predictors=2
    ),
    "ordinal": Likelihood(lambda rng, eta: np.digitize(rng.logistic(eta), CUTS), ordinal),
    "categorical": Likelihood(
        lambda rng, eta: rng.gumbel(np.pad(eta, ((0, 0), (1, 0)))).argmax(axis=1),
        lambda eta, y: pm.Categorical(
            "y", logit_p=pt.concatenate([0 * eta[:, :1], eta], 1), observed=y
        ),
        predictors=2,
    ),
}
