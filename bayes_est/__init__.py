"""Posterior means with honest Monte Carlo errors, beside the maximum-likelihood estimate.

Each public name is imported when it is first used, so that importing the package is immediate.
"""

import os
import sys
from typing import TYPE_CHECKING, Any

from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.lazy import imported

if TYPE_CHECKING:
    from bayes_est.after.comparison import compare as compare
    from bayes_est.api import fit as fit
    from bayes_est.api import mle as mle
    from bayes_est.cluster.many import fit_many as fit_many
    from bayes_est.conformance import check_family as check_family
    from bayes_est.declare.family import Family as Family
    from bayes_est.declare.family import Parameter as Parameter
    from bayes_est.declare.priors import Prior as Prior
    from bayes_est.estimators.likelihood import MLE as MLE
    from bayes_est.examples import penguins as penguins
    from bayes_est.result import Fit as Fit
    from bayes_est.storage.read import load as load
    from bayes_est.studies.calibration import calibrate as calibrate
    from bayes_est.studies.linear import llms as llms
    from bayes_est.studies.prior_check import prior_predictive as prior_predictive
    from bayes_est.studies.risk import risk as risk

__version__ = "0.1.0"

if sys.platform == "darwin":
    # threadpoolctl cannot hold Apple's BLAS to one thread, and so to one order of summing.
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")

_HOMES = {
    "fit": "api",
    "mle": "api",
    "Family": "declare.family",
    "Parameter": "declare.family",
    "Prior": "declare.priors",
    "MLE": "estimators.likelihood",
    "penguins": "examples",
    "Fit": "result",
    "compare": "after.comparison",
    "load": "storage.read",
    "llms": "studies.linear",
    "risk": "studies.risk",
    "calibrate": "studies.calibration",
    "prior_predictive": "studies.prior_check",
    "fit_many": "cluster.many",
    "check_family": "conformance",
}
__all__ = ["BayesEstError", "ConvergenceWarning"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(imported(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
