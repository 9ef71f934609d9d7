"""A meta-analysis study by study: what each found, and what the model makes of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.assembly.parameter_draws import Points, expected
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.records import Predictor, options_at
from bayes_est.prediction.answers import answers
from bayes_est.prediction.population import group_columns
from bayes_est.prediction.predict import predict
from bayes_est.runner.record import FitRecord

MOST_STUDIES = 200


@dataclass(frozen=True)
class MetaAnalysis:
    """Frames with ``lms lower upper``. A model without groups has only the first two."""

    own: pd.DataFrame
    """Each study's estimate, with the normal interval of its standard error."""
    pooled: pd.DataFrame
    """One row: the effect in a typical study, averaged over the studies' moderators."""
    shrunken: pd.DataFrame | None
    """Each study's true effect."""
    prediction: pd.DataFrame | None
    """The true effect of a new study: one row, or with moderators one like each study."""
    has_moderators: bool


def meta_analysis(fit: FitRecord, exponentiate: bool) -> MetaAnalysis:
    """With `exponentiate`, each posterior mean is that of the effect's exponential."""
    problem = fit.problem.formula("A plot of studies")
    design, encoding = problem.design, problem.design.encoding
    if design.se is None or problem.family.support != "real":
        raise BayesEstError(
            "A plot of studies needs estimates on the real line with their standard errors, as in "
            "be.fit('y ~ 1 + (1 | study)', data, se='se')."
        )
    if len(design.y) > MOST_STUDIES:
        raise BayesEstError(
            f"A plot of studies holds {MOST_STUDIES}, and this fit has {len(design.y):,}. Use "
            "fit.plot('groups'), or fit.predict() for each study's shrunken estimate."
        )
    scale: Callable[[Any], Any] = np.exp if exponentiate else lambda values: values

    def effects(predictors: Sequence[Predictor], values: Floats) -> Floats:
        points, options = Points.of(problem, values), options_at(design.options)
        return expected(problem.observation, points.etas(predictors), points, options)[0]

    groups, typical = group_columns(encoding), encoding.apply(design.frame, groups=False).predictors
    index, shares = _study_names(design, groups), design.repeats / design.repeats.sum()
    y, reach = design.y[:, 0], special.ndtri((1 + fit.settings.interval) / 2) * design.se
    own = scale(pd.DataFrame({"lms": y, "lower": y - reach, "upper": y + reach}, index))
    pooled = answers(fit, lambda x: scale(shares @ effects(typical, x))[None], pd.Index(["pooled"]))
    moderated = not typical[0].is_constant
    if not groups:
        fitted = answers(fit, lambda x: scale(effects(typical, x)), index) if moderated else None
        return MetaAnalysis(own, pooled, fitted, None, moderated)
    shrunken = answers(fit, lambda x: scale(effects(design.predictors, x)), index)
    unseen = {name: max(encoding.column_levels[name] or ("",), key=len) + " new" for name in groups}
    new = design.frame.iloc[: None if moderated else 1].assign(**unseen)
    ends = scale(predict(fit, new, "sample", True)[["lower", "upper"]])
    return MetaAnalysis(own, pooled, shrunken, ends, moderated)


def _study_names(design: Design, groups: Sequence[str]) -> pd.Index:
    """The rows' groups, or else their labels in the table."""
    frame = design.frame
    if not groups:
        return frame.index.map(str)
    return pd.Index([", ".join(row) for row in frame[list(groups)].astype(str).to_numpy()])
