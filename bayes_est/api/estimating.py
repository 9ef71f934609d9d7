"""The methods of `Fit` that estimate functions of the parameters, and predict."""

from __future__ import annotations

from typing import Any

import pandas as pd

from bayes_est.lazy import xr
from bayes_est.prediction.functions import Asked, estimate
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.threads import one_blas_thread


class Estimating(FitRecord):
    def estimate(self, function: Asked) -> Any:
        """The LMS estimate of a function of the parameters, ``E[f(θ) | y]``, beside its MLE.

        Parameters
        ----------
        function : str, callable, or a dict or list of them
            Text is arithmetic of the parameters as `summary` names them, such as ``"exp(x)"``. A
            comparison, such as ``"x > 0"``, gives its probability. A function takes a mapping of
            names to arrays of draws, and returns one value for each draw, or several such arrays
            in a dict, a list or the columns of a matrix. It is also called at the MLE, and at
            points beyond the draws, to look for jumps and heavy tails.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            ``lms mcse sd lower upper median mle mle_se mcse_lower mcse_upper``; for several
            values, a frame with a row for each. ``mle_se`` is by the delta method. Where there is
            no mean the first three are NaN, and a `ConvergenceWarning` and ``attrs["reason"]`` say
            why. Any check that an answer fails is in a warning and in ``attrs["warnings"]``.

        Examples
        --------
        >>> import bayes_est as be
        >>> fit = be.fit("body_mass_g ~ sex", be.penguins(), seed=1)
        >>> print(fit.estimate("sex[male] > 680").lms.round(1))
        0.5
        >>> asked = {"male": "Intercept + sex[male]", "d": lambda p: p["sex[male]"] / p["sigma"]}
        >>> fit.estimate(asked)["mle"].round(2).to_dict()
        {'male': 4545.68, 'd': 0.94}
        """
        with one_blas_thread():
            return estimate(self, function)

    def estimates(self) -> pd.DataFrame:
        """Five estimators side by side: ``lms map mle llms exact``, NaN where one is not defined.

        ``map`` is the posterior's mode on the reported scale, ``llms`` the best estimate that is
        linear in the data, and ``exact`` the posterior mean in closed form, as a check on ``lms``.
        """
        from bayes_est.comparison.estimators import estimates

        return estimates(self)

    def predict(
        self,
        new: object = None,
        new_groups: str = "raise",
        *,
        groups: bool = True,
        parameter: str | None = None,
    ) -> pd.DataFrame:
        """Predict each row of a table, or of the fitted one.

        Parameters
        ----------
        new : table or path, optional
            For a ``pm.Model``, a dict or table of new values under the names of its ``pm.Data``.
        new_groups : {"raise", "sample"}
            Whether an unseen group is an error, or gets an effect drawn from the population's.
        groups : bool
            If false, leave the group effects out and predict for the population.
        parameter : str, optional
            A parameter of the distribution, such as ``"sigma"``, to predict in place of the
            expected response; or any variable of a ``pm.Model``. Only an observed variable has
            ``pred_lower`` and ``pred_upper``.

        Returns
        -------
        pandas.DataFrame
            A row for each input row, under its index; NaN if a value is missing. ``mean lower
            upper`` describe the expected response, ``pred_lower pred_upper`` a new observation,
            and ``mle`` is the expected response at the MLE. ``mcse`` is the Monte Carlo error of
            ``mean``. Where there is no mean both are NaN, with a warning; use ``median``.

        Examples
        --------
        >>> import bayes_est as be
        >>> fit = be.fit(["body_mass_g ~ sex", "sigma ~ sex"], be.penguins(), seed=1)
        >>> fit.predict({"sex": ["female", "male"]}, parameter="sigma")["mle"].round().tolist()
        [664.0, 785.0]
        """
        from bayes_est.prediction.predict import predict

        return predict(self, new, new_groups, groups, parameter)

    def predict_draws(
        self,
        new: object = None,
        new_groups: str = "raise",
        *,
        groups: bool = True,
        parameter: str | None = None,
    ) -> xr.Dataset:
        """The draws behind `predict`: the expected response and a new observation, for each row."""
        from bayes_est.prediction.predict import predict_draws

        return predict_draws(self, new, new_groups, groups, parameter)
