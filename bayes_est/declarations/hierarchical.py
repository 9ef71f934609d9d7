"""A prior on several coefficients that has parameters of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bayes_est.declarations.family import Parameter


@dataclass(frozen=True, eq=False)
class HierarchicalPrior:
    """``β[j] ~ Normal(0, unit[j] * scale[j])``, where the scales follow from the parameters.

    A coefficient's unit is the predictor's sd over its column's, so the prior is free of units.
    """

    name: str
    arguments: Mapping[str, float]
    """What ``Prior(name, ...)`` takes, with the defaults. All are positive."""
    parameters: Callable[..., Sequence[Parameter]]
    """From the arguments. One with labels gets the coefficients' names, and is a vector."""
    scale: Callable[..., Any]
    """From the parameters, as arrays or as PyTensor variables, to one scale or one for each."""
