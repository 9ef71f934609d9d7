"""Posterior means with honest Monte Carlo errors, beside the maximum-likelihood estimate.

Each public name is imported when it is first used, so that importing the package is immediate.
"""

import os
import sys
from typing import TYPE_CHECKING, Any

from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.lazy import imported
from bayes_est.version import __version__ as __version__

if TYPE_CHECKING:
    from bayes_est.api.fit import fit as fit
    from bayes_est.api.fit import mle as mle
    from bayes_est.api.llms import llms as llms
    from bayes_est.api.load import load as load
    from bayes_est.api.result import Fit as Fit
    from bayes_est.comparison.compare import compare as compare
    from bayes_est.conformance.family import check_family as check_family
    from bayes_est.conformance.term import check_term as check_term
    from bayes_est.declarations.family import Family as Family
    from bayes_est.declarations.family import Parameter as Parameter
    from bayes_est.declarations.priors import Prior as Prior
    from bayes_est.declarations.term import Coefficients as Coefficients
    from bayes_est.declarations.term import Effects as Effects
    from bayes_est.declarations.term import Nonlinear as Nonlinear
    from bayes_est.declarations.term import Term as Term
    from bayes_est.estimators.mle.result import MLE as MLE
    from bayes_est.examples import penguins as penguins
    from bayes_est.many_fits.fit_many import fit_many as fit_many
    from bayes_est.printing.tables import table as table
    from bayes_est.studies.calibration.calibrate import calibrate as calibrate
    from bayes_est.studies.prior_check import prior_predictive as prior_predictive
    from bayes_est.studies.risk.study import risk as risk


if sys.platform == "darwin":
    # threadpoolctl cannot hold Apple's BLAS to one thread, and so to one order of summing.
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")

_HOMES = {
    "fit": "api.fit",
    "mle": "api.fit",
    "Family": "declarations.family",
    "Parameter": "declarations.family",
    "Term": "declarations.term",
    "Coefficients": "declarations.term",
    "Effects": "declarations.term",
    "Nonlinear": "declarations.term",
    "Prior": "declarations.priors",
    "MLE": "estimators.mle.result",
    "penguins": "examples",
    "Fit": "api.result",
    "compare": "comparison.compare",
    "table": "printing.tables",
    "load": "api.load",
    "llms": "api.llms",
    "risk": "studies.risk.study",
    "calibrate": "studies.calibration.calibrate",
    "prior_predictive": "studies.prior_check",
    "fit_many": "many_fits.fit_many",
    "check_family": "conformance.family",
    "check_term": "conformance.term",
}
__all__ = ["BayesEstError", "ConvergenceWarning"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(imported(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
