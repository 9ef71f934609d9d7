"""Leave-one-out cross-validation, with no array of draws by rows."""

import math
import warnings
from dataclasses import replace

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from bayes_est.arrays import Floats
from bayes_est.comparison.psis import leave_one_out, tail_length
from bayes_est.errors import BayesEstError
from bayes_est.runner.record import FitRecord
from bayes_est.runner.run import Run
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import one_blas_thread

MOST_OBSERVATIONS = 5_000_000


def loo(fit: FitRecord) -> ELPDDataLOO:
    """ArviZ's record of PSIS-LOO, with a warning if some rows' estimates are unreliable.

    ``elpd_i`` and ``pareto_k`` have an entry for each observation, as ArviZ's functions assume, so
    a row appears as many times as its weight says.
    """
    result = cross_validate(fit)
    if result.warning:
        warnings.warn(
            f"LOO is unreliable for {unreliable_rows(result):,} of {result.pareto_k.size:,} rows, "
            f"whose Pareto shape is above {result.good_k:.2f}: each moves the posterior too far. "
            "Look at those rows in pareto_k, and consider a family with heavier tails.",
            stacklevel=3,
        )
    if result.n_data_points == result.elpd_i.size:
        return result
    if result.n_data_points > MOST_OBSERVATIONS:
        warnings.warn(
            f"These {result.n_data_points:,} observations are too many to list, so elpd_i has one "
            "entry for each row. az.compare would ignore its weight coordinate: use be.compare.",
            stacklevel=3,
        )
        return result
    rows = np.repeat(np.arange(result.elpd_i.size), result.elpd_i["weight"].astype(int))
    once = {"weight": ("row", np.ones(len(rows)))}
    elpd, shapes = (each[rows].assign_coords(once) for each in (result.elpd_i, result.pareto_k))
    return replace(result, elpd_i=elpd, pareto_k=shapes)


def cross_validate(fit: FitRecord) -> ELPDDataLOO:
    """`loo` without the warning, and with one entry and a ``weight`` for each row."""
    rows, draws = fit.pointwise("LOO"), fit.run.draws.values[0].size
    if (count := int(rows.weights.sum())) < 2:
        raise BayesEstError(
            "LOO needs two or more observations, and this likelihood is a single term. Write a "
            "series or a multivariate variable as one distribution for each observation."
        )
    length, parts = tail_length(draws, _efficiency(fit.run)), []
    with one_blas_thread(), Progress(fit.settings.progress, "LOO", "rows") as progress:
        progress.expect(len(rows.weights))
        for part in rows.map(lambda _, loglik: leave_one_out(loglik, length), fit.threads):
            parts.append(part)
            progress.advance(part.shape[1])
    elpd, within, shape = np.hstack(parts)
    good_k = min(1 - 1 / math.log10(draws), 0.7)
    coords = {"row": rows.labels.to_numpy(), "weight": ("row", rows.weights)}
    return ELPDDataLOO(
        elpd=float(np.sum(rows.weights * elpd)),
        se=error_of_total(elpd, rows.weights) * math.sqrt(count / (count - 1)),
        p=float(np.sum(rows.weights * (within - elpd))),
        n_samples=draws,
        n_data_points=count,
        scale="log",
        warning=bool(np.any(shape > good_k)),
        good_k=good_k,
        elpd_i=xr.DataArray(elpd, coords, "row", "elpd_i"),
        pareto_k=xr.DataArray(shape, coords, "row", "pareto_k"),
    )


def unreliable_rows(result: ELPDDataLOO) -> int:
    return int(np.sum(result.pareto_k.to_numpy() > result.good_k))


def error_of_total(values: Floats, weights: Floats) -> float:
    """The standard error of a sum over observations, of which each row stands for several."""
    return math.sqrt(np.sum(weights * (values - np.average(values, weights=weights)) ** 2))


def _efficiency(run: Run) -> float:
    """The mean effective sample size a draw, as ArviZ takes it: a constant counts in full."""
    raw, (_, chains, length) = run.estimates.raw, run.draws.values.shape
    with np.errstate(all="ignore"):
        shares = (raw.sd / raw.mcse_mean) ** 2 / (chains * length)
    return float(np.where(np.isfinite(shares), shares, 1).mean()) if chains > 1 else 1.0
