"""The record of a fit: a problem, its settings, its run, and the estimates that follow."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import SAMPLE
from bayes_est.diagnostics.findings import Diagnostics
from bayes_est.diagnostics.model import model_findings
from bayes_est.estimators.mle.result import MLE
from bayes_est.lazy import xr
from bayes_est.problems.answers import Pointwise
from bayes_est.problems.protocol import Problem
from bayes_est.runner.run import Run
from bayes_est.runner.summary import meanless, summarise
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

    def summary(self, group_effects: bool = False) -> pd.DataFrame:
        """Every estimate, unrounded, with one row for each parameter.

        Parameters
        ----------
        group_effects : bool
            Whether to add each group's effects. Their ``mle`` is the conditional mode.

        Returns
        -------
        pandas.DataFrame
            ``lms mcse``: the variance-reduced posterior mean and its Monte Carlo error.
            ``sd lower upper``: the posterior's sd and equal-tailed interval.
            ``mle mle_se mle_lower mle_upper``: the maximum-likelihood baseline.
            ``mean mcse_mean ess_bulk ess_tail r_hat``: ArviZ's statistics of the raw draws.
            ``median``: the posterior median, which stands in where there is no mean and ``lms``
            is NaN.
        """
        return summarise(self.run, self._names(group_effects), self.mle, self.settings.interval)

    def covariance(self, group_effects: bool = False) -> pd.DataFrame:
        """The posterior covariance ``E[(θ - lms)(θ - lms)ᵀ | y]``, which is the LMS error's too."""
        names = pd.Index(self._names(group_effects), name="parameter")
        values = self.run.draws.values[: len(names)].reshape(len(names), -1)
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = np.atleast_2d(np.cov(values - values[:, :1]))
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
        """How many rows were left out for a gap in a used column."""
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

    def pointwise(self, task: str) -> Pointwise:
        return self.problem.pointwise(self.run.draws.values, task)
