"""Coefficients that shrink towards zero together, by as much as the data suggest.

β[j] ~ Normal(0, unit[j] * sd),   sd ~ HalfStudentT(4, sigma)
"""

from bayes_est.declarations.family import Parameter
from bayes_est.declarations.hierarchical import HierarchicalPrior
from bayes_est.declarations.priors import Prior


def parameters(sigma: float) -> list[Parameter]:
    prior = Prior("HalfStudentT", nu=4, sigma=sigma)
    return [Parameter("sd", "log", prior=prior, start=sigma / 2)]


PRIOR = HierarchicalPrior("Ridge", {"sigma": 1.0}, parameters, scale=lambda sd: sd)
