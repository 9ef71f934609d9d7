"""The tables that set a run's estimates out."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.diagnostics.convergence import HEAVY_TAIL
from bayes_est.errors import BayesEstError, ConvergenceWarning, unknown_name
from bayes_est.estimators.likelihood import COLUMNS, MLE
from bayes_est.estimators.lms import Estimates, estimate_means
from bayes_est.problem.protocol import Problem
from bayes_est.sampling.run import Run
from bayes_est.sampling.settings import Settings

POSTERIOR_COLUMNS = ("lms", "mcse", "sd", "lower", "upper")
RAW_COLUMNS = ("mean", "mcse_mean", "ess_bulk", "ess_tail", "r_hat")


def interval_ends(values: Floats, interval: float) -> Floats:
    """(2, quantities): the equal-tailed interval of draws (quantities, ...)."""
    flat, tail = values.reshape(len(values), -1), (1 - interval) / 2
    parts = [flat[first : first + 512] for first in range(0, len(flat), 512)]
    with np.errstate(invalid="ignore"):
        return np.hstack([np.quantile(part, [tail, 1 - tail], axis=1) for part in parts])


def posterior_columns(estimates: Estimates, values: Floats, interval: float) -> list[Floats]:
    """`POSTERIOR_COLUMNS`, for as many of the first quantities as `values` holds."""
    shown = [column[: len(values)] for column in (estimates.lms, estimates.mcse, estimates.raw.sd)]
    return [*shown, *interval_ends(values, interval)]


def summarise(run: Run, names: Sequence[str], mle: MLE, interval: float) -> pd.DataFrame:
    baseline = np.full((len(names), len(COLUMNS)), np.nan)
    baseline[: len(mle.table)] = mle.table.to_numpy()
    if mle.effects is not None and len(names) > len(mle.table):
        baseline[len(mle.table) :, 0] = mle.effects
    columns = [
        *posterior_columns(run.estimates, run.draws.values[: len(names)], interval),
        baseline,
        *(getattr(run.estimates.raw, name)[: len(names)] for name in RAW_COLUMNS),
    ]
    index = pd.Index(names, name="parameter")
    return pd.DataFrame(
        np.column_stack(columns), index, [*POSTERIOR_COLUMNS, *COLUMNS, *RAW_COLUMNS]
    )


class NamedDraws(Mapping[str, Floats]):
    """Each quantity's draws, all chains in one array. A vector's name gives (draws, elements)."""

    def __init__(self, names: Sequence[str], values: Floats) -> None:
        self._places = {name: at for at, name in enumerate(names)}
        self._values = values.reshape(len(names), -1)

    def __getitem__(self, name: str) -> Floats:
        if name in self._places:
            return self._values[self._places[name]].copy()
        elements = [at for each, at in self._places.items() if each.startswith(f"{name}[")]
        if not elements:
            raise unknown_name("parameter", name, self._places)
        return self._values[elements].T

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def summarise_function(
    function: Callable[[Mapping[str, Any]], Any], run: Run, problem: Problem, settings: Settings
) -> pd.Series:
    draws, total = run.draws, run.draws.values[0].size
    values = np.asarray(function(NamedDraws(problem.names, draws.values)))
    values = values if values.dtype == bool else values.astype(float)
    if values.shape != (total,):
        raise BayesEstError(
            f"The function must return one value for each of the {total:,} draws; it returned "
            f"shape {values.shape}."
        )
    if bad := np.sum(~np.isfinite(values)):
        raise BayesEstError(f"The function is not finite at {bad:,} of the {total:,} draws.")
    values = values.reshape(1, *draws.values.shape[1:])
    estimates = estimate_means(draws, values, settings.precision)
    if (shape := estimates.raw.pareto_k[0]) > HEAVY_TAIL:
        message = (
            f"This function's posterior has a heavy tail (Pareto shape {shape:.2f}), so its mean "
            "and the Monte Carlo error cannot be trusted. Its interval can."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    columns = posterior_columns(estimates, values.astype(float), settings.interval)
    return pd.Series(np.ravel(columns), POSTERIOR_COLUMNS)
