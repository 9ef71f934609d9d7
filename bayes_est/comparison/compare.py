"""Fits of the same data, ranked by leave-one-out cross-validation with AIC beside it."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes_est.arrays import Integers
from bayes_est.comparison.loo import cross_validate, error_of_total, unreliable_rows
from bayes_est.comparison.pairing import pairing
from bayes_est.errors import BayesEstError, ConvergenceWarning, listing
from bayes_est.runner.record import FitRecord


def compare(fits: Mapping[str, FitRecord]) -> pd.DataFrame:
    """Rank fits of the same rows and response by how well they predict a row left out.

    Parameters
    ----------
    fits : dict
        From a name to a fit, for two or more fits. Their rows are paired by label.

    Returns
    -------
    pandas.DataFrame
        One row for each fit, the best first. ``elpd se p``: the expected log predictive density,
        ``Σ log p(yᵢ | y₋ᵢ)``, its standard error, and the effective number of parameters.
        ``elpd_diff dse``: the difference from the best fit, and its standard error.
        ``aic aic_diff``: Akaike's criterion at the MLE, and its excess over the smallest.
        ``high_k warning``: how many rows have too high a Pareto shape, and whether any has.

    Raises
    ------
    BayesEstError
        If the fits differ in their rows, responses, weights or censoring, or if one is of a
        density and another of a probability.

    Examples
    --------
    >>> import bayes_est as be
    >>> data = be.penguins().dropna()
    >>> fits = {x: be.fit(f"body_mass_g ~ {x}", data, seed=1) for x in ["sex", "species"]}
    >>> list(be.compare(fits).index)
    ['species', 'sex']
    """
    _check(fits)
    places = _paired_rows(fits)
    results = {name: cross_validate(fit) for name, fit in fits.items()}
    ranked = sorted(results, key=lambda name: -results[name].elpd)
    best, rows = results[ranked[0]], []
    top = best.elpd_i[places[ranked[0]]]
    for rank, name in enumerate(ranked):
        result = results[name]
        gaps = result.elpd_i.to_numpy()[places[name]] - top.to_numpy()
        rows.append(
            {
                "rank": rank,
                "elpd": result.elpd,
                "se": result.se,
                "p": result.p,
                "elpd_diff": result.elpd - best.elpd,
                "dse": error_of_total(gaps, top["weight"].to_numpy()),
                "aic": fits[name].mle.aic,
                "high_k": unreliable_rows(result),
                "warning": result.warning,
            }
        )
    table = pd.DataFrame(rows, pd.Index(ranked, name="model", tupleize_cols=False))
    table.insert(list(table).index("aic") + 1, "aic_diff", table["aic"] - table["aic"].min())
    _warn(fits, table)
    return table


def _check(fits: Mapping[str, FitRecord]) -> None:
    if not isinstance(fits, Mapping) or len(fits) < 2:
        got = f"only {len(fits)}" if isinstance(fits, Mapping) else f"a {type(fits).__name__}"
        raise BayesEstError(
            f"compare takes a dict of two or more fits, as in {{'a': one, 'b': two}}; got {got}."
        )
    for name, fit in fits.items():
        if not isinstance(fit, FitRecord):
            raise BayesEstError(f"{name!r} is a {type(fit).__name__}. Give the result of be.fit.")


def _paired_rows(fits: Mapping[str, FitRecord]) -> dict[str, Integers]:
    """Where each fit has the rows of the first, which is a formula's if there is one."""
    data = {name: fit.problem.observed() for name, fit in fits.items()}
    first, *others = sorted(data, key=lambda name: data[name].frame is None)
    places = {first: np.arange(len(data[first].weights))}
    for name in others:
        if isinstance(found := pairing(data[first], data[name]), str):
            raise BayesEstError(f"{first!r} and {name!r} cannot be compared: {found}")
        places[name] = found
    return places


def _warn(fits: Mapping[str, FitRecord], table: pd.DataFrame) -> None:
    if untrusted := [name for name, fit in fits.items() if not fit.diagnostics.ok]:
        message = f"The draws of {listing(untrusted)} cannot be trusted, so nor can this ranking."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    if table["warning"].any():
        warnings.warn(
            f"LOO is unreliable for {listing(table.index[table['warning']])}: high_k counts the "
            "rows that move the posterior too far, and loo().pareto_k names them.",
            stacklevel=3,
        )
