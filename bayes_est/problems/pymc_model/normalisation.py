"""Whether the priors of a ``pm.Model`` integrate to one, as the marginal likelihood needs."""

import math

import numpy as np
from pymc.distributions import transforms
from pytensor.graph import ancestors

from bayes_est.arrays import Tensor
from bayes_est.errors import BayesEstError
from bayes_est.numerics.graph_structure import sources
from bayes_est.problems.pymc_model.densities import has_own_support, observed_variables
from bayes_est.problems.pymc_model.draws import HeldModel, value_of

UNNORMALISED = {
    "FlatRV": "is improper",
    "HalfFlatRV": "is improper",
    "ICARRV": "is improper",
    "CARRV": "lacks its constant in PyMC",
}
"""By the name of a distribution's operation."""


def own_log_prior_mass(problem: HeldModel, task: str) -> float:
    """The log of the prior's probability of the values that the transforms allow."""
    model, total = problem.pymc_model, 0.0
    observed_variables(problem, task)
    for rv in model.basic_RVs:
        others = [each for each in model.basic_RVs if each is not rv]
        parts = [each for each in ancestors([rv], others) if each.owner and each not in others]
        kinds = {kind.__name__ for each in parts for kind in type(each.owner.op).__mro__}
        why = next((UNNORMALISED[kind] for kind in UNNORMALISED if kind in kinds), None)
        if rv in model.free_RVs and not why:
            if "CustomDistRV" in kinds:
                why = "is a logp of your own, which need not integrate to one"
            elif "CensoredRV" in kinds:
                why = "has point masses"
            elif isinstance(model.rvs_to_transforms[rv], transforms.CircularTransform):
                why = "is sampled round and round its circle"
            elif not has_own_support(model, rv):
                mass = _narrowed(problem, rv)
                why = "is cut by its transform, by an unknown share" if mass is None else None
                total += mass or 0.0
        if why:
            raise BayesEstError(
                f"{task} needs distributions that integrate to one, and that of {rv.name!r} {why}. "
                "Use one of PyMC's proper distributions, with its own transform."
            )
    return total


def _narrowed(problem: HeldModel, rv: Tensor) -> float | None:
    """The log of the chance that a variable is in order, if its elements are exchangeable."""
    model, op = problem.pymc_model, rv.owner.op
    transform = model.rvs_to_transforms[rv]
    *own, last = getattr(transform, "transform_list", [transform])
    usual = transforms._default_transform(op, rv)
    plain = [type(each) for each in own] == [type(usual)] * (usual is not None)
    if not (isinstance(last, transforms.Ordered) and plain and getattr(op, "ndim_supp", 1) == 0):
        return None
    if getattr(last, "positive", False) or not hasattr(op, "dist_params"):
        return None
    vectors = [x for x in op.dist_params(rv.owner) if x.ndim and x.type.shape[-1] != 1]
    if sources(vectors, model.basic_RVs) or any(
        np.ptp(value_of(problem, x), -1).any() for x in vectors
    ):
        return None
    *batch, length = value_of(problem, rv.shape)
    return -math.prod(batch) * math.lgamma(length + 1)
