"""Posterior means with honest Monte Carlo errors, beside the maximum-likelihood estimate.

Each public name is imported when it is first used, so that importing the package is immediate.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayes_est.errors import BayesEstError, ConvergenceWarning

if TYPE_CHECKING:
    from bayes_est.api import fit, mle
    from bayes_est.declare.family import Family, Parameter
    from bayes_est.declare.priors import Prior
    from bayes_est.estimators.likelihood import MLE
    from bayes_est.examples import penguins
    from bayes_est.result import Fit

__version__ = "0.1.0"

_HOMES = {
    "fit": "api",
    "mle": "api",
    "Family": "declare.family",
    "Parameter": "declare.family",
    "Prior": "declare.priors",
    "MLE": "estimators.likelihood",
    "penguins": "examples",
    "Fit": "result",
}

__all__ = [
    "MLE",
    "BayesEstError",
    "ConvergenceWarning",
    "Family",
    "Fit",
    "Parameter",
    "Prior",
    "fit",
    "mle",
    "penguins",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
