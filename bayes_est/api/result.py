"""A fit: the posterior's draws, and everything that can be asked of them."""

from bayes_est.api.averaging import Averaging
from bayes_est.api.estimating import Estimating
from bayes_est.api.presenting import Presenting
from bayes_est.api.validating import Validating


class Fit(Estimating, Averaging, Validating, Presenting):
    """The result of `fit`. Print it for the verdict, and the LMS estimates beside the MLE."""
