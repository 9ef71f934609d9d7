"""Five estimators of one fit, side by side."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_est.errors import BayesEstError
from bayes_est.problem.formula import FormulaProblem
from bayes_est.studies.conjugate import exact_means
from bayes_est.studies.linear import llms_of
from bayes_est.studies.mode import posterior_mode
from bayes_est.threads import one_blas_thread

if TYPE_CHECKING:
    from bayes_est.result import Fit


def estimates(fit: Fit) -> pd.DataFrame:
    """The table of `Fit.estimates`."""
    problem: Any = fit.problem
    table = fit.summary().reindex(columns=["lms", "map", "mle", "llms", "exact"])
    columns: dict[str, Callable[[], Any]] = {"llms": lambda: llms_of(problem, fit.seed).estimate}
    if isinstance(problem, FormulaProblem):
        columns["map"] = lambda: posterior_mode(problem)
        columns["exact"] = lambda: exact_means(problem)
    else:
        columns["map"] = problem.map_estimate
    for name, compute in columns.items():
        # The error says why this estimator is not defined here, which NaN stands for.
        with one_blas_thread(), suppress(BayesEstError):
            table[name] = compute()
    return table
