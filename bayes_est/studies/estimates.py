"""Five estimators of one fit, side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_est.problem.formula import FormulaProblem
from bayes_est.studies.conjugate import exact_means
from bayes_est.studies.mode import posterior_mode
from bayes_est.threads import one_blas_thread

if TYPE_CHECKING:
    from bayes_est.result import Fit


def estimates(fit: Fit) -> pd.DataFrame:
    """The table of `Fit.estimates`."""
    problem: Any = fit.problem
    table = fit.summary().reindex(columns=["lms", "map", "mle", "llms", "exact"])
    with one_blas_thread():
        if isinstance(problem, FormulaProblem):
            table["map"], table["exact"] = posterior_mode(problem), exact_means(problem)
        else:
            table["map"] = problem.map_estimate()
    return table
