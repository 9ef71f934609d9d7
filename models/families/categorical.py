"""Unordered levels, by the multinomial logit.

    P(y = level k) ∝ exp(eta[k]),  with eta = 0 for the first level

Every later level has its own coefficients: log odds against the first.
"""

from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from bayes_est.arrays import Floats, Tensor
from bayes_est.declarations.family import Family, Parameter
from bayes_est.lazy import pm, pt


def distribution(eta: list[Tensor]) -> Tensor:
    return pm.Categorical.dist(logit_p=pt.stack([pt.zeros_like(eta[0]), *eta], axis=-1))


def probabilities(eta: list[Floats]) -> list[Floats]:
    return list(special.softmax(np.stack([np.zeros_like(eta[0]), *eta]), axis=0))


def log_density(y: Tensor, eta: list[Tensor]) -> Tensor:
    observed = sum(pt.switch(pt.eq(y, k), odds, 0.0) for k, odds in enumerate(eta, start=1))
    # The largest term is taken out to prevent overflow. It cancels, so it has no gradient.
    top = reduce(pt.maximum, eta, 0.0)
    return observed - top - pt.log(pt.exp(-top) + sum(pt.exp(odds - top) for odds in eta))


def closed_form(y: Floats, weights: Floats, trials: None) -> dict[str, Any]:
    counts = np.bincount(y.astype(int), weights)
    return {"eta": np.log(counts[1:] / counts[0])}


FAMILY = Family(
    "categorical",
    [Parameter("eta", labels=lambda levels: levels[1:])],
    distribution,
    support="category",
    mean=probabilities,
    description="unordered levels; multinomial logit",
    closed_form=closed_form,
    log_density=log_density,
    log_concave=["identity"],
    smooth=True,
)
