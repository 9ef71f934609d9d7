"""The number of successes in a known number of trials.

y ~ Binomial(trials, p)
"""

from bayes_est.declarations.family import Family, Parameter
from bayes_est.lazy import pm

FAMILY = Family(
    "binomial",
    [Parameter("p", "logit")],
    lambda p, trials: pm.Binomial.dist(trials, p),
    support="successes",
    links=["logit", "probit", "cloglog", "log", "identity"],
    mean=lambda p, trials: trials * p,
    description="successes out of trials=",
    closed_form=lambda y, weights, trials: {"p": (weights @ y) / (weights @ trials)},
    log_concave=["logit", "probit", "cloglog", "log", "identity"],
    smooth=True,
)
