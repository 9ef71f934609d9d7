"""The methods of `Fit` that estimate functions of the parameters, and predict."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from bayes_est.lazy import xr
from bayes_est.prediction.functions import summarise_function
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.threads import one_blas_thread


class Estimating(FitRecord):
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
