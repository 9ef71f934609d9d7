"""Ordered levels, by the cumulative model.

    P(y ≤ level k) = F(cut[k] - eta)

F is the inverse link, so the logit link gives proportional odds. The thresholds take the place of
the intercept, and a positive coefficient moves the response towards the later levels.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from bayes_est.arrays import Tensor
from bayes_est.declarations.family import PRIOR_WIDTH, Family, Parameter
from bayes_est.declarations.priors import Prior
from bayes_est.lazy import pm, pt


def probabilities(eta: Any, cut: list[Any], link: Callable[[Any], Any]) -> list[Any]:
    cumulative = [0.0, *(link(threshold - eta) for threshold in cut), 1.0]
    return [above - below for below, above in pairwise(cumulative)]


def distribution(eta: Tensor, cut: list[Tensor], link: Callable[[Tensor], Tensor]) -> Tensor:
    return pm.Categorical.dist(pt.stack(probabilities(eta, cut, link), axis=-1))


def log_density(
    y: Tensor, eta: Tensor, cut: list[Tensor], link: Callable[[Tensor], Tensor]
) -> Tensor:
    """Only the two thresholds around the observed level matter."""
    below, above = cut[0], cut[0]
    for level in range(1, len(cut) + 1):
        below = pt.switch(y >= level, cut[level - 1], below)
        above = pt.switch(y >= level, cut[min(level, len(cut) - 1)], above)
    upper = pt.switch(y >= len(cut), 1.0, link(above - eta))
    return pt.log(upper - pt.switch(y > 0, link(below - eta), 0.0))


FAMILY = Family(
    "ordinal",
    [
        Parameter("eta"),
        Parameter(
            "cut",
            prior=Prior("Normal", mu=0, sigma=2 * PRIOR_WIDTH),
            role="thresholds",
            labels=lambda levels: [str(k) for k in range(1, len(levels))],
        ),
    ],
    distribution,
    support="ordered",
    links=["logit", "probit", "cloglog"],
    mean=probabilities,
    description="ordered levels; proportional odds",
    log_density=log_density,
    log_concave=["logit", "probit", "cloglog"],
    smooth=True,
)
