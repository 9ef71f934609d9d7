"""The results of cross-validation: ArviZ's records, with their Monte Carlo errors."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO, ELPDDataLOOKFold

from bayes_est.arrays import Floats
from bayes_est.text.numbers import beside

MOST_OBSERVATIONS = 5_000_000
POINTWISE = ("elpd_i", "pareto_k", "influence_pareto_k", "refitted")


@dataclass(kw_only=True, repr=False)
class LOO(ELPDDataLOO):
    """As after ArviZ's ``reloo``, a refitted row has a ``pareto_k`` of 0."""

    mcse: float
    refitted: xr.DataArray
    doubts: tuple[str, ...]

    def _footer(self) -> str:
        count = int(self.refitted.sum())
        return super()._footer() + _error_text(self, f" {count:,} refitted." * bool(count))


@dataclass(kw_only=True, repr=False)
class KFold(ELPDDataLOOKFold):
    """`folds` has the number of observations that each row has in each fold."""

    mcse: float
    folds: pd.DataFrame
    doubts: tuple[str, ...]

    def _footer(self) -> str:
        return "\n" + _error_text(self, "")


def _error_text(result: LOO | KFold, more: str) -> str:
    mcse = beside(result.mcse, result.mcse)
    return "\n".join([f"\nThe Monte Carlo error of elpd is {mcse}.{more}", *result.doubts])


def labelled(values: Any, name: str, labels: pd.Index, weights: Floats, dim: str) -> xr.DataArray:
    return xr.DataArray(values, {dim: labels.to_numpy(), "weight": (dim, weights)}, dim, name)


def totals(elpd: xr.DataArray, within: Floats) -> dict[str, Any]:
    """ArviZ's fields, from the log predictive densities without each row and with it."""
    values, weights = elpd.to_numpy(), elpd["weight"].to_numpy()
    count = int(weights.sum())
    return {
        "elpd": float(np.sum(weights * values)),
        "se": error_of_total(values, weights) * math.sqrt(count / (count - 1)),
        "p": float(np.sum(weights * (within - values))),
        "n_data_points": count,
        "scale": "log",
        "elpd_i": elpd,
    }


def error_of_total(values: Floats, weights: Floats) -> float:
    """The standard error of a sum over observations, of which each row stands for several."""
    return math.sqrt(np.sum(weights * (values - np.average(values, weights=weights)) ** 2))


def by_observation[Result: (LOO, KFold)](result: Result) -> Result:
    """With each row as many times as its weight says, as ArviZ's functions assume."""
    if result.n_data_points == result.elpd_i.size:
        return result
    if result.n_data_points > MOST_OBSERVATIONS:
        warnings.warn(
            f"These {result.n_data_points:,} observations are too many to list, so elpd_i has one "
            "entry for each row. az.compare would ignore its weight coordinate: use be.compare.",
            stacklevel=4,
        )
        return result
    rows = np.repeat(np.arange(result.elpd_i.size), result.elpd_i["weight"].astype(int))
    once = {"weight": ("row", np.ones(len(rows)))}
    arrays = {x: array for x in POINTWISE if (array := getattr(result, x, None)) is not None}
    return replace(result, **{x: each[rows].assign_coords(once) for x, each in arrays.items()})
