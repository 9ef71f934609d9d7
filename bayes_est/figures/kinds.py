"""The kinds of figure that `Fit.plot` draws."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.figure import Figure

from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.figures import chains as chain_charts
from bayes_est.figures import checks as check_charts
from bayes_est.figures import estimates as estimate_charts
from bayes_est.figures import predictive as predictive_charts
from bayes_est.figures.canvas import Chart, figure_of, quiet
from bayes_est.figures.effects import effects
from bayes_est.figures.evidence import Evidence
from bayes_est.figures.forests import studies
from bayes_est.figures.pairs import pairs
from bayes_est.printing.ratios import at_any_precision
from bayes_est.runner.record import FitRecord

KINDS: Mapping[str, Callable[..., Chart]] = {
    "effects": effects,
    "forest": estimate_charts.forest,
    "groups": estimate_charts.groups,
    "studies": studies,
    "pairs": pairs,
    "prior_posterior": estimate_charts.prior_posterior,
    "rank": chain_charts.rank,
    "trace": chain_charts.trace,
    "energy": chain_charts.energy,
    "predictive": predictive_charts.predictive,
    "loo": check_charts.loo,
    "sensitivity": check_charts.sensitivity,
}


def plot(fit: FitRecord, kind: str, options: Mapping[str, Any]) -> Figure:
    """The figure behind `Fit.plot`. A kind's options are its function's keywords."""
    if not isinstance(kind, str) or kind not in KINDS:
        raise unknown_name("kind of plot", kind, KINDS)
    _, *valid = inspect.signature(KINDS[kind]).parameters
    for name in (name for name in options if name not in valid and "options" not in valid):
        if not valid:
            raise BayesEstError(f"The {kind} plot takes no options; got {name!r}. Leave it out.")
        raise unknown_name(f"option of the {kind} plot", name, valid)
    with quiet(), at_any_precision():
        chart = KINDS[kind](Evidence(fit), **options)
        return figure_of(chart, "" if fit.diagnostics.ok else "This fit cannot be trusted.")
