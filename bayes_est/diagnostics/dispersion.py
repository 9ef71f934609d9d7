"""Counts that vary more than their family allows.

Under any model, a row's squared score has the mean of its curvature. For a Poisson row the two are
``(y - μ)²`` and μ. They are taken at posterior draws, which allows for the fitted parameters and
group effects as degrees of freedom would.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.diagnostics.findings import Finding
from bayes_est.problems.answers import Scores
from bayes_est.problems.protocol import Problem

LEVEL = 0.001
LEAST_RATIO = 1.2
"""Below this the standard errors are short by under a tenth, which is not worth a finding."""
GROSS_RATIO = 3.0
DRAWS = 16


def overdispersion(problem: Problem, values: Floats) -> Iterator[Finding]:
    """A finding for each count response that is too variable."""
    values = values[..., :: max(1, values[0].size // DRAWS)]
    for scores in problem.count_scores(values):
        if ratio := _ratio(scores):
            yield Finding(
                "overdispersion",
                "warning",
                (),
                f"{scores.response} varies {ratio:.3g} times as much as this model allows, so its "
                "intervals and standard errors are too narrow.",
                "Use the negative_binomial family for counts, add a missing predictor, or give "
                "each row an effect of its own: (1 | row), with a column that numbers the rows.",
            )


def _ratio(scores: Scores) -> float | None:
    """The ratio of the variance seen to the variance allowed, if it is clearly too large."""
    weights, excess = scores.weights, scores.squares - scores.curvatures
    with np.errstate(all="ignore"):
        allowed = weights @ scores.curvatures
        ratio = weights @ scores.squares / allowed
        # Satterthwaite's chi-squared fits large counts. With small ones a single row can pass it
        # by chance, so the excess must also stand out from the rows' own scatter, or be gross.
        freedom = allowed**2 / (weights @ scores.curvatures**2)
        widespread = weights @ excess > 2 * np.sqrt(weights @ excess**2)
    rare = ratio > LEAST_RATIO and special.chdtrc(freedom, ratio * freedom) < LEVEL
    return float(ratio) if rare and (widespread or ratio > GROSS_RATIO) else None
