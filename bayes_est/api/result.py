"""A fit: the posterior's draws, and everything that can be asked of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_est.prediction.functions import summarise_function
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.threads import one_blas_thread

if TYPE_CHECKING:
    import xarray as xr


class Fit(FitRecord):
    """The result of `fit`. Print it for the verdict, and the LMS estimates beside the MLE."""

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
        from bayes_est.comparison.estimators import estimates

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
        from bayes_est.prediction.predict import predict

        return predict(self, new, new_groups, groups)

    def predict_draws(
        self, new: object = None, new_groups: str = "raise", *, groups: bool = True
    ) -> xr.Dataset:
        """The draws behind `predict`: the expected response and a new observation, for each row."""
        from bayes_est.prediction.predict import predict_draws

        return predict_draws(self, new, new_groups, groups)

    def effects(self, column: str) -> pd.DataFrame:
        """A column's average slope, or its levels' contrasts, on the response's scale.

        The average is over the fitted rows. A jump, as at ``I(age >= 65)``, has a row of its own.
        The columns are ``lms mcse sd lower upper mle median``.
        """
        from bayes_est.prediction.effects import effects

        return effects(self, column)

    def loo(self) -> Any:
        """Leave-one-out cross-validation by Pareto-smoothed importance sampling, as ArviZ's."""
        from bayes_est.comparison.loo import loo

        return loo(self)

    def sensitivity(self) -> pd.DataFrame:
        """How far each posterior moves when the prior or the likelihood is raised to a power.

        The columns are ArviZ's: ``prior`` and ``likelihood`` measure the movement, of which more
        than 0.05 counts, and ``diagnosis`` puts the pair into words.
        """
        from bayes_est.model_checks.sensitivity import sensitivity

        return sensitivity(self)

    def plot(self, kind: str = "forest") -> Any:
        """One of the report's figures, as a matplotlib figure. A wrong `kind` lists the kinds."""
        from bayes_est.figures.kinds import plot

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
        from bayes_est.printing.console import fit_text

        return fit_text(self)

    def _repr_html_(self) -> str:
        from bayes_est.printing.notebook import fit_html

        return fit_html(self)
