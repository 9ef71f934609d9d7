"""The methods of `Fit` that check a model, or score it against others."""

from typing import Any

import pandas as pd

from bayes_est.runner.record import FitRecord


class Validating(FitRecord):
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
