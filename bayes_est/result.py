"""A fit: the posterior's draws, and everything that can be asked of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_est.diagnostics.findings import Diagnostics
from bayes_est.diagnostics.model import model_findings
from bayes_est.estimators.functions import summarise_function
from bayes_est.estimators.likelihood import MLE
from bayes_est.estimators.summary import meanless, summarise
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.protocol import Problem
from bayes_est.sampling.progress import Progress
from bayes_est.sampling.run import Run
from bayes_est.sampling.settings import Settings
from bayes_est.threads import one_blas_thread

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """The result of `fit`. Print it for the verdict, and the LMS estimates beside the MLE."""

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

    def estimate(self, function: Callable[[Mapping[str, Any]], Any]) -> pd.Series:
        """The LMS estimate of a function of the parameters, ``E[f(θ) | y]``.

        Parameters
        ----------
        function : callable
            From a mapping of names to arrays of draws, to one value for each draw. It is also
            called at points beyond the draws, to look for jumps and heavy tails.

        Returns
        -------
        pandas.Series
            ``lms mcse sd lower upper median``. Where there is no mean the first three are NaN, and
            a `ConvergenceWarning` and ``attrs["reason"]`` say why.

        Examples
        --------
        >>> import bayes_est as be
        >>> fit = be.fit("body_mass_g ~ sex", be.penguins(), seed=1)
        >>> print(fit.estimate(lambda p: p["sex[male]"] > 680).lms.round(1))
        0.5
        """
        with one_blas_thread():
            return summarise_function(function, self.run.draws, self.problem, self.settings)

    def estimates(self) -> pd.DataFrame:
        """Five estimators side by side: ``lms map mle llms exact``, NaN where one is not defined.

        ``map`` is the posterior's mode on the reported scale, ``llms`` the best estimate that is
        linear in the data, and ``exact`` the posterior mean in closed form, as a check on ``lms``.
        """
        from bayes_est.studies.estimates import estimates

        return estimates(self)

    def predict(
        self, new: object = None, new_groups: str = "raise", *, groups: bool = True
    ) -> pd.DataFrame:
        """Predict each row of a table, or of the fitted one.

        Parameters
        ----------
        new : table or path, optional
        new_groups : {"raise", "sample"}
            Whether an unseen group is an error, or gets an effect drawn from the population's.
        groups : bool
            If false, leave the group effects out and predict for the population.

        Returns
        -------
        pandas.DataFrame
            One row for each input row, under its index, NaN where it has a gap. ``mean lower
            upper`` describe the expected response, ``pred_lower pred_upper`` a new observation,
            and ``mle`` is the expected response at the MLE. ``mcse`` is the Monte Carlo error of
            ``mean``. Where there is no mean both are NaN, with a warning; use ``median``.
        """
        from bayes_est.after.predict import predict

        return predict(self, new, new_groups, groups)

    def predict_draws(
        self, new: object = None, new_groups: str = "raise", *, groups: bool = True
    ) -> xr.Dataset:
        """The draws behind `predict`: the expected response and a new observation, for each row."""
        from bayes_est.after.predict import predict_draws

        return predict_draws(self, new, new_groups, groups)

    def effects(self, column: str) -> pd.DataFrame:
        """A column's average slope, or its levels' contrasts, on the response's scale.

        The average is over the fitted rows. A jump, as at ``I(age >= 65)``, has a row of its own.
        The columns are ``lms mcse sd lower upper mle median``.
        """
        from bayes_est.after.effects import effects

        return effects(self, column)

    def loo(self) -> Any:
        """Leave-one-out cross-validation by Pareto-smoothed importance sampling, as ArviZ's."""
        from bayes_est.after.loo import loo

        return loo(self)

    def sensitivity(self) -> pd.DataFrame:
        """How far each posterior moves when the prior or the likelihood is raised to a power.

        The columns are ArviZ's: ``prior`` and ``likelihood`` measure the movement, of which more
        than 0.05 counts, and ``diagnosis`` puts the pair into words.
        """
        from bayes_est.after.sensitivity import sensitivity

        return sensitivity(self)

    def plot(self, kind: str = "forest") -> Any:
        """One of the report's figures, as a matplotlib figure. A wrong `kind` lists the kinds."""
        from bayes_est.report.figures import plot

        return plot(self, kind)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write a diagnostic report: one HTML page that needs no network."""
        from bayes_est.report.page import write_report

        return write_report(self, path)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write one netCDF file, which `bayes_est.load` and ArviZ both open."""
        from bayes_est.storage.write import save

        return save(self, path)

    def __repr__(self) -> str:
        from bayes_est.views.text import fit_text

        return fit_text(self)

    def _repr_html_(self) -> str:
        from bayes_est.views.notebook import fit_html

        return fit_html(self)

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
            return Diagnostics(self.run.findings + model_findings(self.problem, self.run, self.mle))

    @cached_property
    def idata(self) -> xr.DataTree:
        """The raw draws and the sampler's statistics, for ArviZ, and for PyMC with `pymc_model`."""
        from bayes_est.after.pymc_pair import inference_data

        return inference_data(self)

    @cached_property
    def pymc_model(self) -> Any:
        """The plain row-level ``pm.Model``; your own comes as a copy that keeps the fitted data."""
        from bayes_est.after.pymc_pair import fitted_model

        return fitted_model(self)

    @property
    def seed(self) -> int:
        """The seed that repeats this fit."""
        return self.settings.seed

    @property
    def dropped(self) -> int:
        """How many rows were left out for a gap in a used column."""
        return self.problem.design.dropped if isinstance(self.problem, FormulaProblem) else 0

    def _names(self, group_effects: bool) -> tuple[str, ...]:
        names = self.problem.names
        return names if group_effects else names[: len(names) - self.problem.effects]
