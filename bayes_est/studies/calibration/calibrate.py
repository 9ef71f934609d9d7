"""Simulation-based calibration: whether the computation gives the posterior that it claims."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_est.assembly.prior_choices import PriorSpec
from bayes_est.declarations.family import Family
from bayes_est.errors import BayesEstError, listing
from bayes_est.problems.build import is_own_model
from bayes_est.runtime.arguments import whole
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.studies.calibration.ranks import THINNED, Ranked, plan_formula, plan_model
from bayes_est.studies.calibration.uniformity import band, p_value
from bayes_est.studies.workers import PRECISION, each_replicate, study_settings
from bayes_est.text.summaries import titled_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.01
"""The most chance that a right computation fails, over all quantities together."""
MOST_FAILED = 0.1
FEWEST_REPLICATES = 20


@dataclass(frozen=True, repr=False, eq=False)
class Calibration:
    """The ranks of true values among their posteriors' draws, and whether they are uniform.

    Attributes
    ----------
    ok : bool
        Whether every quantity passes, and at most a tenth of the fits failed.
    table : pandas.DataFrame
        By quantity: ``mean_rank`` as a share, which should be near 0.5; ``p_value``; and ``ok``,
        which is false if the p-value is below 1% divided by the number of quantities.
    ranks : pandas.DataFrame
        Replicates by quantities, each from 0 to 99.
    failures : pandas.DataFrame
        ``replicate status reason``. A ``missing`` fit has no ranks; an ``untrusted`` one has.
    replicates, seed : int
    """

    ok: bool
    table: pd.DataFrame
    ranks: pd.DataFrame
    failures: pd.DataFrame
    replicates: int
    seed: int

    def plot(self, quantities: Sequence[str] | None = None) -> Figure:
        """The ranks' ECDF less the uniform one, in the test's band; by default the worst 12."""
        from bayes_est.figures.studies import calibration_figure

        limits = band(len(self.ranks), THINNED + 1, LEVEL / len(self.table))
        return calibration_figure(self.table, self.ranks, limits, quantities)

    def __repr__(self) -> str:
        table = self.table
        cells = table.mean_rank.map("{:.2f}".format).to_frame("mean rank")
        cells["p-value"] = table.p_value.map("{:.2g}".format)
        cells["uniform"] = table.ok.map({True: "yes", False: "NO"})
        verdict = "Calibrated: no quantity's ranks depart from uniform"
        if not table.ok.all():
            failing = listing(table.index[~table.ok], 5)
            verdict = f"Not calibrated: the ranks of {failing} are not uniform"
        elif not self.ok:
            verdict = "Not shown to be calibrated: too many fits failed to judge the ranks"
        basis = f"{LEVEL:.0%} family-wise, {len(self.ranks):,} data sets, seed {self.seed}"
        notes = [
            f"{len(rows):,} of {self.replicates:,} fits are {status}. {rows.reason.mode()[0]}"
            for status, rows in self.failures.groupby("status")
        ]
        return titled_table(f"{verdict} ({basis}).", cells, notes)


def calibrate(
    model: str | Sequence[str] | Any,
    data: object = None,
    *,
    family: str | Family | None = None,
    priors: PriorSpec = None,
    size: int | None = None,
    replicates: int = 200,
    simulate_from: Mapping[str, Any] | Any = None,
    seed: int | None = None,
    cores: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Calibration:
    """Check a model's fits by simulation-based calibration.

    Parameters are drawn from the prior, data are simulated from them, and the model is fitted. If
    the posterior is right, the rank of each true value among 99 thinned draws is uniform.

    Parameters
    ----------
    model : str, list of str or pymc.Model
        Every parameter needs a proper prior of your own, or a fixed value.
    data : table or path, optional
        A formula's predictors. It needs no response column, and a plain sample needs no data.
    family, priors
        As for `fit`.
    size : int, optional
        Rows to draw with replacement. By default the rows of `data` as they are, or 100 without it.
    replicates : int
    simulate_from : dict or pymc.Model, optional
        Another model to make the data. For a formula, the arguments that differ, among ``model``,
        ``family``, ``priors`` and `options`. Quantities are matched by name.
    seed, cores, client, progress
        As for `risk`.
    **options
        ``link``, ``terms``, ``trials``, ``se`` and ``censor``, as for `fit`.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> import bayes_est as be
    >>> priors = {"Intercept": be.Prior("Normal", mu=0, sigma=1), "sigma": 1}
    >>> noisier = {"priors": priors | {"sigma": 3}}
    >>> be.calibrate("y ~ 1", priors=priors, replicates=50, seed=1).ok
    True
    >>> be.calibrate("y ~ 1", priors=priors, replicates=50, simulate_from=noisier, seed=1).ok
    False
    """
    settings = study_settings(seed, cores, precision=PRECISION, progress=progress)
    replicates = whole("replicates", replicates, FEWEST_REPLICATES)
    size = None if size is None else whole("size", size, 1)
    options |= {"family": family, "priors": priors}
    with one_blas_thread():
        if is_own_model(model, data=data, size=size, **options):
            source = model if simulate_from is None else simulate_from
            rank, trials = plan_model(model, source, replicates, settings)
        else:
            given = {"model": model, **options}
            rank, trials = plan_formula(given, simulate_from, data, size, replicates, settings)
    return _judge(each_replicate(partial(_attempt, rank), trials, settings, client), settings.seed)


def _attempt(rank: Callable[[Any], Ranked], trial: Any) -> Ranked:
    try:
        return rank(trial)
    except BayesEstError as error:
        return {}, str(error)


def _judge(results: list[Ranked], seed: int) -> Calibration:
    ranked = {k: found for k, (found, _) in enumerate(results) if found}
    if not ranked:
        why = results[0][1] or "The two models share no estimated quantity's name."
        raise BayesEstError(f"No simulated data set gave any ranks. {why}")
    ranks = pd.DataFrame.from_dict(ranked, orient="index").dropna(axis=1).astype(np.int64)
    ranks = ranks.rename_axis(index="replicate", columns="quantity")
    p_values = ranks.apply(lambda column: p_value(column.to_numpy(), THINNED + 1))
    passed = p_values >= LEVEL / len(p_values)
    table = pd.DataFrame({"mean_rank": ranks.mean() / THINNED, "p_value": p_values, "ok": passed})
    failed = [(k, why) for k, (_, why) in enumerate(results) if why]
    rows = [(k, "untrusted" if k in ranked else "missing", why) for k, why in failed]
    failures = pd.DataFrame(rows, columns=["replicate", "status", "reason"])
    ok = bool(passed.all()) and len(ranks) >= (1 - MOST_FAILED) * len(results)
    return Calibration(ok, table, ranks, failures, len(results), seed)
