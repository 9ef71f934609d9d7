"""The methods of `Fit` that average the expected response over rows."""

import pandas as pd

from bayes_est.runner.record import FitRecord


class Averaging(FitRecord):
    def effects(self, column: str) -> pd.DataFrame:
        """A column's average slope, or its levels' contrasts, on the response's scale.

        The average is over the fitted rows. A jump, as at ``I(age >= 65)``, has a row of its own.
        The columns are ``lms mcse sd lower upper mle median``.
        """
        from bayes_est.prediction.effects import effects

        return effects(self, column)
