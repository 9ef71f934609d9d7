"""``weights=``: a row stands for so many identical observations."""

from bayes_est.declarations.option import Option
from bayes_est.declarations.support import is_count

OPTION = Option(
    column="weights",
    is_valid=is_count,
    remedy="Weights are whole repeat counts, 0 or more. Survey or sampling weights are refused: a "
    "likelihood takes a weight for that many observations, so the uncertainty would be wrong. "
    "Model what the weights depend on instead; for known precisions use se.",
)
