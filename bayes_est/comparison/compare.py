"""Fits of the same data, ranked by leave-one-out cross-validation with AIC beside it."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Integers
from bayes_est.comparison.elpd import error_of_total
from bayes_est.comparison.groups import Groups, groups_of, named_columns
from bayes_est.comparison.kfold import deal, validate_folds
from bayes_est.comparison.loo import cross_validate, unreliable_rows
from bayes_est.comparison.pairing import pairing
from bayes_est.comparison.stacking import stacking_weights
from bayes_est.errors import BayesEstError, ConvergenceWarning, listing
from bayes_est.problems.answers import Observed
from bayes_est.runner.record import FitRecord


def compare(
    fits: Mapping[str, FitRecord],
    *,
    by: Any = None,
    refit: bool | None = None,
    k: int | None = None,
) -> pd.DataFrame:
    """Rank fits of the same rows and response by how well they predict a row left out.

    Parameters
    ----------
    fits : dict
        From a name to a fit, for two or more fits. Their rows are paired by label.
    by, refit
        As for `Fit.loo`. It is enough that one of the fits uses the column `by`.
    k : int, optional
        Use `Fit.kfold` in place of `Fit.loo`, with the same k folds for every fit.

    Returns
    -------
    pandas.DataFrame
        One row for each fit, the best first. ``elpd se p``: the expected log predictive density,
        ``Σ log p(yᵢ | y₋ᵢ)``, its standard error, and the effective number of parameters.
        ``elpd_diff dse``: the difference from the best fit, and its standard error.
        ``weight``: the stacking weights w, which maximise ``Σᵢ log Σₖ wₖ pₖ(yᵢ | y₋ᵢ)``.
        ``mcse``: the Monte Carlo error of ``elpd``.
        ``aic aic_diff``: Akaike's criterion at the MLE, and its excess over the smallest.
        ``high_k warning``: how many rows still have too high a Pareto shape, and whether any has
        or a refit failed.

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
    data = {name: fit.problem.observed() for name, fit in fits.items()}
    places = _paired_rows(data)
    first, back = next(iter(places)), {name: np.argsort(each) for name, each in places.items()}
    groups: dict[str, Any] = dict.fromkeys(fits)
    if by is not None:
        owner = _owner(by, data, first)
        own = groups_of(by, data[owner])
        groups = {x: Groups(own.codes[places[owner]][back[x]], own.labels) for x in fits}
        places = back = dict.fromkeys(fits, np.arange(len(own.labels)))
    results: dict[str, Any]
    if k is None:
        results = {name: cross_validate(fit, groups[name], refit) for name, fit in fits.items()}
    else:
        folds = deal(data[first], k, groups[first], None, 0)
        results = {x: validate_folds(fit, folds[back[x]], groups[x]) for x, fit in fits.items()}
    ranked = sorted(results, key=lambda name: -results[name].elpd)
    elpd = np.column_stack([results[name].elpd_i.to_numpy()[places[name]] for name in ranked])
    counts = results[first].elpd_i["weight"].to_numpy()
    weights, rows = stacking_weights(elpd, counts), []
    for rank, name in enumerate(ranked):
        result = results[name]
        rows.append(
            {
                "rank": rank,
                "elpd": result.elpd,
                "se": result.se,
                "p": result.p,
                "elpd_diff": result.elpd - results[ranked[0]].elpd,
                "dse": error_of_total(elpd[:, rank] - elpd[:, 0], counts),
                "weight": weights[rank],
                "mcse": result.mcse,
                "aic": fits[name].mle.aic,
                "high_k": unreliable_rows(result) if k is None else 0,
                "warning": result.warning,
            }
        )
    table = pd.DataFrame(rows, pd.Index(ranked, name="model", tupleize_cols=False))
    table.insert(list(table).index("aic") + 1, "aic_diff", table["aic"] - table["aic"].min())
    _warn(fits, table, results)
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


def _owner(by: Any, data: Mapping[str, Observed], first: str) -> str:
    """A fit that has the columns that `by` names."""
    names = set(named_columns(by, data[first]) or ())
    having = (x for x, each in data.items() if each.frame is not None and names <= {*each.frame})
    return next(having, first)


def _paired_rows(data: Mapping[str, Observed]) -> dict[str, Integers]:
    """Where each fit has the rows of the first, which is a formula's if there is one."""
    first, *others = sorted(data, key=lambda name: data[name].frame is None)
    places = {first: np.arange(len(data[first].weights))}
    for name in others:
        if isinstance(found := pairing(data[first], data[name]), str):
            raise BayesEstError(f"{first!r} and {name!r} cannot be compared: {found}")
        places[name] = found
    return places


def _warn(fits: Mapping[str, FitRecord], table: pd.DataFrame, results: Mapping[str, Any]) -> None:
    if untrusted := [name for name, fit in fits.items() if not fit.diagnostics.ok]:
        message = f"The draws of {listing(untrusted)} cannot be trusted, so nor can this ranking."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    for name in (name for name, result in results.items() if result.doubts):
        warnings.warn(f"In {name!r}: {results[name].doubts[0]}", ConvergenceWarning, stacklevel=3)
    if table["high_k"].any():
        warnings.warn(
            f"LOO is unreliable for {listing(table.index[table['high_k'] > 0])}: high_k counts the "
            "rows that move the posterior too far, loo().pareto_k names them, and refit=True "
            "refits the model without each.",
            stacklevel=3,
        )
