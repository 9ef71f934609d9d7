"""The estimates that a table or a forest plot shows, with coefficients as ratios if asked."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.assembly.layout import Layout, LinearPredictor
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.formulas.records import INTERCEPT
from bayes_est.prediction.answers import answers
from bayes_est.runner.record import FitRecord

type Names = str | Sequence[str]

IMPRECISE = "The Monte Carlo error of"
UNNAMED = "exp(coefficient)"
_BY_FAMILY = {
    ("lognormal", "identity"): "Ratio of medians",
    ("weibull", "log"): "Time ratio",
    ("loglogistic", "log"): "Time ratio",
    ("cox", "log"): "Hazard ratio",
}
_BY_SUPPORT = {
    ("binary", "logit"): "Odds ratio",
    ("binary", "log"): "Risk ratio",
    ("binary", "cloglog"): "Hazard ratio",
    ("unit", "logit"): "Odds ratio",
    ("count", "log"): "Rate ratio",
    ("ordered", "logit"): "Odds ratio",
    ("category", "identity"): "Odds ratio against the first level",
}


@contextmanager
def at_any_precision() -> Iterator[None]:
    """Digits follow the Monte Carlo error, so one above the fit's target needs no warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", IMPRECISE, ConvergenceWarning)
        yield


def chosen_estimates(
    fit: FitRecord, parameters: Names | None, interval: float | None, exponentiate: bool | Names
) -> pd.DataFrame:
    """Rows of the summary, and a column ``ratio`` that says what each exponentiated one is.

    The mean, its error and the sd are those of exp(β). Quantiles and the MLE pass through exp.
    """
    rows = fit.summary(interval=interval, parameters=parameters).copy()
    ratios = ratio_names(fit, exponentiate)
    rows["ratio"] = [ratios.get(name, "") for name in rows.index]
    if (names := rows.index[rows["ratio"] != ""]).empty:
        return rows
    places = pd.Index(fit.problem.names).get_indexer(names)
    with at_any_precision():
        found = answers(fit, lambda values: np.exp(values[places]), names, what="exp of {}")
    moments = ["lms", "mcse", "sd", "mcse_sd"]
    rows.loc[names, moments] = found.reindex(columns=moments)
    monotone = ["lower", "upper", "median", "mle", "mle_lower", "mle_upper"]
    with np.errstate(over="ignore", invalid="ignore"):
        rows.loc[names, monotone] = np.exp(rows.loc[names, monotone])
        for error, value in (("mcse_lower", "lower"), ("mcse_upper", "upper"), ("mle_se", "mle")):
            rows.loc[names, error] *= rows.loc[names, value]
    rows.attrs["warnings"] = found.attrs.get("warnings", [])
    return rows


def is_intercept(name: str) -> bool:
    return name.rpartition(".")[2] == INTERCEPT


def ratio_names(fit: FitRecord, exponentiate: Any) -> dict[str, str]:
    """What exp makes of each parameter that is to be exponentiated."""
    by_name = not isinstance(exponentiate, bool | np.bool_ | None)
    if not (by_name or exponentiate):
        return {}
    try:
        layout = fit.problem.formula("exponentiate").layout
        known = {x: _ratio(layout, lp) for lp in layout.predictors for x in layout.names[lp.at]}
    except BayesEstError:
        if not by_name:
            raise BayesEstError(
                "exponentiate=True needs a formula to say which parameters are coefficients. "
                f"Name them, as in exponentiate=[{fit.problem.names[0].partition('[')[0]!r}]."
            ) from None
        known = {}
    if not by_name:
        return known
    return {name: known.get(name, UNNAMED) for name in fit.summary(parameters=exponentiate).index}


def _ratio(layout: Layout, predictor: LinearPredictor) -> str:
    family, parameter = layout.family, predictor.parameter.name
    if predictor.source:
        by_link = {"log": f"Ratio of {parameter}", "logit": f"Odds ratio of {parameter}"}
        return by_link.get(predictor.link.name, UNNAMED)
    link, support = layout.link.name, family.support.replace("successes", "binary")
    other = "Ratio of means" if parameter == "mu" else f"Ratio of {parameter}"
    return (
        _BY_FAMILY.get((family.name, link))
        or _BY_SUPPORT.get((support, link))
        or (other if link == "log" else UNNAMED)
    )
