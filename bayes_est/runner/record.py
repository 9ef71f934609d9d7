"""The record of a fit: a problem, its settings, its run, and the estimates that follow."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import SAMPLE
from bayes_est.diagnostics.findings import Diagnostics
from bayes_est.diagnostics.model import model_findings
from bayes_est.errors import BayesEstError
from bayes_est.estimators.lms.intervals import Intervals
from bayes_est.estimators.mle.result import MLE
from bayes_est.lazy import xr
from bayes_est.problems.answers import HeldOut, Pointwise
from bayes_est.problems.protocol import Problem
from bayes_est.runner.parameter_names import parameter_rows
from bayes_est.runner.run import Run
from bayes_est.runner.summary import meanless, run_intervals, summarise
from bayes_est.runtime.arguments import share
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.sampling.settings import Settings


@dataclass(frozen=True, repr=False, eq=False)
class FitRecord:
    """`Fit` adds the methods that predict, draw, report and save."""

    problem: Problem
    settings: Settings
    run: Run
    saved_mle: MLE | None = None
    saved_diagnostics: Diagnostics | None = None

    def summary(
        self,
        group_effects: bool = False,
        *,
        interval: float | None = None,
        parameters: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Every estimate, unrounded, with one row for each parameter.

        Parameters
        ----------
        group_effects : bool
            Whether to add each group's effects. Their ``mle`` is the conditional mode.
        interval : float, optional
            The probability of the intervals, the MLE's included. By default, the fit's own.
        parameters : str or list of str, optional
            Only these rows, in this order. Each is the name of a parameter, of a vector such as
            ``"Intercept|g"``, or of a term such as ``"species"`` or ``"(1 | g)"``.

        Returns
        -------
        pandas.DataFrame
            ``lms mcse``: the variance-reduced posterior mean and its Monte Carlo error.
            ``sd lower upper``: the posterior's sd and equal-tailed interval.
            ``mle mle_se mle_lower mle_upper``: the maximum-likelihood baseline.
            ``mean mcse_mean ess_bulk ess_tail r_hat``: ArviZ's statistics of the raw draws.
            ``median``: the posterior median, which stands in where there is no mean and ``lms``
            is NaN.
            ``mcse_lower mcse_upper mcse_sd``: the Monte Carlo errors of the interval's ends and
            of the sd, which are variance-reduced too.

        Examples
        --------
        >>> import bayes_est as be
        >>> fit = be.fit("body_mass_g ~ species + sex", be.penguins(), seed=1)
        >>> rows = fit.summary(interval=0.9, parameters="species")
        >>> list(rows.index), bool((rows.mcse_upper < 0.01 * rows.sd).all())
        (['species[Chinstrap]', 'species[Gentoo]'], True)
        """
        level = self.settings.interval if interval is None else share("interval", interval)
        rows = None
        if parameters is not None:
            rows = parameter_rows(self.problem, parameters, group_effects)
            group_effects = max(rows) >= len(self._names(False))
        parts = self._intervals(group_effects, level)
        table = summarise(self.run, self._names(group_effects), parts, self._mle_at(level))
        return table if rows is None else table.iloc[rows]

    def _intervals(self, group_effects: bool, level: float) -> list[Intervals]:
        """The parameters' and then the effects', each found once and whatever else is asked for."""
        count, known = len(self._names(False)), self._known_intervals
        parts = [(0, count), (count, len(self._names(group_effects)))]
        keys = [(level, *part) for part in parts if part[0] < part[1]]
        for key in keys:
            if key not in known:
                known[key] = run_intervals(
                    self.run, slice(*key[1:]), level, self.settings.precision
                )
        return [known[key] for key in keys]

    @cached_property
    def _known_intervals(self) -> dict[tuple[float, int, int], Intervals]:
        return {}

    def _mle_at(self, level: float) -> MLE:
        """The same MLE with another interval, which is NaN if the likelihood is not at hand."""
        if level == self.settings.interval:
            return self.mle
        table, ends = self.mle.table.copy(), ["mle_lower", "mle_upper"]
        table[ends] = np.nan
        with one_blas_thread(), suppress(BayesEstError):
            table[ends] = self.problem.mle(level, self.run.draws.best).table[ends]
        return replace(self.mle, table=table)

    def covariance(self, group_effects: bool = False) -> pd.DataFrame:
        """The posterior covariance ``E[(θ - lms)(θ - lms)ᵀ | y]``, which is the LMS error's too."""
        names = pd.Index(self._names(group_effects), name="parameter")
        values = self.run.draws.values[: len(names)].reshape(len(names), -1)
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = np.atleast_2d(np.cov(values - values[:, :1]))
            # The draws give the correlations, and the sds are those of the summary.
            parts = self._intervals(group_effects, self.settings.interval)
            ratio = np.nan_to_num(np.concatenate([x.sd / x.plain_sd for x in parts]), nan=1.0)
            matrix *= np.outer(ratio, ratio)
        lacking = meanless(self.run, list(names))
        matrix[lacking] = matrix[:, lacking] = np.nan
        return pd.DataFrame(matrix, names, names)

    @cached_property
    def mle(self) -> MLE:
        """The maximum-likelihood baseline, as `bayes_est.mle` returns it."""
        with one_blas_thread(), Progress(self.settings.progress, "Maximising the likelihood"):
            return self.saved_mle or self.problem.mle(self.settings.interval, self.run.draws.best)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """``.ok`` says whether the computation can be trusted, and ``.findings`` what was found."""
        if self.saved_diagnostics is not None:
            return self.saved_diagnostics
        with one_blas_thread(), Progress(self.settings.progress, "Checking the model"):
            run = self.run
            doubts = model_findings(self.problem, run.draws.values, run.estimates, self.mle)
            return Diagnostics(run.findings + doubts)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The raw draws and the sampler's statistics, for ArviZ, and for PyMC with `pymc_model`."""
        problem, draws = self.problem, self.run.draws
        posterior = problem.posterior(draws.values.copy())
        posterior = problem.with_free_variables(posterior, draws.values)
        stats = {name: (SAMPLE, stat.copy()) for name, stat in draws.stats.items()}
        coords = {name: posterior[name] for name in SAMPLE}
        groups = {"posterior": posterior, "sample_stats": xr.Dataset(stats, coords)}
        return xr.DataTree.from_dict(groups | problem.data_groups())

    @cached_property
    def pymc_model(self) -> Any:
        """The plain row-level ``pm.Model``; your own comes as a copy that keeps the fitted data."""
        return self.problem.fitted_model(self.run.draws.values)

    @property
    def seed(self) -> int:
        """The seed that repeats this fit."""
        return self.settings.seed

    @property
    def dropped(self) -> int:
        """How many rows were left out for a missing value in a used column."""
        return self.problem.dropped

    def _names(self, group_effects: bool) -> tuple[str, ...]:
        names = self.problem.names
        return names if group_effects else names[: len(names) - self.problem.effects]

    @property
    def threads(self) -> int:
        return self.settings.threads if self.problem.is_shipped else 1

    def generator(self, purpose: str) -> np.random.Generator:
        # Random numbers that follow from the seed, and differ for each purpose.
        return np.random.default_rng([self.seed, *purpose.encode()])

    def held_out(self, task: str) -> HeldOut:
        return self.problem.held_out(self.run.draws.values, task)

    def pointwise(self, task: str) -> Pointwise:
        return self.problem.pointwise(self.run.draws.values, task)
