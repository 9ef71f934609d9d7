"""Links between a linear predictor and the parameter that it drives."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.errors import unknown_name
from bayes_est.lazy import pt

REAL = (-math.inf, math.inf)
POSITIVE = (0.0, math.inf)
UNIT = (0.0, 1.0)

_NUMPY = SimpleNamespace(exp=np.exp, expm1=np.expm1, erfc=special.erfc)
_NUMPY.sigmoid = lambda x: 1 / (1 + np.exp(-x))  # SciPy's expit, in under half its time.


@dataclass(frozen=True)
class Link:
    """A link g, with ``parameter = g.inverse(predictor)`` inside `bounds`."""

    name: str
    bounds: tuple[float, float]
    forward: Callable[[Any], Floats]
    formula: Callable[[Any, Any], Any]
    """The inverse, written once for a namespace of functions: NumPy's or PyTensor's."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Links are told apart by identity, so one travels by its name."""
        return find_link, (self.name,)

    def inverse(self, predictor: Any) -> Any:
        """The parameter's value, for an array or for a PyTensor variable."""
        if not isinstance(predictor, np.ndarray | float):
            return self.formula(predictor, pt)
        with np.errstate(over="ignore"):
            return self.formula(predictor, _NUMPY)


IDENTITY = Link("identity", REAL, np.asarray, lambda x, xp: x)
LINKS = {
    link.name: link
    for link in (
        IDENTITY,
        Link("log", POSITIVE, np.log, lambda x, xp: xp.exp(x)),
        Link("logit", UNIT, special.logit, lambda x, xp: xp.sigmoid(x)),
        Link("probit", UNIT, special.ndtri, lambda x, xp: 0.5 * xp.erfc(-x / np.sqrt(2.0))),
        Link("cloglog", UNIT, lambda p: np.log(-np.log1p(-p)), lambda x, xp: -xp.expm1(-xp.exp(x))),
    )
}


def find_link(name: str) -> Link:
    if not isinstance(name, str) or name not in LINKS:
        raise unknown_name("link", name, LINKS)
    return LINKS[name]
