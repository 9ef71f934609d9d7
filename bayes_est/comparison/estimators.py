"""Five estimators of one fit, side by side."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd

from bayes_est.errors import BayesEstError
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.threads import one_blas_thread


def estimates(fit: FitRecord) -> pd.DataFrame:
    """The table of `Fit.estimates`."""
    problem = fit.problem
    table = fit.summary().reindex(columns=["lms", "map", "mle", "llms", "exact"])
    columns: dict[str, Callable[[], Any]] = {
        "map": problem.map_estimate,
        "llms": lambda: problem.linear_lms(fit.seed).estimate,
        "exact": problem.exact_means,
    }
    for name, compute in columns.items():
        # The error says why this estimator is not defined here, which NaN stands for.
        with one_blas_thread(), suppress(BayesEstError):
            table[name] = compute()
    return table
