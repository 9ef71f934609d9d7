"""The posteriordb cases that no formula states, as PyMC models.

The data and the reference moments come from stan-dev/posteriordb (BSD 3-clause).
"""

import json
import re

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt


def eight_schools(data):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=len(data)))
        pm.Normal("y", theta, data["sigma"].to_numpy(float), observed=data["y"].to_numpy(float))
    return model


def garch(data):
    y = data["y"].to_numpy()
    with pm.Model() as model:
        mu, alpha0 = pm.Flat("mu"), pm.HalfFlat("alpha0")
        # Beta(1, 2) is the margin of a prior that is constant over the triangle.
        alpha1 = pm.Beta("alpha1", 1, 2)
        beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
        first = pt.constant(0.25, dtype="float64")
        later = pytensor.scan(
            lambda shock, variance, beta1: shock + beta1 * variance,
            sequences=[alpha0 + alpha1 * (y[:-1] - mu) ** 2],
            outputs_info=[first],
            non_sequences=[beta1],
            return_updates=False,
        )
        pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=y)
    return model


def gp_poisson(data):
    x = data["x"].to_numpy(float)
    with pm.Model() as model:
        rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
        kernel = alpha**2 * pt.exp(-((x[:, None] - x) ** 2) / (2 * rho**2))
        root = pt.linalg.cholesky(kernel + 1e-10 * np.eye(len(x)))
        f = pm.Deterministic("f", root @ pm.Normal("z", shape=len(x)))
        pm.Poisson("k", pt.exp(f), observed=data["k"].to_numpy())
    return model


def mixture(data):
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        mu = pm.Normal("mu", 0, 2, shape=2, transform=ordered, initval=[-1.0, 1.0])
        sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
        pm.NormalMixture(
            "y", pt.stack([theta, 1 - theta]), mu, sigma, observed=data["y"].to_numpy()
        )
    return model


CASES = {build.__name__: build for build in (eight_schools, garch, gp_poisson, mixture)}


def model(reference, case):
    """The case as a ``pm.Model``, given the folder of reference answers."""
    return CASES[case](pd.read_csv(reference / "posteriordb" / f"{case}.csv"))


def our_name(name):
    """Stan counts from 1, and ArviZ from 0."""
    return re.sub(r"\[(\d+)\]", lambda index: f"[{int(index[1]) - 1}]", name)


def moments(reference, case):
    """The reference ``mean sd mcse``, indexed by our names."""
    stated = json.loads((reference / "posteriordb" / f"{case}.json").read_text())["reference"]
    return pd.DataFrame(stated).T.rename(index=our_name)
