"""What follows from the PyMC distribution that a family declares."""

from bayes_est.assembly.observation import Observation
from bayes_est.lazy import pt

_COUNTING = {"bernoulli": "binomial", "binomial": "binomial", "poisson": "poisson"}
"""The law of each of PyTensor's operations whose last argument has a conjugate prior."""


def counting_law(observation: Observation) -> str | None:
    """``binomial`` or ``poisson``, if a row has that law and the one parameter is its own."""
    layout = observation.layout
    if len(layout.predictors) > 1 or layout.scalars or not observation.support.discrete:
        return None
    keywords = {name: pt.dvector() for name in layout.family.keywords}
    node = layout.family.distribution(**keywords).owner
    direct = node.inputs[-1] is keywords[layout.predictors[0].parameter.name]
    return _COUNTING.get(getattr(node.op, "name", "")) if direct else None
